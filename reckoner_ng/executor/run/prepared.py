"""What all the releases of one command share. None of it changes: `Progress` has what does."""

import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from reckoner_ng.course.file import CourseFile
from reckoner_ng.executor.actions.writer import Bookkeeper
from reckoner_ng.executor.context.budget import Budget, Slot
from reckoner_ng.executor.context.connection import Clusters, Connection, Reader
from reckoner_ng.executor.context.events import Events, Recorder
from reckoner_ng.executor.context.progress import Describe, Progress
from reckoner_ng.executor.context.request import Options
from reckoner_ng.executor.observe.desired import Desired
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.helm import arguments
from reckoner_ng.helm.commands import Commands
from reckoner_ng.helm.program import Helm
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Course, Overrides, Release, ReleaseId, Remediation, Target
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.names import Names, escape_commas
from reckoner_ng.model.wording import parse_duration
from reckoner_ng.planner.order import Graph, ordered_graph, reverse
from reckoner_ng.planner.reports import report_of
from reckoner_ng.remediation.handovers import Peers


@dataclass(frozen=True, slots=True)
class Runtime:
    """What a command works with, whichever releases it is about."""

    options: Options
    events: Events
    cancellation: Cancellation
    helm: Helm
    clusters: Clusters
    folder: Path  # Helm and hooks run here.
    began: float = field(default_factory=time.monotonic)

    @property
    def env(self) -> Mapping[str, str]:
        return self.helm.env


@dataclass(frozen=True, kw_only=True)
class Run:
    """Some releases, and the order in which a command takes them. It needs no course."""

    runtime: Runtime
    targets: Mapping[ReleaseId, Target]  # These include releases that are not selected.
    graph: Graph  # It has the selected ones.
    concurrency: int
    describe: Describe
    peers: Peers | None = None  # Objects move only between these.

    @property
    def options(self) -> Options:
        return self.runtime.options

    @property
    def events(self) -> Events:
        return self.runtime.events

    @property
    def clusters(self) -> Clusters:
        return self.runtime.clusters

    def connection(self, release: ReleaseId) -> Connection:
        return self.clusters[release.context]

    def reader(self, release: ReleaseId) -> Reader:
        return self.connection(release).reader

    def by_connection(self) -> dict[Connection, list[ReleaseId]]:
        """Return every cluster that the run has connected to, with the selected releases in it."""
        groups: dict[Connection, list[ReleaseId]] = {each: [] for each in self.clusters.distinct}
        for release in self.graph:
            if release.context in self.clusters:
                groups[self.connection(release)].append(release)
        return groups

    def new_progress(self) -> Progress:
        return Progress(self.graph, self.targets, self.describe, self.events)

    def others(self, release: ReleaseId) -> dict[ReleaseId, tuple[Target, bool]]:
        """Return the other releases in its cluster, each with whether it is selected."""
        own = self.connection(release)
        beside = (each for each in self.targets if each != release and self.clusters.get(each.context) is own)
        return {each: (self.targets[each], each in self.graph) for each in beside}

    def context_of(
        self, release: ReleaseId, books: Sequence[Bookkeeper] = (), slot: Slot | None = None
    ) -> ReleaseContext:
        """Give a release its own recorder and budget, and the parts of the run that its steps may use."""
        runtime, target, connection = self.runtime, self.targets[release], self.connection(release)
        helm = Commands(runtime.helm, target, connection.context, runtime.folder)
        recorder = Recorder(target, runtime.events)
        budget = Budget(partial(_timeout, helm), target.retries, slot or Slot(), runtime.cancellation, recorder)
        return ReleaseContext(
            target, runtime.options, connection, connection.reader, helm, recorder, budget, books, self.peers
        )


@dataclass(frozen=True, kw_only=True)
class CourseRun(Run):
    """The selected releases of a course, before any program has run or any cluster has been asked."""

    targets: Mapping[ReleaseId, Release]
    file: CourseFile
    course: Course
    variables: Mapping[str, str] = field(repr=False)  # The course was built with these.

    @property
    def selected(self) -> list[Release]:
        return [self.targets[release] for release in self.graph]

    def teardown(self, selected: Iterable[ReleaseId], others: Sequence[Target] = ()) -> Run:
        """Return the run that uninstalls these, dependents first. The course does not have the `others`."""
        targets = {**self.targets, **{each.id: each for each in others}}
        graph = reverse(ordered_graph(list(targets.values()), [targets[each] for each in selected]))
        command_line = CourseCommandLine("destroy", self.course, self.options.overrides, tuple(targets))
        describe = partial(report_of, command_line=command_line)
        return Run(
            runtime=self.runtime,
            targets=targets,
            graph=graph,
            concurrency=self.concurrency,
            describe=describe,
            peers=self.peers,
        )


@dataclass(frozen=True, kw_only=True)
class PreparedRun(CourseRun):
    """The selected releases of a course with their charts, once all that can be checked beforehand has been."""

    desired: Mapping[ReleaseId, Desired]

    @property
    def charts(self) -> dict[ReleaseId, Chart | ReckonerError]:
        return {release: each.fetched for release, each in self.desired.items()}


@dataclass(frozen=True)
class CourseCommandLine:
    """Word the commands that a report suggests, so that they reach the same course, cluster and release."""

    verb: str
    course: Course
    overrides: Overrides
    releases: tuple[ReleaseId, ...]  # A name must tell each from all of these.
    drift: bool = field(default=False, kw_only=True)

    @cached_property
    def _names(self) -> Names:
        return Names(self.releases)

    def name_of(self, release: ReleaseId) -> str:
        return self._names.for_command(release, self.overrides.context)

    def with_flag(self, release: ReleaseId, flag: Remediation) -> str:
        return f"{self.for_only(release)} --remediation {flag}"

    def for_only(self, release: ReleaseId) -> str:
        return self._with("-o", escape_commas(self.name_of(release)))

    def _with(self, *selection: str) -> str:
        overrides = self.overrides
        path = str(self.course.path)
        if path.startswith("-") and path != "-":
            path = f"./{path}"
        words = ["reckoner-ng", self.verb, path, *selection]
        if self.drift:
            words.append("--drift")
        if self.course.environment:
            words += ["-e", self.course.environment]
        if overrides.context:
            words += ["--context", overrides.context]
        if overrides.stale_after is not None:
            words += ["--stale-after", f"{overrides.stale_after:g}s"]
        words += [f"--helm-args={word}" for word in overrides.helm_args or ()]
        return shlex.join(words)


def _timeout(helm: Commands) -> float:
    """Return the release's timeout, or a longer --timeout in its helm_args."""
    asked = arguments.values_of(helm.user_args, "--timeout")
    return max([helm.release.timeout, *(parse_duration(each) or 0 for each in asked)])
