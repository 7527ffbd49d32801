"""These actions set a stuck rollout going again. They make no backups."""

from collections.abc import Iterable

from reckoner_ng.executor.actions import delete
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.kube.cluster import ref_of
from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, ObjectRef, dig
from reckoner_ng.remediation.steps import Resume


def resume(writer: Writer, ref: ObjectRef) -> list[str]:
    writer.cluster.patch(ref, Resume(ref).patch)
    return []


def delete_pods(writer: Writer, ref: ObjectRef, live: Json, pods: Iterable[Json]) -> list[str]:
    # A chart that names the strategy gets no default partition. Kubernetes may then bring a pod back as it was.
    if ref.kind == objects.STATEFUL_SET and dig(live, "spec", "updateStrategy") == {"type": "RollingUpdate"}:
        writer.cluster.patch(ref, {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})
    delete.delete(writer, {ref_of(objects.POD, pod): pod for pod in pods}, "Background")
    return []
