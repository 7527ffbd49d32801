"""Decide how Helm is called for a deployment, and what its failure means."""

from collections.abc import Iterable
from typing import NamedTuple

from reckoner_ng.model.chart import Chart
from reckoner_ng.model.objects import WORKLOADS, is_terminating
from reckoner_ng.model.records import FINISHED_ANNOTATION, RecordHead
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import count, sentence
from reckoner_ng.remediation.data.protection import is_data_at_stake
from reckoner_ng.remediation.faults.object_faults import FIX_THE_CHART, advice_on_quota
from reckoner_ng.remediation.findings import RUN_AGAIN, Finding
from reckoner_ng.remediation.messages import codes_in, is_failed_update, is_misconfiguration, is_unknown_kind
from reckoner_ng.remediation.observation import Method, Observation

# Helm's words are enough for these, since nothing is repaired.
_ADVICE = {
    Code.OWNED_BY_ANOTHER_RELEASE: "Take the object out of one of the two charts.",
    Code.RECORD_TOO_LARGE: "List the files that the chart does not need in .helmignore, or split the chart.",
    Code.REJECTED: FIX_THE_CHART,
}


class HelmCall(NamedTuple):
    """How Helm is to install or upgrade a release."""

    method: Method
    flags: tuple[str, ...]
    history: int  # It must keep at least this many revisions.
    guards_data: bool  # It must not undo a failure by itself, which would delete data or what has moved here.


def helm_call(
    seen: Observation,
    chart: Chart,
    keep: RecordHead | None,
    history_limit: int = 0,
    *,
    manages_crds: bool,
    validates: bool,
) -> HelmCall:
    """Decide on the call that makes the next revision. `keep` is a revision that a rollback may need."""
    flags = []
    if chart.has_crds and (seen.rendering or not manages_crds):  # After an inspection, we have written them.
        flags.append("--skip-crds")
    if not validates:
        flags.append("--disable-openapi-validation")
    history = seen.history.next_revision - keep.revision + 2 if keep else 0  # A rollback adds one more.
    if seen.method is Method.UPGRADE and len(seen.history.heads) + len(seen.history.damaged) + 2 <= history_limit:
        flags.append("--history-max=0")  # Helm then does not download all the records only to count them.
    return HelmCall(seen.method, tuple(flags), history, is_data_at_stake(seen) or bool(seen.arriving))


def is_as_finished(seen: Observation) -> bool:
    """Tell whether a run has finished the last revision, and no later one has begun to replace a workload of it."""
    head = seen.history.head
    if head is None or FINISHED_ANNOTATION not in head.annotations or not head.was_seen_ready:
        return False
    bodies = (seen.live.get(ref) for ref in seen.base_objects if ref.kind in WORKLOADS)
    return all(body and not is_terminating(body) for body in bodies)


def explains(helm_error: str, findings: Iterable[Finding]) -> bool:
    """Tell whether Helm complained of one of these faults. After a failure, only that justifies a repair."""
    suspects = [*codes_in(helm_error), Code.DAMAGED_RECORD, Code.OUTDATED_CRD]  # These fail in many words.
    if is_failed_update(helm_error):
        suspects.append(Code.UNMERGEABLE)
    return any(each.code in suspects for each in findings)


def is_worth_another_try(helm_error: str, seen: Observation) -> bool:
    """Tell whether a first attempt failed only for what has been found out since.

    A first install is not inspected, so it learns from Helm's refusal that it has objects to take over. And Helm can
    ask for a kind a moment after it has created the CRD, before the cluster lists it.
    """
    is_served_now = bool(seen.rendering) and seen.catalog.serves_all(seen.wanted.objects)
    return any(each.is_due for each in seen.arriving.values()) or (is_unknown_kind(helm_error) and is_served_now)


def may_pass(helm_error: str) -> bool:
    return not {Code.TRANSIENT, Code.OPERATION_IN_PROGRESS}.isdisjoint(codes_in(helm_error))


def is_collision(helm_error: str) -> bool:
    """Tell whether Helm speaks of another operation, as it also does of a record that it cannot see."""
    return Code.OPERATION_IN_PROGRESS in codes_in(helm_error)


def outlasting(error: str, attempts: int) -> Finding:
    """Describe a fault that has outlasted the retries."""
    message = f"{sentence(error)} The error was still there after {count(attempts, 'attempt')}."
    if is_misconfiguration(error):
        advice = "Correct or delete that webhook or API. If a release of the course serves it, list that in depends_on."
        return Finding(Code.REJECTED, message, advice=advice)
    return Finding(Code.TRANSIENT, message, advice="Run again once the cluster is healthy, or raise `retries`.")


def unexplained(helm_error: str, evidence: tuple[str, ...], seen: Observation) -> Finding:
    code = next((code for code in codes_in(helm_error) if code in _ADVICE), Code.ERROR)
    advice = advice_on_quota(helm_error, seen.release.id, seen.history) or _ADVICE.get(code, RUN_AGAIN)
    return Finding(code, f"Helm failed: {helm_error}", advice=advice, evidence=evidence)
