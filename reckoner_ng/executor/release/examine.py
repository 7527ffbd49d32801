"""Examine one release without its chart, and write nothing."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.observe import stored
from reckoner_ng.executor.observe.dry_runs import api_notices
from reckoner_ng.executor.observe.observer import Observer
from reckoner_ng.executor.observe.views import ListedRecords, Refusals, from_lists
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import living_holder
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.events import each_once
from reckoner_ng.model.records import RecordHead, controller_in
from reckoner_ng.model.report import Code
from reckoner_ng.planner.plan import NOT_INSTALLED, ReleasePlan
from reckoner_ng.planner.results import Fault, ReleaseResult
from reckoner_ng.remediation.faults.stuck_records import another_run
from reckoner_ng.remediation.findings import Finding, Remedy, RepairCommandLine
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.without_chart import Assessment, assess, remarks


@dataclass(frozen=True, slots=True)
class Examination:
    seen: Observation
    assessment: Assessment
    plan: ReleasePlan
    unready: tuple[Finding, ...] = ()


def examine(context: ReleaseContext, reader: Reader, seen: Observation, refusals: Refusals) -> Examination:
    """Go from the records to the faults and the health. `reader` notes in `refusals` what it may not read."""
    redactor = context.recorder.redactor
    seen = stored.with_stored_objects(reader, seen, redactor)
    assessment = assess(seen, reader.cluster.context)
    unready, warnings = stored.find_unready(reader, seen, refusals)
    plan = replace(_described(seen), decision=assessment.decision)
    plan = plan.warned(*remarks(seen, assessment.failures), *warnings, *refusals.warnings)
    if seen.rendering is None:
        plan = replace(plan, health="absent")
    else:
        plan = replace(plan, health="not-ready" if unready or seen.scaled_by_hand else refusals.health_otherwise)
    if unready or plan.warnings or assessment.is_stuck:
        stored.learn_secrets(reader, (seen.history.last, seen.history.base), redactor)
    return Examination(seen, assessment, plan, tuple(unready))


def diagnose(context: ReleaseContext, heads: tuple[RecordHead, ...], commands: RepairCommandLine) -> ReleaseResult:
    """Return what `doctor` says of a release."""
    refusals, records = Refusals(), ListedRecords(context.reader.records, heads)
    reader = from_lists(context.reader, records, refusals)
    seen = Observer(reader, context.target, context.recorder.redactor).records()
    found = examine(context, reader, seen, refusals)
    plan, assessment = found.plan, found.assessment
    plan = plan.warned(*map(str, each_once(api_notices(reader.cluster, found.seen))))
    if records.refusal:
        plan = replace(plan, health=None).warned(f"Only the labels of Helm's records were read. {records.refusal}")
    if holder := seen.lease_holder or _holder(context.reader, context.target.id):
        return _held(plan, holder, found.unready)
    findings = [_with_repair(each, commands.repair(context.target.id)) for each in assessment.decision.findings]
    findings += [*assessment.failures, *found.seen.scaled_by_hand]
    explained = {each.ref for each in findings if each.code is not Code.OWNED_BY_ANOTHER_RELEASE}
    unready = [each for each in found.unready if each.ref not in explained]
    is_busy = any(each.code is Code.OPERATION_IN_PROGRESS for each in findings)
    if unready and not is_busy and (good := stored.good_revision(reader, found.seen, found.unready)):
        is_current = plan.head is not None and good == plan.head.revision
        deed = f"apply revision {good} again" if is_current else f"return to revision {good}"
        remedy = Remedy(None, f"can {deed} (with --rollback) and wait until that is ready")
        command = commands.repair(context.target.id, "--rollback")
        unready = [replace(each, command=command) for each in unready]
        unready[-1] = replace(unready[-1], force=remedy)
    return ReleaseResult(
        plan,
        ok=not assessment.is_stuck and plan.health != "not-ready",
        reason=plan.reason,
        faults=tuple(map(Fault, [*findings, *unready, *assessment.risks])),
        warnings=plan.warnings,
    )


def _holder(reader: Reader, release: ReleaseId) -> str:
    """Name the run that has the release. It keeps it after Helm has ended, while it waits and tests."""
    with contextlib.suppress(ForbiddenError):
        return living_holder(reader.cluster, release) if reader.lists.may_have_lease(release) else ""
    return ""


def _held(plan: ReleasePlan, holder: str, unready: Sequence[Finding]) -> ReleaseResult:
    """Say what is not ready yet, and suggest nothing: what looks like a fault may be that run's work."""
    waiting = (Finding(each.code, each.message, each.ref, evidence=each.evidence) for each in unready)
    faults = tuple(map(Fault, [another_run(holder), *waiting]))
    return ReleaseResult(plan, ok=False, reason=plan.reason, faults=faults, warnings=plan.warnings)


def _described(seen: Observation) -> ReleasePlan:
    last, base = seen.history.last, seen.history.base
    if last is None or base is None:
        return ReleasePlan(seen.release, reason=NOT_INSTALLED)
    return ReleasePlan(
        seen.release,
        last.head,
        chart=base.content.chart_name,
        from_version=base.content.chart_version or None,
        managed_by=controller_in(last),
    )


def _with_repair(finding: Finding, command: str) -> Finding:
    """Offer `repair` for an operation that may be alive, since it can wait for that."""
    if finding.code is not Code.OPERATION_IN_PROGRESS or not finding.wait or not finding.wait.brief:
        return finding
    remedy = Remedy(None, f"waits until the operation has ended or counts as abandoned. {finding.advice}")
    return replace(finding, force=remedy, command=command)
