"""Merges an environment over a course."""

from collections import defaultdict

from reckoner_ng.course.schema.suggestions import did_you_mean
from reckoner_ng.course.tree.nodes import Map, Scalar, merge
from reckoner_ng.course.tree.problems import Problems, quoted

_MOST_SUGGESTIONS = 20


class Overlays:
    """Releases are matched by their names as typed, since an overlay is merged before variables are known."""

    def __init__(self, course: Map, releases: list[Map], problems: Problems) -> None:
        self._course, self._releases, self._problems = course, releases, problems
        self._positions: dict[str, list[int]] = defaultdict(list)
        self._unknown = 0
        for position, release in enumerate(releases):
            name = release.typed("name")
            self._positions[name].append(position)
            self._positions[f"{release.typed('namespace') or course.typed('namespace')}/{name}"].append(position)

    def apply(self, environment: Map) -> tuple[Map, list[Map]]:
        releases = list(self._releases)
        for position, overlay in self.changes(environment):
            releases[position] = _merge_settings(releases[position], overlay)
        return _merge_settings(self._course, environment), releases

    def changes(self, environment: Map) -> list[tuple[int, Map]]:
        by_name = environment.map("releases")
        overlays = [(key, by_name.map(name)) for name, key in by_name.keys.items()]
        for item in environment.maps("releases"):
            if name := item.scalar("name"):
                spelling = f"{item.typed('namespace')}/{name.text}"
                is_needed = len(self._positions.get(name.text, ())) > 1 and spelling in self._positions
                overlays.append((Scalar(name.line, name.column, spelling) if is_needed else name, item))
        return [(position, overlay) for key, overlay in overlays for position in self._find(key)]

    def _find(self, key: Scalar) -> list[int]:
        positions = self._positions.get(key.text, [])
        if not positions:
            self._unknown += 1
            guess = did_you_mean(key.text, self._positions) if self._unknown <= _MOST_SUGGESTIONS else ""
            fix = guess or 'An environment adds none: put it in the course with "enabled: false", and enable it here.'
            self._problems.error(key, f"the course has no release {quoted(key.text)} to change. {fix}")
        return positions


def _merge_settings(base: Map, overlay: Map) -> Map:
    merged = merge(base, overlay)
    if merged is base or merged is overlay:
        return merged
    _replace_moved(merged, overlay, "repository")
    declared, changed = merged.map("repositories"), overlay.map("repositories")
    if declared is not changed:
        for name in changed.entries:
            _replace_moved(declared, changed, name)
    return merged


def _replace_moved(merged: Map, overlay: Map, name: str) -> None:
    """A repository that moves between git and a chart repository takes nothing of its old place along."""
    if {"git", "url"} <= merged.map(name).entries.keys() and name in overlay.entries:
        merged.entries[name] = overlay.entries[name]
