"""Tell what is amiss with a workload that passes: pods of an old template, and nodes that it does not run on."""

from collections.abc import Collection, Iterable, Sequence

from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, Kind, ObjectRef, condition, dig, is_terminating
from reckoner_ng.model.wording import count, listing
from reckoner_ng.readiness.old_pods import UNVERSIONED, is_made_from
from reckoner_ng.readiness.pods import controller_of, current_pods, has_crashed, has_restarted, is_ready
from reckoner_ng.readiness.workloads import is_observed, share_of


def remark_on(ref: ObjectRef, body: Json, pods: Iterable[Json], lost_nodes: Sequence[str]) -> str:
    """Return a warning about a workload that is ready, or nothing."""
    if lost_nodes:
        nodes = f"node {lost_nodes[0]} is" if len(lost_nodes) == 1 else f"nodes {listing(lost_nodes, 3)} are"
        return f"{ref} is not running everywhere, because {nodes} not ready. That is within its maxUnavailable."
    if ref.kind == objects.DAEMON_SET and not dig(body, "status", "desiredNumberScheduled"):
        return f"{ref} fits no node, so it runs no pods. Check its nodeSelector, affinity and tolerations."
    if (old := _old_pods(ref.kind, body, pods)) > 0:
        return f"{ref} still runs an old template in {count(old, 'pod')}, {_why_old(body)}."
    return ""


def is_notable(pod: Json) -> bool:
    """Tell whether a pod may show what its workload's status does not: crashes, or an old template."""
    is_unversioned = controller_of(pod)[0] in (kind.name for kind in UNVERSIONED)
    return is_unversioned or has_restarted(pod) or has_crashed(pod)


def hides_a_crash(kind: Kind, body: Json, pods: Iterable[Json]) -> bool:
    """Tell whether a workload's status still counts a pod as ready that has crashed. A busy controller lags."""
    names = ("currentNumberScheduled", "numberReady") if kind == objects.DAEMON_SET else ("replicas", "readyReplicas")
    running, ready = (dig(body, "status", name, default=0) for name in names)
    return bool(0 < running <= ready) and any(map(has_crashed, pods))


def _old_pods(kind: Kind, body: Json, pods: Iterable[Json]) -> int:
    if kind in UNVERSIONED:
        return sum(not is_made_from(dig(body, "spec", "template"), pod) for pod in pods)
    names = ("replicas", "updatedReplicas")
    if kind == objects.DAEMON_SET:
        names = ("currentNumberScheduled", "updatedNumberScheduled")
    running, updated = (int(dig(body, "status", name, default=0)) for name in names)
    return running - updated


def _why_old(body: Json) -> str:
    if dig(body, "spec", "paused"):
        return "because it is paused"
    if partition := dig(body, "spec", "updateStrategy", "rollingUpdate", "partition"):
        return f"because its partition is {partition}. Lower that to update them"
    how = "its updateStrategy is OnDelete" if dig(body, "spec", "updateStrategy") else "its kind never replaces a pod"
    return f"because {how}. Delete a pod to update it"


def may_have_lost_nodes(body: Json) -> bool:
    """Tell from a DaemonSet alone whether a few dead nodes could be all that it waits for."""
    available: int = dig(body, "status", "numberAvailable", default=0)
    short: int = dig(body, "status", "desiredNumberScheduled", default=0) - available
    return is_observed(body) and available > 0 and 0 < short <= _allowance(body)


def nodes_behind(body: Json, pods: Sequence[Json]) -> list[str]:
    """Return the nodes on which a DaemonSet's pod is not ready, or has yet to be replaced."""
    is_on_delete = dig(body, "spec", "updateStrategy", "type") == "OnDelete"
    current = pods if is_on_delete else current_pods(objects.DAEMON_SET, body, pods, ())
    fine = {_node_of(pod) for pod in current if is_ready(pod) and not is_terminating(pod)}
    return sorted(set(map(_node_of, pods)) - fine)


def are_few_enough(body: Json, dead: Collection[str]) -> bool:
    """Tell whether these nodes account for all the missing pods. A pod on a tainted node is not among the wanted."""
    status = dig(body, "status", default={})
    lost = len(dead) - status.get("numberMisscheduled", 0)
    return bool(status["desiredNumberScheduled"] - status["numberAvailable"] <= lost <= _allowance(body))


def is_dead(node: Json | None) -> bool:
    return condition(node or {}, "Ready").get("status") != "True"


def _allowance(body: Json) -> int:
    """Return how many nodes may be in transition. With a `maxSurge`, maxUnavailable must be 0."""
    rolling = dig(body, "spec", "updateStrategy", "rollingUpdate", default={})
    wanted = dig(body, "status", "desiredNumberScheduled", default=0)
    return max(
        share_of(each, wanted, rounds_up=True)
        for each in (rolling.get("maxUnavailable", 1), rolling.get("maxSurge", 0))
    )


def _node_of(pod: Json) -> str:
    """Return the node that a DaemonSet's pod is meant for, even if it has not been placed there."""
    required = dig(pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return str(dig(required, "nodeSelectorTerms", 0, "matchFields", 0, "values", 0) or dig(pod, "spec", "nodeName"))
