"""From an observation to what happens next. Planning and deploying both decide here."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from reckoner_ng.model.course import Remediation
from reckoner_ng.model.objects import DATA_HOLDERS, is_terminating
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation import object_faults
from reckoner_ng.remediation.findings import Finding, Remedy
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.remediation.protection import Protection, protect, warnings_for
from reckoner_ng.remediation.stuck_records import diagnose_record, unfinished_install_hooks


@dataclass(frozen=True, slots=True)
class Decision:
    flag: Remediation
    findings: tuple[Finding, ...] = ()
    protection: Protection = Protection()
    warnings: tuple[str, ...] = ()

    @property
    def obstacles(self) -> list[Finding]:
        """With even one of these, nothing is repaired: the release could not be deployed anyway."""
        return [
            each
            for each in self.findings
            if each.remedy(self.flag).step is None and each.code is not Code.OPERATION_IN_PROGRESS
        ]

    @property
    def awaited(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.must_wait]

    @property
    def repairs(self) -> list[tuple[Finding, Remedy]]:
        remedies = [] if self.obstacles else [(finding, finding.remedy(self.flag)) for finding in self.findings]
        return [(finding, remedy) for finding, remedy in remedies if remedy.step]


def decide(seen: Observation, *, hooks_have_run: bool = False) -> Decision:
    flag = seen.release.remediation
    record = diagnose_record(seen)
    if record and record.code is Code.OPERATION_IN_PROGRESS:
        return Decision(flag, (record,))
    if seen.method is Method.UNINSTALL:  # a dead record is no obstacle to that
        return Decision(flag, tuple(object_faults.leftover_hooks(seen)))
    findings = [record] if record else []
    findings += object_faults.unfit_rendering(seen)
    if seen.rendering is None:
        return Decision(flag, tuple(findings))
    protection = protect(seen)
    warnings = [*warnings_for(seen, protection), *_oddities(seen)]
    findings += [*object_faults.removed_apis(seen), *object_faults.ownership_faults(seen)]
    findings += object_faults.leftover_hooks(seen)
    foreign = {finding.ref for finding in findings if finding.code is Code.OWNED_BY_ANOTHER_RELEASE}
    may_be_cured = seen.method is Method.UPGRADE and seen.wanted.hooks_for("pre-upgrade") and not hooks_have_run
    for finding in object_faults.refused_objects(seen):
        if may_be_cured and not finding.is_transient:
            warnings.append(f"{finding.code}, unless a pre-upgrade hook cures it: {finding.message}")
        elif finding.ref not in foreign:
            findings.append(finding)
    findings += (finding for finding in object_faults.failed_jobs(seen) if finding.ref not in foreign)
    return Decision(flag, tuple(findings), protection, tuple(warnings))


def _oddities(seen: Observation) -> Iterator[str]:
    for ref, times in Counter(each.ref for each in seen.wanted.objects if each.ref.name).items():
        if times > 1:
            yield f"The chart renders {ref} {times} times, which Helm may refuse."
        if ref.kind in DATA_HOLDERS and is_terminating(seen.live.get(ref, {})):
            yield f"{ref} is being deleted. The run waits until it is gone, and fails if something holds it."
    if seen.method is Method.UPGRADE and (skipped := unfinished_install_hooks(seen)):
        hooks = listing(hook.document.ref for hook in skipped)
        yield f"Its first install never ended. To keep what its hooks made it is upgraded, so {hooks} will not run."
