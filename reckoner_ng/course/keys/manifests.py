"""This module reads a release's `manifests`, which take the place of its chart."""

from pathlib import Path

from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.tree.problems import quoted
from reckoner_ng.course.variables import Scope
from reckoner_ng.model.course import ManifestsSource

_CHART_KEYS = ("chart", "repository", "version")
_VALUES_KEYS = ("values", "files", "set-values", "values-strings", "secret_files", "values_from")


def read_manifests(release: Map, scope: Scope) -> ManifestsSource | None:
    """Return None for a release that has a chart."""
    if "manifests" not in release.entries:
        return None
    paths = []
    for text in map(scope.needed, release.scalars("manifests")):
        if "://" in text.value:
            scope.problems.error(text.node, '"manifests" cannot be a URL. Download it, or name it in a kustomization.')
        if text.value:
            paths.append(Path(scope.path(text)))
    if not paths:
        if "chart" in release.entries:  # An environment has emptied the list, and names a chart instead.
            return None
        scope.problems.error(release.keys["manifests"], '"manifests" is empty. Name a file or a folder.')
    for key in (*_CHART_KEYS, *_VALUES_KEYS):
        if key in release.entries and not release.entries[key].is_empty:
            fix = "Make two releases of it." if key in _CHART_KEYS else 'Manifests are not templates: use "patches".'
            scope.problems.error(release.keys[key], f'a release with "manifests" cannot have {quoted(key)}. {fix}')
    return ManifestsSource(paths[0] if paths else Path(), tuple(paths))
