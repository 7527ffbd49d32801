"""What all the releases of one run share."""

import shlex
import threading
import time
from collections.abc import Mapping
from functools import cached_property

from reckoner_ng.executor.options import Options
from reckoner_ng.executor.target import Target
from reckoner_ng.helm.program import Helm
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Course, Release, ReleaseId, Remediation
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Event, Finished, Listener, Message, Topic
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.model.report import ReleaseReport
from reckoner_ng.planner.order import Graph, ordered_graph
from reckoner_ng.planner.selection import shortest_name
from reckoner_ng.readiness.verdict import Tracked


class Voice:
    """The only way from a run to its listener, and so the place where events are redacted."""

    def __init__(self, listener: Listener, redactor: Redactor) -> None:
        self.redactor = redactor
        self.warnings: list[str] = []
        self._listener = listener
        self._speaking = threading.Lock()

    def emit(self, event: Event) -> None:
        event = self.redactor.scrub(event)
        with self._speaking:
            self._listener(event)

    def say(self, topic: Topic, text: str, release: ReleaseId | None = None) -> None:
        self.emit(Message(topic, text, release))

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.say(Topic.WARNING, text)


class Run:
    def __init__(
        self,
        course: Course,
        selected: tuple[Release, ...],
        options: Options,
        env: Mapping[str, str],
        voice: Voice,
        cancellation: Cancellation,
    ) -> None:
        self.course, self.options, self.env, self.voice, self.cancellation = course, options, env, voice, cancellation
        self.releases = {release.id: release for release in course.releases}
        self.graph: Graph = ordered_graph(course.releases, selected)
        self.selected = [self.releases[release] for release in self.graph]
        self.targets: dict[str, Target] = {}  # by the context as the course names it
        self.charts: dict[ReleaseId, Chart | ReckonerError] = {}
        self.inventories: dict[ReleaseId, tuple[Tracked, ...]] = {}  # of releases found or made ready
        self.disturbed: set[ReleaseId] = set()  # changed by this run, or depending on one that was
        self.reports: dict[ReleaseId, ReleaseReport] = {}
        self._began = time.monotonic()

    @cached_property
    def helm(self) -> Helm:
        return Helm(self.env, self.cancellation)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def distinct_targets(self) -> list[Target]:
        return list(dict.fromkeys(self.targets.values()))

    def target(self, release: ReleaseId) -> Target:
        return self.targets[release.context]

    def blank_report(self, release: ReleaseId) -> ReleaseReport:
        return ReleaseReport(**release._asdict(), depends_on=self.releases[release].depends_on)

    def finish(self, report: ReleaseReport) -> None:
        self.reports[report.id] = report
        self.voice.emit(Finished(report))

    def name_of(self, release: ReleaseId) -> str:
        return shortest_name(release, self.course.releases)

    def command_for(self, release: ReleaseId, flag: Remediation) -> str:
        overrides = self.options.overrides
        verb = "destroy" if self.options.command == "destroy" else "plot"
        path = str(self.course.path)
        words = [
            "reckoner-ng",
            verb,
            f"./{path}" if path.startswith("-") and path != "-" else path,
            "-o",
            self.name_of(release),
        ]
        words += ["-e", self.course.environment] if self.course.environment else []
        words += ["--context", overrides.context] if overrides.context else []
        words += ["--stale-after", f"{overrides.stale_after:g}s"] if overrides.stale_after is not None else []
        words += [f"--helm-args={word}" for word in overrides.helm_args or ()]
        return shlex.join([*words, "--remediation", flag])

    def close(self) -> None:
        for target in self.distinct_targets:
            target.close()
