"""Refuse, before the first write, a saved plan of which anything has moved."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from reckoner_ng.charts.pinning.locked import locked_pins
from reckoner_ng.charts.wanted import wanted_charts
from reckoner_ng.executor.context.failures import UntrustedCourseError
from reckoner_ng.executor.context.request import Request
from reckoner_ng.executor.run.planning import Planned
from reckoner_ng.executor.run.prepare import Reach, prefetch, prepare
from reckoner_ng.executor.run.prepared import CourseRun, PreparedRun
from reckoner_ng.model.chart import PinError, Pinned
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.records import RecordHead
from reckoner_ng.planner.selection import descendants
from reckoner_ng.review import moves
from reckoner_ng.review.as_reviewed import (
    last_record,
    moves_of_entries,
    moves_of_inputs,
    moves_of_record,
    moves_of_rendering,
    renderings_of,
    salt_of,
)
from reckoner_ng.review.digests import with_defaults
from reckoner_ng.review.save import clusters_of, digests_of_course
from reckoner_ng.review.saved_plan import CURE, SavedPlan, SavedRecord


def prepare_as_reviewed(
    request: Request, opened: CourseRun, saved: SavedPlan, plan_again: Callable[[PreparedRun], Planned]
) -> PreparedRun:
    """Prepare the run with the plan's charts, and raise unless it would do what the plan says."""
    # The course's hooks are among these inputs, so they are checked before `init` runs.
    inputs = digests_of_course(request, saved.id, saved.format)
    of_course = _about("the course", moves.of_inputs(with_defaults(saved.inputs, inputs, saved.id), inputs))
    _refuse(saved, [*moves.of_selection(saved.releases, opened.graph), *of_course])
    # The plan's pins win here. They are compared with the lock file below, where the cure can be given.
    pins = {release: Pinned(each.pin, "", "") for release, each in saved.releases.items()}
    run = prepare(opened, Reach.DEPENDENCIES, pins)
    _refuse(saved, _moves_of_clusters(run, saved))
    prefetch(run)
    run.events.say(Topic.STEP, f"Checking {saved.path}")
    heads = {each: last_record(run.reader(each).records, run.context_of(each).helm, saved) for each in run.graph}
    _refuse(saved, _moves_of_releases(run, saved, heads))
    planned = plan_again(run)
    moved = [*_moves_of_actions(run, saved, planned, heads), *_moves_of_clusters(run, saved)]
    for now in planned.plan.pruned:
        moved += _about(now.release.id, moves.of_pruning(saved.prunes.get(now.release.id), now.head))
    _refuse(saved, moved)
    return run


def _moves_of_clusters(run: PreparedRun, saved: SavedPlan) -> Iterator[str]:
    for context, cluster in clusters_of(run).items():
        if context in saved.clusters:
            yield from moves.of_cluster(saved.clusters[context], cluster)


def _moves_of_releases(
    run: PreparedRun, saved: SavedPlan, heads: Mapping[ReleaseId, RecordHead | None]
) -> Iterator[str]:
    wanted = {each.release.id: each for each in wanted_charts(run.file, run.course) if each.release.enabled}
    locked = locked_pins(run.file, run.course, run.graph)
    for release, chart in run.charts.items():
        pin = saved.releases[release].pin
        moved = moves.of_source(pin, wanted[release].address, wanted[release].requested)
        if not moved and isinstance(chart, ReckonerError):
            if not isinstance(chart, PinError):
                raise chart  # A download may fail though nothing has moved, and a new plan would not help.
            moved = [str(chart)]
        if not moved and release in locked:
            moved = moves.of_lock(pin, locked[release].pin)
        moved += moves_of_inputs(run, release, saved, asks_helm=not moved)
        moved += moves_of_record(run.targets[release], saved, heads[release])
        yield from _about(release, moved)


def _moves_of_actions(
    run: PreparedRun, saved: SavedPlan, planned: Planned, heads: Mapping[ReleaseId, RecordHead | None]
) -> Iterator[str]:
    """Compare what is done to each release. What an earlier run of this plan left half done may call for more."""
    begun = {release for release, head in heads.items() if SavedRecord.of(head) != saved.releases[release].record}
    upset = descendants(run.course.releases, begun)
    renderings = {} if begun else renderings_of(run, planned.drafts, lambda each: salt_of(run, each, saved))
    for now in planned.plan.releases:
        release = now.release.id
        moved = moves_of_entries(run, saved, now)
        if not moved and release not in upset:
            moved = moves.of_skipping(saved.releases[release], now)
        moved = moved or moves_of_rendering(saved.releases[release], renderings.get(release, {}))
        if not moved and not begun:
            moved = moves.of_repairs(saved.releases[release], now)
        yield from _about(release, moved)


def _about(subject: object, phrases: Iterable[str]) -> list[str]:
    return [f"{subject}: {phrase}" for phrase in phrases]


def _refuse(saved: SavedPlan, moved: Iterable[str]) -> None:
    if lines := [f"  {each}" for each in dict.fromkeys(moved)]:
        raise UntrustedCourseError("\n".join([f"{saved.path} is out of date, so nothing was changed:", *lines, CURE]))
