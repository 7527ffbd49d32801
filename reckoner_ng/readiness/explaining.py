"""These functions say why an object is not ready. A reason is worded to follow the name of its object."""

from collections.abc import Mapping

from reckoner_ng.model.objects import POD, ObjectRef
from reckoner_ng.readiness.pods import Trouble


def describe(ref: ObjectRef, reason: str, trouble: Trouble | None) -> str:
    return f"{ref} {_with_cause(ref, reason, trouble)}"


def describe_wait(
    outstanding: Mapping[ObjectRef, str], troubles: Mapping[ObjectRef, Trouble | None]
) -> tuple[str, str]:
    """Return what follows "waiting for", and a shorter wording. Both are about the object in the worst trouble."""
    ref = max(outstanding, key=lambda each: trouble.severity if (trouble := troubles.get(each)) else -1)
    reason, trouble = outstanding[ref], troubles.get(ref)
    more = f" (and for {len(outstanding) - 1} more)" if len(outstanding) > 1 else ""
    brief = f"a pod {trouble.reason}" if trouble else f"{ref.kind.name} {reason}"
    return f"{ref}, which {_with_cause(ref, reason, trouble)}{more}", brief + more


def _with_cause(ref: ObjectRef, reason: str, trouble: Trouble | None) -> str:
    if trouble is None:
        return reason
    if ref.kind == POD:
        return trouble.reason
    return f"{reason}: pod {trouble.pod['metadata']['name']} {trouble.reason}"
