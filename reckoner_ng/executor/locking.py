"""Holding a release's Lease while changing it."""

import contextlib
from collections.abc import Iterator

from reckoner_ng.executor import diagnoses
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import Lease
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
        yield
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
