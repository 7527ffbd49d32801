"""Kustomize spoils some values. This module disguises them on the way in, and restores them on the way out."""

from collections.abc import Callable
from typing import Any

from reckoner_ng.model.objects import Json

_PREFIX = "reckoner-ng.text:"
_INTEGER = "reckoner-ng.integer:"
_REMOVED = "reckoner-ng.removed"
_LOCAL = "config.kubernetes.io/local-config"  # Kustomize drops an object with this annotation, and Helm deploys it.
_KEYS = {_LOCAL: "reckoner-ng.local-config", "reckoner-ng.local-config": _LOCAL}
_TABLES = ("labels", "annotations")


def escaped(data: Any) -> Any:
    return _with_leaves(data, _escape)


def escaped_merge(patch: Json) -> Json:
    """With a target, Kustomize sets a label or an annotation to "null" where the patch means to remove it."""
    result: Json = escaped(patch)
    for table in _tables_of(result):
        table.update({key: _REMOVED for key, value in table.items() if value is None})
    return result


def restored(body: Json) -> Json:
    result: Json = _with_leaves(body, _restore)
    for table in _tables_of(result):
        for key in [key for key, value in table.items() if value == _REMOVED]:
            del table[key]
    return result


def _escape(leaf: Any) -> Any:
    """Kustomize rounds a large integer, and cannot read its own YAML for lines that start with a tab."""
    if isinstance(leaf, int) and abs(leaf) > 2**53:
        return f"{_INTEGER}{leaf}"
    return _PREFIX + leaf if isinstance(leaf, str) and leaf[:1].isspace() and "\n" in leaf else leaf


def _restore(leaf: Any) -> Any:
    if not isinstance(leaf, str):
        return leaf
    return int(leaf.removeprefix(_INTEGER)) if leaf.startswith(_INTEGER) else leaf.removeprefix(_PREFIX)


def _tables_of(body: Json) -> list[Json]:
    return [table for name in _TABLES if isinstance(table := body["metadata"].get(name), dict)]


def _with_leaves(data: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(data, dict):
        return {_KEYS.get(key, key): _with_leaves(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_with_leaves(item, change) for item in data]
    return change(data)
