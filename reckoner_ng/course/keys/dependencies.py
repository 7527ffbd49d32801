"""Turns `depends_on` into release ids, and finds duplicates and cycles. Linear, with no recursion."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from reckoner_ng.course.schema.suggestions import did_you_mean
from reckoner_ng.course.tree.nodes import Scalar
from reckoner_ng.course.tree.problems import Problems, quoted
from reckoner_ng.course.variables import Text
from reckoner_ng.model.course import Release, ReleaseId

_MOST_SUGGESTIONS = 20  # each one reads every name


@dataclass(frozen=True, slots=True)
class Draft:
    """A release whose dependencies are still words."""

    release: Release
    place: Scalar
    typed: ReleaseId  # before expansion, for messages
    known: bool  # whether its id is what it will be
    wanted: tuple[Text, ...]


def link(drafts: list[Draft], problems: Problems) -> tuple[Release, ...]:
    _report_duplicates(drafts, problems)
    index = _Index(drafts, problems)
    edges: list[dict[int, Text]] = []
    releases = []
    for draft in drafts:
        release, found = draft.release, {}
        for word in draft.wanted:
            if (position := index.find(word, draft)) is not None:
                found[position] = word
            elif unsure := index.unsure(word):  # it may mean that one, once its variables are set
                release = replace(release, unset_variables=release.unset_variables + unsure.release.unset_variables)
        edges.append(found)
        releases.append(replace(release, depends_on=tuple(drafts[at].release.id for at in found)) if found else release)
    for cycle in _cycles(edges):
        path = " -> ".join(index.label(drafts[position]) for position in (*cycle, cycle[0]))
        word = edges[cycle[0]][cycle[1 % len(cycle)]]
        problems.error(word.node, f'dependency cycle: {path}. Remove one of these from "depends_on".')
    return tuple(releases)


def _report_duplicates(drafts: list[Draft], problems: Problems) -> None:
    seen: dict[ReleaseId, Draft] = {}
    for draft in drafts:
        first = seen.setdefault(draft.release.id, draft)
        if first is not draft and draft.typed.name:
            what = f"duplicate release {quoted(str(draft.typed))}, first on line {first.place.line}"
            problems.error(draft.place, f"{what}. Give one another name, namespace or context.")


def _spellings(release: ReleaseId) -> tuple[str, str, str]:
    return release.name, str(release), f"{release.context}/{release}"


class _Index:
    def __init__(self, drafts: list[Draft], problems: Problems) -> None:
        self._drafts, self._problems = drafts, problems
        self._anywhere: dict[str, list[int]] = defaultdict(list)
        self._in_context: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._unsure: dict[str, Draft] = {}  # by name; under "" if even that is unknown
        self._failures = 0
        for position, draft in enumerate(drafts):
            release = draft.release.id
            if _spellings(release)[2] in self._anywhere:
                continue  # a duplicate
            for spelling in _spellings(release):
                self._anywhere[spelling].append(position)
                self._in_context[release.context, spelling].append(position)
            if not draft.known:
                self._unsure["" if "$" in release.name or not release.name else release.name] = draft

    def find(self, word: Text, owner: Draft) -> int | None:
        matches = self._anywhere.get(word.value, [])
        nearby = self._in_context.get((owner.release.id.context, word.value), [])
        if len(matches) == 1 or len(nearby) == 1:
            return (nearby or matches)[0]
        start = f"release {quoted(owner.typed.name)} depends on {word.shown}"
        if matches:
            choices = ", ".join(self.label(self._drafts[position]) for position in matches[:_MOST_SUGGESTIONS])
            self._problems.error(word.node, f"{start}, which fits {len(matches)} releases. Write one of: {choices}.")
        elif word.known and not self.unsure(word):
            self._failures += 1
            names = (self.label(draft) for draft in self._drafts if draft is not owner)
            guess = did_you_mean(word.node.text, names) if self._failures <= _MOST_SUGGESTIONS else ""
            self._problems.error(
                word.node, f"{start}, which is not in the course. {guess or 'Add it, or remove this.'}"
            )
        return None

    def unsure(self, word: Text) -> Draft | None:
        return self._unsure.get(word.value.rpartition("/")[2]) or self._unsure.get("")

    def label(self, draft: Draft) -> str:
        """The shortest spelling that means only this release."""
        pairs = zip(_spellings(draft.release.id), _spellings(draft.typed), strict=True)
        return next((typed for real, typed in pairs if len(self._anywhere.get(real, ())) == 1), str(draft.typed))


def _cycles(edges: list[dict[int, Text]]) -> Iterator[list[int]]:
    """Cycles that share no release, so that a tangle gives a few messages and not thousands."""
    visited: set[int] = set()
    for start in range(len(edges)):
        if start in visited:
            continue
        visited.add(start)
        path, depths, pending = [start], {start: 0}, [iter(edges[start])]
        reported = -1  # the deepest place on the path that is in a reported cycle
        while path:
            following = next(pending[-1], None)
            if following is None:
                del depths[path.pop()]
                pending.pop()
                reported = min(reported, len(path) - 1)
            elif following not in visited:
                visited.add(following)
                depths[following] = len(path)
                path.append(following)
                pending.append(iter(edges[following]))
            elif depths.get(following, -1) > reported:
                yield path[depths[following] :]
                reported = len(path) - 1
