"""Tell whether a release is in place, and do the little that such a release may still need."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from reckoner_ng.executor.actions import records
from reckoner_ng.executor.actions.restarts import restart_as_asked
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.progress import Progress, Revision
from reckoner_ng.executor.observe.desired import Desired
from reckoner_ng.executor.observe.health import read_revision
from reckoner_ng.executor.observe.renderer import Renderer
from reckoner_ng.executor.observe.wait import Waiter
from reckoner_ng.executor.release.chart_tests import run_tests
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.lease import leased
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.client import collecting_warnings
from reckoner_ng.model.course import Release
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Notice
from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.model.records import RecordHead
from reckoner_ng.model.report import Outcome
from reckoner_ng.planner.plan import ReleasePlan, plan_from_sync
from reckoner_ng.planner.sync import SyncState


class Deployed(NamedTuple):
    outcome: Outcome
    revision: Revision


def skip_if_in_place(context: ReleaseContext, desired: Desired, *, fresh: bool) -> Deployed | None:
    """Take a first look, which needs no Helm, no Lease and, unless it must be `fresh`, mostly no request."""
    release = desired.release
    plan, sync = check_in_place(context, context.with_cluster_values(desired), None, fresh=fresh)
    if not (plan.is_skipped and sync.head):
        return None
    if release.namespace_settings.labels or release.namespace_settings.annotations:
        ensure_namespace(context, release, create=False)
    if context.due_in_place(sync.head):
        with leased(context) as writer:
            _catch_up(writer, sync.head)
    return Deployed(Outcome.UNCHANGED, Revision(sync.head, sync.objects))


def check_in_place(
    context: ReleaseContext, desired: Desired, renderer: Renderer | None, *, fresh: bool
) -> tuple[ReleasePlan, SyncState]:
    """Decide whether the release is skipped, only tested, or deployed. `plot` skips nothing, and so does not look."""
    chart = desired.chart
    if context.options.skips_unchanged:
        sync = context.sync_check(desired).read(renderer, fresh=fresh)
    else:
        sync = SyncState(context.reader.lists.head(context.target.id))
    plan = context.remarked(plan_from_sync(desired.release, chart, sync))
    context.recorder.planned(plan)
    return plan, sync


def finish_in_place(
    writer: Writer, renderer: Renderer, plan: ReleasePlan, sync: SyncState, head: RecordHead
) -> Deployed:
    """Restart, run the tests and leave the mark, if a release that needs no deployment lacks that."""
    release, revision = writer.release, Revision(head, sync.objects)
    _catch_up(writer, head)
    inputs = renderer.inputs()
    outcome = _restart(writer, revision, [each.ref for each in sync.restarts_due])
    if plan.tests_due:
        writer.recorder.planned(replace(plan, reason="its tests had not run"))
        run_tests(writer, head, writer.storage.read(release.id, head.revision).content)
    if plan.tests_due or sync.needs_mark:
        was_tested = plan.tests_due or sync.was_tested
        records.mark_finished(writer, revision, inputs, was_tested=was_tested, was_seen_ready=release.wait)
    return Deployed(Outcome.READY if plan.tests_due else outcome, revision)


def restart_alone(context: ReleaseContext, progress: Progress, refs: Sequence[ObjectRef]) -> Outcome:
    """Restart these workloads of a release that has nothing else to do."""
    release = context.target.id
    with leased(context) as writer:
        if not (head := last_head(writer.storage, release)):
            raise ReckonerError("It was uninstalled during the run. Run again.")
        context.recorder.saw(head)
        revision = read_revision(context.reader, release, head)
        if not progress.is_in_place(release):
            progress.note_in_place(release, revision)
        return _restart(writer, revision, refs)


def _restart(writer: Writer, revision: Revision, refs: Sequence[ObjectRef]) -> Outcome:
    """Make the restarts that other releases have asked for, and wait for them."""
    began_at = writer.cluster.client.now()
    if not (refs and restart_as_asked(writer, refs, revision.head.revision)):
        return Outcome.UNCHANGED
    if not writer.release.wait:
        return Outcome.APPLIED
    waiter = Waiter(writer.reader, writer.release, revision.objects, writer.budget)
    writer.recorder.warn(*waiter.until_ready(applied_at=began_at))
    return Outcome.READY


def ensure_namespace(context: ReleaseContext, release: Release, *, create: bool) -> None:
    with collecting_warnings() as warnings:  # A stricter Pod Security label draws one for the pods that break it.
        context.recorder.warn(context.connection.ensure_namespace(release, create=create))
    context.recorder.pass_on(Notice(each, (f"Namespace {release.id.namespace}",)) for each in warnings)


def _catch_up(writer: Writer, head: RecordHead) -> None:
    for book in writer.books:
        if book.due_in_place(writer.release, head):
            book.catch_up(writer)
