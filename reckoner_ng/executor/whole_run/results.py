"""The results of a run are collected as they come, so that its report has them whatever happens next."""

from dataclasses import replace

from reckoner_ng.executor.context.command_line import CourseCommandLine
from reckoner_ng.executor.context.run import Run
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.events import Finished
from reckoner_ng.model.report import Outcome, ReleaseReport, Report, RunReport
from reckoner_ng.planner.order import Graph, reverse
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.planner.reports import report_of
from reckoner_ng.planner.results import ReleaseResult


class Results:
    def __init__(self, run: Run, *, tears_down: bool = False) -> None:
        self.run = run
        self.by_release: dict[ReleaseId, ReleaseResult] = {}
        self.orphans: list[ReleaseReport] = []
        self.pruning: Results | None = None  # These are the results of the orphans, under --prune.
        self.run_id = ""  # The history knows the run by this.
        self.undoes = ""
        self.undo: Report | None = None
        self.runs: tuple[RunReport, ...] = ()
        self._tears_down = tears_down
        self.follow_selection()

    def follow_selection(self) -> None:
        """Call this again when the run has selected anew."""
        run, verb = self.run, "destroy" if self._tears_down else "plot"
        self.order: Graph = reverse(run.graph) if self._tears_down else run.graph
        self.command_line = CourseCommandLine(verb, run.course, run.options.overrides)

    def report_of(self, result: ReleaseResult) -> ReleaseReport:
        return report_of(result, self.command_line)

    def add(self, result: ReleaseResult) -> None:
        self.by_release[result.plan.release.id] = result
        self.run.events.emit(Finished(self.report_of(result)))

    def skipped(self, release: ReleaseId, reason: str) -> ReleaseResult:
        return ReleaseResult(ReleasePlan(self.run.releases[release]), outcome=Outcome.SKIPPED, reason=reason)

    def filled_into(self, report: Report) -> Report:
        run = self.run
        results = dict(self.by_release)
        if not report.dry_run:
            for release in self.order.keys() - results.keys():
                results[release] = self.skipped(release, "the run did not get that far")
        releases = [self.report_of(results[release]) for release in self.order if release in results]
        return replace(
            report,
            course=str(run.course.path),
            environment=run.course.environment,
            clusters=tuple(map(str, run.by_connection())),
            cluster_ids=tuple(each.known_cluster_id for each in run.by_connection()),
            releases=(*releases, *self._pruned(report)),
            orphans=tuple(self.orphans),
            run=self.run_id,
            undoes=self.undoes,
            undo=self.undo,
            runs=self.runs,
        )

    def _pruned(self, report: Report) -> list[ReleaseReport]:
        warnings = {each.id: each.warnings for each in self.orphans}
        pruned = self.pruning.filled_into(report).releases if self.pruning else ()
        return [replace(each, warnings=(*warnings[each.id], *each.warnings)) for each in pruned]
