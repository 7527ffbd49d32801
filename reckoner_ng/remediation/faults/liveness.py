"""These rules look for signs that an unfinished operation is still alive."""

from reckoner_ng.model.objects import JOB, POD, Json, ObjectRef, condition, dig, timestamp
from reckoner_ng.remediation.observation import Method, Observation

_GRACE = 15  # However short stale_after is, a living Helm gets these seconds to go on after a hook.
_OPERATIONS = {
    "pending-install": Method.INSTALL,
    "pending-upgrade": Method.UPGRADE,
    "pending-rollback": Method.ROLLBACK,
    "uninstalling": Method.UNINSTALL,
}


def is_running(ref: ObjectRef, body: Json | None) -> bool:
    if body is None:
        return False
    if ref.kind == JOB:
        return all(condition(body, name).get("status") != "True" for name in ("Complete", "Failed"))
    return ref.kind == POD and dig(body, "status", "phase") not in ("Succeeded", "Failed")


def running_hook(seen: Observation) -> ObjectRef | None:
    return next((ref for ref, body in _live_hooks(seen) if is_running(ref, body)), None)


def seconds_until_stale(seen: Observation) -> float:
    """Helm writes its record when a hook starts and not when it ends, so the end counts as a sign of life too."""
    last, stale_after = seen.history.last, seen.release.stale_after
    if last is None:
        return 0
    alive_at = max([last.touched_at, *(_succeeded_at(ref, body) for ref, body in _live_hooks(seen))])
    stale_at = max(min(alive_at, seen.now) + stale_after, seen.hook_seen_at + max(stale_after, _GRACE))
    return max(stale_at - seen.now, 0)


def _live_hooks(seen: Observation) -> list[tuple[ObjectRef, Json]]:
    """Return the hooks of the unfinished operation that exist."""
    last = seen.history.last
    if last is None or not last.head.is_unfinished:
        return []
    refs = (hook.document.ref for hook in last.content.hooks_for(*_OPERATIONS[last.head.status].hook_events))
    return [(ref, seen.live[ref]) for ref in refs if ref in seen.live]


def _succeeded_at(ref: ObjectRef, body: Json) -> float:
    """Return 0 if it has not succeeded: Helm gives up when a hook fails."""
    if ref.kind == JOB:
        return timestamp(dig(body, "status", "completionTime"))  # It is set only on success.
    if ref.kind != POD or dig(body, "status", "phase") != "Succeeded":
        return 0
    containers = dig(body, "status", "containerStatuses", default=[])
    return max((timestamp(dig(each, "state", "terminated", "finishedAt")) for each in containers), default=0)
