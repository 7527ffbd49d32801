"""Findings and errors, as the report words them."""

from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.course import Remediation
from reckoner_ng.model.errors import CancelledError, ReckonerError, TransientError
from reckoner_ng.model.report import Code, Diagnosis
from reckoner_ng.model.wording import sentence
from reckoner_ng.remediation.findings import Finding


def of_finding(work: Work, finding: Finding, *, resolved: bool = False, ending: str = "") -> Diagnosis:
    force, purge = (finding.remedy(flag) for flag in (Remediation.FORCE, Remediation.PURGE))
    helpful = next((flag for flag in (Remediation.FORCE, Remediation.PURGE) if finding.remedy(flag).step), None)
    fix = f"Run: {work.run.command_for(work.id, helpful)}" if helpful else finding.advice
    return Diagnosis(
        code=finding.code,
        message=f"{sentence(finding.message)} {ending}".strip(),
        fix=fix,
        object=str(finding.ref or ""),
        force=force.text,
        purge=purge.text,
        evidence=finding.evidence,
        resolved=resolved,
    )


def of_error(error: ReckonerError) -> tuple[Diagnosis, ...]:
    if isinstance(error, ReleaseError):
        return error.diagnoses
    codes = {CancelledError: Code.INTERRUPTED, TransientError: Code.TRANSIENT, ForbiddenError: Code.REJECTED}
    return (Diagnosis(code=codes.get(type(error), Code.ERROR), message=str(error)),)


def record_failure(work: Work, error: ReckonerError) -> None:
    for diagnosis in of_error(error):
        work.diagnose(diagnosis)
    work.update(ok=False)
