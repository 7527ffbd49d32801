"""The health of a release as it is now, for `status` and for a plan."""

from collections.abc import Iterable

from reckoner_ng.executor import health
from reckoner_ng.executor.probe import Probe
from reckoner_ng.executor.work import Work
from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.readiness.verdict import Tracked


def note_health(work: Work, installed: Iterable[Tracked] | None) -> None:
    if installed is None:
        work.update(health="absent", ok=False)
        return
    probe, reasons = _unready(work, installed)
    for diagnosis in health.not_ready(work.cluster, probe, reasons, "", "Correct the cause, and run `update`."):
        work.diagnose(diagnosis)
    is_well = work.report.ok and work.report.status == "deployed" and not work.report.diagnoses
    work.update(health="not-ready" if reasons else "ready", ok=is_well)


def foresee_same_failure(work: Work, installed: Iterable[Tracked]) -> None:
    """Deploying the very same thing again does not cure a crash loop."""
    probe, reasons = _unready(work, installed)
    diagnosed = {each.object for each in work.report.diagnoses}
    troubles = {
        ref: health.trouble_of(work.cluster, ref, probe.bodies[ref]) for ref in reasons if str(ref) not in diagnosed
    }
    hopeless = health.hopeless(reasons, troubles)
    if hopeless and work.release.wait:
        for diagnosis in health.not_ready(
            work.cluster, probe, hopeless, "", "Nothing in the course changes that. Correct the cause."
        ):
            work.diagnose(diagnosis)
        work.update(ok=False)


def _unready(work: Work, installed: Iterable[Tracked]) -> tuple[Probe, dict[ObjectRef, str]]:
    probe = Probe(work.target, work.release, installed)
    probe.read(from_snapshot=True)
    return probe, probe.reasons()
