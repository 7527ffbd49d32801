"""Plan all the releases of a run, each as it will be after those that go before it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from reckoner_ng.executor.actions.writer import Bookkeeper
from reckoner_ng.executor.context.failures import ReleaseError, findings_of
from reckoner_ng.executor.observe.desired import with_foreseen_values
from reckoner_ng.executor.release import plan as steps
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.dependencies import Dependencies
from reckoner_ng.executor.release.plan import Draft
from reckoner_ng.executor.run.each import read_each
from reckoner_ng.executor.run.prepare import prefetch
from reckoner_ng.executor.run.prepared import CourseRun, PreparedRun, Run
from reckoner_ng.model.course import Hooks, ReleaseId
from reckoner_ng.model.events import Scheduled
from reckoner_ng.model.objects import Json, ObjectRef
from reckoner_ng.model.report import Action
from reckoner_ng.planner.footprints import Footprints
from reckoner_ng.planner.plan import Plan, ReleasePlan, make_plan
from reckoner_ng.planner.selection import ancestors, descendants
from reckoner_ng.planner.values_from import EarlierRelease
from reckoner_ng.remediation.observation import Method

Step = Callable[[Draft], Draft]


class Planned(NamedTuple):
    plan: Plan
    drafts: Sequence[Draft]  # These hold what was seen on the way to the plan.


def plan_releases(
    run: PreparedRun, books: Sequence[Bookkeeper], known_faults: Mapping[ReleaseId, ReleaseError], *once_rendered: Step
) -> Planned:
    """Make the decisions of a real run, and do not act on them."""
    drafts, diffs = rendered_drafts(run, books, *once_rendered), run.options.diffs
    drafts = refine_each(run, drafts, deciding(run, drafts, diffs=diffs), partial(steps.add_drift, diffs=diffs))
    drafts = refine_each(
        run, drafts, steps.foresee_faults_after_helm, steps.foresee_objections, steps.foresee_same_failure
    )
    drafts = refine_each(run, drafts, _foreseeing_needs(run, drafts))
    plans = {each.plan.release.id: each.plan for each in drafts}
    plans |= {release: plans[release].failed(*fault.findings) for release, fault in known_faults.items()}
    dependencies = Dependencies(run.targets, run.clusters, run.new_progress())
    for release, fault in dependencies.unselected_faults(run.graph, run.events).items():
        plans[release] = replace(plans[release].failed(*fault.findings), blocked_by=fault.dependency)
    return Planned(make_plan(run.graph, plans.values()), drafts)


def rendered_drafts(run: PreparedRun, books: Sequence[Bookkeeper], *once_rendered: Step) -> list[Draft]:
    reading = (steps.check_sync, steps.read_records_after_waiting, steps.read_hidden_records)
    return refine_with_values(run, start_drafts(run, books), *reading, steps.render, *once_rendered)


def start_drafts(run: PreparedRun, books: Sequence[Bookkeeper]) -> list[Draft]:
    run.events.emit(Scheduled(tuple(run.graph)))
    prefetch(run)
    return [new_draft(run, release, books) for release in run.graph]


def new_draft(run: PreparedRun, release: ReleaseId, books: Sequence[Bookkeeper] = ()) -> Draft:
    return Draft(run.context_of(release, books), run.desired[release], ReleasePlan(run.targets[release]))


def deciding(run: PreparedRun, drafts: Sequence[Draft], *, dry_runs: bool = True, diffs: bool = False) -> Step:
    """Return the step that decides. It comes after all have rendered, since each depends on what the others hold."""
    by_release = {each.plan.release.id: each.footprint for each in drafts}
    footprints = {
        connection: Footprints(
            [by_release[each] for each in releases],
            run.course.releases,
            connection.reader.cluster.catalog,
            in_order=run.course.concurrency == 1,
        )
        for connection, releases in run.by_connection().items()
    }

    def decide(draft: Draft) -> Draft:
        neighbours = footprints[run.connection(draft.plan.release.id)]
        draft = steps.decide_release(draft, neighbours, dry_runs=dry_runs, diffs=diffs)
        return steps.foresee_later_objects(draft, neighbours) if run.options.dry_run else draft

    return decide


def _foreseeing_needs(run: PreparedRun, drafts: Sequence[Draft]) -> Step:
    hooks = [run.course.hooks, *(each.hooks for each in run.selected)]
    commands = [command for each in hooks for command in (*each.init, *each.pre_install, *each.post_install)]
    by_release = {each.plan.release.id: each for each in drafts}
    neighbours = {connection: [by_release[each] for each in own] for connection, own in run.by_connection().items()}

    def foresee(draft: Draft) -> Draft:
        too_late = descendants(run.course.releases, [draft.context.target.id]) if draft.seen else set()
        in_time = [each for each in neighbours[draft.context.connection] if each.context.target.id not in too_late]
        return steps.foresee_missing_needs(draft, in_time, commands)

    return foresee


def refine_each(run: Run, drafts: Sequence[Draft], *refinements: Step) -> list[Draft]:
    """Take the drafts through the steps, side by side. One that fails keeps what it had, and goes no further."""
    latest = {each.context.target.id: each for each in drafts}

    def refine(context: ReleaseContext) -> None:
        for step in refinements:
            latest[context.target.id] = step(latest[context.target.id])

    contexts = [each.context for each in drafts if not each.has_failed]
    for context, error in zip(contexts, read_each(run, contexts, refine), strict=True):
        if error:
            draft = latest[context.target.id]
            latest[context.target.id] = replace(draft, plan=draft.plan.failed(*findings_of(error)), has_failed=True)
    return list(latest.values())


def refine_with_values(run: PreparedRun, drafts: Sequence[Draft], *refinements: Step) -> list[Draft]:
    """Take the drafts through the steps. One with `values_from` goes after those that may change what it reads."""
    waiting = {each.plan.release.id: each for each in drafts}
    order = list(waiting)
    earlier = {each: earlier_releases(run, each) for each in order if run.targets[each].values.sources}
    done: dict[ReleaseId, Draft] = {}
    foresee = partial(_foresee, run.course.hooks, earlier, done)
    while waiting:
        due = [each for each in waiting if waiting.keys().isdisjoint(earlier.get(each, ()))]
        done |= zip(due, refine_each(run, [waiting.pop(each) for each in due], foresee, *refinements), strict=True)
    return [_with_doubts(done[each]) for each in order]


def earlier_releases(run: CourseRun, release: ReleaseId) -> dict[ReleaseId, bool]:
    """Return the selected releases that end before it starts, and whether it depends on each."""
    depended_on = ancestors(run.course.releases, [release])
    order = list(run.graph)
    before = order[: order.index(release)]
    return {each: each in depended_on for each in before if each in depended_on or run.course.concurrency == 1}


def _foresee(
    hooks: Hooks, earlier: Mapping[ReleaseId, Mapping[ReleaseId, bool]], done: Mapping[ReleaseId, Draft], draft: Draft
) -> Draft:
    context = draft.context
    if context.target.id not in earlier:
        return draft
    changing = [
        EarlierRelease(each, is_dependency, _objects(done[each], context))
        for each, is_dependency in earlier[context.target.id].items()
        if done[each].plan.action is not Action.NONE or done[each].has_failed
    ]
    cluster, redactor, hook_runs_first = (
        context.reader.cluster,
        context.recorder.redactor,
        bool(hooks.init or hooks.pre_install),
    )
    desired = with_foreseen_values(draft.desired, cluster, redactor, changing, hook_runs_first=hook_runs_first)
    return replace(draft, desired=desired)


def _objects(maker: Draft, reader: ReleaseContext) -> dict[ObjectRef, Json | None]:
    if maker.seen is None or maker.context.connection is not reader.connection:  # It may be in another cluster.
        return {}
    wanted = maker.seen.wanted
    verb = "upgrade" if maker.seen.method is Method.UPGRADE else "install"
    hooks = [hook.document for hook in wanted.hooks if hook.events & {f"pre-{verb}", f"post-{verb}"}]
    return dict.fromkeys(maker.footprint.dropped) | {each.ref: each.body for each in (*hooks, *wanted.objects)}


def _with_doubts(draft: Draft) -> Draft:
    values = draft.desired.release.values
    plan = draft.plan.warned(*values.doubts)
    if plan.action is Action.UPGRADE and values.has_stand_ins:
        plan = replace(plan, reason="some of its values are known at deploy time")
    return replace(draft, plan=plan)
