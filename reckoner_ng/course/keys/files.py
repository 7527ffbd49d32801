"""This module reads a release's `files`."""

import re

from reckoner_ng.course.keys.expanded_files import expansion_for
from reckoner_ng.course.tree.nodes import Map, Scalar
from reckoner_ng.course.variables import Scope
from reckoner_ng.model.course import ValuesFile

_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


def read_files(release: Map, scope: Scope) -> tuple[ValuesFile, ...]:
    files = []
    for item in release.items("files"):
        node = item.scalar("path") if isinstance(item, Map) else item
        expands = isinstance(item, Map) and bool(scope.boolean("expand", item))
        if isinstance(node, Scalar) and (file := _read_file(node, scope, expands=expands)):
            files.append(file)
    return tuple(files)


def _read_file(node: Scalar, scope: Scope, *, expands: bool) -> ValuesFile | None:
    text = scope.needed(node)
    if not text.value:
        return None
    if _ADDRESS.match(text.value):
        if expands:
            message = 'Helm fetches an address itself, so it cannot be expanded. Save the file, or remove "expand".'
            scope.problems.error(node, message)
        return ValuesFile(text.value, node.location)
    path = scope.path(text)
    return ValuesFile(path, node.location, expansion_for(path, node, scope) if expands and text.known else None)
