"""Releases that were ready earlier in the run, and may be no longer."""

from collections.abc import Iterable
from dataclasses import replace

from reckoner_ng.executor.run import Run
from reckoner_ng.executor.waiting import await_ready, probe_of
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.helm.storage import last_head
from reckoner_ng.model.course import Release, ReleaseId
from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.planner.fingerprint import read_mark
from reckoner_ng.readiness.verdict import Tracked, inventory


def relapsed_objects(run: Run, release: Release) -> list[ObjectRef]:
    probe = probe_of(run, release, run.inventories[release.id])
    probe.read()
    return list(probe.unready())


def find_relapses(run: Run) -> dict[ReleaseId, list[ObjectRef]]:
    """Among all the selected releases, with one request for each kind and namespace."""
    probes = {each.id: probe_of(run, each, run.inventories[each.id]) for each in run.selected if each.wait}
    for target in run.distinct_targets:
        target.snapshot.forget()
        target.prefetch(ref for each, probe in probes.items() if run.target(each) is target for ref in probe.tracked)
    for probe in probes.values():
        probe.read(from_snapshot=True)
    return {release: unready for release, probe in probes.items() if (unready := list(probe.unready()))}


def await_recovery(work: Work, release: Release, relapsed: Iterable[ObjectRef]) -> None:
    """Raises ReleaseError if there is none. `release` is the work's own, or one that it depends on."""
    # Another run may have upgraded it since we knew it.
    tracked = work.run.inventories[release.id] = current_inventory(work.run, release.id)
    try:
        await_ready(work, release, tracked, flickered=relapsed)
    except ReleaseError as error:
        opening = f"{'It' if release is work.release else f'Its dependency {release.id}'} is no longer ready. "
        raise ReleaseError(*(replace(each, message=opening + each.message) for each in error.diagnoses)) from None


def current_inventory(run: Run, release: ReleaseId) -> tuple[Tracked, ...]:
    storage = run.target(release).storage
    head = last_head(storage, release)
    if head is None:
        return run.inventories[release]
    mark = read_mark(head)
    return mark.objects if mark else inventory(storage.read(release, head.revision).content.objects)
