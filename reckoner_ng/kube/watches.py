"""Share one watch among all who wait for objects of one kind in one namespace.

A watch begins with the state in the server's cache, so it cannot expire, and may be a little behind a read.
Whoever joins later first hears the last state of its objects.
"""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import MANAGED_BY, Json, Kind, ObjectRef

Subscriber = Callable[[ObjectRef, Json | None], None]  # None means that the object was deleted.
Follower = Callable[[ObjectRef, Json, bool], None]  # It gets the last state of a deleted object too, and True.
_ANY_NAME = ""
_SECONDS = 30


class _Scope(NamedTuple):
    kind: Kind
    namespace: str
    labels: str = ""
    fields: str = ""


class Watches:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._subscribers: dict[_Scope, dict[str, list[Follower]]] = {}
        self._last_states: dict[_Scope, dict[str, Json]] = defaultdict(dict)

    def subscribed(
        self, refs: Iterable[ObjectRef], subscriber: Subscriber, *, by_helm: bool
    ) -> contextlib.AbstractContextManager[None]:
        def scope_of(ref: ObjectRef) -> _Scope:
            if by_helm:
                return _Scope(ref.kind, ref.namespace, labels=f"{MANAGED_BY}=Helm")
            return _Scope(ref.kind, ref.namespace, fields=f"metadata.name={ref.name}")

        entries = [(scope_of(ref), ref.name) for ref in refs]
        return self._entered(entries, lambda ref, body, is_gone: subscriber(ref, None if is_gone else body))

    def to_all(
        self, kind: Kind, namespace: str, labels: str, follower: Follower
    ) -> contextlib.AbstractContextManager[None]:
        """Hear of the changes to all objects with these labels, whose names need not be known."""
        return self._entered([(_Scope(kind, namespace, labels), _ANY_NAME)], follower)

    @contextlib.contextmanager
    def _entered(self, entries: list[tuple[_Scope, str]], follower: Follower) -> Iterator[None]:
        with self._lock:
            for scope, name in entries:
                if scope not in self._subscribers:
                    self._subscribers[scope] = defaultdict(list)
                    threading.Thread(target=self._serve, args=(scope,), daemon=True).start()
                self._subscribers[scope][name].append(follower)
                if body := self._last_states[scope].get(name):
                    follower(ObjectRef(scope.kind, scope.namespace, name), body, False)
        try:
            yield
        finally:
            with self._lock:
                for scope, name in entries:
                    self._subscribers[scope][name].remove(follower)

    def close(self) -> None:
        """Open no more watches. Those that are open end when the cluster is closed."""
        self._closed.set()

    def _serve(self, scope: _Scope) -> None:
        """Keep a watch open. Those who wait also poll, so one that fails only makes them slower."""
        pause = 0.0
        while not self._closed.wait(pause) and self._is_wanted(scope):
            try:
                self._watch(scope)
                pause = 0.1
            except ForbiddenError:
                pause = _SECONDS
            except ReckonerError:
                pause = 0.5

    def _is_wanted(self, scope: _Scope) -> bool:
        with self._lock:
            self._last_states.pop(scope, None)  # What is deleted between two watches is not heard of.
            if not any(self._subscribers[scope].values()):
                del self._subscribers[scope]
            return scope in self._subscribers

    def _watch(self, scope: _Scope) -> None:
        # With no resourceVersion, the server may first wait 3 s to confirm that its cache is current.
        selector = {"labelSelector": scope.labels, "fieldSelector": scope.fields, "resourceVersion": "0"}
        for event in self._cluster.client.watch(self._cluster.path(scope.kind, scope.namespace), selector, _SECONDS):
            self._deliver(scope, event)

    def _deliver(self, scope: _Scope, event: Json) -> None:
        ref = ObjectRef(scope.kind, scope.namespace, event["object"]["metadata"]["name"])
        is_gone = event["type"] == "DELETED"
        with self._lock:
            self._last_states[scope][ref.name] = {} if is_gone else event["object"]
            followers = [each for name in (ref.name, _ANY_NAME) for each in self._subscribers[scope].get(name, ())]
        for follower in followers:
            follower(ref, event["object"], is_gone)
