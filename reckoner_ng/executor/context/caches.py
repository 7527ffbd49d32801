"""Keep what several steps would otherwise fetch again, or wait for: shared lists, and work done ahead."""

import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from reckoner_ng.helm.records import BACKUP_OF
from reckoner_ng.helm.storage import RecordReader, last_head
from reckoner_ng.kube.cluster import ClusterReader, ref_of
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import LEASE, lease_of
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import CRD, MANAGED_BY, POD, WORKLOADS, Json, Kind, ObjectRef
from reckoner_ng.model.records import Record, RecordHead
from reckoner_ng.model.uses import uses_of
from reckoner_ng.planner.fingerprint import Inputs
from reckoner_ng.readiness.pods import RUNNING, controller_of
from reckoner_ng.readiness.remarks import is_notable
from reckoner_ng.readiness.rules import has_rule
from reckoner_ng.readiness.workloads import needs_managers
from reckoner_ng.remediation.restarts import ROLLING

_Value = TypeVar("_Value")
_MAX_AGE = 30
_JUST_NOW = 0.25  # A request takes about as long, so its answer would be no fresher.


class ListCache:
    """Lists that many releases share, so that checking them costs requests by kind and namespace, not by release."""

    def __init__(self, cluster: ClusterReader, records: RecordReader) -> None:
        self._cluster = cluster
        self._records = records
        self._entries: dict[Hashable, tuple[float, Any]] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def heads(self, namespace: str) -> Mapping[str, RecordHead] | None:
        """Return each release's last record, or None if the driver cannot list them."""
        return self._shared(namespace, lambda: self._records.latest_heads(namespace))

    def head(self, release: ReleaseId) -> RecordHead | None:
        heads = self.heads(release.namespace)
        return last_head(self._records, release) if heads is None else heads.get(release.name)

    def all_heads(self, namespace: str) -> Mapping[ReleaseId, tuple[RecordHead, ...]]:
        return self._shared(("all heads", namespace), lambda: self._records.all_heads(namespace))

    def is_suspect(self, release: ReleaseId) -> bool:
        """Tell whether the metadata shows a sign of damage in one of the release's current records."""
        head = (self.heads(release.namespace) or {}).get(release.name)
        return head is not None and head.is_suspect

    def has_backups(self, release: ReleaseId) -> bool:
        """Tell whether the release was ever destroyed or repaired, or has begun to take objects over."""
        namespace = release.namespace
        names = self._shared((BACKUP_OF, namespace), lambda: self._records.releases_with_backups(namespace))
        return release.name in names

    def may_have_lease(self, release: ReleaseId) -> bool:
        """Tell whether the release has a Lease, or this user may not list them."""

        def names() -> set[str] | None:
            with contextlib.suppress(ForbiddenError):
                found = self._cluster.find(LEASE, release.namespace, metadata_only=True)
                return {each["metadata"]["name"] for each in found}
            return None

        listed = self._shared(("leases", release.namespace), names)
        return listed is None or lease_of(release).name in listed

    def get(self, ref: ObjectRef) -> Json | None:
        """Return an object of Helm's. None may also mean that it has lost Helm's label, or may not be listed."""
        return self._objects(ref.kind, ref.namespace).get(ref.name)

    def metadata(self, kind: Kind, namespace: str) -> list[Json]:
        """Return every object of a kind, Helm's or not."""
        key = ("metadata", kind, namespace)
        return self._shared(key, lambda: self._cluster.find(kind, namespace, metadata_only=True))

    def notable_pods(self, workload: ObjectRef) -> list[Json]:
        """Return those of a workload's running pods that can tell more than its own status does."""
        namespace = workload.namespace
        pods = self._shared(("notable", namespace), lambda: self._list_notable_pods(namespace))
        return pods.get((workload.kind.name, workload.name), [])

    def users_of(self, source: ObjectRef) -> list[ObjectRef]:
        """Return the workloads of Helm's that use an object, and can be rolled."""
        namespace = source.namespace

        def index() -> dict[ObjectRef, list[ObjectRef]]:
            users: dict[ObjectRef, list[ObjectRef]] = {}
            kinds = list(filter(self._cluster.catalog.find, ROLLING))
            lists = self._cluster.each(lambda kind: self._objects(kind, namespace), kinds)
            for kind, listed in zip(kinds, lists, strict=True):
                for name, body in listed.items():
                    ref = ObjectRef(kind, namespace, name)
                    for use in uses_of(ref, body):
                        users.setdefault(use.ref, []).append(ref)
            return users

        return self._shared(("users", namespace), index).get(source, [])

    def prefetch_heads(self, releases: Iterable[ReleaseId]) -> None:
        self._cluster.each(self.heads, dict.fromkeys(release.namespace for release in releases))

    def prefetch(self, refs: Iterable[ObjectRef]) -> None:
        """Fetch side by side the lists that hold these objects."""
        one_of_each_list = {(ref.kind, ref.namespace): ref for ref in refs}
        workloads = {ref.namespace: ref for ref in one_of_each_list.values() if ref.kind in WORKLOADS}
        fetches: list[Callable[[], object]] = [partial(self.get, ref) for ref in one_of_each_list.values()]
        fetches += [partial(self.notable_pods, ref) for ref in workloads.values()]
        self._cluster.each(lambda fetch: fetch(), fetches)

    def forget(self) -> None:
        self._entries.clear()

    def _objects(self, kind: Kind, namespace: str) -> dict[str, Json]:
        return self._shared((kind, namespace), lambda: self._list(kind, namespace))

    def _list(self, kind: Kind, namespace: str) -> dict[str, Json]:
        is_brief = kind == CRD or not has_rule(kind)
        labels, is_workload = f"{MANAGED_BY}=Helm", kind in WORKLOADS
        try:
            found = self._cluster.find(
                kind, namespace, labels=labels, metadata_only=is_brief, with_managers=is_workload
            )
        except ForbiddenError:
            return {}
        for each in found:
            if not needs_managers(ref_of(kind, each), each):  # They are often most of an object.
                each["metadata"].pop("managedFields", None)
        return {each["metadata"]["name"]: each for each in found}

    def _list_notable_pods(self, namespace: str) -> dict[tuple[str, str], list[Json]]:
        pods: dict[tuple[str, str], list[Json]] = {}
        with contextlib.suppress(ForbiddenError):
            for pod in filter(is_notable, self._cluster.find(POD, namespace, fields=RUNNING)):
                pods.setdefault(controller_of(pod), []).append(pod)
        return pods

    def _shared(self, key: Hashable, fetch: Callable[[], _Value]) -> _Value:
        with self._locks.setdefault(key, threading.Lock()):
            entry = self._entries.get(key)
            if entry is None or time.monotonic() - entry[0] > _MAX_AGE:
                fetched = fetch()
                entry = self._entries[key] = (time.monotonic(), fetched)
            value: _Value = entry[1]
            return value


@dataclass(frozen=True, slots=True)
class Ahead:
    """What was read and rendered before a release's turn, with all that it rests on."""

    catalog_digest: str
    last: Record | None
    inputs: Inputs
    rendering: Json


class WorkAhead:
    """Hand out what was done before a release's turn, but only while all that it rests on is unchanged."""

    def __init__(self) -> None:
        self._futures: dict[ReleaseId, Future[Ahead | None]] = {}
        self._heads: dict[ReleaseId, tuple[float, tuple[RecordHead, ...]]] = {}
        self._lock = threading.Lock()

    def keep_heads(self, release: ReleaseId, heads: tuple[RecordHead, ...]) -> None:
        """Keep a list that was made under the release's Lease, for the step that follows at once."""
        self._heads[release] = (time.monotonic(), heads)

    def take_heads(self, release: ReleaseId) -> tuple[RecordHead, ...] | None:
        listed_at, heads = self._heads.pop(release, (0, None))
        return heads if time.monotonic() - listed_at < _JUST_NOW else None

    def expect(self, release: ReleaseId, begin: Callable[[], Future[Ahead | None]]) -> Future[Ahead | None]:
        """Begin the work, unless someone has."""
        with self._lock:
            return self._futures.get(release) or self._futures.setdefault(release, begin())

    def record(self, release: ReleaseId, catalog: Catalog) -> Record | None:
        """Return the record that was the last. Its resource version tells whether it still is."""
        future = self._futures.get(release)
        ahead = future.result() if future else None
        return ahead.last if ahead and ahead.catalog_digest == catalog.digest else None

    def take_rendering(self, release: ReleaseId, after: Record | None, inputs: Callable[[], Inputs]) -> Json | None:
        """Return, once, what Helm would print for these inputs and the revision that follows this record."""
        future = self._futures.pop(release, None)
        ahead = future.result() if future else None
        return ahead.rendering if ahead and _basis(ahead.last) == _basis(after) and ahead.inputs == inputs() else None


def _basis(after: Record | None) -> tuple[int, bool] | None:
    """Return all that a rendering is told of the last record."""
    return (after.head.revision, after.content.server_side) if after else None
