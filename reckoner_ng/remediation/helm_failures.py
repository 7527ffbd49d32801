"""A failure of Helm that no observation explains is reported in Helm's own words."""

from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import count, sentence
from reckoner_ng.remediation.faults.object_faults import FIX_THE_CHART
from reckoner_ng.remediation.findings import RUN_AGAIN, Finding
from reckoner_ng.remediation.messages import codes_in, is_misconfiguration

# Helm's words are enough for these, since nothing is repaired.
_ADVICE = {
    Code.OWNED_BY_ANOTHER_RELEASE: "Take the object out of one of the two charts.",
    Code.RECORD_TOO_LARGE: "List the files that the chart does not need in .helmignore, or split the chart.",
    Code.REJECTED: FIX_THE_CHART,
}


def may_pass(helm_error: str) -> bool:
    return not {Code.TRANSIENT, Code.OPERATION_IN_PROGRESS}.isdisjoint(codes_in(helm_error))


def is_collision(helm_error: str) -> bool:
    """Helm says the same of another operation as of a record that it cannot see."""
    return Code.OPERATION_IN_PROGRESS in codes_in(helm_error)


def outlasting(error: str, attempts: int) -> Finding:
    """Describe a fault that has outlasted the retries."""
    message = f"{sentence(error)} The error was still there after {count(attempts, 'attempt')}."
    if is_misconfiguration(error):
        advice = "Correct or delete that webhook or API. If a release of the course serves it, list that in depends_on."
        return Finding(Code.REJECTED, message, advice=advice)
    return Finding(Code.TRANSIENT, message, advice="Run again once the cluster is healthy, or raise `retries`.")


def unexplained(helm_error: str, evidence: tuple[str, ...]) -> Finding:
    code = next((code for code in codes_in(helm_error) if code in _ADVICE), Code.ERROR)
    return Finding(code, f"Helm failed: {helm_error}", advice=_ADVICE.get(code, RUN_AGAIN), evidence=evidence)
