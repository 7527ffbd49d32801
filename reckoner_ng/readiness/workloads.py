"""Readiness of what runs pods."""

from reckoner_ng.model.objects import Json, condition, dig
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
        return waiting(f"{updated} of {wanted} replicas are updated{explain(condition(body, 'ReplicaFailure'))}")
    if (old := _count(body, "replicas") - updated) > 0:
        return waiting(f"{old} of the old replicas still run")
    return _enough(available, wanted, "ready")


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
        return waiting(f"{extra} of the replicas are still to be removed")
    has_to_last = dig(body, "spec", "minReadySeconds")
    return _enough(_count(body, "availableReplicas" if has_to_last else "readyReplicas"), wanted, "ready")


def daemon_set(body: Json) -> Verdict:
    if not is_observed(body):
        return NOT_OBSERVED
    wanted, updated = _count(body, "desiredNumberScheduled"), _count(body, "updatedNumberScheduled")
    if updated < wanted and dig(body, "spec", "updateStrategy", "type") != "OnDelete":
        return _enough(updated, wanted, "updated")
    return _enough(_count(body, "numberAvailable"), wanted, "ready")


def replica_set(body: Json) -> Verdict:
    if not is_observed(body):
        return NOT_OBSERVED
    return _enough(_count(body, "availableReplicas"), dig(body, "spec", "replicas", default=1), "ready")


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
    return READY if have >= wanted else waiting(f"{have} of {wanted} replicas are {adjective}")
