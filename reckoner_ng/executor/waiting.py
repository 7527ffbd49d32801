"""Waiting until a release's objects are ready."""

import queue
import time
from collections.abc import Iterable, Mapping

from reckoner_ng.executor import health
from reckoner_ng.executor.probe import Probe
from reckoner_ng.executor.run import Run
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.kube.evidence import job_failure_since
from reckoner_ng.model import objects
from reckoner_ng.model.course import Release
from reckoner_ng.model.durations import format_duration
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import Json, ObjectRef
from reckoner_ng.readiness.pods import Trouble
from reckoner_ng.readiness.rules import has_rule
from reckoner_ng.readiness.settling import Settling
from reckoner_ng.readiness.verdict import NOT_OBSERVED, READY, State, Tracked, Verdict

_TICK = 0.25
_POLL = 2.0  # between looks at the pods; also covers for a watch that does not work


def probe_of(run: Run, release: Release, tracked: Iterable[Tracked]) -> Probe:
    """Of only those objects that can be unready."""
    return Probe(run.target(release.id), release, (each for each in tracked if has_rule(each.ref.kind)))


def await_ready(
    work: Work,
    release: Release,
    tracked: Iterable[Tracked],
    *,
    applied_at: float = 0,
    flickered: Iterable[ObjectRef] = (),
) -> None:
    """Raises ReleaseError if they fail or the time runs out. `release` is the work's own, or one that it depends on."""
    probe = probe_of(work.run, release, tracked)
    _Wait(work, release, probe, Settling(time.monotonic(), flickered)).until_ready(applied_at)


class _Wait:
    def __init__(self, work: Work, release: Release, probe: Probe, settling: Settling) -> None:
        self._work, self._release, self._probe, self._settling = work, release, probe, settling
        self._target = work.run.target(release.id)
        self._changes: queue.SimpleQueue[tuple[ObjectRef, Json | None]] = queue.SimpleQueue()
        self._troubles: dict[ObjectRef, Trouble | None] = {}
        self._failed_at_last_poll: set[ObjectRef] = set()
        self._next_poll = time.monotonic() + _POLL / 2

    def until_ready(self, applied_at: float) -> None:
        self._probe.read()
        self._check_vanished_jobs(applied_at)
        if self._outstanding():
            self._work.slot.release()
            unsettled = [ref for ref, verdict in self._probe.verdicts().items() if verdict != READY]
            own = [ref for ref in unsettled if ref in self._probe.tracked]
            with (
                self._target.watches.subscribed(own, self._hear, by_helm=True),
                self._target.watches.subscribed(set(unsettled) - set(own), self._hear, by_helm=False),
            ):
                self._probe.read(unsettled)  # what changed before we listened
                self._follow()
            self._check_vanished_jobs(applied_at)
        for ref, verdict in self._probe.verdicts().items():
            if verdict.state is State.UNREPORTED and self._release is self._work.release:
                self._work.warn(f"{ref} {verdict.reason}, so it passes unverified. Use ready_when to wait for it.")

    def _hear(self, ref: ObjectRef, body: Json | None) -> None:
        self._changes.put((ref, body))

    def _follow(self) -> None:
        while True:
            if not (outstanding := self._outstanding()):
                self._probe.read()  # ready means all at once, and not each at some time
                if not (outstanding := self._outstanding()):
                    return
            self._work.run.cancellation.check()
            if self._work.time_left <= 0:
                opening = f"Not ready after {format_duration(self._work.timeout)}. "
                self._fail(outstanding, opening, "If it only needs longer, raise `timeout`.")
            if time.monotonic() >= self._next_poll:
                self._poll(outstanding)
            self._announce(outstanding)
            self._listen(outstanding)

    def _outstanding(self) -> dict[ObjectRef, str]:
        verdicts, now = self._probe.verdicts(), time.monotonic()
        # A Deployment keeps its last rollout's verdict for a moment, and an operator may too: those get a second look.
        if final := {ref: why for ref, why in _failed(verdicts).items() if ref.kind in (objects.JOB, objects.POD)}:
            self._fail(final)
        self._settling.note(verdicts, now)
        return self._settling.outstanding(now)

    def _listen(self, outstanding: Mapping[ObjectRef, str]) -> None:
        now = time.monotonic()
        try:
            self._probe.take(
                *self._changes.get(timeout=min(_TICK, (self._settling.next_change(now) or now + _TICK) - now))
            )
        except queue.Empty:
            if unwatched := [ref for ref in outstanding if ref.kind in objects.WEBHOOKS]:  # their endpoints
                self._probe.read(unwatched)

    def _poll(self, outstanding: Mapping[ObjectRef, str]) -> None:
        self._probe.read(outstanding)
        failed = _failed(self._probe.verdicts())
        if confirmed := {ref: reason for ref, reason in failed.items() if ref in self._failed_at_last_poll}:
            self._fail(confirmed)
        self._failed_at_last_poll = set(failed)
        reasons = self._probe.reasons()
        self._troubles = {ref: health.trouble_of(self._target.cluster, ref, self._probe.bodies[ref]) for ref in reasons}
        hopeless = health.hopeless(reasons, self._troubles)
        if hopeless and self._release.fail_fast:
            self._fail(hopeless)
        self._next_poll = time.monotonic() + (_TICK if failed else _POLL)

    def _announce(self, outstanding: Mapping[ObjectRef, str]) -> None:
        ref = next((ref for ref in outstanding if self._troubles.get(ref)), next(iter(outstanding)))
        if outstanding[ref] == NOT_OBSERVED.reason and not self._troubles:
            return  # true of everything for an instant
        whose = "" if self._release is self._work.release else f"dependency {self._release.id}, "
        more = f" (and {len(outstanding) - 1} more)" if len(outstanding) > 1 else ""
        self._work.say(Topic.WAITING, whose + health.describe(ref, outstanding[ref], self._troubles.get(ref)) + more)

    def _check_vanished_jobs(self, applied_at: float) -> None:
        """With a short TTL, a Job can fail and be removed between two of our looks."""
        for ref, tracked in self._probe.tracked.items():
            has_vanished = applied_at and tracked.expires and self._probe.bodies[ref] is None
            if has_vanished and (reason := job_failure_since(self._target.cluster, ref, applied_at)):
                self._fail({ref: f"failed ({reason}) and was removed"})

    def _fail(self, reasons: Mapping[ObjectRef, str], opening: str = "", fix: str = "") -> None:
        self._work.slot.expect_failure()
        fix = fix or "Correct the cause, and run the same command again."
        raise ReleaseError(*health.not_ready(self._target.cluster, self._probe, reasons, opening, fix))


def _failed(verdicts: Mapping[ObjectRef, Verdict]) -> dict[ObjectRef, str]:
    return {ref: verdict.reason for ref, verdict in verdicts.items() if verdict.state is State.FAILED}
