"""Tell when waiting for pods has become hopeless.

A fault's time counts from its first sight. It starts again whenever something that the pod may be waiting for is seen
coming up: another object of its release, or another release of the run. An object that itself waits for a faulty
one is not coming up, and nor is one whose pods fit no node.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, ObjectRef, dig, timestamp
from reckoner_ng.readiness.callers import can_make_objects, waiting_for
from reckoner_ng.readiness.pods import PATIENCE, RESTART_LIMIT, Cause, Sight, Trouble, containers_of, is_restarting

CRASH_PATIENCE = 40  # The last try that the limit allows comes about then, or up to a quarter of a minute later.
LATE_CRASH = 30  # A container that is started so long after the first sight of its fault has had its chance.
# No pod waits for these. They wait for pods, or show as the trouble of the pod that they hold up.
_NEVER_AWAITED = frozenset({*objects.WEBHOOKS, objects.API_SERVICE, objects.SERVICE, objects.CLAIM})
_NOT_CURED_BY_WORKLOADS = (Cause.PULL, Cause.DEADLOCK)


class Outlook(IntEnum):
    HOPELESS = 0
    DOUBTFUL = 1  # It has a fault whose time has not run out.
    COMING = 2


Compare = Callable[[Outlook], Outlook]  # It is told a release's outlook, and returns the best of the other releases'.


@dataclass(slots=True)
class _Restarts:
    """A container's counts of restarts, above which a crash tells something."""

    at_start: int
    when_late: int
    since: float | None = None  # It was first seen to crash then.


class Patience:
    def __init__(self, began_at: float) -> None:
        """Prepare for one wait, by the cluster's clock. All restarts count in a pod made after `began_at`."""
        self._began_at = began_at
        self._since: dict[tuple[ObjectRef, str, Cause], float] = {}
        self._restarts: dict[tuple[str, str], _Restarts] = {}
        self._crashed: set[str] = set()
        self._given_up: set[ObjectRef] = set()
        self._awaited: set[ObjectRef] = set()

    def hopeless(
        self, sights: Mapping[ObjectRef, Sight], now: float, compare: Compare = lambda _: Outlook.HOPELESS
    ) -> dict[ObjectRef, Trouble]:
        """Take a look at all that is outstanding, and return what should fail now."""
        troubles = [(ref, each) for ref, sight in sights.items() for each in sight.troubles if each.cause]
        self._crashed |= {_uid(each.pod) for _, each in troubles if each.cause is Cause.CRASH}
        pods = [pod for sight in sights.values() for pod in sight.pods]
        self._crashed |= {_uid(pod) for pod in pods if is_restarting(pod, now)}
        awaited = {ref for ref in sights if ref.kind not in _NEVER_AWAITED}
        coming = {ref for ref in awaited if self._is_coming(sights[ref])}
        held_back = waiting_for(awaited - coming, awaited, sights)
        held_back |= {ref for ref in awaited if sights[ref].is_stalled}
        coming = (coming - held_back) | (self._awaited - awaited)
        self._awaited = awaited
        if coming:
            self._given_up.clear()
        outlooks = dict.fromkeys(awaited - held_back - self._given_up, Outlook.DOUBTFUL)
        outlooks |= dict.fromkeys(coming, Outlook.COMING)
        others = compare(max(outlooks.values(), default=Outlook.HOPELESS))
        if others is Outlook.COMING:
            self._given_up.clear()

        def best_outlook(trouble: Trouble) -> Outlook:
            own = (each for ref, each in outlooks.items() if _may_cure(trouble, ref, each, sights.get(ref, Sight())))
            return max([others, *own])

        self._count_restarts(pods, now, starts_again=Outlook.COMING in (others, *outlooks.values()))
        self._since = {
            key: now if best_outlook(each) is Outlook.COMING else self._since.get(key, now)
            for ref, each in troubles
            if each.cause and (key := (ref, _uid(each.pod), each.cause))
        }
        due = {ref: each for ref, each in troubles if self._is_due(ref, each, now)}
        self._given_up |= due.keys()
        outlooks |= dict.fromkeys(due.keys() - coming, Outlook.HOPELESS)
        # A fault that may yet pass could be the cause of this one, so it is waited out too.
        return {ref: each for ref, each in due.items() if each.cause is Cause.FINAL or not best_outlook(each)}

    def _is_coming(self, sight: Sight) -> bool:
        """Tell whether it has no fault, or has a sound pod that is starting, which its peers may need."""
        faulty = _faulty_pods(sight) | self._crashed.intersection(map(_uid, sight.pods))
        return not faulty or any(not each.is_fault and _uid(each.pod) not in faulty for each in sight.troubles)

    def _count_restarts(self, pods: Iterable[Json], now: float, *, starts_again: bool) -> None:
        for pod in pods:
            is_new = timestamp(pod["metadata"].get("creationTimestamp")) >= int(self._began_at)
            for _, status in containers_of(pod):
                key, restarts = (_uid(pod), status["name"]), status.get("restartCount", 0)
                known = self._restarts.setdefault(key, _Restarts(0 if is_new else restarts, restarts))
                if _uid(pod) in self._crashed and (starts_again or known.since is None):
                    known.at_start, known.since = restarts if starts_again else known.at_start, now
                if known.since is None or now - known.since < LATE_CRASH:
                    known.when_late = restarts

    def _is_due(self, ref: ObjectRef, trouble: Trouble, now: float) -> bool:
        if trouble.cause is Cause.CRASH and trouble.pod:
            statuses = (status for _, status in containers_of(trouble.pod) if status["name"] == trouble.container)
            restarts: int = next(statuses).get("restartCount", 0)
            known = self._restarts[_uid(trouble.pod), trouble.container]
            is_time_up = known.since is not None and now - known.since >= CRASH_PATIENCE
            has_had_its_tries = restarts - known.at_start >= (RESTART_LIMIT - 1 if is_time_up else RESTART_LIMIT)
            return has_had_its_tries or restarts > max(known.when_late, RESTART_LIMIT - 1)
        if trouble.cause in (Cause.FINAL, None):
            return trouble.cause is Cause.FINAL
        return now - self._since[ref, _uid(trouble.pod), trouble.cause] >= PATIENCE


def _may_cure(trouble: Trouble, ref: ObjectRef, outlook: Outlook, sight: Sight) -> bool:
    if ref.kind not in objects.WORKLOADS:
        return True
    if trouble.missing and outlook is Outlook.COMING and sight.pods:
        return any(map(can_make_objects, sight.pods))
    return trouble.cause not in _NOT_CURED_BY_WORKLOADS


def hopeless_at_a_glance(sights: Mapping[ObjectRef, Sight]) -> list[ObjectRef]:
    """Return what would be given up on if it stayed as it is, for a plan, which cannot wait and see."""
    faulty = {ref for ref, sight in sights.items() if _faulty_pods(sight)}
    sound = {ref for ref in sights.keys() - faulty if ref.kind not in _NEVER_AWAITED and not sights[ref].is_stalled}
    is_coming = bool(sound - waiting_for(faulty, sound, sights))
    fatal = {ref: worst for ref, sight in sights.items() if (worst := sight.worst) and worst.is_fatal}
    return [ref for ref, trouble in fatal.items() if not (is_coming and trouble.cause is Cause.CRASH)]


def is_under_way(sight: Sight, events: Iterable[Json]) -> bool:
    """Tell whether sound pods are at work or starting, and their node has no complaint. `events` are the pods'."""
    reasons = (str(each.get("reason")) for each in events if "Startup probe" not in str(each.get("message")))
    has_complaint = any(reason == "Unhealthy" or reason.startswith("Failed") for reason in reasons)
    return bool(sight.pods) and not (sight.troubles and has_complaint)


def _faulty_pods(sight: Sight) -> set[str]:
    return {_uid(each.pod) for each in sight.troubles if each.cause}


def _uid(pod: Json | None) -> str:
    return str(dig(pod, "metadata", "uid", default=""))
