"""Put a command that changes releases into the history, whether it gets to change any or not."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reckoner_ng.executor.context.events import unheard
from reckoner_ng.executor.context.request import Request
from reckoner_ng.executor.run.execute import ReportBuilder, Sequel, Steps, execute
from reckoner_ng.executor.run.prepare import open_course
from reckoner_ng.executor.run.prepared import CourseRun, PreparedRun
from reckoner_ng.executor.run.secrets import EVERYTHING, Uses
from reckoner_ng.history import storage
from reckoner_ng.history.journal import Journal
from reckoner_ng.history.reading import ONLY_THE_CLUSTER, read_runs
from reckoner_ng.history.reruns import is_open
from reckoner_ng.history.runs import Ending
from reckoner_ng.history.undo import undo_own_run
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Report
from reckoner_ng.planner.selection import Selection

_PATIENCE = 10  # The run is over, and does not wait long for a cluster that it may never have reached.


@contextlib.contextmanager
def recorded(command: str, run: PreparedRun, report: ReportBuilder) -> Iterator[Journal]:
    """Keep the journal of a deployment. With --undo-on-failure, undo it if the block ends in a failure."""
    journal = Journal(command, run, run.graph, run.desired)
    try:
        with journal.kept(report):
            yield journal
    finally:
        has_failed = journal.run.ending is Ending.FAILED and not run.runtime.cancellation.requested
        if run.options.undo_on_failure and has_failed:
            report.note(undo=undo_own_run(run, journal.run))


def execute_change(
    request: Request, name: str, steps: Steps, sequels: Sequence[Sequel], *, uses: Uses = EVERYTHING
) -> Report:
    """Execute a command. If it changes nothing, note that here and on the last stored run, so that `undo` stops there.

    The cluster is told of a success only where that settles a run under --undo-on-failure: it must cost no request.
    """
    opened: list[CourseRun] = []

    def followed(run: CourseRun, report: ReportBuilder) -> None:
        opened.append(run)
        steps(run, report)

    if not request.options.dry_run:
        storage.note_beginning(request)
    report = execute(request, name, followed, sequels, uses=uses)
    if report.run or report.undo:
        storage.forget_beginning(request)
    is_idle = not (request.options.dry_run or report.run or report.undo)
    is_possible = all(each.clusters.are_in_reach for each in opened) and not request.cancellation.is_urgent
    if is_idle and is_possible and (request.options.undo_on_failure or not report.ok):
        note_idle_run(request, Ending.SUCCEEDED if report.ok else Ending.FAILED)
    return report


def note_idle_run(request: Request, ending: Ending) -> None:
    storage.note_beginning(request)
    cancellation = Cancellation()  # The run's own may have been requested.
    quiet = replace(request.as_dry_run(), events=unheard(request.events.redactor), cancellation=cancellation)
    timer = threading.Timer(_PATIENCE, cancellation.request, [signal.SIGTERM])
    with contextlib.suppress(ReckonerError), contextlib.ExitStack() as stack:
        timer.start()
        stack.callback(timer.cancel)
        run = _open_as_undo_does(quiet, stack)
        for last in read_runs(run).runs[:1]:
            if is_open(last) if ending is Ending.SUCCEEDED else last.followed_by is None:
                ref = storage.ref_of_part(storage.kind_for(run.runtime.env), last, last.parts[0])
                storage.note_follower(run.clusters[last.parts[0].context].for_writing()[0], ref, ending)


def _open_as_undo_does(request: Request, stack: contextlib.ExitStack) -> CourseRun:
    """Open the course afresh, since the run may have failed on what `undo` does not need, such as a selection."""
    try:
        return stack.enter_context(open_course(request, ONLY_THE_CLUSTER))
    except ReckonerError:
        whole = replace(request, options=replace(request.options, selection=Selection()))
        return stack.enter_context(open_course(whole, ONLY_THE_CLUSTER))
