"""Uninstall one release, and keep its data."""

from dataclasses import replace

from reckoner_ng.executor.actions.uninstall import uninstall
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.observe.observer import DryRuns, Observer
from reckoner_ng.executor.observe.stored import StoredGoal, learn_derived
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.lease import leased
from reckoner_ng.executor.release.repair_loop import RepairLoop
from reckoner_ng.helm import arguments
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.helm.records import BACKUP_OF
from reckoner_ng.helm.storage import last_head
from reckoner_ng.model.events import Topic
from reckoner_ng.model.records import Content, History, Rendering, due_delete_hooks
from reckoner_ng.model.report import Code, Outcome
from reckoner_ng.planner.changes import list_changes, list_hooks
from reckoner_ng.planner.plan import NOT_INSTALLED, ReleasePlan, plan_from_observation
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.handovers import is_taken_over
from reckoner_ng.remediation.observation import Method, Observation


def plan_destroy(context: ReleaseContext) -> ReleasePlan:
    _, plan = _look(context, context.observer())
    return plan


def destroy(context: ReleaseContext) -> Outcome:
    context.recorder.planned(ReleasePlan(context.target, reason=NOT_INSTALLED))
    head = last_head(context.reader.records, context.target.id)
    if head is None and not context.reader.lists.is_suspect(context.target.id):
        return Outcome.UNCHANGED
    plan = ReleasePlan(context.target, head)
    context.recorder.planned(plan)
    context.helm.helm.check_version()
    with leased(context) as writer:
        for book in context.books:
            book.confirm(writer, plan, None)
        return uninstall_leased(context, writer)


def uninstall_leased(context: ReleaseContext, writer: Writer) -> Outcome:
    observer = context.observer(writer)
    loop = RepairLoop(writer, observer)

    def look() -> tuple[Observation, Decision]:
        seen, plan = _look(context, observer)
        if not loop.has_acted:
            context.recorder.planned(plan)
        return seen, plan.decision

    def act(seen: Observation, decision: Decision) -> Outcome:
        if seen.history.last is None:
            return Outcome.UNINSTALLED if loop.has_acted else Outcome.UNCHANGED
        if uninstall(writer, seen, seen.history.last, decision.teardown, runs_hooks=not is_taken_over(seen)):
            where = f"the {writer.records.kind.name}s labelled {BACKUP_OF}={context.target.id.name}"
            context.recorder.say(Topic.NOTE, f"records backed up in {where}")
        return Outcome.UNINSTALLED

    try:
        return loop.run(look, act)
    except HelmError as error:
        advice = "Correct the cause and run again. To skip the chart's delete hooks, add --helm-args=--no-hooks."
        raise ReleaseError(
            Finding(Code.ERROR, f"Helm failed: {error}", advice=advice, evidence=error.evidence)
        ) from None


def _look(context: ReleaseContext, observer: Observer) -> tuple[Observation, ReleasePlan]:
    seen = observer.records(Method.UNINSTALL)
    head = seen.history.head
    if head and (reason := "".join(book.spares(context.target.id, head) for book in context.books)):
        return replace(seen, history=History()), ReleasePlan(context.target, head, reason=reason, warnings=(reason,))
    if last := seen.history.last:
        learn_derived(last, context.recorder.redactor)
        helm_args = context.helm.helm.arguments_for("uninstall", context.target.helm_args)
        wanted = Content(0, hooks=() if arguments.is_on(helm_args, "--no-hooks") else due_delete_hooks(last))
        seen = observer.inspect(StoredGoal(Method.UNINSTALL, wanted, helm_args), DryRuns.NEVER, begun=seen)
    plan = ReleasePlan(context.target)
    if seen.wanted.hooks and is_taken_over(seen):
        seen = replace(seen, rendering=Rendering(Content(0)))
        plan = plan.warned("Its delete hooks do not run, since all its workloads live on in another release.")
    plan = context.remarked(plan_from_observation(plan, seen))
    return seen, replace(plan, changes=list_changes(seen, plan.decision), hooks=list_hooks(seen))
