"""This module gathers the repositories that have a name, and checks those that the course declares."""

import os
import re

from reckoner_ng.course.keys.sources import SourceReader
from reckoner_ng.course.tree.nodes import EMPTY, Map, Scalar
from reckoner_ng.course.tree.problems import Problems, quoted
from reckoner_ng.course.variables import Scope, Text
from reckoner_ng.model.course import ChartSource, NamedSource

_REPOSITORY_NAME = re.compile(r"\w[\w.+-]*")


def named_repositories(course: Map, releases: list[Map]) -> dict[str, Map | Scalar]:
    """As in Reckoner, a repository that one release gives a name and an address is known to all."""
    named: dict[str, Map | Scalar] = {}
    for place in (*reversed(releases), course):
        inline = place.map("repository")
        if "name" in inline.entries and "url" in inline.entries:
            named[inline.typed("name")] = inline
    for name, declared in course.map("repositories").entries.items():
        if isinstance(declared, Map | Scalar):
            named[name] = declared
    return named


def check_repositories(course: Map, named: dict[str, Map | Scalar], scope: Scope) -> None:
    """Check every entry of `repositories`, also those that no release uses. Call it after the releases are read."""
    for name, key in course.map("repositories").keys.items():
        declared = named.get(name, EMPTY)
        if isinstance(declared, Scalar):
            _check_text(name, declared, _read_alone(name, key, named, scope), scope)
        elif not declared.is_empty:
            # Reckoner loads a course with a faulty map that no release uses, so this is only a warning.
            aside = Problems(key.location.file)
            _read_alone(name, key, named, scope.fork(aside))
            scope.problems.warn_of(aside)


def _read_alone(name: str, key: Scalar, named: dict[str, Map | Scalar], scope: Scope) -> ChartSource:
    """Read the source of a made-up chart from the repository, which reports what is wrong with the repository."""
    chart = Text("chart", key)
    return SourceReader(EMPTY, chart, scope.fork(), named).from_name(Text(name, key))


def _check_text(name: str, declared: Scalar, source: ChartSource, scope: Scope) -> None:
    text = scope.fork().needed(declared)
    if not (text.known and text.value and isinstance(source, NamedSource)) or os.path.isdir(scope.path(text)):
        return
    start = f"the repository {quoted(name)} is neither an address nor a folder"
    fix = "Start it with https://, oci:// or ./, or write {name: NAME} for a repository that Helm knows."
    if _REPOSITORY_NAME.fullmatch(text.value):
        scope.problems.warn(declared, f"{start}, so it is taken for a name. {fix}")
    else:
        scope.problems.error(declared, f"{start}. {fix}")
