"""What happened to one release, or would. Reports are made from results, and from nothing else."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.model.report import Change, Outcome, Timing
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.restarts import Restart
from reckoner_ng.remediation.steps import Step


class Fault(NamedTuple):
    finding: Finding
    is_resolved: bool = False


class Repaired(NamedTuple):
    finding: Finding
    step: Step
    text: str
    backups: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ReleaseResult:
    plan: ReleasePlan
    ok: bool = False
    outcome: Outcome | None = None  # A plan has none.
    reason: str = ""
    faults: tuple[Fault, ...] = ()
    repairs: tuple[Repaired, ...] = ()
    restarts: tuple[Restart, ...] = ()
    asked_to_restart: tuple[ObjectRef, ...] = ()  # It has left a note on these workloads of other releases.
    moves: tuple[Change, ...] = ()
    kept: tuple[ObjectRef, ...] = ()
    warnings: tuple[str, ...] = ()
    timing: Timing | None = None


def expected_result(plan: ReleasePlan) -> ReleaseResult:
    """Return what a run would report. A blocked release keeps its faults, which come once the cause is gone."""
    decision = plan.decision
    faults = [Fault(each, is_resolved=True) for each in plan.waited_out]
    faults += [Fault(each, plan.gets_past_its_faults) for each in decision.findings]
    faults += [Fault(each) for each in plan.failures]
    repairs = [Repaired(each.finding, each.step, each.text) for each in decision.repairs]
    reason = plan.reason or ("its tests have not run" if plan.tests_due else "")
    if not reason and plan.is_skipped and not plan.failures:
        reason = "it is up to date"
    return ReleaseResult(
        plan,
        ok=plan.will_succeed,
        reason=reason,
        faults=tuple(faults),
        repairs=() if plan.blocked_by else tuple(repairs),
        restarts=decision.expected_restarts if plan.gets_past_its_faults and not plan.blocked_by else (),
        kept=decision.kept if plan.gets_past_its_faults else decision.protection.kept,
        warnings=(*plan.warnings, *decision.warnings),
    )


def present_result(plan: ReleasePlan) -> ReleaseResult:
    """Return the release as it is now: no fault counts as resolved, and nothing as repaired."""
    result = expected_result(plan)
    is_deployed = plan.head is not None and plan.head.status == "deployed"
    has_drifted = any(each.change == "drift" for each in plan.changes)
    is_well = plan.health == "ready" and is_deployed and not result.faults and not has_drifted
    faults = tuple(Fault(each.finding) for each in result.faults)
    said = {each.finding.as_warning() for each in faults}  # What a run only warns of may be a fault here.
    warnings = tuple(each for each in result.warnings if each not in said)
    return replace(result, ok=is_well, faults=faults, repairs=(), restarts=(), warnings=warnings)
