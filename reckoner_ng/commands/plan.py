"""`plan` and `diff` make the decisions of a real run, and do not act on them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from reckoner_ng.commands.peers import with_peers
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.context.progress import Progress
from reckoner_ng.executor.context.request import Request
from reckoner_ng.executor.release import plan as steps
from reckoner_ng.executor.release.plan import Draft
from reckoner_ng.executor.run.execute import ReportBuilder, execute
from reckoner_ng.executor.run.planning import Planned, deciding, plan_releases, refine_each, rendered_drafts
from reckoner_ng.executor.run.prepare import Reach, prepare
from reckoner_ng.executor.run.prepared import CourseRun, PreparedRun
from reckoner_ng.executor.run.secrets import Uses
from reckoner_ng.history.reading import refuse_unless_removed
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Report
from reckoner_ng.model.wording import count
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.planner.results import expected_result
from reckoner_ng.pruning import prune
from reckoner_ng.review.save import plan_and_save


def plan(
    request: Request,
    out: Path | None = None,
    *,
    strict: bool = False,
    once_prepared: Callable[[PreparedRun], None] | None = None,
) -> Report:
    """Return what `update` would do. With `out`, also save the plan there. With `strict`, a warning fails it."""

    def plan_all(opened: CourseRun, report: ReportBuilder) -> None:
        prune.refuse_if_unsafe(opened)
        run = prepare(opened, Reach.DEPENDENCIES)
        if once_prepared:
            once_prepared(run)

        def make() -> Planned:
            planned = plan_prepared(run, report.follow(run), report, checks_values=True)
            if strict:
                _refuse_warnings(run, report.build())
            return planned

        if out:
            plan_and_save(request, run, out, make)
        else:
            make()

    return execute(request.as_dry_run(), "plan", plan_all)


def diff(request: Request) -> Report:
    uses = Uses(hooks=("init",), notifications=False)
    return execute(request.as_dry_run(run_hooks=request.options.run_hooks), "diff", _diff_all, uses=uses)


def plan_prepared(
    run: PreparedRun, progress: Progress, report: ReportBuilder, *, checks_values: bool = False
) -> Planned:
    """Plan the releases and the pruning, and put that into the report."""
    from reckoner_ng.values.check import checking_values, name_changed_values  # `update` should not pay to import it.

    run = with_peers(run)
    books = [prune.course_labels(run)]
    pruning, stopped = foresee_pruning(run, report)
    with checking_values(run) as check:
        checks = [check.start] if checks_values else []
        made, drafts = plan_releases(run, books, stopped, name_changed_values, *checks)
        made = replace(made, releases=tuple(map(check.warned, made.releases)))
    for each in made.releases:
        progress.add(expected_result(each))
    pruned = prune.plan_pruning(run, pruning, drafts, progress.first_failure) if pruning else ()
    return Planned(replace(made, pruned=pruned), drafts)


def foresee_pruning(
    run: PreparedRun, report: ReportBuilder
) -> tuple[prune.Pruning | None, Mapping[ReleaseId, ReleaseError]]:
    """List the orphans. Under --prune, check that they may go, and return the new releases that this stops."""
    pruning = prune.list_orphans(run, report)
    if pruning is None:
        return None, {}
    refuse_unless_removed(run, pruning.leavers.orphans)
    return pruning, pruning.stopped


def plan_again(run: PreparedRun) -> Planned:
    """Plan in silence, for a user who has seen the plan."""
    with run.events.muted():
        return plan_prepared(run, run.new_progress(), ReportBuilder(Report(command="plan")))


def _refuse_warnings(run: PreparedRun, report: Report) -> None:
    warnings = [*run.events.warnings, *(each for release in report.releases for each in release.warnings)]
    if warnings:
        raise ReckonerError(f"The plan has {count(len(warnings), 'warning')}, and --strict allows none.")


def _diff_all(opened: CourseRun, report: ReportBuilder) -> None:
    run = with_peers(prepare(opened, Reach.SELECTED))
    progress = report.follow(run)
    drafts = rendered_drafts(run, [prune.course_labels(run)])
    decide = deciding(run, drafts, dry_runs=False, diffs=True)
    for draft in refine_each(run, drafts, decide, partial(steps.add_drift, diffs=True)):
        progress.add(expected_result(_without_faults(draft)))


def _without_faults(draft: Draft) -> ReleasePlan:
    """Drop the findings: a diff shows differences, and fails only if it cannot."""
    if draft.seen and draft.seen.render_error:
        return draft.plan
    return replace(draft.plan, decision=replace(draft.plan.decision, findings=()))
