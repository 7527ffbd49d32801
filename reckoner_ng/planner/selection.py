"""Which releases a command is about."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reckoner_ng.model.course import Course, Release, ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.order import Graph, reverse


@dataclass(frozen=True, slots=True)
class Selection:
    """With neither names nor labels, every enabled release. With both, those that match both."""

    only: tuple[str, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    with_dependencies: bool = False


def select(course: Course, selection: Selection) -> tuple[Release, ...]:
    """In file order."""
    chosen = [release for release in course.releases if release.enabled]
    if selection.only:
        chosen = _named(course, selection.only)
    chosen = [each for each in chosen if all(each.labels.get(key) == value for key, value in selection.labels)]
    if selection.labels and not chosen:
        wanted = ",".join(f"{key}={value}" for key, value in selection.labels)
        known = sorted({f"{key}={value}" for each in course.releases for key, value in each.labels.items()})
        hint = f"The course uses {listing(known, 12)}." if known else "Give releases `labels` first."
        raise ReckonerError(f"{course.path}: no enabled release matches --selector {wanted}. {hint}")
    ids = {release.id for release in chosen}
    if selection.with_dependencies:
        enabled = {release.id for release in course.releases if release.enabled}
        ids |= ancestors(course.releases, ids) & enabled
    return tuple(release for release in course.releases if release.id in ids)


def ancestors(releases: Iterable[Release], start: Iterable[ReleaseId]) -> set[ReleaseId]:
    """All that the given releases depend on, directly or not."""
    return _reachable({release.id: release.depends_on for release in releases}, start)


def descendants(releases: Iterable[Release], start: Iterable[ReleaseId]) -> set[ReleaseId]:
    """All that depend on the given releases, directly or not."""
    return _reachable(reverse({release.id: release.depends_on for release in releases}), start)


def _reachable(graph: Graph, start: Iterable[ReleaseId]) -> set[ReleaseId]:
    found: set[ReleaseId] = set()
    frontier = list(start)
    while frontier:
        new = set(graph[frontier.pop()]) - found
        found |= new
        frontier += new
    return found


def shortest_name(release: ReleaseId, releases: Sequence[Release]) -> str:
    """How --only and depends_on can name it."""
    namesakes = [each.id for each in releases if each.id.name == release.name and each.id != release]
    if any(each.namespace == release.namespace for each in namesakes):
        return _spellings(release)[-1]
    return str(release) if namesakes else release.name


def _spellings(release: ReleaseId) -> tuple[str, ...]:
    return release.name, str(release), *([f"{release.context}/{release}"] if release.context else [])


def _named(course: Course, names: Sequence[str]) -> list[Release]:
    by_spelling: dict[str, list[Release]] = {}
    for release in course.releases:
        for spelling in _spellings(release.id):
            by_spelling.setdefault(spelling, []).append(release)
    chosen, problems = [], []
    for name in names:
        enabled = [release for release in by_spelling.get(name, ()) if release.enabled]
        chosen += enabled
        if name not in by_spelling:
            close = difflib.get_close_matches(name, by_spelling, 1)
            known = listing(dict.fromkeys(each.id.name for each in course.releases), 12) or "none"
            hint = f'Did you mean "{close[0]}"?' if close else f"It has {known}."
            problems.append(f'{course.path}: there is no release "{name}". {hint}')
        elif not enabled:
            problems.append(f'{by_spelling[name][0].location}: release "{name}" is not enabled. Set `enabled: true`.')
    if problems:
        raise ReckonerError("\n".join(problems))
    return chosen
