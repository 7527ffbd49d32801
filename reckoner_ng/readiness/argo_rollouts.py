"""The verdict on an Argo Rollout, which is ready only once its new version has been promoted."""

from reckoner_ng.model.objects import Json, annotation
from reckoner_ng.readiness import fields
from reckoner_ng.readiness.conditions import held_by
from reckoner_ng.readiness.status import conditions_in, count, is_current, status_of, truth
from reckoner_ng.readiness.verdict import NOT_OBSERVED, REPORTS_READY, SILENT, Verdict, failed, waiting


def argo_rollout(body: Json) -> Verdict:
    status = status_of(body)
    if not status:
        return SILENT
    if not is_current(body, status) or not _has_seen_its_workload(body):
        return NOT_OBSERVED
    phase = status.get("phase")
    if phase == "Healthy":
        return REPORTS_READY
    if phase == "Degraded":
        return failed(f"is degraded{fields.message_of(body)}")
    if phase == "Paused" and not _is_promoted(status):
        return waiting(f"is paused before its promotion{fields.message_of(body)}")
    if phase not in (None, "Paused"):
        return waiting(fields.has_value(body, "phase", phase))
    return _by_replicas(body, status)


def _has_seen_its_workload(body: Json) -> bool:
    """With `workloadRef` the pods' template is in a Deployment, which has a generation of its own."""
    generation = annotation(body, "rollout.argoproj.io/workload-generation")
    return not generation or generation == str(status_of(body).get("workloadObservedGeneration", generation))


def _is_promoted(status: Json) -> bool:
    return status.get("stableRS", status.get("currentPodHash")) == status.get("currentPodHash")


def _by_replicas(body: Json, status: Json) -> Verdict:
    """Versions before 1.0 report no phase."""
    if truth(invalid := conditions_in(status).get("InvalidSpec", {})) == "True":
        return held_by("InvalidSpec", invalid)
    replicas = count(body, "spec", "replicas")
    wanted = 1 if replicas is None else replicas
    for name, adjective in (("updatedReplicas", "updated"), ("availableReplicas", "ready")):
        if (have := count(status, name) or 0) < wanted:
            return waiting(f"has {have} of {wanted} replicas {adjective}")
    return REPORTS_READY if _is_promoted(status) else waiting("has not been promoted")
