"""Look at what stands around a release: other workloads and autoscalers, and the claims that it gives up.

Each look is taken only for a change that makes it matter.
"""

import contextlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.kube.cluster import ClusterReader, ref_of
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, Kind, ObjectRef, is_owned_by, other_owner
from reckoner_ng.readiness.workloads import AUTOSCALERS
from reckoner_ng.remediation.data.at_risk import claims_left
from reckoner_ng.remediation.data.in_use import NEEDED_KINDS, namespaces_to_search, neighbours_among
from reckoner_ng.remediation.data.passwords import claims_to_inherit
from reckoner_ng.remediation.handovers import Peers
from reckoner_ng.remediation.observation import Method, Observation, SettingsReader
from reckoner_ng.remediation.restarts import sources_that_may_change
from reckoner_ng.remediation.steering import counts_in_doubt, with_steering

_KINDS = (objects.DEPLOYMENT, objects.STATEFUL_SET, objects.DAEMON_SET, objects.CRON_JOB, objects.JOB, objects.POD)


def with_neighbours(cluster: ClusterReader, seen: Observation, peers: Peers | None) -> Observation:
    if seen.method is Method.UNINSTALL:  # `destroy` is an order, and a prune looks once for all its orphans.
        return _with_strangers(cluster, seen, peers) if peers and peers.is_undo else seen
    if seen.rendering is None:
        return seen
    seen = _with_whole_claims(cluster, seen)
    if not (namespaces := namespaces_to_search(seen)):
        return seen
    workloads, is_complete = find_workloads(cluster, namespaces)
    return replace(seen, neighbours=neighbours_among(seen, workloads), has_unseen_neighbours=not is_complete)


def with_readers(reader: Reader, seen: Observation, peers: Peers | None) -> Observation:
    """Add the workloads of the course's other releases that use a ConfigMap or Secret which is about to change."""
    if peers is None or seen.rendering is None or not seen.method.starts_from_a_manifest:
        return seen
    others = [each for each in peers.others(seen.release.id).values() if each[0].restart_on_change]
    near = {target.id.namespace for target, _ in others}
    sources = sources_that_may_change(seen, lambda ref: bool(near & {ref.namespace, seen.release.id.namespace}))
    users = (ref for each in sources for ref in reader.lists.users_of(each))
    readers = {}
    for ref in dict.fromkeys(each for each in users if each not in seen.wanted_objects and each not in seen.live):
        body = reader.cluster.get(ref) or {}
        for target, is_selected in others:
            if is_owned_by(body, target.id):
                readers[ref] = SettingsReader(body, target.id, is_selected)
    return replace(seen, readers=readers) if readers else seen


def with_autoscalers(cluster: ClusterReader, seen: Observation, earlier_counts: Mapping[ObjectRef, int]) -> Observation:
    if seen.rendering is None or not (seen.method.starts_from_a_manifest or seen.arriving):
        return seen
    namespaces = {ref.namespace for ref in counts_in_doubt(seen)}
    autoscalers, is_complete = _find_all(cluster, filter(cluster.catalog.find, AUTOSCALERS), namespaces)
    return with_steering(seen, autoscalers, earlier_counts, has_unseen=not is_complete)


def find_workloads(cluster: ClusterReader, namespaces: Iterable[str]) -> tuple[dict[ObjectRef, Json], bool]:
    """Return the live workloads of the namespaces, and whether this user may list them all."""
    return _find_all(cluster, _KINDS, namespaces)


def _find_all(
    cluster: ClusterReader, kinds: Iterable[Kind], namespaces: Iterable[str]
) -> tuple[dict[ObjectRef, Json], bool]:
    def find(place: tuple[Kind, str]) -> dict[ObjectRef, Json] | None:
        with contextlib.suppress(ForbiddenError):
            return {ref_of(place[0], each): each for each in cluster.find(*place)}
        return None

    found = cluster.each(find, itertools.product(kinds, sorted(namespaces)))
    return {ref: body for each in found for ref, body in (each or {}).items()}, None not in found


def _with_strangers(cluster: ClusterReader, seen: Observation, peers: Peers) -> Observation:
    """Add the other workloads, except those of the releases that the same undo takes back."""

    def is_undone(body: Json) -> bool:
        namespace, _, name = other_owner(body, seen.release.id).partition("/")
        return bool(name) and peers.prospect_of(seen.release.id._replace(namespace=namespace, name=name)) is not None

    namespaces = {ref.namespace for ref in seen.live if ref.kind in NEEDED_KINDS and ref.namespace}
    neighbours = neighbours_among(seen, find_workloads(cluster, namespaces)[0])
    return replace(seen, neighbours={ref: body for ref, body in neighbours.items() if not is_undone(body)})


def _with_whole_claims(cluster: ClusterReader, seen: Observation) -> Observation:
    """Read the status of the claims that are given up or inherited, since one that was never bound holds nothing."""
    claims = (*claims_left(seen), *claims_to_inherit(seen))
    brief = [ref for ref in claims if ref in seen.live and "status" not in seen.live[ref]]
    with contextlib.suppress(ForbiddenError):
        whole = {ref: body for ref, body in zip(brief, cluster.each(cluster.get, brief), strict=True) if body}
        return replace(seen, live={**seen.live, **whole}) if whole else seen
    return seen
