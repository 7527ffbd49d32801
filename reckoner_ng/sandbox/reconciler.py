"""Calls a function for an object of one kind whenever it changes, and when a time that it asked for comes."""

import heapq
import json
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from reckoner_ng.sandbox.client import ApiError, Client, Object

Memory = TypeVar("Memory")
_Key = tuple[str, str]

_RETRY = 0.2  # seconds
_LONGEST_SLEEP = 3600
_log = logging.getLogger(__name__)


@dataclass(slots=True)
class Tracked(Generic[Memory]):
    """One object, from when it is first seen until it is gone."""

    resource: Object
    path: str
    first_seen: float
    memory: Memory | None = None

    @property
    def age(self) -> float:
        return time.monotonic() - self.first_seen


class Reconciler(Generic[Memory]):
    """`act` returns the age at which it wants to see the object again, if any."""

    def __init__(
        self, client: Client, plural: str, act: Callable[[Tracked[Memory]], float | None], workers: int = 1
    ) -> None:
        self._client, self._plural, self._act = client, plural, act
        self._tracked: dict[_Key, Tracked[Memory]] = {}
        self._agendas = [_Agenda() for _ in range(workers)]

    def start(self) -> None:
        threading.Thread(target=self._follow, daemon=True).start()
        for agenda in self._agendas:
            threading.Thread(target=self._work, args=[agenda], daemon=True).start()

    def find(self, namespace: str, name: str) -> Tracked[Memory] | None:
        return self._tracked.get((namespace, name))

    def _follow(self) -> None:
        while True:
            try:
                self._list_and_watch()
            except ApiError as error:
                if not error.is_transient:
                    _log.warning("%s", error)
            time.sleep(_RETRY)

    def _list_and_watch(self) -> None:
        path = f"/api/v1/{self._plural}"
        listing = json.loads(self._client.get(path))
        for gone in self._tracked.keys() - map(_key, listing["items"]):
            del self._tracked[gone]
        for resource in listing.pop("items"):
            self._see(resource)
        for event in self._client.watch(path, listing["metadata"]["resourceVersion"]):
            if event["type"] == "ERROR":
                return
            if event["type"] == "DELETED":
                self._tracked.pop(_key(event["object"]), None)
            else:
                self._see(event["object"])

    def _see(self, resource: Object) -> None:
        resource["metadata"].pop("managedFields", None)  # half of an object's size
        key = namespace, name = _key(resource)
        known = self._tracked.get(key)
        if known and known.resource["metadata"]["uid"] == resource["metadata"]["uid"]:
            known.resource = resource
        else:
            path = f"/api/v1/namespaces/{namespace}/{self._plural}/{name}"
            self._tracked[key] = Tracked(resource, path, time.monotonic())
        # Always the same worker, so that an object is never acted on twice at once.
        self._agendas[hash(key) % len(self._agendas)].add(key, time.monotonic())

    def _work(self, agenda: "_Agenda") -> None:
        while True:
            key = agenda.take()
            if (tracked := self._tracked.get(key)) is None:
                continue
            try:
                if (age := self._act(tracked)) is not None:
                    agenda.add(key, tracked.first_seen + age)
            except ApiError as error:
                if error.is_transient:
                    agenda.add(key, time.monotonic() + _RETRY)
                elif error.status not in (404, 409):  # gone or changed: the watch will tell
                    _log.warning("%s", error)
            except Exception:  # one odd object must not stop the node
                _log.exception("Cannot simulate %s", tracked.path)


def _key(resource: Object) -> _Key:
    return resource["metadata"]["namespace"], resource["metadata"]["name"]


class _Agenda:
    """Hands out each key once, at the earliest time for which it was added."""

    def __init__(self) -> None:
        self._due: dict[_Key, float] = {}
        self._heap: list[tuple[float, _Key]] = []
        self._changed = threading.Condition()

    def add(self, key: _Key, when: float) -> None:
        with self._changed:
            if key not in self._due or when < self._due[key]:
                self._due[key] = when
                heapq.heappush(self._heap, (when, key))
                self._changed.notify()

    def take(self) -> _Key:
        with self._changed:
            while True:
                delay = self._heap[0][0] - time.monotonic() if self._heap else _LONGEST_SLEEP
                if delay > 0:
                    self._changed.wait(min(delay, _LONGEST_SLEEP))
                    continue
                when, key = heapq.heappop(self._heap)
                if self._due.get(key) == when:
                    del self._due[key]
                    return key
