"""`plot` deploys every selected release, and `update` skips those that are in place."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from reckoner_ng.commands.peers import with_peers
from reckoner_ng.commands.plan import foresee_pruning, plan_again, plan_prepared
from reckoner_ng.executor.actions.hook_commands import failure_variables
from reckoner_ng.executor.actions.writer import Bookkeeper
from reckoner_ng.executor.context.progress import Progress
from reckoner_ng.executor.context.request import Request
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.dependencies import Dependencies
from reckoner_ng.executor.release.deploy import deploy, run_hook
from reckoner_ng.executor.release.in_place import skip_if_in_place
from reckoner_ng.executor.run.course_hooks import notify, run_course_hook, run_failure_hook
from reckoner_ng.executor.run.each import announce_clusters, change_each
from reckoner_ng.executor.run.execute import ReportBuilder
from reckoner_ng.executor.run.final_check import final_check
from reckoner_ng.executor.run.foreseen_faults import foreseen_faults
from reckoner_ng.executor.run.look_ahead import looking_ahead
from reckoner_ng.executor.run.prepare import Reach, prefetch, prepare
from reckoner_ng.executor.run.prepared import CourseRun, PreparedRun
from reckoner_ng.history.recording import execute_change, recorded
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Outcome, Report
from reckoner_ng.planner.results import ReleaseResult
from reckoner_ng.pruning import prune
from reckoner_ng.review.as_reviewed import AsReviewed
from reckoner_ng.review.check import prepare_as_reviewed
from reckoner_ng.review.saved_plan import SavedPlan


def plot(request: Request) -> Report:
    request = replace(request, options=replace(request.options, skips_unchanged=False))
    return execute_change(request, "plot", partial(_deploy, request, "plot", None), [run_failure_hook, notify])


def update(request: Request, saved: SavedPlan | None = None) -> Report:
    """Deploy what needs it. With a `saved` plan, deploy exactly that."""
    return execute_change(request, "update", partial(_deploy, request, "update", saved), [run_failure_hook, notify])


def _deploy(request: Request, name: str, saved: SavedPlan | None, opened: CourseRun, report: ReportBuilder) -> None:
    progress = report.follow(opened)
    prune.refuse_if_unsafe(opened)
    run = prepare_as_reviewed(request, opened, saved, plan_again) if saved else prepare(opened, Reach.DEPENDENCIES)
    if run.options.dry_run:
        plan_prepared(run, progress, report)
        return
    run = with_peers(run)
    with recorded(name, run, report) as journal:  # It comes first, to see whose a release was.
        books = [journal, *([AsReviewed(run, saved)] if saved else [])]
        _deploy_all(run, progress, report, books)


def _deploy_all(run: PreparedRun, progress: Progress, report: ReportBuilder, books: Sequence[Bookkeeper]) -> None:
    announce_clusters(run, "Deploying to")
    dependencies = Dependencies(run.targets, run.clusters, progress)
    known_faults: dict[ReleaseId, ReckonerError] = dict(dependencies.unselected_faults(run.graph, run.events))
    known_faults |= {release: chart for release, chart in run.charts.items() if isinstance(chart, ReckonerError)}
    keeps_going = run.options.continue_on_error
    if keeps_going or not known_faults:
        run_course_hook(run, "pre_install")
        if run.options.skips_unchanged:
            prefetch(run, skips_changed=True)
        known_faults = foreseen_faults(run) | known_faults  # The hook may have made what they need.
    books = [*books, prune.course_labels(run)]
    pruning, stopped = foresee_pruning(run, report)
    known_faults = {**stopped, **known_faults}
    after_failure = partial(_run_failure_hook_of_release, run)
    sizes = {release: chart.size for release, chart in run.charts.items() if not isinstance(chart, ReckonerError)}
    all_succeeded = change_each(
        run,
        progress,
        partial(_deploy_one, run, progress, dependencies),
        books,
        after_failure=after_failure,
        known_faults=known_faults,
        starts_early=lambda: progress.has_changes,
        sizes=sizes,
    )
    if all_succeeded and progress.has_changes:
        all_succeeded = final_check(run, progress, after_failure)
    if all_succeeded or keeps_going:
        run_course_hook(run, "post_install")
    if all_succeeded:
        run_course_hook(run, "post_ready")
    if all_succeeded and pruning:
        prune.prune(run, pruning, books)
        final_check(run, progress, after_failure)  # One that stays may have needed one that went.


def _deploy_one(run: PreparedRun, progress: Progress, dependencies: Dependencies, context: ReleaseContext) -> Outcome:
    release = context.target.id
    desired = run.desired[release]
    with looking_ahead(context, desired) as begin_rendering:
        deployed = skip_if_in_place(context, desired, fresh=progress.follows_a_change(release))
        if deployed is None:
            progress.note_change(release)
            begin_rendering()
            deployed = deploy(context, desired, dependencies)
    progress.note_in_place(release, deployed.revision)
    return deployed.outcome


def _run_failure_hook_of_release(run: PreparedRun, context: ReleaseContext, result: ReleaseResult) -> ReleaseResult:
    if result.outcome is Outcome.BLOCKED or run.runtime.cancellation.requested:
        return result
    context.budget.restart()
    variables = failure_variables(context.recorder.redactor, [run.describe(result)])
    try:
        run_hook(context, run.targets[context.target.id], "on_failure", variables=variables)
    except ReckonerError as error:
        context.recorder.warn(str(error))
        return replace(result, warnings=(*result.warnings, str(error)))
    return result
