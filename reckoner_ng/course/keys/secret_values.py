"""This module reads a release's `secret_files` and `values_from`."""

from reckoner_ng.course.keys.values import read_set_path
from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.variables import Scope
from reckoner_ng.model.course import ValuesFile, ValuesSource


def read_secret_files(release: Map, scope: Scope) -> tuple[ValuesFile, ...]:
    files = []
    for text in map(scope.needed, release.scalars("secret_files")):
        if "://" in text.value:
            scope.problems.error(text.node, '"secret_files" takes paths, and this is an address. Download the file.')
        elif text.value:
            files.append(ValuesFile(scope.path(text), text.node.location))
    return tuple(files)


def read_sources(release: Map, namespace: str, scope: Scope) -> tuple[ValuesSource, ...]:
    return tuple(_read_source(entry, namespace, scope) for entry in release.maps("values_from"))


def _read_source(entry: Map, namespace: str, scope: Scope) -> ValuesSource:
    target = scope.setting("target", entry)
    return ValuesSource(
        kind=scope.string("kind", entry),
        namespace=scope.string("namespace", entry) or namespace,
        name=scope.string("name", entry),
        key=scope.string("key", entry),
        target=read_set_path(target.node, scope) if target else "",
        optional=bool(scope.boolean("optional", entry)),
        location=entry.location,
    )
