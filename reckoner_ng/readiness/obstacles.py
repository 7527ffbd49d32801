"""Tell what keeps a pod from being made, placed or started, where its status alone does not."""

import re
from collections.abc import Iterable, Sequence

from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, Kind, condition, dig, is_terminating, timestamp
from reckoner_ng.readiness.needs import Requirement, containers_in
from reckoner_ng.readiness.pods import PATIENCE, Cause, Trouble, containers_of, has_ended, troubles_of
from reckoner_ng.readiness.verdict import explain
from reckoner_ng.readiness.workloads import is_observed, share_of

POD_SECURITY = "violates PodSecurity"
POD_SECURITY_ADVICE = (
    "Give the pod the securityContext that its namespace demands, "
    "or change the namespace's label pod-security.kubernetes.io/enforce."
)
_DEADLOCK_ADVICE = "Set the Deployment's `maxUnavailable` to 1 or its strategy to `Recreate`, or add a node."
_CANNOT_MOUNT = re.compile("not found|non-existent|type check failed")
_NAME_OF_THE_ATTEMPT = re.compile('^pods "[^"]*" is forbidden: ')  # It differs each time.
_NODE_IS_COMING = ("TriggeredScaleUp", "Nominated")  # The Cluster Autoscaler and Karpenter say so.
_SLOW = 5  # Every pod takes a few seconds to start, which is not worth a request.


def is_held_up(pod: Json, now: float) -> bool:
    """Tell whether a pod's events and needs are worth a look."""
    reasons = [dig(status, "state", "waiting", "reason") for _, status in containers_of(pod)]
    if "CreateContainerConfigError" in reasons or condition(pod, "PodScheduled").get("status") == "False":
        return True
    is_slow = now - timestamp(pod["metadata"].get("creationTimestamp")) >= _SLOW
    return is_slow and not has_ended(pod) and all(each in ("ContainerCreating", "PodInitializing") for each in reasons)


def lacking(pod: Json | None, need: Requirement, lack: str) -> Trouble:
    reason = f"needs {lack}" if pod else f"cannot create its pods: they need {lack}"
    advice = "Create that or correct its name, and run again. If another release makes it, add that to `depends_on`."
    return Trouble(pod, reason, cause=Cause.NEED, missing=need.ref, advice=advice)


def unmountable(pod: Json, events: Sequence[Json]) -> Trouble | None:
    """Find a volume whose source does not exist. `events` are in order, and a later one shows that it has come."""
    last = events[-1] if events else {}
    if last.get("reason") == "FailedMount" and _CANNOT_MOUNT.search(str(last.get("message"))):
        return Trouble(pod, f"cannot mount a volume{explain(last)}", cause=Cause.NEED)
    return None


def unplaceable(pod: Json, events: Sequence[Json], now: float) -> Trouble | None:
    """Find a pod that has long fitted no node, while neither a node nor its volume is known to be on the way."""
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("reason") != "Unschedulable" or now - timestamp(scheduled.get("lastTransitionTime")) < PATIENCE:
        return None
    if _is_node_coming(events) or "unbound" in str(scheduled.get("message")):
        return None
    return troubles_of(pod, now)[0]._replace(is_stalled=True)


def _is_node_coming(events: Sequence[Json]) -> bool:
    return any(each.get("reason") in _NODE_IS_COMING for each in events)


def may_lack_pods(kind: Kind, body: Json, pods: Iterable[Json]) -> bool:
    """Tell whether the controller of a kind that reports refusals only in events may have met one."""
    wanted = {
        objects.STATEFUL_SET: dig(body, "spec", "replicas", default=1),
        objects.DAEMON_SET: dig(body, "status", "desiredNumberScheduled", default=1),
        objects.JOB: int(not dig(body, "spec", "suspend")),
    }
    return bool(sum(not has_ended(pod) for pod in pods) < wanted.get(kind, 0))


def refusal_of(body: Json, events: Sequence[Json]) -> Json:
    """Return the condition or event that says why the controller could not create its last pod, if it could not."""
    found = condition(body, "ReplicaFailure")
    if found.get("status") == "True" and found.get("reason") == "FailedCreate" and is_observed(body):
        return found
    attempts = [each for each in events if each.get("reason") in ("FailedCreate", "SuccessfulCreate")]
    return attempts[-1] if attempts and attempts[-1]["reason"] == "FailedCreate" else {}


def refused(message: str, *, still_holds: bool) -> Trouble:
    """Judge a refusal to create a pod. One that no longer holds only awaits the controller's next attempt."""
    reason = f"cannot create its pods ({_NAME_OF_THE_ATTEMPT.sub('', message)})"
    if not still_holds or "exceeded quota" in message:  # Other pods may end, and leave room.
        return Trouble(None, reason)
    if POD_SECURITY in message:
        return Trouble(None, reason, is_fatal=True, cause=Cause.FINAL, advice=POD_SECURITY_ADVICE)
    return Trouble(None, reason, cause=Cause.NEED)


def deadlock(deployment: Json, pod: Json, old_pods: Iterable[Json], events: Sequence[Json]) -> Trouble | None:
    """Find an old pod that keeps a new one out, and that the Deployment will not stop before the new one is ready."""
    allowed = dig(deployment, "spec", "strategy", "rollingUpdate", "maxUnavailable", default=1)
    if share_of(allowed, dig(deployment, "spec", "replicas", default=1), rounds_up=False):
        return None
    old_pods = [each for each in old_pods if not has_ended(each)]
    if any(map(is_terminating, old_pods)):
        return None
    for old in old_pods:
        if how := _keeps_out(old, pod, events):
            reason = (
                f"is in a deadlock: the old pod {old['metadata']['name']} keeps it out {how}, "
                "and is stopped only once the new one is ready"
            )
            cause = None if _is_node_coming(events) else Cause.DEADLOCK
            return Trouble(pod, reason, cause=cause, advice=_DEADLOCK_ADVICE)
    return None


def _keeps_out(old: Json, new: Json, events: Sequence[Json]) -> str:
    unplaced = str(condition(new, "PodScheduled").get("message"))
    if "anti-affinity" in unplaced and (_avoids(new, old) or _avoids(old, new)):
        return "by their required anti-affinity"
    if "free ports" in unplaced and _host_ports(old) & _host_ports(new):
        return "by holding its host port"
    last = str(events[-1].get("message")) if events else ""
    return "by holding its volume" if "Multi-Attach" in last and old["metadata"]["name"] in last else ""


def _avoids(pod: Json, other: Json) -> bool:
    labels = dig(other, "metadata", "labels", default={})
    terms = dig(pod, "spec", "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return any(_selects(term["labelSelector"], labels) for term in terms or () if "labelSelector" in term)


def _selects(selector: Json, labels: Json) -> bool:
    def holds(rule: Json) -> bool:
        is_met = labels.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in labels
        return is_met == (rule["operator"] in ("In", "Exists"))

    has_labels = dig(selector, "matchLabels", default={}).items() <= labels.items()
    return has_labels and all(map(holds, dig(selector, "matchExpressions", default=())))


def _host_ports(pod: Json) -> set[int]:
    ports = (port for container in containers_in(pod["spec"]) for port in container.get("ports", ()))
    return {port["hostPort"] for port in ports if port.get("hostPort")}
