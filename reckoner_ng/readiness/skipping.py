"""`skip_wait_for` names objects that count as ready as soon as they exist."""

from collections.abc import Iterable
from dataclasses import replace

from reckoner_ng.model.course import Release
from reckoner_ng.model.objects import WORKLOADS, ObjectRef
from reckoner_ng.readiness.rules import has_rule


def is_skipped(release: Release, ref: ObjectRef) -> bool:
    return any(_names(entry, ref) for entry in release.skip_wait_for)


def can_be_unready(release: Release, ref: ObjectRef) -> bool:
    return has_rule(ref.kind) and not is_skipped(release, ref)


def awaiting_workloads(release: Release) -> Release:
    kinds = {kind.name.lower() for kind in WORKLOADS}
    entries = (entry for entry in release.skip_wait_for if entry.partition("/")[0].lower() not in kinds)
    return replace(release, skip_wait_for=tuple(entries))


def idle_entries(release: Release, refs: Iterable[ObjectRef]) -> list[str]:
    """Return a warning for each entry that names none of the objects, since it is likely a slip."""
    own = list(refs)
    return [
        f'skip_wait_for has "{entry}", which names no object of this release. Correct or remove it.'
        for entry in release.skip_wait_for
        if not any(_names(entry, ref) for ref in own)
    ]


def _names(entry: str, ref: ObjectRef) -> bool:
    kind, _, name = entry.partition("/")
    return kind.lower() == ref.kind.name.lower() and name in ("", ref.name)
