"""A whole run of `plot`, `update` or `destroy`."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace

from reckoner_ng.executor import standing
from reckoner_ng.executor.dependencies import BlockedError, unselected_faults
from reckoner_ng.executor.deploying import deploy
from reckoner_ng.executor.destroying import destroy
from reckoner_ng.executor.diagnoses import record_failure
from reckoner_ng.executor.hooks import run_course_hook, run_release_hook
from reckoner_ng.executor.relapses import await_recovery, find_relapses
from reckoner_ng.executor.run import Run
from reckoner_ng.executor.scheduler import Scheduler, Slot
from reckoner_ng.executor.work import Work
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError, as_failure
from reckoner_ng.model.events import Scheduled
from reckoner_ng.model.report import Action, Outcome, Timing
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.order import Graph, reverse


def deploy_all(run: Run) -> None:
    known_faults: dict[ReleaseId, ReckonerError] = {**unselected_faults(run)}
    known_faults |= {release: chart for release, chart in run.charts.items() if isinstance(chart, ReckonerError)}
    keep_going = run.options.continue_on_error
    if keep_going or not known_faults:
        run_course_hook(run, "pre_install")
        if run.options.skips_unchanged:
            standing.prefetch(run)
    all_succeeded = _schedule(run, run.graph, deploy, known_faults)
    if all_succeeded and run.disturbed:
        all_succeeded = _take_last_look(run)
    if all_succeeded or keep_going:
        run_course_hook(run, "post_install")
    if all_succeeded:
        run_course_hook(run, "post_ready")


def destroy_all(run: Run) -> None:
    _schedule(run, reverse(run.graph), destroy, {})


def _schedule(
    run: Run, graph: Graph, steps: Callable[[Work], None], known_faults: Mapping[ReleaseId, ReckonerError]
) -> bool:
    run.voice.emit(Scheduled(tuple(graph)))

    def serve(release: ReleaseId, slot: Slot) -> bool:
        work = Work(run, run.releases[release], slot)
        started = run.elapsed
        try:
            steps(work)
        except Exception as error:
            slot.expect_failure()
            _fail(work, as_failure(error))
        finished = run.elapsed
        run.finish(
            replace(work.report, timing=Timing(started=started, applied=work.applied_at or finished, finished=finished))
        )
        return work.report.ok

    def block(release: ReleaseId, cause: ReleaseId) -> None:
        run.finish(
            replace(run.blank_report(release), outcome=Outcome.BLOCKED, reason=f"blocked by {run.name_of(cause)}")
        )

    for release, fault in known_faults.items():
        work = Work(run, run.releases[release])
        _fail(work, fault)
        run.finish(work.report)
    scheduler = Scheduler(graph, run.course.concurrency, run.options.continue_on_error, run.cancellation)
    for release in scheduler.run(serve, block, known_faults):
        reason = "the run was interrupted" if run.cancellation.requested else "not started after a failure"
        run.finish(replace(run.blank_report(release), outcome=Outcome.SKIPPED, reason=reason))
    _note_records_of_unstarted(run)
    return all(report.ok for report in run.reports.values())


def _take_last_look(run: Run) -> bool:
    """A release may have crashed since it was ready, or a later one may have broken it."""
    relapses = find_relapses(run)

    def serve(release: ReleaseId, slot: Slot) -> bool:
        slot.pass_turn()
        work = Work(run, run.releases[release], slot)
        work.report = run.reports[release]
        try:
            await_recovery(work, work.release, relapses[release])
            work.warn(f"{listing(relapses[release], 3)} became unready again during the run, and recovered.")
        except Exception as error:
            work.update(outcome=Outcome.FAILED)
            _fail(work, as_failure(error))
        run.finish(work.report)
        return work.report.ok

    # Not the run's cancellation: each must get its verdict, if only "interrupted".
    Scheduler(dict.fromkeys(relapses, ()), run.course.concurrency, True, Cancellation()).run(serve, lambda *_: None)
    return all(run.reports[release].ok for release in relapses)


def _note_records_of_unstarted(run: Run) -> None:
    with contextlib.suppress(ReckonerError):  # the cluster may be what failed
        for release, report in run.reports.items():
            if report.timing is None and (head := run.target(release).snapshot.head(release)):
                run.reports[release] = replace(report, status=head.status, revision=head.revision)


def _fail(work: Work, error: ReckonerError) -> None:
    record_failure(work, error)
    if isinstance(error, BlockedError):
        work.update(
            action=Action.NONE, outcome=Outcome.BLOCKED, reason=f"blocked by {work.run.name_of(error.dependency)}"
        )
        return
    work.update(outcome=work.report.outcome or Outcome.FAILED)
    if not work.run.cancellation.requested and work.run.options.command != "destroy":
        work.restart_clock()
        try:
            run_release_hook(work, "on_failure")
        except ReckonerError as hook_error:
            work.warn(str(hook_error))
