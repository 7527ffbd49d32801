"""Readiness of what runs pods."""

from reckoner_ng.model.objects import Json, condition, dig
from reckoner_ng.model.wording import count
from reckoner_ng.readiness.verdict import NOT_OBSERVED, READY, Verdict, explain, failed, waiting

PAUSED = waiting("is paused, so its new pods are not rolled out")


def deployment(body: Json, *, is_paused_by_chart: bool = False) -> Verdict:
    if not is_observed(body):
        return NOT_OBSERVED
    is_paused = dig(body, "spec", "paused")
    if is_paused and not is_paused_by_chart and has_rollout_pending(body):
        return PAUSED
    progressing = condition(body, "Progressing")
    if progressing.get("reason") == "ProgressDeadlineExceeded":
        return failed(f"passed its progress deadline{explain(progressing)}")
    wanted, updated = dig(body, "spec", "replicas", default=1), _count(body, "updatedReplicas")
    available = min(_count(body, "availableReplicas"), _count(body, "readyReplicas"))
    if is_paused:  # One that its chart installs paused gets no pods at all.
        return _enough(available, min(wanted, _count(body, "replicas")) if is_paused_by_chart else wanted, "ready")
    if updated < wanted:
        return _creation_failure(body) or _enough(updated, wanted, "updated")
    if (old := _count(body, "replicas") - updated) > 0:
        # Old replicas stay until the new ones are available, so they are the cause only after that.
        if available < _count(body, "replicas"):
            return waiting("has new replicas that are not ready")
        return waiting(f"has {count(old, 'old replica')} left to stop")
    return _enough_available(body, available, _count(body, "readyReplicas"), wanted)


def has_rollout_pending(body: Json) -> bool:
    """Tell whether some of a Deployment's or a StatefulSet's pods are of an older template."""
    return _count(body, "updatedReplicas") < _count(body, "replicas")


def stateful_set(body: Json) -> Verdict:
    if not is_observed(body):
        return NOT_OBSERVED
    wanted, strategy = dig(body, "spec", "replicas", default=1), dig(body, "spec", "updateStrategy", default={})
    to_update = (
        0 if strategy.get("type") == "OnDelete" else wanted - dig(strategy, "rollingUpdate", "partition", default=0)
    )
    if (updated := _count(body, "updatedReplicas")) < to_update:
        return _enough(updated, to_update, "updated")
    if (extra := _count(body, "replicas") - wanted) > 0:
        return waiting(f"has {count(extra, 'replica')} left to remove")
    ready = _count(body, "readyReplicas")
    available = _count(body, "availableReplicas") if dig(body, "spec", "minReadySeconds") else ready
    return _enough_available(body, available, ready, wanted)


def daemon_set(body: Json) -> Verdict:
    if not is_observed(body):
        return NOT_OBSERVED
    wanted, updated = _count(body, "desiredNumberScheduled"), _count(body, "updatedNumberScheduled")
    if updated < wanted and dig(body, "spec", "updateStrategy", "type") != "OnDelete":
        return _enough(updated, wanted, "updated")
    return _enough_available(body, _count(body, "numberAvailable"), _count(body, "numberReady"), wanted)


def replica_set(body: Json) -> Verdict:
    if not is_observed(body):
        return NOT_OBSERVED
    wanted = dig(body, "spec", "replicas", default=1)
    return _enough_available(body, _count(body, "availableReplicas"), _count(body, "readyReplicas"), wanted)


def job(body: Json) -> Verdict:
    for name in ("Failed", "FailureTarget"):
        if (found := condition(body, name)).get("status") == "True":
            return failed(f"failed{explain(found)}")
    if condition(body, "Complete").get("status") == "True":
        return READY
    return waiting("is suspended" if dig(body, "spec", "suspend") else "has not completed")


def pod(body: Json) -> Verdict:
    phase = dig(body, "status", "phase", default="Pending")
    if phase == "Failed":
        return failed(f"failed{explain(body['status'])}")
    if phase == "Succeeded" or condition(body, "Ready").get("status") == "True":
        return READY
    return waiting(f"is {phase} and not ready")


def is_observed(body: Json) -> bool:
    return bool(_count(body, "observedGeneration") >= dig(body, "metadata", "generation", default=0))


def _count(body: Json, name: str) -> int:
    return int(dig(body, "status", name, default=0))


def _enough(have: int, wanted: int, adjective: str) -> Verdict:
    return READY if have >= wanted else waiting(f"has {have} of {wanted} replicas {adjective}")


def _enough_available(body: Json, available: int, ready: int, wanted: int) -> Verdict:
    if available >= wanted:
        return READY
    if ready >= wanted and (seconds := dig(body, "spec", "minReadySeconds")):
        return waiting(f"has replicas that have not yet been ready for its minReadySeconds of {seconds}")
    return _creation_failure(body) or _enough(available, wanted, "ready")


def _creation_failure(body: Json) -> Verdict | None:
    """A quota or an admission policy leaves no pod to look at."""
    found = condition(body, "ReplicaFailure")
    has_failed = found.get("status") == "True" and found.get("reason") != "FailedDelete"
    return waiting(f"cannot create its pods{explain(found)}") if has_failed else None
