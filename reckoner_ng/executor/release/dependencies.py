"""Make sure that what a release depends on is ready."""

import contextlib
import time
from collections.abc import Collection, Iterable, Mapping

from reckoner_ng.executor.context.budget import Budget
from reckoner_ng.executor.context.connection import Clusters, Reader
from reckoner_ng.executor.context.events import Events
from reckoner_ng.executor.context.failures import BlockedError, ReleaseError
from reckoner_ng.executor.context.progress import Progress, Revision
from reckoner_ng.executor.observe import health, stored
from reckoner_ng.executor.observe.wait import Waiter, probe_of
from reckoner_ng.executor.observe.workloads import find_scaled_by_hand
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.course import Release, ReleaseId, Target
from reckoner_ng.model.names import titles
from reckoner_ng.model.objects import Document, ObjectRef, by_ref
from reckoner_ng.model.records import DamagedRecordError, RecordHead
from reckoner_ng.model.report import Code
from reckoner_ng.remediation.findings import Finding


class Dependencies:
    """The releases of a course, as far as others depend on them."""

    def __init__(self, releases: Mapping[ReleaseId, Release], clusters: Clusters, progress: Progress) -> None:
        self._releases = releases
        self._clusters = clusters
        self._progress = progress

    def unselected_faults(self, selected: Collection[ReleaseId], events: Events) -> dict[ReleaseId, BlockedError]:
        """Return, for each selected release, a dependency outside the selection that is not deployed and ready."""
        needs = {release: self._releases[release].depends_on for release in selected}
        outside = dict.fromkeys(each for needed in needs.values() for each in needed if each not in selected)
        faults = {dependency: self._fault_of(self._releases[dependency], events) for dependency in outside}
        first = {release: next(filter(None, map(faults.get, needed)), None) for release, needed in needs.items()}
        return {release: fault for release, fault in first.items() if fault}

    def await_ready(self, context: ReleaseContext, *, seen_within: float = 0) -> None:
        """Return at a moment when all of a release's dependencies are ready. One seen ready just now is not asked."""
        awaited = [self._releases[each] for each in context.target.depends_on if self._releases[each].wait]
        now = time.monotonic()
        due = [each for each in awaited if now - self._progress.revision_of(each.id).ready_at > seen_within]
        while relapse := next((each for each in context.reader.cluster.each(self._look_at, due) if each[1]), None):
            due = awaited
            dependency, unready = relapse
            title = titles(self._releases)[dependency.id]  # It may have a namesake in another context.
            try:
                await_recovery(self._reader(dependency), dependency, unready, self._progress, context.budget, title)
            except ReleaseError as error:
                raise BlockedError(dependency.id, *error.findings) from None

    def _reader(self, dependency: Target) -> Reader:
        return self._clusters[dependency.id.context].reader

    def _look_at(self, dependency: Target) -> tuple[Target, list[ObjectRef]]:
        probe = probe_of(self._reader(dependency), dependency, self._progress.revision_of(dependency.id).objects)
        probe.read()
        return dependency, list(probe.unready())

    def _fault_of(self, dependency: Release, events: Events) -> BlockedError | None:
        reader = self._reader(dependency)
        head = reader.lists.head(dependency.id)
        opening = f"It depends on {dependency.id}, which is {'not selected' if dependency.enabled else 'not enabled'}"
        advice = "Add --with-dependencies." if dependency.enabled else "Enable it, or take it out of depends_on."
        state = _unfit_state(head) if head else "is not installed"
        if head is None or state:
            return BlockedError(dependency.id, Finding(Code.NOT_READY, f"{opening} and {state}.", advice=advice))
        revision = health.read_revision(reader, dependency.id, head)
        self._progress.note_in_place(dependency.id, revision)
        if dependency.wait and (findings := health.find_unready(reader, dependency, revision.objects, advice)):
            with contextlib.suppress(ForbiddenError, DamagedRecordError):  # The findings may quote its log.
                stored.learn_secrets(reader, [reader.records.read(dependency.id, head.revision)], events.redactor)
            return BlockedError(dependency.id, *(each.preceded_by(f"{opening} and not ready.") for each in findings))
        for each in _scaled_by_hand(reader, dependency, revision):
            events.warn(each.preceded_by(f"In the dependency {dependency.id}:").as_warning())
        return None


def await_recovery(
    reader: Reader,
    release: Target,
    unready: Iterable[ObjectRef],
    progress: Progress,
    budget: Budget,
    title: str = "",
    *,
    is_final: bool = False,
    since: float = 0,
) -> None:
    """Wait for a release that was ready earlier in the run, and raise if it does not recover.

    It has a `title` if it is another release that waits for it. A container started `since` must prove itself.
    """
    known = progress.revision_of(release.id)
    if head := last_head(reader.records, release.id):  # Another run may have upgraded it since we knew it.
        known = known._replace(objects=health.read_revision(reader, release.id, head).objects)
        progress.note_in_place(release.id, known)
    try:
        Waiter(reader, release, known.objects, budget, dependency=title, is_final=is_final).until_ready(
            since=since, flickered=unready
        )
    except ReleaseError as error:
        subject = f"Its dependency {title}" if title else "It"
        raise ReleaseError(*(each.preceded_by(f"{subject} is no longer ready.") for each in error.findings)) from None


def _scaled_by_hand(reader: Reader, dependency: Target, revision: Revision) -> tuple[Finding, ...]:
    """Find its workloads that someone has scaled to 0, in the lists from which its readiness was just told."""
    if not dependency.wait:
        return ()

    def read_manifest() -> Mapping[ObjectRef, Document]:
        return by_ref(reader.records.read(dependency.id, revision.head.revision).content.objects)

    probe = probe_of(reader, dependency, revision.objects)
    probe.read(from_lists=True)
    return find_scaled_by_hand(reader.cluster, dependency, probe.bodies, read_manifest)


def _unfit_state(head: RecordHead) -> str:
    if head.status != "deployed":
        return f"is {head.status}"
    if health.was_left_unfinished(head):
        return "was left unfinished by an earlier run"
    return ""
