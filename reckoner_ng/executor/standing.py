"""Whether a release is already in place, and marking a revision so that the next run can tell."""

import functools
import hashlib
import secrets
from dataclasses import dataclass, replace

from reckoner_ng.executor.drift import Drift, find_drift
from reckoner_ng.executor.observer import Observer
from reckoner_ng.executor.probe import Probe
from reckoner_ng.executor.run import Run
from reckoner_ng.executor.work import Work
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.helm.records import Records
from reckoner_ng.helm.storage import last_head
from reckoner_ng.helm.values import read_files
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.objects import other_owner
from reckoner_ng.model.records import FINISHED_ANNOTATION, READY_LABEL, RecordHead
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.comparison import renders_the_same
from reckoner_ng.planner.fingerprint import Inputs, Mark, Match, inputs_of, match, read_mark
from reckoner_ng.readiness.rules import MISSING
from reckoner_ng.readiness.verdict import Tracked, inventory

_LARGEST_MARK = 200_000  # Kubernetes allows 256 KiB of annotations


@dataclass(frozen=True, slots=True)
class Standing:
    reason: str = ""  # why it has to be deployed; empty if it is in place
    objects: tuple[Tracked, ...] = ()
    has_same_inputs: bool = False
    tested: bool = False
    needs_mark: bool = False
    drifts: tuple[Drift, ...] = ()


def prefetch(run: Run) -> None:
    """Fetch side by side the lists that the releases would otherwise ask for one by one."""
    for target in run.distinct_targets:
        releases = [release for release in run.graph if run.target(release) is target]
        namespaces = list(dict.fromkeys(release.namespace for release in releases))
        try:
            heads = dict(zip(namespaces, target.each(target.snapshot.heads, namespaces), strict=True))
        except ForbiddenError:
            continue  # the releases concerned will say so
        marks = (read_mark(head) for each in releases if (head := (heads[each.namespace] or {}).get(each.name)))
        target.prefetch(each.ref for mark in marks if mark for each in mark.objects)


def assess(work: Work, inputs: Inputs, observer: Observer | None, *, fresh: bool) -> Standing:
    """Without an observer no Helm is run, and what only rendering could tell counts as changed."""
    head = last_head(work.storage, work.id) if fresh else work.target.snapshot.head(work.id)
    work.note_head(head)
    mark = read_mark(head) if head else None
    verdict, reason = match(head, mark, inputs, cluster_digest(work, work.cluster.catalog.digest))
    work.update(from_version=mark.chart_version if mark else None)
    if not work.storage.writable and head:
        return Standing("records in the sql driver cannot be marked as finished")
    if head is None or verdict is Match.DIFFERENT:
        return Standing(reason)
    if verdict is Match.SAME and mark:
        standing = Standing("", mark.objects, True, mark.tested)
    elif observer and (objects := _objects_if_same(work, observer, head)) is not None:
        standing = Standing("", objects, True, bool(mark and mark.tested), needs_mark=True)
    else:
        return Standing(reason)
    if reason := _fault_in_objects(work, standing.objects, fresh):
        return replace(standing, reason=reason)
    if work.run.options.drift and (drifts := find_drift(work, work.storage.read(work.id, head.revision).content)):
        return replace(standing, reason=f"{listing((each.ref for each in drifts), 3)} drifted", drifts=tuple(drifts))
    return standing


def read_inputs(work: Work) -> Inputs:
    files = [hashlib.sha256(content).hexdigest() for content in read_files(work.release.values)]
    return inputs_of(work.release, work.chart, files)


def cluster_digest(work: Work, digest: str) -> str:
    return digest if work.chart.uses_capabilities else ""


def mark_finished(
    work: Work, revision: int, inputs: Inputs, standing: Standing, apis: str, *, seen_ready: bool
) -> None:
    if not isinstance(work.storage, Records):
        return
    salt = secrets.token_hex(16)
    mark = Mark(
        revision,
        salt,
        inputs.chart_digest,
        inputs.digest(salt),
        cluster_digest(work, apis),
        work.chart.version,
        standing.tested,
        standing.objects,
    ).encode()
    labels = {READY_LABEL: str(revision)} if seen_ready else {}
    try:
        work.storage.mark(work.id, revision, labels, {FINISHED_ANNOTATION: mark} if len(mark) < _LARGEST_MARK else {})
    except ForbiddenError as error:
        work.warn(f"Revision {revision} could not be marked as finished, so `update` will deploy it again. {error}")


def _objects_if_same(work: Work, observer: Observer, head: RecordHead) -> tuple[Tracked, ...] | None:
    stored = work.storage.read(work.id, head.revision)
    work.update(from_version=stored.content.chart_version)
    # As the revision that it is, since charts put .Release.Revision and .IsInstall into their objects.
    before = replace(stored, head=RecordHead(head.revision - 1, "deployed")) if head.revision > 1 else None
    render = functools.partial(observer.render, before)
    try:
        is_same = renders_the_same(stored.content, render().content, lambda: render().content)
    except HelmError:
        return None
    return inventory(stored.content.objects) if is_same else None


def _fault_in_objects(work: Work, objects: tuple[Tracked, ...], fresh: bool) -> str:
    probe = Probe(work.target, work.release, objects)
    probe.read(from_snapshot=not fresh)
    for ref, verdict in probe.unready().items():
        if work.release.wait or (verdict == MISSING and ref in probe.tracked):
            return f"{ref}: {verdict.reason}"
    owners = ((ref, other_owner(probe.bodies[ref] or {}, work.id)) for ref in probe.tracked)
    return next((f"{ref} belongs to {owner}" for ref, owner in owners if owner), "")
