"""Holding a release's Lease while changing it, and leaving no record of ours unfinished."""

import contextlib
from collections.abc import Iterator

from reckoner_ng.executor import diagnoses
from reckoner_ng.executor.repairs import close_own_record
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import Lease
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.remediation.stuck_records import another_run


@contextlib.contextmanager
def leased(work: Work) -> Iterator[None]:
    work.lease = lease = Lease(work.cluster, work.id)
    try:
        try:
            hold_lease(work)
        except ForbiddenError:
            work.lease = None
            work.run.voice.warn(
                f"This user may not hold Leases in namespace {work.id.namespace}. Runs that overlap will not take "
                "turns, and the work of a killed run counts as dead only after stale_after."
            )
        try:
            yield
        except ReckonerError:
            work.slot.expect_failure()
            _tidy_up(work)
            raise
    finally:
        lease.release()


def hold_lease(work: Work) -> None:
    """Take it, or take it again after an outage, waiting our turn."""
    lease, revision = work.lease, (work.report.revision or 0) + 1
    work.lost_lease = False
    if lease is None or lease.is_held or not (holder := lease.try_acquire(revision)):
        return
    if not work.wait_for_others(lambda: not lease.try_acquire(revision), f"another run of reckoner-ng ({holder})"):
        raise ReleaseError(diagnoses.of_finding(work, another_run(holder)))


def _tidy_up(work: Work) -> None:
    try:
        close_own_record(work)
        head = last_head(work.storage, work.id)
        work.note_head(head)
        if head and head.revision == work.started_revision:  # Helm's error may quote what only this revision holds
            work.run.voice.redactor.learn_from(work.storage.read(work.id, head.revision).content.documents)
    except ReckonerError as error:
        if work.started_revision is not None:
            work.warn(f"The release's record could not be checked; the next run will do it. {error}")
