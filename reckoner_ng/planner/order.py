"""The order of releases."""

import heapq
from collections.abc import Mapping, Sequence

from reckoner_ng.model.course import Release, ReleaseId

Graph = Mapping[ReleaseId, Sequence[ReleaseId]]  # each release, in order, and those that it must come after


def ordered_graph(everything: Sequence[Release], selected: Sequence[Release]) -> Graph:
    """File order, changed only as far as depends_on demands. An unselected release still passes order on."""
    chosen = {release.id for release in selected}
    whole = {release.id: release.depends_on for release in everything}
    after: dict[ReleaseId, list[ReleaseId]] = {}
    for release in _stable_order(whole):
        reached = (
            each
            for dependency in whole[release]
            for each in ([dependency] if dependency in chosen else after[dependency])
        )
        after[release] = list(dict.fromkeys(reached))
    part = {release.id: after[release.id] for release in selected}
    return {release: part[release] for release in _stable_order(part)}


def reverse(graph: Graph) -> Graph:
    followers: dict[ReleaseId, list[ReleaseId]] = {release: [] for release in reversed(list(graph))}
    for release, dependencies in graph.items():
        for dependency in dependencies:
            followers[dependency].append(release)
    return followers


def chain_lengths(graph: Graph) -> dict[ReleaseId, int]:
    """For each release, the longest chain of releases that starts with it."""
    lengths: dict[ReleaseId, int] = {}
    for release, followers in reverse(graph).items():
        lengths[release] = 1 + max((lengths[follower] for follower in followers), default=0)
    return lengths


def _stable_order(graph: Graph) -> list[ReleaseId]:
    releases, followers = list(graph), reverse(graph)
    position = {release: index for index, release in enumerate(releases)}
    unmet = {release: len(dependencies) for release, dependencies in graph.items()}
    free = [position[release] for release in releases if not unmet[release]]
    order = []
    while free:
        order.append(releases[heapq.heappop(free)])
        for follower in followers[order[-1]]:
            unmet[follower] -= 1
            if not unmet[follower]:
                heapq.heappush(free, position[follower])
    return order


def waves(releases: Sequence[Release]) -> dict[ReleaseId, int]:
    """For each release, how many others must come before it in a row. Empty if none depends on another."""
    graph = ordered_graph(releases, releases)
    lengths = chain_lengths(reverse(graph)) if any(graph.values()) else {}
    return {release: length - 1 for release, length in lengths.items()}
