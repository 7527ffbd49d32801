"""Wait until a release's objects are ready."""

import math
import queue
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import NoReturn

from reckoner_ng.executor.context.budget import Budget
from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.observe.health import not_ready
from reckoner_ng.executor.observe.probe import Probe
from reckoner_ng.executor.observe.workloads import look_at
from reckoner_ng.kube.evidence import events_about, job_failure_since
from reckoner_ng.model import objects
from reckoner_ng.model.course import Target
from reckoner_ng.model.objects import Json, ObjectRef
from reckoner_ng.model.wording import format_duration
from reckoner_ng.readiness.overrides import can_be_unready
from reckoner_ng.readiness.patience import Outlook, Patience, is_under_way
from reckoner_ng.readiness.pods import RESTARTING, Trouble, describe_wait
from reckoner_ng.readiness.settling import Proof, Settling, Stability
from reckoner_ng.readiness.verdict import NOT_OBSERVED, READY, State, Tracked, Verdict
from reckoner_ng.remediation.findings import RUN_AGAIN, Finding

_MORE_TIME = "It was still making progress. If it only needs more time, raise `timeout`, and run again."
_TICK = 0.25
_FREE_PROOFS = 4  # A pod that keeps starting over must not stop the clock for ever.
_POLL = 2.0  # The pods are looked at this often, which also covers for a watch that does not work.

# It is given the unready objects, and whether the time has run out. It returns the faults that it could not repair.
Repair = Callable[[Mapping[ObjectRef, Json], bool], list[Finding]]


def probe_of(
    reader: Reader, release: Target, tracked: Iterable[Tracked], *, is_final: bool = False, is_new: bool = False
) -> Probe:
    """Return a probe of only those objects that can be unready. Only one that `is_final` needs every Service."""
    own = (each for each in tracked if can_be_unready(release, each.ref))
    return Probe(reader, release, own, leaves_later_services=not is_final, awaits_promises=is_new)


class Waiter:
    def __init__(
        self,
        reader: Reader,
        release: Target,
        tracked: Iterable[Tracked],
        budget: Budget,
        *,
        confirm: Callable[[], None] = lambda: None,
        repair: Repair = lambda _unready, _has_timed_out: [],
        dependency: str = "",
        is_final: bool = False,
    ) -> None:
        """Prepare to wait. `confirm` raises if the objects are no longer those of the revision that is waited for.

        `dependency` is the release's title, if it is another release that waits for it.
        """
        self._reader = reader
        self._release = release
        self._budget = budget
        self._confirm = confirm
        self._repair = repair
        self._dependency = dependency
        self._probe_of = partial(probe_of, reader, release, tracked, is_final=is_final)
        self._changes: queue.SimpleQueue[tuple[ObjectRef, Json | None]] = queue.SimpleQueue()
        self._troubles: dict[ObjectRef, Trouble | None] = {}
        self._failed_at_last_poll: set[ObjectRef] = set()
        self._next_poll = time.monotonic() + _POLL / 2
        self._polled: Mapping[ObjectRef, str] = {}  # These were outstanding at the last poll.
        self._last_reasons: Mapping[ObjectRef, str] | None = None
        self._changed_at = -math.inf
        self._proofs: dict[ObjectRef, Proof] = {}
        self._excused = 0.0

    def until_ready(
        self,
        *,
        applied_at: float = 0,
        since: float = 0,
        was_unproven: Callable[[], bool] = lambda: False,
        flickered: Iterable[ObjectRef] = (),
    ) -> list[str]:
        """Return a warning for each object that passes with a doubt. Raise if one fails or the time runs out.

        Pods from before `applied_at` or `since` need not prove that they stay up, unless the release `was_unproven`.
        """
        began_at = applied_at or since or self._reader.cluster.client.now()
        self._probe = self._probe_of(is_new=bool(applied_at))
        self._settling = Settling(time.monotonic(), flickered)
        self._stability = Stability(self._release.stable_for, began_at, cache(was_unproven))
        self._patience = Patience(applied_at or self._reader.cluster.client.now())
        self._probe.read()
        self._check_vanished_jobs(applied_at)
        self._polled = self._outstanding()
        if self._polled:
            with self._budget.waiting():
                self._watch()
            self._budget.slot.compare(Outlook.COMING)
            self._check_vanished_jobs(applied_at)
        return self._probe.warnings()

    def _watch(self) -> None:
        unsettled = [ref for ref, verdict in self._probe.verdicts().items() if verdict != READY or ref in self._proofs]
        own = [ref for ref in unsettled if ref in self._probe.tracked]
        with (
            self._reader.watches.subscribed(own, self._hear, by_helm=True),
            self._reader.watches.subscribed(set(unsettled) - set(own), self._hear, by_helm=False),
        ):
            self._follow()

    def _hear(self, ref: ObjectRef, body: Json | None) -> None:
        self._changes.put((ref, body))

    def _follow(self) -> None:
        looked_at, heard = time.monotonic(), None
        while True:
            if not (outstanding := self._outstanding()):
                self._probe.read(just_heard=heard)  # Ready means all at once, and not each at some time.
                if not (outstanding := self._outstanding()):
                    return
            self._budget.cancellation.check()
            before, looked_at = looked_at, time.monotonic()
            if not self._is_excused(outstanding, looked_at - before) and self._budget.time_left <= 0:
                self._time_out(outstanding)
            if time.monotonic() >= self._next_poll:
                self._poll(outstanding)
            self._announce(outstanding)
            heard = self._listen(outstanding)

    def _outstanding(self) -> dict[ObjectRef, str]:
        verdicts = self._probe.verdicts()
        # A Deployment keeps its last rollout's verdict for a moment, and an operator may too: those get a second look.
        if final := {ref: why for ref, why in _failed(verdicts).items() if ref.kind in (objects.JOB, objects.POD)}:
            self._fail(final)
        now = time.monotonic()
        self._settling.note(verdicts, now)
        by_cluster = self._reader.cluster.client.now()
        proofs = {ref: self._stability.proof_due(pods, by_cluster) for ref, pods in self._probe.running_pods().items()}
        self._proofs = {ref: proof for ref, proof in proofs.items() if proof}
        return self._settling.outstanding(now) | {ref: proof.reason for ref, proof in self._proofs.items()}

    def _is_excused(self, outstanding: Mapping[ObjectRef, str], seconds: float) -> bool:
        """Stop the release's clock while all that is left is for pods to stay up."""
        allowance = _FREE_PROOFS * max((each.seconds + 1 for each in self._proofs.values()), default=0)
        if outstanding.keys() - self._proofs.keys() or self._excused >= allowance:
            return False
        self._excused += seconds
        self._budget.extend(seconds)
        return True

    def _time_out(self, outstanding: Mapping[ObjectRef, str]) -> NoReturn:
        self._repair_or_fail(has_timed_out=True)
        self._budget.slot.expect_failure()
        late = {ref: reason for ref, reason in outstanding.items() if ref not in self._proofs} or outstanding
        opening = f"It was not ready after {format_duration(self._budget.timeout)}."
        self._fail(late, opening, _MORE_TIME if self._was_making_progress(late) else RUN_AGAIN)

    def _was_making_progress(self, late: Iterable[ObjectRef]) -> bool:
        cluster = self._reader.cluster
        sights = [look_at(cluster, ref, self._probe.bodies[ref]) for ref in late]
        if any(trouble.is_fault for sight in sights for trouble in sight.troubles):
            return False
        if time.monotonic() - self._changed_at < self._budget.timeout / 3:
            return True
        return any(
            is_under_way(sight, events_about(cluster, sight.worst.pod) if sight.worst and sight.worst.pod else ())
            for sight in sights
        )

    def _listen(self, outstanding: Mapping[ObjectRef, str]) -> ObjectRef | None:
        """Wait a moment for a change. Return the object if this is the latest word on it."""
        now = time.monotonic()
        wake_at = self._settling.next_change(now) or now + _TICK
        try:
            ref, body = self._changes.get(timeout=min(_TICK, wake_at - now))
        except queue.Empty:
            if webhooks := [ref for ref in outstanding if ref.kind in objects.WEBHOOKS]:
                self._probe.read(webhooks)  # Their endpoints are not watched.
            return None
        return ref if self._probe.take(ref, body) and self._changes.empty() else None

    def _poll(self, outstanding: Mapping[ObjectRef, str]) -> None:
        self._confirm()
        self._probe.read({**self._polled, **outstanding})  # The pods of one that a watch showed ready are still unread.
        self._repair_or_fail(has_timed_out=False)
        failed = _failed(self._probe.verdicts())
        if confirmed := {ref: reason for ref, reason in failed.items() if ref in self._failed_at_last_poll}:
            self._fail(confirmed)
        self._failed_at_last_poll = set(failed)
        self._polled = self._outstanding()
        reasons = {ref: verdict.reason for ref, verdict in self._probe.verdicts().items() if not verdict.passes}
        if self._last_reasons not in (None, reasons):
            self._changed_at = time.monotonic()
        self._last_reasons = reasons
        cluster, bodies = self._reader.cluster, self._probe.bodies
        sights = {ref: look_at(cluster, ref, bodies[ref]) for ref in self._polled}
        self._troubles = {ref: sight.worst for ref, sight in sights.items() if ref in reasons}
        hopeless = self._patience.hopeless(sights, cluster.client.now(), self._budget.slot.compare)
        if hopeless and self._release.fail_fast:
            self._fail({ref: reasons.get(ref, RESTARTING.reason) for ref in hopeless})
        self._next_poll = time.monotonic() + (_TICK if failed else _POLL)

    def _repair_or_fail(self, *, has_timed_out: bool) -> None:
        unready = {ref: body for ref in self._probe.unready() if (body := self._probe.bodies[ref])}
        if findings := self._repair(unready, has_timed_out):
            self._raise(findings)

    def _announce(self, outstanding: Mapping[ObjectRef, str]) -> None:
        if next(iter(outstanding.values())) == NOT_OBSERVED.reason and not self._troubles:
            return  # That is true of everything for an instant.
        troubles = {ref: trouble for ref, trouble in self._troubles.items() if ref not in self._proofs}
        text, brief = describe_wait(outstanding, troubles)
        if self._dependency:
            text = f"its dependency {self._dependency} to be ready again: {text}"
            brief = f"dependency {self._dependency}: {brief}"
        self._budget.say_waiting(text, brief)

    def _check_vanished_jobs(self, applied_at: float) -> None:
        """Fail if a Job with a short TTL has failed and been removed between two of our looks."""
        for ref, tracked in self._probe.tracked.items():
            has_vanished = applied_at and tracked.expires and self._probe.bodies[ref] is None
            if has_vanished and (reason := job_failure_since(self._reader.cluster, ref, applied_at)):
                self._fail({ref: f"failed ({reason}) and was removed"})

    def _fail(self, reasons: Mapping[ObjectRef, str], opening: str = "", advice: str = RUN_AGAIN) -> NoReturn:
        self._budget.slot.expect_failure()  # The evidence takes a while to gather.
        findings = not_ready(self._reader.cluster, self._probe.bodies, reasons, advice)
        self._raise([each.preceded_by(opening) for each in findings])

    def _raise(self, findings: Iterable[Finding]) -> NoReturn:
        self._budget.slot.expect_failure()
        self._confirm()
        raise ReleaseError(*findings)


def _failed(verdicts: Mapping[ObjectRef, Verdict]) -> dict[ObjectRef, str]:
    return {ref: verdict.reason for ref, verdict in verdicts.items() if verdict.state is State.FAILED}
