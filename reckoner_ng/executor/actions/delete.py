"""Delete objects, and wait until they are gone."""

import contextlib
import itertools
import time
from collections.abc import Container, Iterable, Mapping

from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.kube.cluster import ClusterReader, ref_of
from reckoner_ng.kube.errors import ApiError, ForbiddenError, NotFoundError
from reckoner_ng.model import objects
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import Json, Kind, ObjectRef, controller_uid
from reckoner_ng.model.records import RETIRED_LABEL
from reckoner_ng.model.wording import listing
from reckoner_ng.readiness.pods import selector_of
from reckoner_ng.remediation.data.deletion_order import Stages, denied_deletion, held_deletion, waits_for_its_users
from reckoner_ng.remediation.messages import is_denial, read_refusal

_IN_USE_PATIENCE = 5


def delete(
    writer: Writer, live: Mapping[ObjectRef, Json], cascade: str = "Foreground", *, orphaning: Container[ObjectRef] = ()
) -> None:
    for ref, body in live.items():
        writer.cluster.delete(ref, body, "Orphan" if ref in orphaning else cascade)
    await_gone(writer, live)


def in_stages(writer: Writer, stages: Stages, live: Mapping[ObjectRef, Json]) -> None:
    """Delete what may need an operator while that still runs. A finalizer is only ever waited for."""
    for stage in stages:
        writer.recorder.say(Topic.STEP, f"deleting {listing(stage, 3)} first")
        _delete_as_admitted(writer, {ref: live[ref] for ref in stage})


def _delete_as_admitted(writer: Writer, remaining: Mapping[ObjectRef, Json]) -> None:
    """Delete objects in as many rounds as admission needs.

    An operator's webhook may refuse to delete a resource until those that use it are gone.
    """
    while remaining:
        refusals = {ref: why for ref, body in remaining.items() if (why := _delete_unless_denied(writer, ref, body))}
        if refusals.keys() == remaining.keys():
            raise ReleaseError(*(denied_deletion(ref, why) for ref, why in refusals.items()))
        await_gone(writer, {ref: body for ref, body in remaining.items() if ref not in refusals}, users_go_later=True)
        remaining = {ref: remaining[ref] for ref in refusals}


def _delete_unless_denied(writer: Writer, ref: ObjectRef, body: Json) -> str:
    """Return the words in which admission has denied the deletion, if it has."""
    try:
        writer.cluster.delete(ref, body, "Foreground")
    except ApiError as error:
        if read_refusal(error.status, error.message, error.causes).is_unanswered:
            raise TransientError(f"{ref} could not be deleted: {error.message}") from None
        if not is_denial(error.message):
            raise
        return error.message
    return ""


def await_gone(writer: Writer, live: Mapping[ObjectRef, Json], *, users_go_later: bool = False) -> None:
    """Wait until the objects are gone: with `users_go_later`, only briefly for one that says it is in use."""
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

    def find(place: tuple[Kind, str]) -> dict[ObjectRef, Json]:
        try:
            return {ref_of(place[0], each): each for each in cluster.find(*place, labels=labels, metadata_only=True)}
        except ForbiddenError:  # We could not have labelled any, then.
            return {}

    found = cluster.each(find, itertools.product((objects.REPLICA_SET, objects.POD), namespaces))
    return {ref: body for each in found for ref, body in each.items()}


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
