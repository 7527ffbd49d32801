"""Go from an observation to what happens next. Planning and deploying both decide here."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from reckoner_ng.model.course import Remediation
from reckoner_ng.model.objects import ObjectRef, is_terminating
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import listing
from reckoner_ng.readiness.overrides import idle_entries
from reckoner_ng.remediation.crds.rules import crd_faults, crd_warnings, dropped_fields, without_consequences
from reckoner_ng.remediation.data.at_risk import data_at_risk
from reckoner_ng.remediation.data.data_holders import holds_data
from reckoner_ng.remediation.data.passwords import kept_passwords, replaced_passwords
from reckoner_ng.remediation.data.protection import (
    Protection,
    data_risks,
    deleted_by_hooks,
    left_to_its_owner,
    protect,
    warnings_for,
)
from reckoner_ng.remediation.data.scaling import unprotected_claims
from reckoner_ng.remediation.data.teardown import Teardown, plan_teardown
from reckoner_ng.remediation.faults import object_faults, rollouts
from reckoner_ng.remediation.faults.damaged_records import damaged_records, tolerated_damage
from reckoner_ng.remediation.faults.merge_faults import added_fields
from reckoner_ng.remediation.faults.stuck_records import diagnose_record, unfinished_install_hooks
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.handovers import handover_warnings, undecided_moves, with_advice_for_move
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.remediation.restarts import Restart, find_restarts
from reckoner_ng.remediation.steps import Recreate, Step

# Each of these finds one kind of fault in a release that has rendered. Their repairs are made in this order.
_RULES = (
    object_faults.different_chart,
    data_at_risk,
    replaced_passwords,
    crd_faults,
    dropped_fields,
    undecided_moves,
    object_faults.removed_apis,
    added_fields,
    object_faults.ownership_faults,
    object_faults.leftover_hooks,
    object_faults.refused_objects,
    object_faults.failed_jobs,
    rollouts.paused_deployments,
    rollouts.held_by_strategy,
    rollouts.held_by_old_pods,
)


class DueRepair(NamedTuple):
    finding: Finding
    step: Step
    text: str
    done: str


@dataclass(frozen=True, slots=True)
class Decision:
    flag: Remediation = Remediation.NOTIFY
    findings: tuple[Finding, ...] = ()
    protection: Protection = Protection()
    teardown: Teardown = Teardown()  # It is empty unless the release is purged or destroyed.
    warnings: tuple[str, ...] = ()
    restarts: tuple[Restart, ...] = ()
    data_risks: tuple[str, ...] = ()  # These are among the warnings.

    @property
    def obstacles(self) -> list[Finding]:
        """Return the faults that the flag cannot repair. With even one, nothing is repaired."""
        return [
            each
            for each in self.findings
            if each.remedy(self.flag).step is None and each.code is not Code.OPERATION_IN_PROGRESS
        ]

    @property
    def awaited(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.wait]

    @property
    def repairs(self) -> list[DueRepair]:
        if self.obstacles:
            return []
        remedies = ((finding, finding.remedy(self.flag)) for finding in self.findings)
        return [DueRepair(finding, each.step, each.text, each.done) for finding, each in remedies if each.step]

    @property
    def expected_restarts(self) -> tuple[Restart, ...]:
        """Return those that neither Helm nor a repair makes needless."""
        recreated = {each.step.ref for each in self.repairs if isinstance(each.step, Recreate)}
        expected = (each for each in self.restarts if each.is_expected and not each.is_put_off)
        return tuple(each for each in expected if each.ref not in recreated)

    @property
    def kept(self) -> tuple[ObjectRef, ...]:
        return (*self.protection.kept, *self.protection.anchors.due, *self.teardown.kept)

    @property
    def deleted_first(self) -> set[ObjectRef]:
        return {ref for stage in (*self.protection.first, *self.teardown.first) for ref in stage}


def decide(seen: Observation, *, hooks_have_run: bool = False) -> Decision:
    flag = seen.release.remediation
    record = diagnose_record(seen)
    if record and record.code is Code.OPERATION_IN_PROGRESS:
        return Decision(flag, (record,))
    decision = _decide_when_mended(seen, record, hooks_have_run)
    findings = (*damaged_records(seen), *(with_advice_for_move(seen, each) for each in decision.findings))
    return replace(
        decision, findings=findings, warnings=(*tolerated_damage(seen), *crd_warnings(seen), *decision.warnings)
    )


def _decide_when_mended(seen: Observation, record: Finding | None, hooks_have_run: bool) -> Decision:
    """Decide as if damaged records were mended already, which is how the history shows them."""
    flag = seen.release.remediation
    teardown = _teardown(seen)
    warnings = [left_to_its_owner(seen, ref) for ref in teardown.disowned]
    if seen.method is Method.UNINSTALL:  # A dead record is no obstacle to that.
        return Decision(flag, tuple(object_faults.leftover_hooks(seen)), teardown=teardown, warnings=tuple(warnings))
    findings = [record] if record else []
    if not seen.may_render_later:
        findings += object_faults.unfit_rendering(seen)
    if seen.rendering is None:
        return Decision(flag, tuple(findings))
    protection = protect(seen)
    risks = tuple(data_risks(seen, protection))
    warnings += [*warnings_for(seen, protection), *risks, *kept_passwords(seen), *_oddities(seen)]
    findings += [*unprotected_claims(seen, protection.anchors), *deleted_by_hooks(seen, protection)]
    hooks_come_first = seen.method is Method.UPGRADE and seen.wanted.hooks_for("pre-upgrade") and not hooks_have_run
    for finding in _findings_of_rules(seen):
        if hooks_come_first and finding.hook_may_cure:
            message = finding.placed(finding.message, seen.release.id.namespace)
            warnings.append(f"{finding.code}, unless a pre-upgrade hook cures it: {message}")
        else:
            findings.append(finding)
    restarts, unrolled = find_restarts(seen)
    return Decision(flag, tuple(findings), protection, teardown, (*warnings, *unrolled), restarts, risks)


def _findings_of_rules(seen: Observation) -> list[Finding]:
    """Apply the rules. Of an object that another release owns, nothing else is worth saying."""
    findings = without_consequences(seen, [finding for rule in _RULES for finding in rule(seen)])
    foreign = {each.ref for each in findings if each.code is Code.OWNED_BY_ANOTHER_RELEASE}
    return [each for each in findings if each.ref not in foreign or each.code is Code.OWNED_BY_ANOTHER_RELEASE]


def _teardown(seen: Observation) -> Teardown:
    if seen.method in (Method.REINSTALL, Method.UNINSTALL):
        return plan_teardown(seen, purge=seen.method is Method.REINSTALL)
    return Teardown()


def _oddities(seen: Observation) -> Iterator[str]:
    yield from (each.as_warning() for each in seen.scaled_by_hand)
    yield from handover_warnings(seen)
    if seen.method is not Method.ROLLBACK:
        yield from idle_entries(seen.release, seen.wanted_objects)
    for ref, times in Counter(each.ref for each in seen.wanted.objects if each.ref.name).items():
        if times > 1:
            yield f"The chart renders {seen.name_of(ref)} {times} times, which Helm may refuse."
        if is_terminating(seen.live.get(ref, {})) and holds_data(seen, ref):
            name = seen.name_of(ref)
            yield f"{name} is being deleted. A run will wait until it is gone, and will fail if it stays."
    if seen.method is Method.UPGRADE and (skipped := unfinished_install_hooks(seen)):
        hooks = listing(hook.document.ref for hook in skipped)
        yield f"Its first install never ended. {hooks} will not run, because only an upgrade keeps what its hooks made."
