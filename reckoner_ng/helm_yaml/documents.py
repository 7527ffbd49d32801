"""This module reads a text that holds values, in one YAML document or several."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from reckoner_ng.helm_yaml.errors import YamlError
from reckoner_ng.helm_yaml.reader import load
from reckoner_ng.helm_yaml.writer import to_json

_DOCUMENT_START = re.compile(r"^(?=---(?:\s|\Z))", re.MULTILINE)  # No scalar can hold such a line.


def load_values(text: str) -> list[dict[str, Any]]:
    """Return each document that is not empty. Raise YamlError for one that Helm could not take as values."""
    documents = []
    lines_before = 0
    for part in _DOCUMENT_START.split(text):
        document = load("\n" * lines_before + part)  # An error counts its line from the start of the text.
        lines_before += part.count("\n")
        if isinstance(document, dict):
            to_json(document)
            documents.append(document)
        elif document is not None:
            raise YamlError('it is not a map of keys. Write "key: value" lines.')
    return documents


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge as Helm merges values files: maps by their keys, and everything else whole."""
    result = dict(base)
    for key, value in over.items():
        both_are_maps = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_are_maps else value
    return result


def leaves(data: Any) -> Iterator[Any]:
    """Yield every scalar that is not a key."""
    if isinstance(data, dict | list):
        for child in data.values() if isinstance(data, dict) else data:
            yield from leaves(child)
    else:
        yield data
