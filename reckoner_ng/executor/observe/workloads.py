"""Take a closer look at those few workloads that are unready or scaled to 0."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping

from reckoner_ng.executor.observe.merges import answer_to
from reckoner_ng.kube.cluster import ClusterReader
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.evidence import events_about
from reckoner_ng.model import objects
from reckoner_ng.model.course import Target
from reckoner_ng.model.objects import Document, Json, Kind, ObjectRef, controller_uid, dig
from reckoner_ng.model.report import Code
from reckoner_ng.readiness import obstacles, remarks
from reckoner_ng.readiness.needs import RUN_PODS, STORAGE_CLASS, Requirement, needs_of, pod_of
from reckoner_ng.readiness.old_pods import can_be_stuck
from reckoner_ng.readiness.overrides import is_skipped
from reckoner_ng.readiness.pods import (
    Sight,
    Trouble,
    controller_of,
    current_pods,
    selector_of,
    troubles_of,
    without_replaced,
)
from reckoner_ng.readiness.workloads import AUTOSCALERS, may_be_scaled_by_hand, scaled_by_hand
from reckoner_ng.remediation.findings import Finding, kubectl, kubectl_name
from reckoner_ng.remediation.observation import Trial

_NODE = Kind("", "Node")
_EXAMINED = 3  # The pods of one workload are mostly held up by the same thing.


def look_at(cluster: ClusterReader, ref: ObjectRef, body: Json | None) -> Sight:
    """Read the pods of an object's current revision, and find what keeps them from being made or being ready."""
    if body is None or ref.kind not in RUN_PODS:
        return Sight()
    try:
        pods, old = ([body], []) if ref.kind == objects.POD else _new_and_old_pods(cluster, ref, body)
    except ForbiddenError:
        return Sight()
    now = cluster.client.now()
    held_up = [pod for pod in pods if obstacles.is_held_up(pod, now)][:_EXAMINED]
    found = {pod["metadata"]["uid"]: _obstacle(cluster, ref, body, pod, old) for pod in held_up}
    troubles = list(filter(None, found.values()))
    for pod in pods:
        is_explained = found.get(pod["metadata"]["uid"]) or (
            troubles and pod not in held_up and obstacles.is_held_up(pod, now)
        )
        troubles += () if is_explained else troubles_of(pod, now)
    if refusal := _refusal(cluster, ref, body, [*pods, *old]):
        troubles.append(refusal)
    return Sight(tuple(pods), tuple(troubles))


def _new_and_old_pods(cluster: ClusterReader, ref: ObjectRef, body: Json) -> tuple[list[Json], list[Json]]:
    labels = selector_of(ref.kind, body)
    replica_sets: list[Json] = []
    if ref.kind == objects.DEPLOYMENT:
        replica_sets = cluster.find(objects.REPLICA_SET, ref.namespace, labels=labels, metadata_only=True)
    owners = {each["metadata"]["uid"] for each in (body, *replica_sets) if each is body or _owns(body, each)}
    pods = [pod for pod in cluster.find(objects.POD, ref.namespace, labels=labels) if controller_uid(pod) in owners]
    new = current_pods(ref.kind, body, pods, replica_sets)
    uids = {pod["metadata"]["uid"] for pod in new}
    return without_replaced(ref.kind, new), [pod for pod in pods if pod["metadata"]["uid"] not in uids]


def _owns(owner: Json, body: Json) -> bool:
    return bool(controller_uid(body) == owner["metadata"]["uid"])


def _obstacle(cluster: ClusterReader, ref: ObjectRef, body: Json, pod: Json, old: list[Json]) -> Trouble | None:
    if lack := _first_lack(cluster, needs_of(ObjectRef(objects.POD, ref.namespace, ""), pod)):
        return obstacles.lacking(pod, *lack)
    events = events_about(cluster, pod)
    deadlock = obstacles.deadlock(body, pod, old, events) if ref.kind == objects.DEPLOYMENT else None
    return deadlock or obstacles.unmountable(pod, events) or obstacles.unplaceable(pod, events, cluster.client.now())


def _refusal(cluster: ClusterReader, ref: ObjectRef, body: Json, pods: list[Json]) -> Trouble | None:
    """Find why its controller cannot create a pod. That may be old news, which a dry run shows."""
    events = events_about(cluster, body) if obstacles.may_lack_pods(ref.kind, body, pods) else []
    if not (refusal := obstacles.refusal_of(body, events)):
        return None
    if lack := _first_lack(cluster, [each for each in needs_of(ref, body) if each.ref.name in refusal["message"]]):
        return obstacles.lacking(None, *lack)
    answer = try_pod(cluster, pod_of(ref, body))  # A user who may not create pods is rejected too.
    message = answer.rejected if answer.is_by_admission else refusal["message"]
    return obstacles.refused(message, still_holds=bool(answer.rejected))


def try_pod(cluster: ClusterReader, pod: Json) -> Trial:
    return answer_to(lambda: cluster.dry_create(ObjectRef(objects.POD, pod["metadata"]["namespace"], ""), pod))


def _first_lack(cluster: ClusterReader, needs: Iterable[Requirement]) -> tuple[Requirement, str] | None:
    return next(iter(find_lacks(cluster, needs).items()), None)


def find_lacks(cluster: ClusterReader, needs: Iterable[Requirement]) -> dict[Requirement, str]:
    """Return what is missing of each need that is not met. What may not be read counts as met."""
    needs = list(needs)
    bodies: dict[ObjectRef, Json | None] = {}
    for ref in dict.fromkeys(need.ref for need in needs):
        with contextlib.suppress(ForbiddenError):
            bodies[ref] = _named(cluster, ref)
            if ref.kind == STORAGE_CLASS and bodies[ref] is None:  # A volume that is made by hand needs no class.
                volumes = cluster.find(objects.VOLUME, "")
                bodies[ref] = next(
                    (each for each in volumes if dig(each, "spec", "storageClassName") == ref.name), None
                )
    lacks = {need: lack for need in needs if need.ref in bodies and (lack := need.lack_in(bodies[need.ref]))}
    classes = [
        need for ref, body in bodies.items() if body and ref.kind == objects.CLAIM for need in needs_of(ref, body)
    ]
    return lacks | (find_lacks(cluster, classes) if classes else {})


def _named(cluster: ClusterReader, ref: ObjectRef) -> Json | None:
    """Get an object by listing it. The `get` of a forgiving view would report a forbidden one as absent."""
    escaped = re.sub(r"[\\,=]", r"\\\g<0>", ref.name)
    found = cluster.find(ref.kind, ref.namespace, fields=f"metadata.name={escaped}")
    return next(iter(found), None)


def own_pods(cluster: ClusterReader, ref: ObjectRef, body: Json, fields: str = "") -> list[Json]:
    """Return a workload's pods of every revision."""
    try:
        pods = cluster.find(objects.POD, ref.namespace, labels=selector_of(ref.kind, body), fields=fields)
    except ForbiddenError:
        return []
    return [pod for pod in pods if controller_of(pod) == (ref.kind.name, ref.name)]


def find_lost_nodes(cluster: ClusterReader, ref: ObjectRef, body: Json) -> tuple[str, ...]:
    """Return the dead nodes that are all that a DaemonSet waits for, if it can do without them."""
    behind = remarks.nodes_behind(body, own_pods(cluster, ref, body)) if remarks.may_have_lost_nodes(body) else []
    if not (behind and remarks.are_few_enough(body, behind)):
        return ()
    return tuple(behind) if all(remarks.is_dead(_named(cluster, ObjectRef(_NODE, "", name))) for name in behind) else ()


def pods_that_may_be_stuck(cluster: ClusterReader, live: Mapping[ObjectRef, Json]) -> dict[ObjectRef, list[Json]]:
    pods = {}
    for ref, body in live.items():
        if can_be_stuck(ref.kind, body):
            with contextlib.suppress(ForbiddenError):
                pods[ref] = cluster.find(objects.POD, ref.namespace, labels=selector_of(ref.kind, body))
    return pods


def find_scaled_by_hand(
    cluster: ClusterReader,
    release: Target,
    live: Mapping[ObjectRef, Json | None],
    read_manifest: Callable[[], Mapping[ObjectRef, Document]],
) -> tuple[Finding, ...]:
    suspects = [ref for ref, body in live.items() if may_be_scaled_by_hand(ref, body) and not is_skipped(release, ref)]
    manifest = read_manifest() if suspects else {}
    findings = []
    for ref in (each for each in suspects if each in manifest):
        if message := scaled_by_hand(ref, manifest[ref].body, _autoscalers(cluster, ref.namespace)):
            count = dig(manifest[ref].body, "spec", "replicas", default=1)
            command = kubectl(cluster.context, ref.namespace, "scale", kubectl_name(ref), f"--replicas={count}")
            advice = f"To undo that, run `{command}`."
            findings.append(Finding(Code.NOT_READY, message, ref, advice=advice, command=command))
    return tuple(findings)


def _autoscalers(cluster: ClusterReader, namespace: str) -> list[Json]:
    found: list[Json] = []
    for kind in filter(cluster.catalog.find, AUTOSCALERS):
        with contextlib.suppress(ForbiddenError):
            found += cluster.find(kind, namespace)
    return found
