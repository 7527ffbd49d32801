"""Tell when a release's objects and pods have been ready for long enough."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from reckoner_ng.model.objects import Json, ObjectRef, condition, dig, timestamp
from reckoner_ng.model.wording import format_duration
from reckoner_ng.readiness.pods import containers_of, probation
from reckoner_ng.readiness.verdict import State, Verdict

STEADY = 1.0  # A custom resource must stay ready for this many seconds.
STEADY_AFTER_FLICKER = 5.0
GRACE = 5.0  # An operator gets this long for a first report.
STABLE_FOR = 10.0
_ROUNDING = 1  # A pod's times are cut to whole seconds.


class Settling:
    def __init__(self, started: float, flickered: Iterable[ObjectRef] = ()) -> None:
        self._started = started
        self._passing_since: dict[ObjectRef, float] = {}
        self._flickered = set(flickered)
        self._verdicts: Mapping[ObjectRef, Verdict] = {}

    def note(self, verdicts: Mapping[ObjectRef, Verdict], now: float) -> None:
        for ref, verdict in verdicts.items():
            before = self._verdicts.get(ref)
            if before and before.state is State.READY and not verdict.passes:
                self._flickered.add(ref)
            if not verdict.passes:
                self._passing_since.pop(ref, None)
            elif before is None or before.state is not verdict.state:
                self._passing_since[ref] = now
        self._verdicts = dict(verdicts)

    def outstanding(self, now: float) -> dict[ObjectRef, str]:
        """Return what is still waited for, and why."""
        reasons = {}
        for ref, verdict in self._verdicts.items():
            if not verdict.passes or self._due(ref) > now:
                steadying = (
                    "has been switching between ready and not ready"
                    if ref in self._flickered
                    else "has only just become ready"
                )
                reasons[ref] = verdict.reason or steadying
        return reasons

    def next_change(self, now: float) -> float | None:
        """Return when mere time will next shorten the list."""
        return min((due for ref in self._passing_since if (due := self._due(ref)) > now), default=None)

    def _due(self, ref: ObjectRef) -> float:
        if ref in self._flickered:
            return self._passing_since[ref] + STEADY_AFTER_FLICKER
        if self._verdicts[ref].state is State.UNREPORTED:
            return max(self._started, self._passing_since[ref]) + GRACE
        return self._passing_since[ref] + (STEADY if self._verdicts[ref].may_flicker else 0)


class Proof(NamedTuple):
    """A wait for a pod to show that it stays up."""

    until: float
    seconds: float  # This is its whole length.
    reason: str


class Stability:
    """Hold pods whose being Ready proves too little. Its times are by the cluster's clock."""

    def __init__(self, stable_for: float | None, began_at: float, was_unproven: Callable[[], bool]) -> None:
        """Prepare for one wait. What started before `began_at` is old, unless the release `was_unproven`."""
        self._stable_for = stable_for
        self._began_at = began_at
        self._was_unproven = was_unproven
        self._first_seen: dict[tuple[str, str, int], float] = {}

    def proof_due(self, pods: Iterable[Json], now: float) -> Proof | None:
        """Return the longest wait that is left for a workload's pods."""
        proofs = (self._of(pod, spec, status, now) for pod in pods for spec, status in containers_of(pod))
        return max(filter(None, proofs), default=None)

    def _of(self, pod: Json, spec: Json, status: Json, now: float) -> Proof | None:
        if dig(status, "state", "running") is None:
            return None
        metadata, restarts = pod["metadata"], status.get("restartCount", 0)
        # A node's clock may be wrong, but no container starts before its pod is made, or after we have seen it run.
        seen = self._first_seen.setdefault((metadata["uid"], status["name"], restarts), now)
        reported = timestamp(status["state"]["running"].get("startedAt"))
        started = min(max(reported, timestamp(metadata.get("creationTimestamp"))), seen)
        is_probed = _has_probe(spec)
        ready = min(max(started, timestamp(condition(pod, "Ready").get("lastTransitionTime"))), seen)
        seconds = self._stable_for
        if seconds is None:
            seconds = STABLE_FOR if (restarts or not is_probed) and not _is_simulated(pod) else 0
            if seconds and not is_probed:  # Its last run may have lasted longer than that.
                seconds = max(seconds, probation(status, after_restarts=1))
        # A busy kubelet reports both a start and an exit late, so the wait counts from its report where it can.
        is_held_by_another = (
            self._stable_for is None and not is_probed and any(map(_has_probe, pod["spec"]["containers"]))
        )
        until = (started if is_held_by_another else ready) + seconds + _ROUNDING
        if not (seconds and now < until and (started + _ROUNDING >= self._began_at or self._was_unproven())):
            until = 0
        if probation(status) and started + probation(status) + _ROUNDING > until:
            seconds, until = probation(status), started + probation(status) + _ROUNDING
        if now >= until:
            return None
        why = (
            "it has restarted" if restarts else "it has no probe" if self._stable_for is None else "stable_for says so"
        )
        return Proof(
            until, seconds, f"must keep container {status['name']} up for {format_duration(seconds)}, since {why}"
        )


def _has_probe(container: Json) -> bool:
    return "readinessProbe" in container or "startupProbe" in container


def _is_simulated(pod: Json) -> bool:
    """Tell whether it is on the sandbox's node, where a pod that is Ready stays so."""
    return (dig(pod, "spec", "nodeName"), dig(pod, "status", "hostIP")) == ("sandbox", "127.0.0.1")
