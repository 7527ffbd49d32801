"""Keep Helm and the garbage collector from deleting data, or what is another release's."""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from reckoner_ng.executor.actions import delete
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.observe.owners import Owners
from reckoner_ng.helm.records import back_up
from reckoner_ng.kube.cluster import STRATEGIC_PATCH, ref_of
from reckoner_ng.kube.errors import ForbiddenError, NotFoundError
from reckoner_ng.model import objects
from reckoner_ng.model.objects import RESOURCE_POLICY, Json, Kind, ObjectRef, dig
from reckoner_ng.model.records import Record
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.data.in_use import may_lock_out, replaced_keys
from reckoner_ng.remediation.data.protection import Protection
from reckoner_ng.remediation.data.scaling import anchor_patch
from reckoner_ng.remediation.data.teardown import takes_its_claims_along
from reckoner_ng.remediation.faults.object_faults import advice_on_quota
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Observation

_CONTROLLED = objects.POD_RUNNERS | {objects.SERVICE}  # Their pods and endpoints must go with them.


class Detached(NamedTuple):
    kept: Sequence[ObjectRef] = ()
    unchecked: Set[ObjectRef] = frozenset()  # These may own a claim that we cannot see, so they must be orphaned.


def protect(writer: Writer, seen: Observation, protection: Protection) -> Set[ObjectRef]:
    """Prepare for an upgrade or a rollback. Return what Helm must leave for us to delete without its dependents."""
    for ref in protection.kept:
        writer.cluster.patch(ref, {"metadata": {"annotations": {RESOURCE_POLICY: "keep"}}})
    going = {ref: seen.live[ref] for ref in (*protection.removed, *protection.strays)}
    also = {ref.kind for ref in protection.kept} | ({objects.SECRET} if protection.left_behind else set())
    detached, unchecked = detach(writer, going, also, seen.live)
    for ref in detached:
        writer.recorder.warn(
            f"{seen.name_of(ref)} would be deleted along with its owner, which is no longer in the chart. It is kept."
        )
    for refs, is_wanted in ((protection.anchors.due, True), (protection.anchors.spent, False)):
        for ref in refs:
            with contextlib.suppress(NotFoundError):
                writer.cluster.patch(ref, anchor_patch(seen.live[ref], is_wanted=is_wanted), STRATEGIC_PATCH)
    writer.recorder.kept([*protection.kept, *protection.anchors.due, *detached])
    for ref in protection.replaced_secrets:
        try:
            backup = back_up(writer.cluster, writer.release.id, ref, seen.live[ref], replaced_keys(seen, ref))
        except ForbiddenError as error:
            advice = advice_on_quota(error.message, writer.release.id, seen.history)
            message = f"{seen.name_of(ref)} could not be backed up, so it was not changed. {error}"
            raise ReleaseError(Finding(Code.REJECTED, message, ref, advice=advice)) from None
        if may_lock_out(seen, ref):
            writer.recorder.warn(f"The old values of {seen.name_of(ref)} are in {backup}.")
    if seen.base:
        _correct_manifest(writer, seen.base, protection)
    delete.in_stages(writer, protection.first, going)
    return unchecked


def detach(
    writer: Writer,
    going: Mapping[ObjectRef, Json],
    also: Iterable[Kind] = (),
    known: Mapping[ObjectRef, Json] | None = None,
) -> Detached:
    """Cut the owner references by which data holders, and objects of the other kinds, would follow those that go.

    The `known` objects stand in for a list that this user may not have.
    """
    cluster = writer.cluster
    if not going or writer.release.allow_data_loss:
        return Detached()
    # They are listed first, since a controller may cut some references itself.
    candidates, closed = _owned_objects(writer, going, {*objects.DATA_HOLDERS, *also}, known or {})
    unchecked = {ref for ref in going if ref.namespace in closed and not ref.kind.is_custom}
    exposed = [ref for ref in sorted(unchecked) if ref.kind in _CONTROLLED or not writer.storage.writable]
    if named := [ref for ref in exposed if ref.namespace]:
        writer.recorder.warn(
            f"This user may not list claims, so one that {listing(named, 3)} owns and does not mount would go too."
        )
    for ref, body in going.items():
        if ref.kind == objects.STATEFUL_SET and takes_its_claims_along(body):
            # Otherwise its controller puts the references back.
            cluster.patch(ref, {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}})
    uids = {body["metadata"]["uid"] for body in going.values()}
    chains = Owners(cluster)
    detached = []
    for ref, body in candidates.items():
        owners = body["metadata"]["ownerReferences"]
        staying = [owner for owner in owners if uids.isdisjoint(chains.chain(owner, ref.namespace))]
        if staying != owners and ref not in going:
            with contextlib.suppress(NotFoundError):
                cluster.patch(ref, {"metadata": {"ownerReferences": staying}})
                detached.append(ref)
    return Detached(detached, unchecked.difference(exposed))


def _correct_manifest(writer: Writer, base: Record, protection: Protection) -> None:
    if not (protection.disowned or (protection.unlisted and writer.storage.writable)):
        return
    own = [each for each in base.content.objects if each.ref not in protection.disowned]
    backup = writer.records.rewrite(writer.release.id, base, objects=[*own, *protection.unlisted])
    revision = base.head.revision
    writer.recorder.warn(f"Revision {revision} was rewritten to name the objects that it really has. Backup: {backup}")


def _owned_objects(
    writer: Writer, owners: Collection[ObjectRef], kinds: Iterable[Kind], known: Mapping[ObjectRef, Json]
) -> tuple[dict[ObjectRef, Json], set[str]]:
    """List what the owners may own, and where this user may not list claims.

    An owner is in its dependent's namespace, or has none.
    """
    cluster, namespaces = writer.cluster, {ref.namespace for ref in owners}
    found: dict[ObjectRef, Json] = {}
    closed = set()
    for kind in kinds:
        resource = cluster.catalog.find(kind)
        is_namespaced = resource is not None and resource.namespaced
        for namespace in namespaces if is_namespaced else namespaces & {""}:
            try:
                found |= {ref_of(kind, each): each for each in cluster.find(kind, namespace, metadata_only=True)}
            except ForbiddenError:
                found |= {ref: body for ref, body in known.items() if ref.kind == kind}
                if kind == objects.CLAIM:
                    closed.add(namespace)
    return {ref: body for ref, body in found.items() if dig(body, "metadata", "ownerReferences")}, closed
