"""This module merges an environment over a course."""

from collections import defaultdict

from reckoner_ng.course.schema.suggestions import MOST_SUGGESTIONS, did_you_mean
from reckoner_ng.course.tree.nodes import Map, Scalar, merge
from reckoner_ng.course.tree.problems import Problems, quoted
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.names import spellings


class Overlays:
    """Releases are matched by their names as typed, since an overlay is merged before variables are known."""

    def __init__(self, course: Map, releases: list[Map], problems: Problems) -> None:
        self._course = course
        self._releases = releases
        self._problems = problems
        self._misses = 0
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, release in enumerate(releases):
            for spelling in spellings(_typed_id(release, course)):
                self._positions[spelling].append(position)

    def apply(self, environment: Map) -> tuple[Map, list[Map]]:
        """Return the top level and the releases, as they are in the environment."""
        releases = list(self._releases)
        for position, overlay in self.changes(environment):
            releases[position] = _merge_settings(releases[position], overlay)
        return _merge_settings(self._course, environment), releases

    def changes(self, environment: Map) -> list[tuple[int, Map]]:
        """Pair each overlay with the position of a release that it changes, and report those that change none."""
        by_name = environment.map("releases")
        overlays = [(key, by_name.map(name)) for name, key in by_name.keys.items()]
        for item in environment.maps("releases"):
            if name := item.scalar("name"):
                overlays.append((self._key_of(item, name), item))
        return [(position, overlay) for key, overlay in overlays for position in self._find(key)]

    def _key_of(self, item: Map, name: Scalar) -> Scalar:
        """In a list, an item's namespace chooses among releases of one name. Otherwise it moves the release."""
        with_namespace = spellings(_typed_id(item, item)).with_namespace
        has_namesakes = len(self._positions.get(name.text, ())) > 1
        if has_namesakes and with_namespace in self._positions:
            return Scalar(name.location, with_namespace)
        return name

    def _find(self, key: Scalar) -> list[int]:
        positions = self._positions.get(key.text, [])
        if not positions:
            self._misses += 1
            guess = did_you_mean(key.text, self._positions) if self._misses <= MOST_SUGGESTIONS else ""
            fix = guess or 'An environment adds none: put it in the course with "enabled: false", and enable it here.'
            self._problems.error(key, f"the course has no release {quoted(key.text)} to change. {fix}")
        return positions


def _typed_id(release: Map, course: Map) -> ReleaseId:
    return ReleaseId(
        context=release.typed("context") or course.typed("context"),
        namespace=release.typed("namespace") or course.typed("namespace"),
        name=release.typed("name"),
    )


def _merge_settings(base: Map, overlay: Map) -> Map:
    merged = merge(base, overlay)
    if merged is base or merged is overlay:
        return merged
    _replace_moved(merged, overlay, "repository")
    declared = merged.map("repositories")
    changed = overlay.map("repositories")
    if declared is not changed:
        for name in changed.entries:
            _replace_moved(declared, changed, name)
    return merged


def _replace_moved(merged: Map, overlay: Map, name: str) -> None:
    """A repository that moves between git and a chart repository takes nothing of its old place along."""
    if {"git", "url"} <= merged.map(name).entries.keys() and name in overlay.entries:
        merged.entries[name] = overlay.entries[name]
