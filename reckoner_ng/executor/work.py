"""One release's part in a run: its time, its slot, its Lease and its report so far."""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from reckoner_ng.charts.contents import with_values
from reckoner_ng.executor.run import Run
from reckoner_ng.executor.scheduler import Slot
from reckoner_ng.helm import arguments
from reckoner_ng.helm.commands import Commands, HelmError, Limits
from reckoner_ng.helm.values import read_files
from reckoner_ng.kube.lease import Lease
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Release
from reckoner_ng.model.durations import format_duration, parse_duration
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.records import RecordHead, Started
from reckoner_ng.model.report import Code, Diagnosis
from reckoner_ng.model.wording import count, sentence
from reckoner_ng.remediation.messages import codes_in


class ReleaseError(ReckonerError):
    """The release has failed, for these reasons."""

    def __init__(self, *diagnoses: Diagnosis) -> None:
        self.diagnoses = diagnoses
        super().__init__(diagnoses[0].message)


class Work:
    def __init__(self, run: Run, release: Release, slot: Slot | None = None) -> None:
        self.run, self.release, self.id, self.slot = run, release, release.id, slot or Slot()
        self.target = run.target(release.id)
        self.cluster, self.storage = self.target.cluster, self.target.storage
        self.commands = Commands(run.helm, release, self.cluster.context, run.course.folder)
        self.report = run.blank_report(release.id)
        self.lease: Lease | None = None
        self.lost_lease = False
        self.started_revision: int | None = None  # of the last Helm operation that this run began
        self.applied_at: float | None = None  # seconds into the run
        self._began = time.monotonic()
        self._waited_for_others = 0.0
        self._retries = 0
        self._last_said = ""

    @cached_property
    def chart(self) -> Chart:
        chart = self.run.charts[self.id]
        if isinstance(chart, ReckonerError):
            raise chart
        values = self.release.values
        return with_values(chart, b"".join([repr((values.inline, values.assignments)).encode(), *read_files(values)]))

    @cached_property
    def timeout(self) -> float:
        """A longer --timeout in helm_args is not cut short by ours."""
        asked = arguments.values_of(self.commands.user_args, "--timeout")
        return max([self.release.timeout, *(parse_duration(each) or 0 for each in asked)])

    @property
    def time_left(self) -> float:
        return self._began + self.timeout - time.monotonic()

    def restart_clock(self) -> None:
        self._began = time.monotonic()

    @contextlib.contextmanager
    def clock_stopped(self) -> Iterator[None]:
        since = time.monotonic()
        try:
            yield
        finally:
            self._began += time.monotonic() - since

    def update(self, **fields: Any) -> None:
        self.report = replace(self.report, **fields)

    def note_head(self, head: RecordHead | None) -> None:
        self.update(status=head.status if head else None, revision=head.revision if head else None)

    def diagnose(self, diagnosis: Diagnosis) -> None:
        """A later word on the same fault replaces the earlier one."""
        diagnoses = {(each.code, each.object): each for each in (*self.report.diagnoses, diagnosis)}
        self.update(diagnoses=tuple(diagnoses.values()))

    def say(self, topic: Topic, text: str) -> None:
        if text != self._last_said or topic is Topic.OUTPUT:
            self._last_said = text
            self.run.voice.say(topic, text, self.id)

    def warn(self, text: str) -> None:
        if text and text not in self.report.warnings:
            self.update(warnings=(*self.report.warnings, text))
            if not self.run.options.dry_run:  # a plan shows them in place
                self.say(Topic.WARNING, text)

    def take_slot(self) -> None:
        with self.clock_stopped():
            self.slot.acquire()
        self.run.cancellation.check()

    def limits(self) -> Limits:
        """For a Helm command that is about to run."""
        self.take_slot()
        return Limits(max(self.time_left, 1), self._signal_for_helm)

    def begin_operation(self, revision: int, kind: Started = Started.APPLY) -> str:
        """Returns the value of the label by which its record will be known as ours."""
        self.started_revision = revision
        if self.lease:
            self.lease.name_revision(revision)
        return (kind if self.lease else Started.UNLEASED).at(revision)

    def wait_until(self, is_done: Callable[[], object], what: str) -> bool:
        """On the release's own time. Returns False if that runs out."""
        return self._poll(is_done, what, self.time_left)

    def wait_for_others(self, is_done: Callable[[], object], what: str) -> bool:
        """Waiting for other operations gets the timeout a second time."""
        since = time.monotonic()
        try:
            with self.clock_stopped():
                return self._poll(is_done, what, self.timeout - self._waited_for_others)
        finally:
            self._waited_for_others += time.monotonic() - since

    def back_off(self, cause: str, *otherwise: Diagnosis) -> None:
        """Wait before another attempt, or fail if there is none left."""
        pause = min(3**self._retries, 30)
        if self._retries >= self.release.retries or pause > self.time_left:
            message = f"{sentence(cause)} It did not pass in {count(self._retries + 1, 'attempt')}."
            fix = "Run again once the cluster is well, or raise `retries`."
            raise ReleaseError(*otherwise or [Diagnosis(code=Code.TRANSIENT, message=message, fix=fix)])
        self._retries += 1
        if not otherwise:
            self.diagnose(Diagnosis(code=Code.TRANSIENT, message=cause, resolved=True))
        self.say(
            Topic.WAITING, f"retry {self._retries} of {self.release.retries}, in {format_duration(pause)}: {cause}"
        )
        self.slot.release()
        self.run.cancellation.sleep(pause)

    def back_off_if_transient(self, error: HelmError) -> bool:
        """Returns whether Helm is to be run again."""
        if self.lost_lease:
            self.back_off("Helm was stopped, because the release's Lease could not be renewed.")
        elif {Code.TRANSIENT, Code.OPERATION_IN_PROGRESS}.intersection(codes_in(str(error))):
            self.back_off(str(error))
        else:
            return False
        return True

    def _poll(self, is_done: Callable[[], object], what: str, seconds: float) -> bool:
        deadline, pause = time.monotonic() + seconds, 0.05
        while not is_done():
            if time.monotonic() >= deadline:
                return False
            self.slot.release()
            self.say(Topic.WAITING, what)
            self.run.cancellation.sleep(pause)
            pause = min(pause * 1.5, 1)
        return True

    def _signal_for_helm(self) -> int | None:
        if self.lease and not self.lease.is_held:  # another run may now take the record for dead
            self.lost_lease = True
            return signal.SIGKILL
        return self.run.cancellation.signal_for_children()
