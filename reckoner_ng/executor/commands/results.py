"""The results of a run are collected as they come, so that its report has them whatever happens next."""

from dataclasses import replace

from reckoner_ng.executor.context.command_line import CourseCommandLine
from reckoner_ng.executor.context.run import Run
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.events import Finished
from reckoner_ng.model.report import Outcome, ReleaseReport, Report
from reckoner_ng.planner.order import Graph, reverse
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.planner.reports import report_of
from reckoner_ng.planner.results import ReleaseResult


class Results:
    def __init__(self, run: Run, *, tears_down: bool = False) -> None:
        self.order: Graph = reverse(run.graph) if tears_down else run.graph
        self.command_line = CourseCommandLine("destroy" if tears_down else "plot", run.course, run.options.overrides)
        self.by_release: dict[ReleaseId, ReleaseResult] = {}
        self._run = run

    def report_of(self, result: ReleaseResult) -> ReleaseReport:
        return report_of(result, self.command_line)

    def add(self, result: ReleaseResult) -> None:
        self.by_release[result.plan.release.id] = result
        self._run.events.emit(Finished(self.report_of(result)))

    def skipped(self, release: ReleaseId, reason: str) -> ReleaseResult:
        return ReleaseResult(ReleasePlan(self._run.releases[release]), outcome=Outcome.SKIPPED, reason=reason)

    def filled_into(self, report: Report) -> Report:
        run = self._run
        results = dict(self.by_release)
        if not report.dry_run:
            for release in self.order.keys() - results.keys():
                results[release] = self.skipped(release, "the run did not get that far")
        return replace(
            report,
            course=str(run.course.path),
            environment=run.course.environment,
            clusters=tuple(map(str, run.by_connection())),
            releases=tuple(self.report_of(results[release]) for release in self.order if release in results),
        )
