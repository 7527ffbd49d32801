"""Undo what a run did to one release."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.budget import Budget, Slot
from reckoner_ng.executor.context.failures import OvertakenError, ReleaseError
from reckoner_ng.executor.context.progress import Progress, Revision
from reckoner_ng.executor.observe.health import read_revision
from reckoner_ng.executor.observe.wait import Waiter
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.destroy import plan_destroy, uninstall_leased
from reckoner_ng.executor.release.lease import leased
from reckoner_ng.executor.release.rollback import look_back, return_to
from reckoner_ng.executor.run.prepared import Run
from reckoner_ng.history.journal import Journal
from reckoner_ng.history.reversal import Reversal, Undoing, reversal_of
from reckoner_ng.history.runs import Adoption, RunEntry
from reckoner_ng.model.course import ReleaseId, Target
from reckoner_ng.model.objects import RESOURCE_POLICY, ObjectRef, is_owned_by, ownership
from reckoner_ng.model.records import DamagedRecordError, RecordHead, Rendering
from reckoner_ng.model.report import Action, Code, Outcome
from reckoner_ng.model.wording import sentence
from reckoner_ng.planner.changes import list_changes, list_hooks
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.pruning.labels import label_with_course
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.handovers import Prospect

_ADVICE = "Find out who else deploys this release. To deploy an earlier state, put it in the course and run `update`."


class UndoPeers:
    """What the releases of an undo return to, so that the objects that have moved between them move back."""

    is_undo = True

    def __init__(self, run: Run, reversals: Mapping[ReleaseId, Reversal]) -> None:
        """Read the revisions now: each rollback may push its target out of the history."""
        self._run = run
        self._prospects = dict.fromkeys(reversals, Prospect())
        for release, reversal in reversals.items() if len(reversals) > 1 else ():
            if reversal.action is Action.UNINSTALL:
                self._prospects[release] = Prospect(frozenset())
            elif reversal.action is Action.ROLLBACK:
                with contextlib.suppress(DamagedRecordError):  # Its rollback will say so.
                    target = run.reader(release).records.read(release, reversal.revision)
                    self._prospects[release] = Prospect.of(target.content)

    def sharing(self, release: ReleaseId, render: Callable[[], Rendering]) -> Rendering:
        return render()

    def possible_takers(self, giver: ReleaseId, refs: Collection[ObjectRef]) -> Mapping[ReleaseId, Prospect]:
        return {each: prospect for each, prospect in self._beside(giver) if each != giver}

    def others(self, release: ReleaseId) -> Mapping[ReleaseId, tuple[Target, bool]]:
        return {each: (target, True) for each, (target, _) in self._run.others(release).items()}

    def prospect_of(self, owner: ReleaseId) -> Prospect | None:
        return next((prospect for each, prospect in self._beside(owner) if each[1:] == owner[1:]), None)

    def _beside(self, release: ReleaseId) -> list[tuple[ReleaseId, Prospect]]:
        connection = self._run.connection(release)
        return [each for each in self._prospects.items() if self._run.connection(each[0]) is connection]


def plan_undo(undoing: Undoing, context: ReleaseContext) -> ReleasePlan:
    reversal, plan = _judge(undoing, context)
    if plan.action is Action.NONE:
        return plan
    if plan.action is Action.UNINSTALL:
        plan = replace(plan_destroy(context), reason=plan.reason).warned(*plan.warnings)
    else:
        seen, decision = look_back(context, context.observer(), reversal.revision)
        plan = replace(plan, decision=decision, changes=list_changes(seen, decision), hooks=list_hooks(seen))
    adopted = {(str(each.ref), each.namespace) for each in _entry(undoing, context).adopted}
    changes = (
        replace(each, change="keep", impacts=()) if (each.object, each.namespace) in adopted else each
        for each in plan.changes
    )
    return replace(plan, changes=tuple(changes))


def undo_release(undoing: Undoing, journal: Journal, progress: Progress, context: ReleaseContext) -> Outcome:
    reversal, plan = _judge(undoing, context)
    context.recorder.planned(plan)
    if plan.action is Action.NONE and reversal.labels is None:
        return _leave(context, progress, reversal, plan.head)
    with leased(context) as writer:
        reversal, plan = _judge(undoing, context)  # Someone may have changed it while we waited for the Lease.
        context.recorder.planned(plan)
        if reversal.labels is not None:  # It comes first, so that not even a failed undo leaves it to our --prune.
            journal.catch_up(writer)
            label_with_course(writer, reversal.labels, writer.storage.heads(context.target.id))
        if plan.action is Action.NONE:
            return _leave(context, progress, reversal, plan.head)
        with _giving_back(writer, _entry(undoing, context).adopted):
            if plan.action is Action.UNINSTALL:
                return uninstall_leased(context, writer)
            head = return_to(context, writer, reversal.revision, is_awaited=context.target.wait and reversal.is_awaited)
        if not reversal.is_awaited:
            return Outcome.APPLIED
        revision = _keep_for_final_check(context, progress, head)
        return Outcome.READY if context.target.wait else _await_without_failing(context, revision)


@contextlib.contextmanager
def _giving_back(writer: Writer, adopted: Sequence[Adoption]) -> Iterator[None]:
    """Keep the block from deleting objects that are older than the run, and then hand them to their former owners."""
    release, cluster = writer.release.id, writer.cluster
    ours = [each for each in adopted if is_owned_by(cluster.get(each.ref, metadata_only=True) or {}, release)]
    for each in ours:
        cluster.patch(each.ref, {"metadata": {"annotations": {RESOURCE_POLICY: "keep"}}})
    writer.recorder.kept(each.ref for each in ours)
    yield
    for each in ours:
        namespace, _, name = each.owner.partition("/")
        former = ownership(ReleaseId(release.context, namespace, name))["annotations"]
        annotations = {RESOURCE_POLICY: None, **(former if each.owner else dict.fromkeys(former))}
        cluster.patch(each.ref, {"metadata": {"annotations": annotations}})


def _entry(undoing: Undoing, context: ReleaseContext) -> RunEntry:
    entry = undoing.run.entry_of(context.target.id)
    assert entry is not None
    return entry


def _leave(context: ReleaseContext, progress: Progress, reversal: Reversal, head: RecordHead | None) -> Outcome:
    if head and reversal.has_returned and reversal.is_awaited:
        _keep_for_final_check(context, progress, head)
    return Outcome.UNCHANGED


def _keep_for_final_check(context: ReleaseContext, progress: Progress, head: RecordHead) -> Revision:
    revision = read_revision(context.reader, context.target.id, head)
    progress.note_in_place(context.target.id, revision)
    return revision


def _await_without_failing(context: ReleaseContext, revision: Revision) -> Outcome:
    """Give a release with `wait: false` its time to be ready, since what it depends on is taken back next."""
    target, own = context.target, context.budget
    # This budget has no slot, through which a failure would stop the run.
    budget = Budget(lambda: own.timeout, target.retries, Slot(), own.cancellation, context.recorder)
    try:
        Waiter(context.reader, target, revision.objects, budget).until_ready()
    except ReleaseError as error:
        context.recorder.warn(f"{sentence(str(error))} The undo goes on, since the release has `wait: false`.")
        return Outcome.APPLIED
    return Outcome.READY


def _judge(undoing: Undoing, context: ReleaseContext) -> tuple[Reversal, ReleasePlan]:
    release, entry = context.target, _entry(undoing, context)
    heads = context.reader.records.heads(release.id)
    head = heads[-1] if heads else None
    context.recorder.saw(head)
    reversal = reversal_of(undoing, entry, heads)
    if reversal.refusal:
        raise OvertakenError(Finding(Code.OVERTAKEN, reversal.refusal, advice=_ADVICE))
    plan = ReleasePlan(release, head, reversal.action, reversal.reason, entry.chart, warnings=reversal.warnings)
    if reversal.action is Action.ROLLBACK and entry.target:
        from_version = entry.after.version if entry.after else entry.version
        plan = replace(plan, from_version=from_version, to_version=entry.target.version)
    return reversal, plan
