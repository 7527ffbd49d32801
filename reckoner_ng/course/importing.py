"""This module writes an installed release as an item for a course's `releases`."""

from collections.abc import Mapping
from typing import Any

from reckoner_ng.course.variables import escape
from reckoner_ng.helm_yaml.writer import dump


def release_as_yaml(
    name: str, namespace: str, chart: str, version: str, repository: str, values: Mapping[str, Any] | None
) -> str:
    release = {
        "name": name,
        "namespace": namespace,
        "chart": chart,
        "version": version,
        "repository": repository,
        "values": values,
    }
    filled = {key: value for key, value in release.items() if value}
    return dump([escaped(filled)])


def escaped(value: Any) -> Any:
    """Keys stay as they are: v2 does not expand them."""
    if isinstance(value, Mapping):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [escaped(item) for item in value]
    return escape(value) if isinstance(value, str) else value
