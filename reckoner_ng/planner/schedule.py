"""Tell which release may start next."""

import heapq
from collections.abc import Mapping

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.planner.order import Graph, chain_lengths, reverse

_HEAVY = 500_000  # Charts whose sizes differ by fewer bytes take about as long.


class Schedule:
    def __init__(
        self, graph: Graph, *, in_order: bool, keep_going: bool, sizes: Mapping[ReleaseId, int] | None = None
    ) -> None:
        """Put the longest remaining chain first, and then the largest chart, unless `in_order` forbids overtaking."""
        self._in_order, self._keep_going = in_order, keep_going
        self._followers = reverse(graph)
        self._unmet = {release: len(dependencies) for release, dependencies in graph.items()}
        lengths = dict.fromkeys(graph, 0) if in_order else chain_lengths(graph)
        weights = {} if in_order else {release: size // _HEAVY for release, size in (sizes or {}).items()}
        self._rank = {each: (-lengths[each], -weights.get(each, 0), index) for index, each in enumerate(graph)}
        self._free = sorted((self._rank[release], release) for release in graph if not self._unmet[release])
        self._unstarted = dict.fromkeys(graph)
        self._unapplied = {release: set(dependencies) for release, dependencies in graph.items()}
        self._upcoming = list(self._free)  # Helm has run for all of their dependencies.
        self._announced: set[ReleaseId] = set()
        self._has_turn: ReleaseId | None = None
        self._is_stopped = False

    @property
    def unstarted(self) -> list[ReleaseId]:
        return list(self._unstarted)

    def may_start(self, release: ReleaseId) -> bool:
        """Tell whether its turn is still to come."""
        return release in self._unstarted and not self._is_stopped

    def is_free(self, release: ReleaseId) -> bool:
        return not self._unmet[release]

    def take_next(self) -> ReleaseId | None:
        if self._is_stopped or self._has_turn or not self._free:
            return None
        release = self._free[0][1]
        if self._in_order and release != next(iter(self._unstarted)):
            return None
        heapq.heappop(self._free)
        del self._unstarted[release]
        self._has_turn = release if self._in_order else None
        return release

    def take_upcoming(self, most: int) -> ReleaseId | None:
        """Return one that will start soon, unless `most` of those are still waiting. In order, nothing overlaps."""
        self._announced = {each for each in self._announced if each in self._unstarted}
        while self._upcoming and len(self._announced) < most and not (self._is_stopped or self._in_order):
            _, release = heapq.heappop(self._upcoming)
            if release in self._unstarted:
                self._announced.add(release)
                return release
        return None

    def pass_turn(self, release: ReleaseId) -> None:
        """Let the next in order start while this one, whose Helm has run, becomes ready."""
        if self._has_turn == release:
            self._has_turn = None
        for follower in self._followers[release]:
            if release in self._unapplied[follower]:
                self._unapplied[follower].remove(release)
                if not self._unapplied[follower]:
                    heapq.heappush(self._upcoming, (self._rank[follower], follower))

    def stop(self) -> None:
        self._is_stopped = True

    def expect_failure(self) -> None:
        self._is_stopped |= not self._keep_going

    def succeed(self, release: ReleaseId) -> None:
        self.pass_turn(release)
        for follower in self._followers[release]:
            self._unmet[follower] -= 1
            if not self._unmet[follower] and follower in self._unstarted:
                heapq.heappush(self._free, (self._rank[follower], follower))

    def fail(self, release: ReleaseId) -> list[tuple[ReleaseId, ReleaseId]]:
        """Return each release that now cannot start, with the one that blocks it."""
        self.pass_turn(release)
        self.expect_failure()
        if release in self._unstarted:  # It is known to fail before it starts.
            del self._unstarted[release]
            self._free = sorted(entry for entry in self._free if entry[1] != release)
        blocked, frontier = [], [release]
        while frontier:
            cause = frontier.pop()
            for follower in self._followers[cause]:
                if follower in self._unstarted:
                    del self._unstarted[follower]
                    blocked.append((follower, cause))
                    frontier.append(follower)
        return sorted(blocked, key=lambda entry: self._rank[entry[0]][-1])
