"""Comparing a stored revision with a fresh rendering, and a stored object with the live one."""

from collections.abc import Callable
from typing import Any

from reckoner_ng.model.objects import Json, by_ref
from reckoner_ng.model.records import Content

_BOOKKEEPING = ("managedFields", "resourceVersion", "generation")


def renders_the_same(stored: Content, rendered: Content, render_again: Callable[[], Content]) -> bool:
    """Fields that differ between two renderings are random, such as generated passwords, and do not count."""
    old, new = by_ref(stored.objects), by_ref(rendered.objects)
    if old.keys() != new.keys():
        return False
    differing = [ref for ref in old if not old[ref].same_as(new[ref])]
    if not differing and _hooks(stored) == _hooks(rendered):
        return True
    # A random field can hide a real change, as a salted hash hides a new password.
    if stored.values != rendered.values or stored.chart_version not in ("", rendered.chart_version):
        return False
    second = render_again()
    again = by_ref(second.objects)
    return _same_but_for_chance(_hooks(stored), _hooks(rendered), _hooks(second)) and all(
        ref in again and _same_but_for_chance(old[ref].body, new[ref].body, again[ref].body) for ref in differing
    )


def without_bookkeeping(body: Json) -> Json:
    """What is left to compare of a live object and of a dry run's result."""
    ignored = ("status", "rules") if "aggregationRule" in body else ("status",)  # a controller fills in those rules
    metadata = {key: value for key, value in body["metadata"].items() if key not in _BOOKKEEPING}
    annotations = metadata.get("annotations") or {}
    metadata["annotations"] = {
        key: value for key, value in annotations.items() if key != "kubectl.kubernetes.io/last-applied-configuration"
    }
    return {key: metadata if key == "metadata" else value for key, value in body.items() if key not in ignored}


def _hooks(content: Content) -> list[Json]:
    """With only their events for metadata: their names often hold the revision."""
    return [{**hook.document.body, "metadata": sorted(hook.events)} for hook in content.hooks]


def _same_but_for_chance(old: Any, new: Any, again: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict) and isinstance(again, dict):
        return old.keys() == new.keys() and all(_same_but_for_chance(old[key], new[key], again.get(key)) for key in new)
    if isinstance(old, list) and isinstance(new, list) and isinstance(again, list) and len(new) == len(again):
        return len(old) == len(new) and all(map(_same_but_for_chance, old, new, again))
    return bool(old == new or new != again)
