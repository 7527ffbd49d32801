"""A diff shows the values that a release no longer has, and nothing says any more which of them were secret."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from reckoner_ng.model.course import Values
from reckoner_ng.model.objects import Json
from reckoner_ng.model.secret_values import texts_of
from reckoner_ng.planner.values_from import STAND_IN


def former_secrets(values: Values, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Json]:
    """Return each value that is gone as a Secret, if the release takes values from a secret place."""
    if not values.secret_files and all(source.kind != "Secret" for source in values.sources):
        return []
    return [{"stringData": {key: text}} for key, scalar in _gone("", before, after) for text in texts_of(scalar)]


def _gone(key: str, before: Any, after: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(before, dict):
        for name, child in before.items():
            yield from _gone(name, child, after.get(name) if isinstance(after, dict) else None)
    elif isinstance(before, list):
        for old, new in zip_longest(before, after if isinstance(after, list) else ()):
            yield from _gone(key, old, new)
    elif before is not None and (after in (None, "", STAND_IN) or isinstance(after, dict | list)):
        yield key, before
