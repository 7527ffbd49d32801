"""YAML as Helm reads it, and text that Helm reads back unchanged."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml.events import AliasEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from reckoner_ng.helm_yaml import yaml_events
from reckoner_ng.helm_yaml.scalars import ScalarError, Value, read_plain, read_tagged
from reckoner_ng.helm_yaml.writer import LONGEST_SIMPLE_KEY, dump, escape_unprintable
from reckoner_ng.helm_yaml.yaml_events import CHARACTERS_PER_NODE, MAX_DEPTH, MAX_NODES, YamlError

_NODE_STARTS = (ScalarEvent, MappingStartEvent, SequenceStartEvent, AliasEvent)


def load(text: str) -> Any:
    """The first document; None if there is none. Keys are text, and of duplicate keys the last wins."""
    return yaml_events.parse(text.removeprefix("\ufeff"), lambda events: _Loader(events).document())


def to_json(values: Any) -> str:
    """Helm reads JSON with its YAML parser, which knows no surrogate pairs and folds Unicode line breaks."""
    try:
        text = json.dumps(values, ensure_ascii=False, allow_nan=False, default=dict)
    except ValueError:
        raise YamlError("Helm has no infinite numbers and no NaN. Give the value as text.") from None
    if _longest_key(values) > LONGEST_SIMPLE_KEY or re.search(r"(?<![0-9])[0-9]{309}", text):
        return dump(values)  # it can spell such a key, and refuses such a number
    return escape_unprintable(text) + "\n"


def _longest_key(value: Any) -> int:
    if isinstance(value, list | tuple):
        return max(map(_longest_key, value), default=0)
    if hasattr(value, "items"):
        return max((max(len(str(key)), _longest_key(item)) for key, item in value.items()), default=0)
    return 0


class _Loader:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, Any] = {}
        self._copied = 0
        self._measured: dict[int, tuple[int, int, Any]] = {}  # holds the value, so that its id is not used again

    def document(self) -> Any:
        for event in self._events:
            if isinstance(event, _NODE_STARTS):
                value = self._value(event, 1)
                next(self._events)  # a mistake may show only at the document's end
                return _unshared(value) if self._copied else value
        return None

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        value: Any
        if kind is ScalarEvent:
            value = _scalar(event)
        elif kind is AliasEvent:
            return self._alias(event, depth)
        elif depth > MAX_DEPTH:
            raise yaml_events.too_deep(event)
        elif kind is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := next(self._events)) is not SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while isinstance(event := next(self._events), _NODE_STARTS):
            key = self._value(event, depth)
            value = self._value(next(self._events), depth)
            if type(key) is not str:
                mapping[_key_text(key, event)] = value
            elif key == "<<" and type(event) is ScalarEvent and not event.style:
                # In Helm a merge also replaces the keys written above it.
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise yaml_events.bad_merge(event)
                    mapping.update(merged)
            else:
                mapping[key] = value
        return mapping

    def _alias(self, event: Any, depth: int) -> Any:
        """Only measured here, so that a file past the limit is refused before anything is copied."""
        if event.anchor not in self._anchors:
            raise yaml_events.unknown_alias(event)
        value = self._anchors[event.anchor]
        size, height = self._measure(value)
        self._copied += size
        if self._copied > MAX_NODES:
            raise yaml_events.too_large(event)
        if depth + height - 1 > MAX_DEPTH:
            raise yaml_events.too_deep(event)
        return value

    def _measure(self, value: Any) -> tuple[int, int]:
        if not isinstance(value, dict | list):
            return 1 + (len(value) // CHARACTERS_PER_NODE if type(value) is str else 0), 0
        if id(value) not in self._measured:
            parts = [self._measure(item) for item in (value.values() if isinstance(value, dict) else value)]
            size, height = sum(part[0] for part in parts), max((part[1] for part in parts), default=0)
            self._measured[id(value)] = (size + 1, height + 1, value)
        return self._measured[id(value)][:2]


def _unshared(value: Any) -> Any:
    """Callers may change one place of the result without changing another."""
    if isinstance(value, list):
        return [_unshared(item) for item in value]
    return {key: _unshared(item) for key, item in value.items()} if isinstance(value, dict) else value


def _scalar(event: Any) -> Value:
    text: str = event.value
    try:
        if event.ctag is not None:
            return read_tagged(text, str(event.ctag))
        return text if event.style else read_plain(text)
    except ScalarError as error:
        raise YamlError.at(event, str(error)) from None


def _key_text(key: Any, event: Any) -> str:
    if isinstance(key, dict | list):
        raise yaml_events.bad_key(event)
    if key is None:
        raise YamlError.at(event, "Helm takes no null as a key. Put quotes around it.")
    return json.dumps(key).removesuffix(".0")
