"""This module tells where a run's time went."""

from collections.abc import Sequence

from reckoner_ng.model.report import ReleaseReport


def critical_path(releases: Sequence[ReleaseReport]) -> list[ReleaseReport]:
    """Return the release that finished last, after the one that it waited for longest, and so on back.

    Under `destroy` and `undo`, a release waits for its dependents.
    """
    finished = {release.id: release.timing.finished for release in releases if release.timing}
    by_id = {release.id: release for release in releases}
    path: list[ReleaseReport] = []
    candidates = list(finished)
    while candidates:
        last = by_id[max(candidates, key=finished.__getitem__)]
        path.append(last)
        linked = [*last.depends_on, *(each.id for each in releases if last.id in each.depends_on)]
        ended = finished.pop(last.id)
        candidates = [each for each in linked if each in finished and finished[each] <= ended]
    return path[::-1]
