"""This module restores a chart's `dependencies`. Helm stores only the enabled ones, each named by its alias."""

import functools
from typing import NamedTuple

from reckoner_ng.model.objects import Json, dig

_REMOTE = ("http://", "https://", "oci://", "@", "alias:")
_MOST_READINGS = 8


class _Pin(NamedTuple):
    name: str
    version: str
    repository: str


def readings(chart: Json) -> list[list[Json]]:
    """Return each list that the record allows. There are several if a disabled dependency could be behind an alias."""
    stored = dig(chart, "metadata", "dependencies", default=[])
    locked = [_pin(each) for each in dig(chart, "lock", "dependencies", default=[])]

    @functools.cache
    def matchings(done: int, start: int) -> list[tuple[_Pin, ...]]:
        """The lock has the real names and exact versions of all dependencies, in the same order."""
        if done == len(stored):
            return [()]
        fitting = (index for index in range(start, len(locked)) if _fits(stored[done], locked[index]))
        found = ((locked[index], *rest) for index in fitting for rest in matchings(done + 1, index + 1))
        return list(dict.fromkeys(found))[:_MOST_READINGS]

    return [list(map(_restored, stored, pins)) for pins in matchings(0, 0) or [tuple(map(_pin, stored))]]


def _pin(dependency: Json) -> _Pin:
    return _Pin(*(dependency.get(key) or "" for key in _Pin._fields))


def _fits(stored: Json, locked: _Pin) -> bool:
    """The lock has the address where Chart.yaml has the name of a repository."""
    name, _, repository = _pin(stored)
    has_same_origin = repository == locked.repository or repository.startswith(("@", "alias:"))
    return has_same_origin and (name == locked.name or bool(stored.get("alias")))


def _restored(stored: Json, pin: _Pin) -> Json:
    entry = {key: value for key, value in stored.items() if key not in ("enabled", "repository")}
    entry["name"] = pin.name
    if pin.version:
        entry["version"] = pin.version
    # A folder was on the machine that installed the release, and a login or a query in an address is a secret.
    if pin.repository.startswith(_REMOTE) and "@" not in pin.repository[1:] and "?" not in pin.repository:
        entry["repository"] = pin.repository
    return entry
