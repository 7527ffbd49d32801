"""Change a release only under its Lease, and leave no record of ours unfinished."""

import contextlib
from collections.abc import Iterator

from reckoner_ng.executor.actions.repairs import close_own_record
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import OvertakenError, ReleaseError
from reckoner_ng.executor.context.lock import Lock
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import Lease
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.remediation.faults.stuck_records import another_run


@contextlib.contextmanager
def leased(context: ReleaseContext) -> Iterator[Writer]:
    """Wait for the Lease, and give the Writer."""
    target, budget, recorder = context.target, context.budget, context.recorder
    unguarded, _ = context.connection.for_writing()
    lease = Lease(unguarded, target.id)
    try:
        is_held = _acquire(context, lease, recorder.last_seen.revision + 1 if recorder.last_seen else 1)
        lock = Lock(lease if is_held else None, budget.cancellation)

        def before_write() -> None:
            budget.await_turn()
            lock.confirm()

        cluster, storage = context.connection.for_writing(before_write)
        writer = Writer(target, cluster, storage, context.helm, lock, budget, recorder, context.books, context.reader)
        try:
            yield writer
        except ReckonerError:
            context.budget.slot.expect_failure()
            _tidy_up(writer)
            raise
        for book in writer.books:
            book.note_end(writer, recorder.last_seen, has_succeeded=True)
    finally:
        lease.release()


def _acquire(context: ReleaseContext, lease: Lease, revision: int) -> bool:
    """Take the Lease. Return False if this user may not hold one."""
    try:
        holder = lease.try_acquire(revision)
    except ForbiddenError:
        context.recorder.warn_of_run(
            f"This user may not hold Leases in namespace {context.target.id.namespace}. Runs that overlap will not "
            "take turns, and the work of a killed run will count as abandoned only after stale_after."
        )
        return False
    what = f"another run of reckoner-ng ({holder})"
    if holder and not context.budget.wait_for_others(lambda: not lease.try_acquire(revision), what):
        raise ReleaseError(another_run(holder))
    return True


def _tidy_up(writer: Writer) -> None:
    release, recorder = writer.release.id, writer.recorder
    try:
        with contextlib.suppress(OvertakenError):  # The record is then the other run's to close.
            close_own_record(writer)
        head = last_head(writer.storage, release)
        recorder.saw(head)
        for book in writer.books:
            book.note_end(writer, head, has_succeeded=False)
        if head and writer.lock.made(head):  # Helm's error may quote what only this revision holds.
            recorder.redactor.learn_record(writer.storage.read(release, head.revision))
    except ReckonerError as error:
        if writer.lock.revisions:
            recorder.warn(f"The release's record could not be checked; the next run will do it. {error}")
