"""Take every release of a run through a step, and turn its failure into its result."""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from reckoner_ng.executor.actions.writer import Bookkeeper
from reckoner_ng.executor.context.budget import Slot
from reckoner_ng.executor.context.failures import BlockedError, RolledBackError, findings_of
from reckoner_ng.executor.context.progress import Progress
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.run.prepared import Run
from reckoner_ng.executor.run.scheduler import Scheduler
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import CancelledError, ReckonerError, as_failure
from reckoner_ng.model.events import Scheduled, Topic
from reckoner_ng.model.report import Outcome, Timing
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.planner.results import ReleaseResult

_Result = TypeVar("_Result")
AfterFailure = Callable[[ReleaseContext, ReleaseResult], ReleaseResult]


def change_each(
    run: Run,
    progress: Progress,
    change: Callable[[ReleaseContext], Outcome],
    books: Sequence[Bookkeeper] = (),
    *,
    after_failure: AfterFailure = lambda context, result: result,
    known_faults: Mapping[ReleaseId, ReckonerError] | None = None,
    starts_early: Callable[[], bool] = lambda: False,
    sizes: Mapping[ReleaseId, int] | None = None,
) -> bool:
    """Change the releases, each when its turn comes. Return whether all succeeded."""
    known_faults, runtime = known_faults or {}, run.runtime
    run.events.emit(Scheduled(tuple(run.graph)))

    def serve(release: ReleaseId, slot: Slot) -> bool:
        context = run.context_of(release, books, slot)
        try:
            with context.budget.limiting_requests():
                result = replace(context.recorder.result(change(context)), ok=True)
            slot.await_turn()
        except Exception as error:
            slot.expect_failure()  # This raises again if its turn does not come.
            result = after_failure(context, _failed(context, as_failure(error)))
        finished = time.monotonic()
        applied = context.recorder.applied_at or finished
        moments = {"started": slot.turn_at or finished, "applied": applied, "finished": finished}
        progress.add(replace(result, timing=Timing(**{name: each - runtime.began for name, each in moments.items()})))
        return result.ok

    def block(release: ReleaseId, cause: ReleaseId) -> None:
        progress.add(ReleaseResult(ReleasePlan(run.targets[release], blocked_by=cause), outcome=Outcome.BLOCKED))

    for release, fault in known_faults.items():
        context = run.context_of(release)
        progress.add(after_failure(context, _failed(context, fault)))
    scheduler = Scheduler(run.graph, run.concurrency, run.options.continue_on_error, runtime.cancellation, sizes)
    for release in scheduler.run(serve, block, known_faults, starts_early):
        is_interrupted = runtime.cancellation.requested
        progress.skip(
            release, "the run was interrupted" if is_interrupted else "not started, because another release failed"
        )
    _add_records_of_unstarted(run, progress)
    return progress.first_failure is None


def read_each(
    run: Run, contexts: Sequence[ReleaseContext], read: Callable[[ReleaseContext], _Result]
) -> list[_Result | ReckonerError]:
    """Take the releases side by side through a step that writes nothing. A failure stands in for its result."""

    def attempt(context: ReleaseContext) -> _Result | ReckonerError:
        run.runtime.cancellation.check()
        context.budget.restart()
        try:
            with context.budget.limiting_requests():
                return read(context)
        except CancelledError:
            raise
        except ReckonerError as error:
            return error

    with ThreadPoolExecutor(run.concurrency) as pool:
        return list(pool.map(attempt, contexts))


def plan_each(
    run: Run, plan: Callable[[ReleaseContext], ReleasePlan], books: Sequence[Bookkeeper] = ()
) -> dict[ReleaseId, ReleasePlan]:
    """Plan each release by itself, for a command that has no charts."""
    found = read_each(run, [run.context_of(release, books) for release in run.graph], plan)
    return {
        release: ReleasePlan(run.targets[release]).failed(*findings_of(each))
        if isinstance(each, ReckonerError)
        else each
        for release, each in zip(run.graph, found, strict=True)
    }


def announce_clusters(run: Run, verb: str) -> None:
    for connection, releases in run.by_connection().items():
        if releases:
            run.events.say(Topic.NOTE, f"{verb} {connection}")


def _failed(context: ReleaseContext, error: ReckonerError) -> ReleaseResult:
    context.recorder.fault(*findings_of(error))
    if isinstance(error, RolledBackError):
        reason = f"rolled back to revision {error.revision}, which is ready"
        return replace(context.recorder.result(Outcome.ROLLED_BACK), reason=reason)
    if isinstance(error, BlockedError):
        result = context.recorder.result(Outcome.BLOCKED)
        return replace(result, plan=replace(result.plan, blocked_by=error.dependency))
    return context.recorder.result(Outcome.FAILED)


def _add_records_of_unstarted(run: Run, progress: Progress) -> None:
    with contextlib.suppress(ReckonerError):  # The cluster may be what failed.
        for release, result in progress.results.items():
            if result.timing is None:
                progress.amend(replace(result, plan=replace(result.plan, head=run.reader(release).lists.head(release))))
