"""Pass on what a run says, redacted, and collect what happens to each release."""

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from reckoner_ng.model.course import ReleaseId, Target
from reckoner_ng.model.events import Event, Listener, Message, Notice, Topic, each_once
from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.model.records import RecordHead
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.model.report import Change, Outcome
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.planner.results import Fault, ReleaseResult, Repaired
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.restarts import Restart


class Events:
    """The one way from a run to its listener. Everything is redacted here."""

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
        """Give a warning about the run as a whole, once."""
        if text not in self.warnings:
            self.warnings.append(text)
            self.say(Topic.WARNING, text)

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """Drop all that is said in the block."""
        listener, warnings = self._listener, self.warnings
        self._listener, self.warnings = lambda event: None, []
        try:
            yield
        finally:
            self._listener, self.warnings = listener, warnings


def unheard(redactor: Redactor) -> Events:
    return Events(lambda event: None, redactor)


class Recorder:
    """Collect what happens to one release, so that a failure does not lose what came before it."""

    def __init__(self, release: Target, events: Events) -> None:
        self.redactor = events.redactor
        self.applied_at: float | None = None  # Helm first ended then, by the monotonic clock.
        self._id = release.id
        self._events = events
        self._result = ReleaseResult(ReleasePlan(release))
        self._last_said = ""
        self._passed_on: set[str] = set()

    def say(self, topic: Topic, text: str, *brief: str) -> None:
        if text != self._last_said or topic is Topic.OUTPUT:
            self._last_said = text
            self._events.emit(Message(topic, text, self._id, brief))

    def warn_of_run(self, text: str) -> None:
        """Give, once, a warning that other releases may share."""
        self._events.warn(text)

    def applied(self) -> None:
        self.applied_at = self.applied_at or time.monotonic()

    def planned(self, plan: ReleasePlan) -> None:
        self._result = replace(self._result, plan=plan, reason=plan.reason)
        self.warn(*plan.warnings)

    def saw(self, head: RecordHead | None) -> None:
        self._result = replace(self._result, plan=replace(self._result.plan, head=head))

    def fault(self, *findings: Finding, is_resolved: bool = False) -> None:
        faults = (Fault(each, is_resolved) for each in findings)
        self._result = replace(self._result, faults=(*self._result.faults, *faults))

    def repaired(self, repair: Repaired) -> None:
        self._result = replace(self._result, repairs=(*self._result.repairs, repair))

    def restarted(self, restart: Restart) -> None:
        self._result = replace(self._result, restarts=(*self._result.restarts, restart))

    def asked_to_restart(self, ref: ObjectRef) -> None:
        self._result = replace(self._result, asked_to_restart=(*self._result.asked_to_restart, ref))

    def moved(self, change: Change) -> None:
        if change not in self._result.moves:
            self._result = replace(self._result, moves=(*self._result.moves, change))

    def kept(self, refs: Iterable[ObjectRef]) -> None:
        self._result = replace(self._result, kept=(*self._result.kept, *refs))

    def warn(self, *texts: str) -> None:
        for text in texts:
            if text and text not in self._result.warnings:
                self._result = replace(self._result, warnings=(*self._result.warnings, text))
                self.say(Topic.WARNING, text)

    def pass_on(self, notices: Iterable[Notice]) -> None:
        """Give the warnings of the API server and of Helm. Helm repeats those that the dry runs have drawn."""
        for each in each_once(notices):
            if each.text not in self._passed_on:
                self._passed_on.add(each.text)
                self.warn(str(each))

    @property
    def last_seen(self) -> RecordHead | None:
        return self._result.plan.head

    def result(self, outcome: Outcome) -> ReleaseResult:
        return replace(self._result, outcome=outcome)
