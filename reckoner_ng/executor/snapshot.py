"""Lists that many releases share, so that checking them costs requests by kind and namespace, not by release."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from reckoner_ng.helm.backups import BACKUP_OF
from reckoner_ng.helm.storage import Storage, last_head
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import CRD, MANAGED_BY, Json, Kind, ObjectRef
from reckoner_ng.model.records import RecordHead
from reckoner_ng.readiness.rules import has_rule

_MAX_AGE = 30


class Snapshot:
    def __init__(self, cluster: Cluster, storage: Storage) -> None:
        self._cluster, self._storage = cluster, storage
        self._entries: dict[Any, tuple[float, Any]] = {}
        self._locks: dict[Any, threading.Lock] = {}

    def heads(self, namespace: str) -> Mapping[str, RecordHead] | None:
        heads: Mapping[str, RecordHead] | None = self._shared(namespace, lambda: self._storage.latest_heads(namespace))
        return heads

    def head(self, release: ReleaseId) -> RecordHead | None:
        heads = self.heads(release.namespace)
        return last_head(self._storage, release) if heads is None else heads.get(release.name)

    def was_destroyed(self, release: ReleaseId) -> bool:
        """Or repaired: its backups tell."""
        names = self._shared(
            (BACKUP_OF, release.namespace), lambda: self._storage.releases_with_backups(release.namespace)
        )
        return release.name in names

    def objects(self, kind: Kind, namespace: str) -> Mapping[str, Json]:
        listed: Mapping[str, Json] = self._shared((kind, namespace), lambda: self._list(kind, namespace))
        return listed

    def get(self, ref: ObjectRef) -> Json | None:
        """None may also mean that it has lost Helm's label, or that we may not list its kind."""
        return self.objects(ref.kind, ref.namespace).get(ref.name)

    def forget(self) -> None:
        self._entries.clear()

    def _list(self, kind: Kind, namespace: str) -> dict[str, Json]:
        try:
            brief = kind == CRD or not has_rule(kind)
            found = self._cluster.find(kind, namespace, labels=f"{MANAGED_BY}=Helm", metadata_only=brief)
        except ForbiddenError:
            return {}
        return {each["metadata"]["name"]: each for each in found}

    def _shared(self, key: Any, fetch: Callable[[], Any]) -> Any:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._entries or time.monotonic() - self._entries[key][0] > _MAX_AGE:
                value = fetch()
                self._entries[key] = (time.monotonic(), value)
            return self._entries[key][1]
