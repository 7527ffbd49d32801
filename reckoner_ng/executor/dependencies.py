"""Making sure that what a release depends on is ready."""

from reckoner_ng.executor import health
from reckoner_ng.executor.probe import Probe
from reckoner_ng.executor.relapses import await_recovery, current_inventory, relapsed_objects
from reckoner_ng.executor.run import Run
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.model.course import Release, ReleaseId
from reckoner_ng.model.report import Code, Diagnosis
from reckoner_ng.planner.fingerprint import read_mark


class BlockedError(ReleaseError):
    def __init__(self, dependency: ReleaseId, *diagnoses: Diagnosis) -> None:
        self.dependency = dependency
        super().__init__(*diagnoses)


def unselected_faults(run: Run) -> dict[ReleaseId, BlockedError]:
    """For each selected release, a dependency outside the selection that is not deployed and ready."""
    outside = dict.fromkeys(each for release in run.selected for each in release.depends_on if each not in run.graph)
    faults = {dependency: _fault_of(run, run.releases[dependency]) for dependency in outside}
    return {
        release.id: fault
        for release in run.selected
        for each in reversed(release.depends_on)
        if (fault := faults.get(each))
    }


def await_dependencies(work: Work) -> None:
    """Returns, with a slot, at a moment when they are all ready."""
    dependencies = [each for each in map(work.run.releases.__getitem__, work.release.depends_on) if each.wait]
    with work.clock_stopped():
        work.slot.acquire()
    while found := next(((each, refs) for each in dependencies if (refs := relapsed_objects(work.run, each))), None):
        dependency, relapsed = found
        try:
            await_recovery(work, dependency, relapsed)
        except ReleaseError as error:
            raise BlockedError(dependency.id, *error.diagnoses) from None
        work.take_slot()


def _fault_of(run: Run, dependency: Release) -> BlockedError | None:
    target = run.target(dependency.id)
    head = target.snapshot.head(dependency.id)
    opening = f"It depends on {dependency.id}, which is {'not selected' if dependency.enabled else 'not enabled'}"
    fix = "Add --with-dependencies." if dependency.enabled else "Enable it, or take it out of depends_on."
    if head is None or head.status != "deployed" or (head.started and not head.was_seen_ready and not read_mark(head)):
        state = "is not installed" if head is None else f"is {head.status}"
        state = "was never finished" if state == "is deployed" else state
        return BlockedError(dependency.id, Diagnosis(code=Code.NOT_READY, message=f"{opening} and {state}.", fix=fix))
    tracked = run.inventories[dependency.id] = current_inventory(run, dependency.id)
    probe = Probe(target, dependency, tracked)
    probe.read(from_snapshot=True)
    if dependency.wait and (reasons := probe.reasons()):
        return BlockedError(
            dependency.id, *health.not_ready(target.cluster, probe, reasons, f"{opening} and not ready. ", fix)
        )
    return None
