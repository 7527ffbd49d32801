"""Explaining why objects are not ready: their pods, events and logs."""

from collections.abc import Mapping

from reckoner_ng.executor.probe import Probe
from reckoner_ng.kube import evidence
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, ObjectRef
from reckoner_ng.model.report import Code, Diagnosis
from reckoner_ng.model.wording import sentence
from reckoner_ng.readiness.pods import Trouble, current_pods, selector_of, worst_trouble

_EXPLAINED = 5  # objects for which events and logs are fetched


def pods_of(cluster: Cluster, ref: ObjectRef, body: Json | None) -> list[Json]:
    """Of the current revision."""
    if body is None or not (ref.kind in objects.WORKLOADS or ref.kind in (objects.JOB, objects.POD)):
        return []
    if ref.kind == objects.POD:
        return [body]
    labels = selector_of(ref.kind, body)
    try:
        replica_sets = (
            cluster.find(objects.REPLICA_SET, ref.namespace, labels=labels, metadata_only=True)
            if ref.kind == objects.DEPLOYMENT
            else []
        )
        return current_pods(ref.kind, body, cluster.find(objects.POD, ref.namespace, labels=labels), replica_sets)
    except ForbiddenError:
        return []


def trouble_of(cluster: Cluster, ref: ObjectRef, body: Json | None) -> Trouble | None:
    return worst_trouble(pods_of(cluster, ref, body), cluster.client.now())


def hopeless(reasons: Mapping[ObjectRef, str], troubles: Mapping[ObjectRef, Trouble | None]) -> dict[ObjectRef, str]:
    return {ref: reasons[ref] for ref, trouble in troubles.items() if trouble and trouble.is_fatal}


def describe(ref: ObjectRef, reason: str, trouble: Trouble | None) -> str:
    return f"{ref}: {reason}" + (f"; pod {trouble.pod['metadata']['name']} {trouble.reason}" if trouble else "")


def evidence_for(cluster: Cluster, ref: ObjectRef, body: Json | None, trouble: Trouble | None) -> tuple[str, ...]:
    pods = [trouble.pod] if trouble else pods_of(cluster, ref, body)[:1]
    lines = [line for each in filter(None, [body, *pods]) for line in evidence.warnings_about(cluster, each)]
    if trouble and trouble.container:
        lines += evidence.last_log_lines(cluster, trouble.pod, trouble.container, previous=trouble.has_restarted)
    return tuple(dict.fromkeys(lines))


def not_ready(
    cluster: Cluster, probe: Probe, reasons: Mapping[ObjectRef, str], opening: str, fix: str
) -> list[Diagnosis]:
    diagnoses = []
    for index, (ref, reason) in enumerate(reasons.items()):
        body = probe.bodies.get(ref) if index < _EXPLAINED else None
        trouble = trouble_of(cluster, ref, body)
        diagnoses.append(
            Diagnosis(
                code=Code.NOT_READY,
                message=sentence(opening + describe(ref, reason, trouble)),
                fix=fix,
                object=str(ref),
                evidence=evidence_for(cluster, ref, body, trouble),
            )
        )
    return diagnoses
