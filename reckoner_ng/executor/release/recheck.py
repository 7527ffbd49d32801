"""This module looks closely at a release that has changed since the run was done with it."""

import contextlib
from collections.abc import Sequence

from reckoner_ng.executor.context.failures import OvertakenError
from reckoner_ng.executor.context.release import ReleaseContext
from reckoner_ng.executor.observe.health import read_revision
from reckoner_ng.executor.observe.up_to_date import read_inputs
from reckoner_ng.executor.release.dependencies import await_recovery
from reckoner_ng.executor.release.values_from import read_values
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import living_holder
from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.sync import is_made_from
from reckoner_ng.remediation.faults.overtaking import find_overtaking


def recheck(context: ReleaseContext, unready: Sequence[ObjectRef]) -> list[str]:
    """Raise unless the release is, or comes to be, in place and ready. Return warnings."""
    _confirm_revision(context)
    if not context.release.wait:
        return []
    await_recovery(context.run, context.release, unready, context.budget, is_dependency=False)
    _confirm_revision(context)
    return [f"{listing(unready, 3)} became unready again during the run, and recovered."] if unready else []


def _confirm_revision(context: ReleaseContext) -> None:
    """Another run's revision is as good as ours, if that run has finished it from the same chart and values."""
    run, reader, release = context.run, context.reader, context.release.id
    ours = run.in_place[release].head
    if not find_overtaking(ours, last_head(reader.records, release)):
        return
    with contextlib.suppress(ForbiddenError):
        context.budget.wait_for_others(lambda: not living_holder(reader.cluster, release), "another run of reckoner-ng")
    has_chart = release in run.charts  # An undo has none.
    if has_chart:
        read_values(context)
    head = last_head(reader.records, release)
    if head and has_chart and is_made_from(head, read_inputs(reader, context.release, context.chart)):
        run.in_place[release] = read_revision(reader, release, head)
    elif finding := find_overtaking(ours, head):
        raise OvertakenError(finding)
