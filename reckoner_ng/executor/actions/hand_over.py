"""Pass objects from one release to another, and keep Helm from deleting them on the way."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

from reckoner_ng.executor.actions import fields
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.helm.records import back_up
from reckoner_ng.kube.errors import ApiError, ForbiddenError
from reckoner_ng.kube.lease import holder_elsewhere
from reckoner_ng.model import objects
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import MANAGER, Document, Json, ObjectRef, by_ref, is_owned_by
from reckoner_ng.model.records import DamagedRecordError, Record, RecordHead
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.changes import describe_move
from reckoner_ng.remediation.data.teardown import would_change_secret
from reckoner_ng.remediation.faults.stuck_records import another_run
from reckoner_ng.remediation.handovers import due_handovers, handover_patch
from reckoner_ng.remediation.merging.managers import HELM, is_applied_by_helm
from reckoner_ng.remediation.observation import Method, ObjectMove, Observation

_COLLISIONS = 3


def change_owners(writer: Writer, seen: Observation) -> None:
    """Take what arrives, and return what a rollback or an undo gives back."""
    if seen.arriving and not seen.history.heads:  # If Helm makes no record, the next run must still inspect.
        writer.records.leave_trace(writer.release.id)
    notes: dict[tuple[str, str], list[str]] = {}
    handovers = due_handovers(seen)
    for giver in sorted({each.giver for each in seen.arriving.values() if each.is_due}):
        _tell_other(writer, giver, hide={ref for ref, each in seen.arriving.items() if each.giver == giver})
    for ref, handover in handovers.items():
        arrives = ref in seen.arriving
        if handover.is_due:
            _change_owner(writer, ref, handover, server_side=arrives and seen.wanted.server_side)
        writer.recorder.moved(describe_move(seen, ref, handover))
        words = ("took over", f"from {handover.giver}") if arrives else ("gave", f"back to {handover.taker}")
        notes.setdefault(words, []).append(seen.name_of(ref))
    for taker in sorted({each.taker for each in handovers.values()} - {writer.release.id}):
        _tell_other(writer, taker, show={ref for ref, each in handovers.items() if each.taker == taker})
    for (verb, whom), names in notes.items():
        writer.recorder.say(Topic.NOTE, f"{verb} {listing(names)} {whom}")


def await_givers(writer: Writer, seen: Observation) -> bool:
    """Let another run end its work on a release that an object comes from. Return whether there was one."""
    release = writer.release.id
    givers = {each.giver for each in seen.arriving.values() if each.is_due}
    # Of two releases that swap objects, only one waits, or two runs could wait for each other.
    givers -= {each.taker for each in seen.leaving.values() if each.taker < release}
    for giver in sorted(givers):
        with contextlib.suppress(ForbiddenError):
            if holder := holder_elsewhere(writer.cluster, giver):
                _await_lease(writer, giver, holder)
                return True
    return False


def hide_from_helm(writer: Writer, seen: Observation, also: Collection[ObjectRef] = ()) -> None:
    """Set aside what leaves, in the manifests that Helm will go by. Any later rewrite of those would undo this."""
    borrowed = _borrowed(seen)
    is_due = seen.leaving or borrowed or also or (seen.base and seen.base.content.aside)
    for revision in _read_by_helm(seen) if is_due else ():
        _rewrite(writer, revision, aside={*seen.leaving, *also}, more=borrowed)


def restore_manifests(writer: Writer, seen: Observation, head: RecordHead, also: Collection[ObjectRef] = ()) -> None:
    """Give the earlier revisions their own manifests back, so that a rollback to one gets what it once deployed."""
    is_rollback, borrowed = seen.method is Method.ROLLBACK, _borrowed(seen)
    if not (seen.leaving or borrowed or also):
        return
    stored = {each.revision for each in writer.storage.heads(writer.release.id)}
    for revision in (each for each in _read_by_helm(seen) if each in stored):  # Helm may have dropped one.
        _rewrite(writer, revision, without=borrowed if revision != seen.wanted.revision else ())
    if is_rollback and seen.leaving:  # It is a copy of its target, as that was while Helm ran.
        bodies = {ref: writer.cluster.get(ref, metadata_only=True) or {} for ref in seen.leaving}
        others = [ref for ref, body in bodies.items() if not is_owned_by(body, writer.release.id)]
        _rewrite(writer, head.revision, aside=others)


def _await_lease(writer: Writer, giver: ReleaseId, holder: str) -> None:
    what = f"another run of reckoner-ng ({holder})"
    if not writer.budget.wait_for_others(lambda: not holder_elsewhere(writer.cluster, giver), f"{what} in {giver}"):
        message = f"It takes objects over from {giver}, which {what} is changing."
        raise ReleaseError(replace(another_run(holder), message=message))


def _change_owner(writer: Writer, ref: ObjectRef, handover: ObjectMove, *, server_side: bool) -> None:
    written = handover.written
    live = writer.cluster.get(ref, written.api_version if written else "", metadata_only=ref.kind == objects.CRD)
    if live is None:
        raise TransientError(f"{ref} was deleted while it was moving to {handover.taker}.")
    if server_side:  # What a client-side Helm has set would conflict with an apply, and would never be removed.
        fields.count_as_applied(writer, ref, live)
    if written and would_change_secret(written, live):
        backup = back_up(writer.cluster, writer.release.id, ref, live)
        writer.recorder.warn(f"The values that {ref} had before it went back are in {backup}.")
    try:
        patched = fields.patch_latest(writer, ref, live, partial(_patch, ref, handover), HELM if written else MANAGER)
    except ApiError as error:
        if error.status != 422 or not written:
            raise
        writer.recorder.warn(f"{ref} moves to {handover.taker} as it is. {error}")
        _change_owner(writer, ref, replace(handover, written=None), server_side=False)
        return
    if written and is_applied_by_helm(live, ()):
        fields.count_as_applied(writer, ref, patched)


def _patch(ref: ObjectRef, handover: ObjectMove, live: Json) -> Json:
    if is_owned_by(live, handover.taker):  # The other release has been quicker.
        return {}
    if not is_owned_by(live, handover.giver):
        raise TransientError(f"{ref} changed hands while it was moving to {handover.taker}.")
    return handover_patch(handover, live)


def _read_by_helm(seen: Observation) -> list[int]:
    """Return the stored revisions whose manifests Helm will go by."""
    base = [seen.base.head.revision] if seen.base else []
    return list(dict.fromkeys([*base, *([seen.wanted.revision] if seen.method is Method.ROLLBACK else [])]))


def _borrowed(seen: Observation) -> dict[ObjectRef, Document]:
    """Return what the last manifest must list for a while: a rollback on Helm 3 fails on an object that it lacks."""
    arriving = seen.arriving if seen.method is Method.ROLLBACK else ()
    return {ref: seen.wanted_objects[ref] for ref in arriving if ref not in seen.base_objects}


def _rewrite(
    writer: Writer,
    revision: int,
    *,
    aside: Collection[ObjectRef] = (),
    more: Mapping[ObjectRef, Document] | None = None,
    without: Collection[ObjectRef] = (),
) -> None:
    """Change a revision's manifest, if it needs that. Only the objects `aside` are hidden from Helm afterwards."""

    def change() -> None:
        record = writer.storage.read(writer.release.id, revision)
        own = by_ref(record.content.objects)
        documents = [each for each in record.content.objects if each.ref not in without]
        documents += (each for ref, each in (more or {}).items() if ref not in own)
        _store(writer, writer.release.id, record, documents, aside)

    _despite_a_collision(change)


def _tell_other(
    writer: Writer, other: ReleaseId, *, hide: Set[ObjectRef] = frozenset(), show: Set[ObjectRef] = frozenset()
) -> None:
    """Correct the current manifests of the other release of a move, since bare Helm deletes whatever they list."""

    def change() -> None:
        heads = writer.storage.heads(other)
        for head in (each for each in heads if each.status == "deployed" or each is heads[-1]):
            record = writer.storage.read(other, head.revision)
            if record.head.status in ("deployed", "failed"):
                _store(writer, other, record, record.content.objects, (record.content.aside | hide) - show)

    try:
        _despite_a_collision(change)
    except (ForbiddenError, DamagedRecordError) as error:
        writer.recorder.warn(f"The manifest of {other} could not be corrected. Run no bare Helm on it yet. {error}")


def _store(
    writer: Writer, release: ReleaseId, record: Record, documents: Sequence[Document], aside: Collection[ObjectRef]
) -> None:
    hidden = [each for each in documents if each.ref in aside]
    if by_ref(hidden).keys() != record.content.aside or tuple(documents) != record.content.objects:
        shown = [each for each in documents if each.ref not in aside]
        writer.records.rewrite(release, record, objects=shown, aside=hidden)


def _despite_a_collision(change: Callable[[], None]) -> None:
    """Try again at once, since both releases of a move may write to one record at the same moment."""
    for _ in range(_COLLISIONS):
        with contextlib.suppress(TransientError):
            return change()
    return change()
