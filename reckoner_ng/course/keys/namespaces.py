"""This module reads `namespace_management`, and holds it to Kubernetes' rules for labels and annotations."""

import re

from reckoner_ng.course.tree.nodes import Map, merge
from reckoner_ng.course.variables import Scope
from reckoner_ng.model.course import NamespaceSettings

_NAME = re.compile(r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_DOMAIN_PART = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DOMAIN_PART}(?:\.{_DOMAIN_PART})*/)?{_NAME.pattern}", re.ASCII)
_FIX = 'Use at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end'
_NO_SETTINGS = NamespaceSettings()


def read_namespace_settings(release: Map, course: Map, scope: Scope) -> NamespaceSettings:
    settings = merge(course.map("namespace_management").map("default"), release.map("namespace_management"))
    if not settings.entries:
        return _NO_SETTINGS
    metadata = settings.map("metadata")
    return NamespaceSettings(
        labels=_read(metadata.map("labels"), scope, is_label=True),
        annotations=_read(metadata.map("annotations"), scope, is_label=False),
        overwrite=bool(scope.boolean("overwrite", settings.map("settings"))),
    )


def _read(table: Map, scope: Scope, *, is_label: bool) -> dict[str, str]:
    found = {}
    for name, place in table.keys.items():
        if (node := table.scalar(name)) is None:
            continue
        key = scope.expand(place)
        value = scope.text(node)
        if key.known and not _KEY.fullmatch(key.value if is_label else key.value.lower()):
            cause = f"Kubernetes refuses {key.shown} as the key of {'a label' if is_label else 'an annotation'}"
            scope.problems.error(place, f"{cause}. {_FIX}, after an optional prefix such as example.com/.")
        if is_label and value.known and value.value and not _NAME.fullmatch(value.value):
            cause = f"Kubernetes refuses {value.shown} as the value of a label"
            scope.problems.error(node, f"{cause}. {_FIX}, or make it an annotation.")
        found[key.value] = value.value
    return found
