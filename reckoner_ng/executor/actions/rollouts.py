"""These actions set a stuck rollout going again. They make no backups."""

from collections.abc import Iterable

from reckoner_ng.executor.actions import delete
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.kube.cluster import ref_of
from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, Kind, ObjectRef, dig


def resume(writer: Writer, ref: ObjectRef) -> list[str]:
    """The server puts its defaults in place of the nulls, so no field becomes ours to conflict with Helm's."""
    specs: dict[Kind, Json] = {
        objects.DEPLOYMENT: {"paused": None},
        objects.STATEFUL_SET: {"updateStrategy": {"type": None, "rollingUpdate": {"partition": None}}},
        objects.DAEMON_SET: {"updateStrategy": {"type": None}},
    }
    writer.cluster.patch(ref, {"spec": specs[ref.kind]})
    return []


def delete_pods(writer: Writer, ref: ObjectRef, live: Json, pods: Iterable[Json]) -> list[str]:
    # A chart that names the strategy gets no default partition. Kubernetes may then bring a pod back as it was.
    if ref.kind == objects.STATEFUL_SET and dig(live, "spec", "updateStrategy") == {"type": "RollingUpdate"}:
        writer.cluster.patch(ref, {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})
    delete.delete(writer, {ref_of(objects.POD, pod): pod for pod in pods}, "Background")
    return []
