"""Deleting objects without losing what they own, and waiting until they are gone."""

import contextlib
from collections.abc import Iterable, Mapping

from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.kube.cluster import ref_of
from reckoner_ng.kube.errors import ForbiddenError, NotFoundError
from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, Kind, ObjectRef, controller_uid, dig, kind_of
from reckoner_ng.model.records import RETIRED_LABEL
from reckoner_ng.model.report import Code, Diagnosis
from reckoner_ng.model.wording import listing
from reckoner_ng.readiness.pods import selector_of
from reckoner_ng.remediation.teardown import takes_its_claims_along


def delete(work: Work, doomed: Mapping[ObjectRef, Json], cascade: str = "Foreground") -> None:
    for ref, body in doomed.items():
        work.cluster.delete(ref, body, cascade)
    await_gone(work, doomed)


def await_gone(work: Work, doomed: Mapping[ObjectRef, Json]) -> None:
    remaining = dict(doomed)

    def are_gone() -> bool:
        now = work.target.each(lambda ref: work.cluster.get(ref, metadata_only=True), remaining)
        for (ref, before), body in zip(list(remaining.items()), now, strict=True):
            if body is None or body["metadata"]["uid"] != before["metadata"]["uid"]:
                del remaining[ref]
            else:
                remaining[ref] = body
        return not remaining

    if not work.wait_until(are_gone, f"{listing(doomed, 3)} to be gone"):
        finalizers = {each for body in remaining.values() for each in dig(body, "metadata", "finalizers", default=[])}
        message = f"The deletion of {listing(remaining)} has not ended" + (
            f": held by {listing(sorted(finalizers))}." if finalizers else "."
        )
        raise ReleaseError(Diagnosis(code=Code.NOT_READY, message=message, fix="See to what holds it, and run again."))


def detach_data(work: Work, doomed: Mapping[ObjectRef, Json], also: Iterable[Kind] = ()) -> list[ObjectRef]:
    """Cut the owner references by which data holders, and objects of the other kinds, would follow the doomed."""
    if not doomed or work.release.allow_data_loss:
        return []
    candidates = _candidates(work, doomed, {*objects.DATA_HOLDERS, *also})  # before a controller cuts some itself
    for ref, body in doomed.items():
        if ref.kind == objects.STATEFUL_SET and takes_its_claims_along(body):
            # Otherwise its controller puts the references back.
            work.cluster.patch(ref, {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}})
    fates = {body["metadata"]["uid"]: True for body in doomed.values()}
    detached = []
    for ref, body in candidates:
        owners = body["metadata"]["ownerReferences"]
        staying = [owner for owner in owners if not _goes(work, owner, ref.namespace, fates)]
        if staying != owners and ref not in doomed:
            with contextlib.suppress(NotFoundError):
                work.cluster.patch(ref, {"metadata": {"ownerReferences": staying}})
                detached.append(ref)
    return detached


def retire_pods(work: Work, ref: ObjectRef, body: Json) -> None:
    """Label what a workload is about to leave behind, so that any later run can clear it away."""
    kind = objects.REPLICA_SET if ref.kind == objects.DEPLOYMENT else objects.POD
    for each in work.cluster.find(kind, ref.namespace, labels=selector_of(ref.kind, body), metadata_only=True):
        if controller_uid(each) == body["metadata"]["uid"]:
            with contextlib.suppress(NotFoundError):
                work.cluster.patch(ref_of(kind, each), {"metadata": {"labels": {RETIRED_LABEL: _retired_by(work)}}})


def find_retired(work: Work, refs: Iterable[ObjectRef]) -> dict[ObjectRef, Json]:
    namespaces = {work.id.namespace, *(ref.namespace for ref in refs if ref.kind in objects.WORKLOADS)}
    retired: dict[ObjectRef, Json] = {}
    for kind in (objects.REPLICA_SET, objects.POD):
        for namespace in namespaces:
            with contextlib.suppress(ForbiddenError):  # then we could not have labelled any
                found = work.cluster.find(
                    kind, namespace, labels=f"{RETIRED_LABEL}={_retired_by(work)}", metadata_only=True
                )
                retired |= {ref_of(kind, each): each for each in found}
    return retired


def clear_retired(work: Work, retired: Mapping[ObjectRef, Json]) -> None:
    """Their successors are ready. Those that a new controller has adopted are its business."""
    delete(work, {ref: body for ref, body in retired.items() if not controller_uid(body)})
    for ref, body in retired.items():
        if controller_uid(body):
            with contextlib.suppress(NotFoundError):
                work.cluster.patch(ref, {"metadata": {"labels": {RETIRED_LABEL: None}}})


def _retired_by(work: Work) -> str:
    return f"{work.id.name}.{work.id.namespace}"[:63].rstrip("-.")


def _candidates(work: Work, doomed: Iterable[ObjectRef], kinds: Iterable[Kind]) -> list[tuple[ObjectRef, Json]]:
    """An owner is in its dependent's namespace, or has none."""
    namespaces = {ref.namespace for ref in doomed}
    found = []
    for kind in kinds:
        resource = work.cluster.catalog.find(kind)
        is_namespaced = resource is not None and resource.namespaced
        for namespace in namespaces if is_namespaced else namespaces & {""}:
            with contextlib.suppress(ForbiddenError):
                found += [(ref_of(kind, each), each) for each in work.cluster.find(kind, namespace, metadata_only=True)]
    return [(ref, body) for ref, body in dict(found).items() if dig(body, "metadata", "ownerReferences")]


def _goes(work: Work, owner: Json, namespace: str, fates: dict[str, bool]) -> bool:
    """Whether the owner is doomed, or owned by what is. A pod's own volumes are meant to go with it."""
    if owner["uid"] not in fates:
        fates[owner["uid"]] = False
        kind = kind_of(owner["apiVersion"], owner["kind"])
        with contextlib.suppress(ForbiddenError):
            body = (
                None
                if kind == objects.POD
                else work.cluster.get(ObjectRef(kind, namespace, owner["name"]), metadata_only=True)
            )
            above = dig(body, "metadata", "ownerReferences", default=[])
            fates[owner["uid"]] = any(_goes(work, each, namespace, fates) for each in above)
    return fates[owner["uid"]]
