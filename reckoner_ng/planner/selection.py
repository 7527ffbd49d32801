"""This module says which releases a command is about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reckoner_ng.model.course import Course, Release, ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.names import Names
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.order import Graph, reverse
from reckoner_ng.planner.selectors import Requirement

_MOST_LISTED = 12


@dataclass(frozen=True, slots=True)
class Selection:
    """With neither names nor labels, it takes every enabled release. With both, it takes those that match both."""

    only: tuple[str, ...] = ()
    labels: tuple[Requirement, ...] = ()
    with_dependencies: bool = False
    may_name_orphans: bool = False  # A name that the course lacks is then left to `unknown_names`.

    @property
    def is_whole(self) -> bool:
        return not (self.only or self.labels)


def select(course: Course, selection: Selection) -> tuple[Release, ...]:
    """Return the selected releases in file order."""
    enabled = [release for release in course.releases if release.enabled]
    elsewhere = unknown_names(course, selection)
    words = [word for word in selection.only if word not in elsewhere]
    chosen = _named(course, words) if selection.only else enabled
    if selection.labels:
        chosen = _labelled(course, chosen, selection.labels)
    ids = {release.id for release in chosen}
    if selection.with_dependencies:
        ids |= ancestors(course.releases, ids)
    return tuple(release for release in enabled if release.id in ids)


def unknown_names(course: Course, selection: Selection) -> list[str]:
    """Return the names that can only mean releases that have left the course."""
    if not (selection.may_name_orphans and selection.only and course.name) or selection.labels:
        return []
    names = Names(release.id for release in course.releases)
    return [word for word in selection.only if not names.matching(word)]


def ancestors(releases: Iterable[Release], start: Iterable[ReleaseId]) -> set[ReleaseId]:
    """Return all that the given releases depend on, directly or not."""
    return _reachable({release.id: release.depends_on for release in releases}, start)


def descendants(releases: Iterable[Release], start: Iterable[ReleaseId]) -> set[ReleaseId]:
    """Return all that depend on the given releases, directly or not."""
    return _reachable(reverse({release.id: release.depends_on for release in releases}), start)


def _reachable(graph: Graph, start: Iterable[ReleaseId]) -> set[ReleaseId]:
    found: set[ReleaseId] = set()
    frontier = list(start)
    while frontier:
        new = set(graph[frontier.pop()]) - found
        found |= new
        frontier += new
    return found


def _named(course: Course, words: Sequence[str]) -> list[Release]:
    by_id = {release.id: release for release in course.releases}
    names = Names(by_id)
    chosen = []
    problems = []
    for word in words:
        matches = [by_id[release] for release in names.matching(word)]
        enabled = [release for release in matches if release.enabled]
        chosen += enabled
        if not matches:
            problems.append(f'{course.path}: there is no release "{word}". {_hint(word, names, course)}')
        elif not enabled:
            problems.append(f'{matches[0].location}: release "{word}" is not enabled. Set `enabled: true`.')
    if problems:
        raise ReckonerError("\n".join(problems))
    return chosen


def _hint(word: str, names: Names, course: Course) -> str:
    if guess := names.closest(word):
        return f'Did you mean "{guess}"?'
    known = dict.fromkeys(release.id.name for release in course.releases)
    return f"It has {listing(known, _MOST_LISTED) or 'none'}."


def _labelled(course: Course, releases: list[Release], selector: Sequence[Requirement]) -> list[Release]:
    labels = {label for release in course.releases for label in release.labels.items()}
    requirements = [each.among(labels) for each in selector]
    chosen = [release for release in releases if all(each.holds_for(release.labels) for each in requirements)]
    if chosen:
        return chosen
    wanted = ",".join(each.typed for each in selector)
    known = {f"{key}={value}" for key, value in labels}
    hint = f"The course uses {listing(sorted(known), _MOST_LISTED)}." if known else "Give releases `labels` first."
    raise ReckonerError(f"{course.path}: no enabled release matches --selector {wanted}. {hint}")
