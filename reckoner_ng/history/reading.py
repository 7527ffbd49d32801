"""Read a course's runs from its clusters, for `history`, `undo` and `--prune`."""

import contextlib
import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.charts.git import contains_commit
from reckoner_ng.executor.context.connection import Connection
from reckoner_ng.executor.run import cluster_ids, prepare
from reckoner_ng.executor.run.prepared import CourseCommandLine, CourseRun
from reckoner_ng.executor.run.secrets import Uses
from reckoner_ng.history import storage
from reckoner_ng.history.entries import settled
from reckoner_ng.history.journal import identity_of, with_origin
from reckoner_ng.history.past_runs import CourseIdentity, joined, last_with, why_not_removed
from reckoner_ng.history.runs import RUNS_KEPT, PastRun, RunEntry
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import CancelledError, ReckonerError

ONLY_THE_CLUSTER = Uses(charts=False, hooks=(), notifications=False, needs_all_variables=False)
_INCLUDE = 'Include it, or start its name with "." to leave it out.'


class StoredRuns(NamedTuple):
    runs: list[PastRun]  # The newest comes first.
    unreadable: list[storage.StoredPart]


def read_runs(run: CourseRun) -> StoredRuns:
    """Connect, and return the course's runs."""
    prepare.connect(run)
    if not run.clusters:
        cluster_ids.connect_also(run, run.course.context)
    found, unreadable = _find(run)
    absent = {context for each in found[:RUNS_KEPT] for context in each.missing_contexts} - run.clusters.keys()
    if [context for context in sorted(absent) if _try_to_reach(run, context)]:
        found, unreadable = _find(run)
    run.events.redactor.allow(word for each in found for entry in each.entries for word in entry.release)
    return StoredRuns([with_known_ends(run, each) for each in found[:RUNS_KEPT]], unreadable)


def refuse_unless_removed(run: CourseRun, orphans: Collection[ReleaseId]) -> None:
    """Raise if an orphan has not been taken out of the course, but is only missing from this reading of it."""
    problems = {
        each: f"is in {file}, which no pattern of `include` reaches. {_INCLUDE}"
        for each, file in _left_out(run, orphans).items()
    }
    now = with_origin(PastRun(id="", command="", course=identity_of(run.course).mark), run)
    descends = functools.cache(functools.partial(contains_commit, run.course.folder, run.runtime.env))
    namespaces = {each.namespace for each in run.targets}
    runs = []
    with run.events.muted(), contextlib.suppress(ForbiddenError):
        runs = _find(run).runs
    for orphan in orphans:
        if then := last_with(runs, orphan):
            is_later = descends(then.origin.commit) if now.version.committed_at else None
            if why := why_not_removed(then, now, is_later, is_near=orphan.namespace in namespaces):
                problems.setdefault(orphan, f"was in the course of run {then.id}, which {why}")
    if problems:
        lines = [f"{run.course.path}: {orphan} {problem}" for orphan, problem in problems.items()]
        command_line = CourseCommandLine("destroy", run.course, run.options.overrides, (*run.targets, *orphans))
        way_out = f"To uninstall it all the same, run: {command_line.for_only(next(iter(problems)))}"
        raise ReckonerError("\n".join([*lines, f"So --prune is refused, and nothing was changed. {way_out}"]))


def _left_out(run: CourseRun, orphans: Collection[ReleaseId]) -> Mapping[ReleaseId, Path]:
    try:
        return run.file.left_out(orphans)
    except OSError as error:
        cause = f"--prune cannot search {error.filename} for a course that `include` misses: {error.strerror}"
        raise ReckonerError(f"{run.course.path}: {cause}. Check its permissions.") from None


def with_known_ends(run: CourseRun, past: PastRun) -> PastRun:
    def settle(entry: RunEntry) -> RunEntry:
        with contextlib.suppress(ForbiddenError):
            if not entry.has_ended:
                return settled(entry, past.id, run.reader(entry.release).records.heads(entry.release))
        return entry

    return replace(past, entries=tuple(map(settle, past.entries)))


def _find(run: CourseRun) -> StoredRuns:
    """Search the run's clusters. Two contexts may lead to one, so an object that is seen through both counts once."""
    identity = identity_of(run.course)
    parts: dict[str, PastRun] = {}
    seen_through: dict[str, list[str]] = {}
    unreadable = []
    for connection in run.by_connection():
        contexts = run.clusters.contexts_of(connection)
        for found in _search(run, connection, contexts, identity):
            if found.run is None:
                unreadable.append(found)
                run.events.warn(
                    f"The run in {found.ref.with_namespace} is left out: {found.problem}. "
                    "If a later version has written it, upgrade reckoner-ng. Otherwise restore or delete it."
                )
            elif identity.owns(found.run.course):
                parts.setdefault(found.uid, found.run)
                seen_through.setdefault(found.uid, []).extend(contexts)
    runs = joined(_as_the_course_names(run, each, seen_through[uid]) for uid, each in parts.items())
    return StoredRuns(runs, unreadable)


def _search(
    run: CourseRun, connection: Connection, contexts: Sequence[str], identity: CourseIdentity
) -> list[storage.StoredPart]:
    def find_in(namespace: str) -> list[storage.StoredPart]:
        return storage.find(
            connection.reader.cluster, storage.kind_for(run.runtime.env), namespace, identity.keys, contexts[0]
        )

    try:
        return find_in("")
    except ForbiddenError as error:  # Rights are often given one namespace at a time.
        refusal = error
    defaults = [run.course.release_defaults.id] if run.course.release_defaults else []
    namespaces = {each.namespace for each in (*run.targets, *defaults) if each.context in contexts}
    answers = []
    for namespace in sorted(each for each in namespaces if each and "$" not in each):
        try:
            answers.append(find_in(namespace))
        except ForbiddenError as error:
            refusal = error
            run.events.warn(f"The runs that are stored in namespace {namespace} are left out. {error}")
    if not answers:
        raise refusal
    return [each for answer in answers for each in answer]


def _as_the_course_names(run: CourseRun, part: PastRun, contexts: Sequence[str]) -> PastRun:
    def named(release: ReleaseId) -> ReleaseId:
        candidates = (release._replace(context=each) for each in contexts)
        return next((each for each in candidates if each in run.targets), release)

    entries = tuple(replace(each, release=named(each.release)) for each in part.entries)
    context = entries[0].release.context if entries else contexts[0]
    return replace(part, entries=entries, parts=tuple(each._replace(context=context) for each in part.parts))


def _try_to_reach(run: CourseRun, context: str) -> bool:
    """Connect to a cluster that may have left the course along with its releases. Return whether that worked."""
    try:
        cluster_ids.connect_also(run, context)
    except CancelledError:
        raise
    except ReckonerError as error:
        run.events.warn(f"What was changed in context {context} is left out. {error}")
        return False
    return True
