"""A Helm failure that no observation explains."""

from reckoner_ng.executor import health
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.model import objects
from reckoner_ng.model.records import Record
from reckoner_ng.model.report import Code, Diagnosis
from reckoner_ng.remediation.messages import codes_in
from reckoner_ng.remediation.object_faults import FIX_THE_CHART

# Helm's words are enough for these, since nothing is repaired.
_FIXES = {
    Code.OWNED_BY_ANOTHER_RELEASE: "Take the object out of one of the two charts.",
    Code.RECORD_TOO_LARGE: "List the files that the chart does not need in .helmignore, or split the chart.",
    Code.REJECTED: FIX_THE_CHART,
}


def unexplained(error: HelmError, evidence: tuple[str, ...] = ()) -> ReleaseError:
    code = next((code for code in codes_in(str(error)) if code in _FIXES), Code.ERROR)
    fix = _FIXES.get(code, "Correct the cause, and run the same command again.")
    return ReleaseError(Diagnosis(code=code, message=f"Helm failed: {error}", fix=fix, evidence=evidence))


def failed_hook_evidence(work: Work, record: Record | None) -> tuple[str, ...]:
    """The reason, events and log of each of the record's hooks that did not succeed."""
    lines: list[str] = []
    for hook in record.content.hooks if record else ():
        ref = hook.document.ref
        if hook.phase in ("Failed", "Running", "Unknown") and ref.kind in (objects.JOB, objects.POD):
            body = work.cluster.get(ref)
            trouble = health.trouble_of(work.cluster, ref, body)
            gone = "its delete policy has removed it, and its log with it"
            lines.append(health.describe(ref, "did not succeed" if body else gone, trouble))
            lines += health.evidence_for(work.cluster, ref, body, trouble)
    return tuple(lines)
