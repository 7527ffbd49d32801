"""`plan`, `diff`, `status` and every --dry-run: the decisions of a real run, made without acting on them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from reckoner_ng.executor import standing
from reckoner_ng.executor.dependencies import unselected_faults
from reckoner_ng.executor.destroying import NOT_INSTALLED, look_at
from reckoner_ng.executor.diagnoses import record_failure
from reckoner_ng.executor.forecast import Forecast, note_decision
from reckoner_ng.executor.observer import Observer
from reckoner_ng.executor.run import Run
from reckoner_ng.executor.uninstall import note_teardown
from reckoner_ng.executor.work import Work
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import CancelledError, ReckonerError
from reckoner_ng.model.events import Scheduled
from reckoner_ng.model.report import Action, ReleaseReport
from reckoner_ng.planner.foresight import Outlook
from reckoner_ng.planner.order import Graph, reverse
from reckoner_ng.remediation.teardown import plan_teardown


def plan_all(run: Run) -> None:
    run.voice.emit(Scheduled(tuple(run.graph)))
    standing.prefetch(run)
    forecasts = {release.id: Forecast(Work(run, release)) for release in run.selected}
    works = [forecast.work for forecast in forecasts.values()]
    failed = _for_each(run, works, lambda work: forecasts[work.id].render())
    outlooks = {
        target: Outlook(
            [each.prospect for each in forecasts.values() if each.work.target is target],
            run.course.releases,
            target.cluster.catalog,
            in_order=run.course.concurrency == 1,
        )
        for target in run.distinct_targets
    }
    _for_each(
        run,
        (work for work in works if work not in failed),
        lambda work: forecasts[work.id].conclude(outlooks[work.target]),
    )
    if run.options.command in ("diff", "status"):  # they are about each release by itself
        _finish(run, dict.fromkeys(run.graph, ()), works)
        return
    for release, fault in unselected_faults(run).items():
        work = forecasts[release].work
        record_failure(work, fault)
        work.report = _blocked(run, work.report, fault.dependency)
    _finish(run, run.graph, works)


def plan_destruction(run: Run) -> None:
    graph = reverse(run.graph)
    works = [Work(run, run.releases[release]) for release in graph]
    _for_each(run, works, _foresee_uninstall)
    _finish(run, graph, works)


def _foresee_uninstall(work: Work) -> None:
    seen, decision = look_at(work, Observer(work))
    note_decision(work, seen, decision)
    note_teardown(work, seen, plan_teardown(seen, purge=False))
    work.update(reason="" if seen.history.last else NOT_INSTALLED)


def _for_each(run: Run, works: Iterable[Work], step: Callable[[Work], None]) -> set[Work]:
    """Returns those for which the step failed."""

    def attempt(work: Work) -> Work | None:
        run.cancellation.check()
        work.restart_clock()
        try:
            step(work)
        except CancelledError:
            raise
        except ReckonerError as error:
            record_failure(work, error)
            return work
        return None

    with ThreadPoolExecutor(run.course.concurrency) as pool:
        return set(filter(None, pool.map(attempt, works)))


def _finish(run: Run, graph: Graph, works: Iterable[Work]) -> None:
    for work in works:
        report = work.report
        if cause := next((each for each in graph[work.id] if not run.reports[each].ok), None):
            report = _blocked(run, report, cause)
        run.finish(report)


def _blocked(run: Run, report: ReleaseReport, cause: ReleaseId) -> ReleaseReport:
    """Its changes and its own faults stay, since they are what comes once the cause is gone."""
    return replace(report, ok=False, action=Action.NONE, repairs=(), reason=f"blocked by {run.name_of(cause)}")
