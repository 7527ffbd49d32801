"""This module tells where a run's time went."""

from collections.abc import Sequence

from reckoner_ng.model.report import ReleaseReport


def critical_path(releases: Sequence[ReleaseReport]) -> list[ReleaseReport]:
    """Return the release that finished last, after the dependency that it waited for longest, and so on back."""
    finished = {release.id: release.timing.finished for release in releases if release.timing}
    by_id = {release.id: release for release in releases}
    path: list[ReleaseReport] = []
    candidates = list(finished)
    while candidates:
        path.append(by_id[max(candidates, key=finished.__getitem__)])
        candidates = [each for each in path[-1].depends_on if each in finished]
    return path[::-1]
