"""One cluster, with all that a run keeps for it."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from reckoner_ng.executor.snapshot import Snapshot
from reckoner_ng.helm.program import Helm
from reckoner_ng.helm.storage import open_storage
from reckoner_ng.kube import credentials, namespaces
from reckoner_ng.kube.client import Client
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.kube.kubeconfig import Kubeconfig
from reckoner_ng.kube.watches import Watches
from reckoner_ng.model.course import Release
from reckoner_ng.model.objects import ObjectRef

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_AT_ONCE = 8


class Target:
    def __init__(self, kubeconfig: Kubeconfig, context: str, env: Mapping[str, str], helm: Helm) -> None:
        name = f'context "{context}"' if context else "this pod's service account"
        client = Client(name, lambda: credentials.load(kubeconfig, context), env, helm.cancellation)
        self.cluster = Cluster(context, client)
        self.storage = open_storage(self.cluster, helm)
        self.watches = Watches(self.cluster)
        self.snapshot = Snapshot(self.cluster, self.storage)
        self._requests = ThreadPoolExecutor(_AT_ONCE)
        self._ensured: set[tuple[str, str]] = set()
        self._ensuring = threading.Lock()

    def each(self, request: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """Several requests at once, since a real cluster is a round trip away. They must not call this themselves."""
        items = list(items)
        return list(self._requests.map(request, items) if len(items) > 3 else map(request, items))

    def prefetch(self, refs: Iterable[ObjectRef]) -> None:
        """The snapshot's lists that hold them, side by side."""
        self.each(self.snapshot.get, {(ref.kind, ref.namespace): ref for ref in refs}.values())

    def ensure_namespace(self, release: Release, *, create: bool) -> str:
        """Once for each namespace and settings. Returns a warning, or nothing."""
        key = (release.id.namespace, repr(release.namespace_settings))
        with self._ensuring:
            if key in self._ensured:
                return ""
            warning = namespaces.ensure(self.cluster, release.id.namespace, release.namespace_settings, create=create)
            self._ensured.add(key)
            return warning

    def close(self) -> None:
        self.watches.close()
        self._requests.shutdown(cancel_futures=True)
        self.cluster.client.close()
