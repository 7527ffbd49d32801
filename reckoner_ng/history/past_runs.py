"""Tell which stored runs are a course's, or of another version of it, and word them for `history`."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from reckoner_ng.history.runs import CourseMark, CourseVersion, Ending, PastRun, RunEntry
from reckoner_ng.model.course import Course, ReleaseId
from reckoner_ng.model.report import RunChange, RunReport
from reckoner_ng.model.wording import listing

_OWN_NAME = "If these are two deployments, give each a `name` of its own."


@dataclass(frozen=True, slots=True)
class CourseIdentity:
    mark: CourseMark
    file_key: str  # A course that has gained a name still finds its earlier runs by this.

    @classmethod
    def of_course(cls, course: Course, machine: str) -> "CourseIdentity":
        file_key = _digest("file", course.path.stem, course.environment)
        key = _digest("name", course.name, course.environment) if course.name else file_key
        releases = tuple(sorted({_mark_of(each.id) for each in course.releases}))
        return cls(CourseMark(key, _digest(machine, str(course.folder)), releases), file_key)

    @property
    def keys(self) -> list[str]:
        return sorted({self.mark.key, self.file_key})

    def owns(self, other: CourseMark) -> bool:
        """Tell whether a run is this course's. Many are called course.yml, so without a name the releases count."""
        if other.key != self.file_key:
            return other.key == self.mark.key
        shared = len(set(other.releases) & set(self.mark.releases))
        if other.place == self.mark.place:
            return shared > 0
        return shared * 2 > min(len(other.releases), len(self.mark.releases))


def digest_of(selected: Iterable[ReleaseId]) -> str:
    """Stand for a selection. The contexts are left out, since their names differ from one machine to the next."""
    return _digest(*sorted(f"{each.namespace}/{each.name}" for each in selected))


def version_of(file: str, committed_at: int, variables: Mapping[str, str]) -> CourseVersion:
    digests = tuple((name, _digest(value)[:10]) for name, value in sorted(variables.items()))
    return CourseVersion(_digest(file)[:10], committed_at, digests)


def last_with(runs: Iterable[PastRun], release: ReleaseId) -> PastRun | None:
    """Return the newest run whose course had the release."""
    return next((each for each in runs if _mark_of(release) in each.course.releases), None)


def why_not_removed(then: PastRun, now: PastRun, descends: bool | None, *, is_near: bool) -> str:
    """Say why the course of `now` is no later edit of that of `then`, so that what it lacks was never taken out.

    `descends` says whether its commit comes from the other, and `is_near` whether it still uses that namespace.
    """
    ours = dict(now.version.variables)
    if others := [name for name, value in then.version.variables if ours.get(name, value) != value]:
        return f"had another value of {listing(others)}. {_OWN_NAME}"
    is_same_file = then.course.place == now.course.place and then.version.file in ("", now.version.file)
    is_renamed = len(then.course.releases) == 1 and is_near
    if set(then.course.releases).isdisjoint(now.course.releases) and not (is_same_file or is_renamed):
        return f"had no release in common with this one. {_OWN_NAME}"
    commit, times = then.origin.commit[:12], (now.version.committed_at, then.version.committed_at)
    if descends is False or (descends is None and 0 < times[0] < times[1]):
        return f"was at commit {commit}, which this checkout lacks. Prune only from the newest version of the course."
    is_edited = then.origin.uncommitted or now.origin.uncommitted
    if all(times) and then.origin.commit == now.origin.commit and not is_edited:
        return f"was at this very commit, {commit}, so no edit has taken it out. {_OWN_NAME}"
    return ""


def joined(parts: Iterable[PastRun]) -> list[PastRun]:
    """Put the parts of each run together, and return the runs with the newest first."""
    runs: dict[str, PastRun] = {}
    for part in sorted(parts, key=lambda each: each.parts):
        first = runs.setdefault(part.id, part)
        if first is not part:
            runs[part.id] = replace(
                first,
                ending=first.ending if first.ending is part.ending else Ending.UNFINISHED,
                followed_by=first.followed_by or part.followed_by,
                contexts=max(first.contexts, part.contexts, key=len),
                parts=(*first.parts, *part.parts),
                entries=tuple(sorted((*first.entries, *part.entries), key=lambda each: each.number)),
            )
    return sorted(runs.values(), key=lambda each: (each.stored_at, each.began), reverse=True)


def reports_of(runs: Sequence[PastRun]) -> tuple[RunReport, ...]:
    undone_by = {each.undoes: each.id for each in runs if each.ending is Ending.SUCCEEDED}
    return tuple(
        RunReport(
            id=run.id,
            command=run.command,
            started=datetime.fromtimestamp(run.stored_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            ending=run.ending.value,
            undoes=run.undoes,
            **run.origin._asdict(),
            undone_by=undone_by.get(run.id, ""),
            releases=tuple(map(_change, run.changes)),
        )
        for run in runs
    )


def _change(entry: RunEntry) -> RunChange:
    before, after = entry.before, entry.after
    return RunChange(
        **entry.release._asdict(),
        chart=entry.chart,
        from_revision=before.revision if before else None,
        from_status=before.status if before else None,
        from_version=before.version if before else None,
        to_revision=after.revision if after else None,
        to_status=after.status if after else None if entry.has_ended else "unknown",
        to_version=after.version if after else None,
    )


def _mark_of(release: ReleaseId) -> str:
    return _digest(*release[1:])[:10]


def _digest(*words: str) -> str:
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:32]
