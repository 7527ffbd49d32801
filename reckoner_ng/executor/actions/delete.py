"""These actions delete objects, and wait until they are gone."""

import contextlib
import time
from collections.abc import Iterable, Mapping

from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.kube.cluster import ClusterReader, ref_of
from reckoner_ng.kube.errors import ForbiddenError, NotFoundError
from reckoner_ng.model import objects
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import Json, ObjectRef, controller_uid
from reckoner_ng.model.records import RETIRED_LABEL
from reckoner_ng.model.wording import listing
from reckoner_ng.readiness.pods import selector_of
from reckoner_ng.remediation.deletion_order import Stages, held_deletion, waits_for_its_users

_IN_USE_PATIENCE = 5


def delete(writer: Writer, live: Mapping[ObjectRef, Json], cascade: str = "Foreground") -> None:
    for ref, body in live.items():
        writer.cluster.delete(ref, body, cascade)
    await_gone(writer, live)


def in_stages(writer: Writer, stages: Stages, live: Mapping[ObjectRef, Json]) -> None:
    """Delete what may need an operator while that still runs. A finalizer is only ever waited for."""
    for stage in stages:
        writer.recorder.say(Topic.STEP, f"deleting {listing(stage, 3)} first")
        for ref in stage:
            writer.cluster.delete(ref, live[ref], "Foreground")
        await_gone(writer, {ref: live[ref] for ref in stage}, users_go_later=True)


def await_gone(writer: Writer, live: Mapping[ObjectRef, Json], *, users_go_later: bool = False) -> None:
    """With `users_go_later`, an object that says it is in use is waited for only briefly."""
    cluster = writer.cluster
    remaining = dict(live)
    last_change = time.monotonic()

    def are_gone() -> bool:
        nonlocal last_change
        now = cluster.each(lambda ref: cluster.get(ref, metadata_only=True), remaining)
        for (ref, before), body in zip(list(remaining.items()), now, strict=True):
            if body is None or body["metadata"]["uid"] != before["metadata"]["uid"]:
                del remaining[ref]
                last_change = time.monotonic()
            else:
                remaining[ref] = body
        if users_go_later and time.monotonic() - last_change > _IN_USE_PATIENCE:
            return all(map(waits_for_its_users, remaining.values()))
        return not remaining

    if not writer.budget.wait_until(are_gone, f"{listing(live, 3)} to be gone"):
        raise ReleaseError(held_deletion(remaining))


def retire_pods(writer: Writer, ref: ObjectRef, body: Json) -> None:
    """Label what a workload is about to leave behind, so that any later run can clear it away."""
    kind = objects.REPLICA_SET if ref.kind == objects.DEPLOYMENT else objects.POD
    patch = {"metadata": {"labels": {RETIRED_LABEL: _retired_by(writer.release.id)}}}
    for each in writer.cluster.find(kind, ref.namespace, labels=selector_of(ref.kind, body), metadata_only=True):
        if controller_uid(each) == body["metadata"]["uid"]:
            with contextlib.suppress(NotFoundError):
                writer.cluster.patch(ref_of(kind, each), patch)


def find_retired(cluster: ClusterReader, release: ReleaseId, refs: Iterable[ObjectRef]) -> dict[ObjectRef, Json]:
    namespaces = {release.namespace, *(ref.namespace for ref in refs if ref.kind in objects.WORKLOADS)}
    labels = f"{RETIRED_LABEL}={_retired_by(release)}"
    retired: dict[ObjectRef, Json] = {}
    for kind in (objects.REPLICA_SET, objects.POD):
        for namespace in namespaces:
            with contextlib.suppress(ForbiddenError):  # We could not have labelled any, then.
                found = cluster.find(kind, namespace, labels=labels, metadata_only=True)
                retired |= {ref_of(kind, each): each for each in found}
    return retired


def clear_retired(writer: Writer, refs: Iterable[ObjectRef]) -> None:
    """Delete the pods whose successors are ready. Those that a new controller has adopted are its business."""
    retired = find_retired(writer.cluster, writer.release.id, refs)
    delete(writer, {ref: body for ref, body in retired.items() if not controller_uid(body)})
    for ref, body in retired.items():
        if controller_uid(body):
            with contextlib.suppress(NotFoundError):
                writer.cluster.patch(ref, {"metadata": {"labels": {RETIRED_LABEL: None}}})


def _retired_by(release: ReleaseId) -> str:
    return f"{release.name}.{release.namespace}"[:63].rstrip("-.")
