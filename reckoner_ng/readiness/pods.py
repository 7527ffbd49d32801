"""Tell from a pod's status why it is not ready."""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from reckoner_ng.model import objects
from reckoner_ng.model.objects import (
    POD,
    Json,
    Kind,
    ObjectRef,
    annotation,
    condition,
    controller_uid,
    dig,
    is_terminating,
    timestamp,
)
from reckoner_ng.model.wording import count, format_duration
from reckoner_ng.readiness.starting import delay_of
from reckoner_ng.readiness.verdict import explain, waiting

RESTART_LIMIT = 3
PATIENCE = 60
RESTARTING = waiting("keeps restarting")
CRASHED = waiting("has a pod that has crashed")
RUNNING = "status.phase=Running"  # This is a field selector.
_RECENT = 600  # The kubelet, too, forgets a container's crashes once it has run for so many seconds.
_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull")
_CANNOT_CREATE = ("CreateContainerConfigError", "CreateContainerError")
_ROUTINE = ("ContainerCreating", "PodInitializing")


class Cause(Enum):
    """A sort of fault that can make waiting hopeless. `patience.py` says when it does."""

    CRASH = auto()
    NEED = auto()  # The pod lacks something that another object may yet provide.
    PULL = auto()
    DEADLOCK = auto()
    FINAL = auto()  # No wait can cure it.


class Trouble(NamedTuple):
    pod: Json | None  # It is None if the trouble is that no pod can be made.
    reason: str
    is_fatal: bool = False  # One look shows that it is unlikely to pass.
    container: str = ""  # This container's log explains it.
    has_restarted: bool = False
    is_fault: bool = True  # Without this, the pod may only be slow to start.
    cause: Cause | None = None
    missing: ObjectRef | None = None
    advice: str = ""
    is_stalled: bool = False  # It may yet pass, but no other pod should count on that.

    @property
    def severity(self) -> int:
        return self.is_fault + bool(self.cause) + self.is_fatal

    @property
    def sentence(self) -> str:
        return f"pod {self.pod['metadata']['name']} {self.reason}" if self.pod else self.reason


class Sight(NamedTuple):
    """What one look shows of an object's current pods."""

    pods: tuple[Json, ...] = ()
    troubles: tuple[Trouble, ...] = ()

    @property
    def worst(self) -> Trouble | None:
        return max(self.troubles, key=lambda trouble: trouble.severity, default=None)

    @property
    def is_stalled(self) -> bool:
        return bool(self.troubles) and all(each.is_stalled for each in self.troubles)


def selector_of(kind: Kind, body: Json) -> str:
    """Return a label selector that finds at least the workload's pods."""
    selector = dig(body, "spec", "selector", default={})
    labels = selector if kind == objects.REPLICATION_CONTROLLER else selector.get("matchLabels") or {}
    return ",".join(f"{key}={value}" for key, value in labels.items())


def current_pods(kind: Kind, body: Json, pods: Iterable[Json], replica_sets: Iterable[Json]) -> list[Json]:
    """Return those of the new revision. An old pod that crashes is often what the upgrade is there to cure."""
    if dig(body, "status", "observedGeneration", default=1 << 62) < dig(body, "metadata", "generation", default=0):
        return []
    owners, label, wanted = {body["metadata"]["uid"]}, "", None
    if kind == objects.DEPLOYMENT:
        revision = "deployment.kubernetes.io/revision"
        owned = [each for each in replica_sets if controller_uid(each) in owners]
        owners = {each["metadata"]["uid"] for each in owned if annotation(each, revision) == annotation(body, revision)}
    elif kind == objects.STATEFUL_SET:
        label, wanted = "controller-revision-hash", dig(body, "status", "updateRevision")
    elif kind == objects.DAEMON_SET:
        label, wanted = "pod-template-generation", annotation(body, "deprecated.daemonset.template.generation")
    return [
        pod
        for pod in pods
        if controller_uid(pod) in owners and dig(pod, "metadata", "labels", label) == wanted and not is_terminating(pod)
    ]


def without_replaced(kind: Kind, pods: list[Json]) -> list[Json]:
    """Drop each evicted pod that lingers beside a successor. A Job's ended pods are its attempts, and stay."""
    return [pod for pod in pods if kind == objects.JOB or not has_ended(pod)] or pods


def controller_of(pod: Json) -> tuple[str, str]:
    """Return the kind and name of the workload that a pod belongs to. A Deployment's ReplicaSet is passed over."""
    owners = dig(pod, "metadata", "ownerReferences", default=[])
    owner: Json = next((each for each in owners if each.get("controller")), {})
    kind, name = owner.get("kind", ""), owner.get("name", "")
    suffix = f"-{dig(pod, 'metadata', 'labels', 'pod-template-hash')}"
    is_deployed = kind == objects.REPLICA_SET.name and name.endswith(suffix)
    return (objects.DEPLOYMENT.name, name.removesuffix(suffix)) if is_deployed else (kind, name)


def is_ready(pod: Json) -> bool:
    return condition(pod, "Ready").get("status") == "True"


def has_ended(pod: Json) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def containers_of(pod: Json) -> Iterator[tuple[Json, Json]]:
    """Yield the spec and the status of each container that the node has reported on, init containers first."""
    for specs, statuses in (("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")):
        by_name = {each["name"]: each for each in dig(pod, "spec", specs, default=())}
        for status in dig(pod, "status", statuses, default=()):
            yield by_name.get(status["name"], {}), status


def probation(status: Json, *, after_restarts: int = 2) -> float:
    """Return how long a running container must be up before its repeated restarts are a thing of the past.

    It must clearly outlive its last run. That tells one that has recovered from one that is between two crashes.
    """
    restarts, last = status.get("restartCount", 0), dig(status, "lastState", "terminated")
    if restarts < after_restarts or not last or _length_of(last) >= _RECENT:
        return 0
    return float(min(max(2 * _length_of(last), min(5 * restarts, 60)), _RECENT))


def has_restarted(pod: Json) -> bool:
    """Tell whether one of its containers has been restarted after a short run."""
    return any(probation(status, after_restarts=1) for _, status in containers_of(pod))


def has_crashed(pod: Json) -> bool:
    """Tell whether a pod that should be running is down, because one of its containers has ended."""
    is_down = not (is_ready(pod) or is_terminating(pod))
    return is_down and (has_restarted(pod) or any(_is_crashing(pod, status) for _, status in containers_of(pod)))


def is_restarting(pod: Json, now: float) -> bool:
    """Tell whether a pod that is Ready is, as far as is known, only between two crashes."""
    return any(_keeps_restarting(status, now) for _, status in containers_of(pod))


def _keeps_restarting(status: Json, now: float) -> bool:
    started = timestamp(dig(status, "state", "running", "startedAt"))
    return bool(probation(status)) and now < started + probation(status)


def worst_trouble(pods: Iterable[Json], now: float) -> Trouble | None:
    return Sight(troubles=tuple(trouble for pod in pods for trouble in troubles_of(pod, now))).worst


def troubles_of(pod: Json, now: float) -> list[Trouble]:
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        return [Trouble(pod, f"cannot be scheduled{explain(scheduled)}")]
    if troubles := list(filter(None, (_container_trouble(pod, status, now) for _, status in containers_of(pod)))):
        return troubles
    delay = delay_of(pod)
    return [Trouble(pod, delay.reason, container=delay.container, is_fault=False)] if delay else []


def _container_trouble(pod: Json, status: Json, now: float) -> Trouble | None:
    held = dig(status, "state", "waiting", default={})
    reason = held.get("reason")
    if reason in (*_CANNOT_PULL, "InvalidImageName"):
        cause = Cause.PULL if reason in _CANNOT_PULL else Cause.FINAL
        is_fatal = cause is Cause.FINAL or (reason != "ErrImagePull" and now - _pulling_since(pod) >= PATIENCE)
        return Trouble(pod, f"cannot pull the image {status.get('image')}{explain(held)}", is_fatal, cause=cause)
    if _is_crashing(pod, status):
        return _crash(pod, status)
    if held and reason not in _ROUTINE:
        need = Cause.NEED if reason in _CANNOT_CREATE else None
        return Trouble(pod, f"cannot start container {status['name']}{explain(held)}", cause=need)
    if status.get("ready") and _keeps_restarting(status, now):
        last = status["lastState"]["terminated"]
        text = f"is between crashes: {_restarts(status, last)} after {format_duration(_length_of(last))}"
        return Trouble(pod, text, container=status["name"], has_restarted=True)
    return None


def _is_crashing(pod: Json, status: Json) -> bool:
    """Tell whether a container has ended that should not have. A server must not even end well."""
    if dig(status, "state", "waiting", "reason") in ("CrashLoopBackOff", "RunContainerError"):
        return True
    ended = dig(status, "state", "terminated")
    is_server = dig(pod, "spec", "restartPolicy") == "Always" and status in pod["status"].get("containerStatuses", ())
    return bool(ended and (ended.get("exitCode") or is_server))


def _crash(pod: Json, status: Json) -> Trouble:
    name, restarts, ended = status["name"], status.get("restartCount", 0), dig(status, "state", "terminated")
    last = ended or dig(status, "lastState", "terminated", default={})
    # A Job's own backoffLimit says how often its pods may fail.
    loops = not has_ended(pod) and controller_of(pod)[0] != objects.JOB.name
    cause = Cause.CRASH if loops else None
    if ended and (not restarts or has_ended(pod)):
        reason = f"has stopped: container {name} exited with code {ended.get('exitCode')}{explain(ended)}"
        return Trouble(pod, reason, container=name, cause=cause)
    is_fatal = loops and restarts >= RESTART_LIMIT and _length_of(last) < _RECENT
    return Trouble(pod, f"is in CrashLoopBackOff: {_restarts(status, last)}", is_fatal, name, not ended, cause=cause)


def _restarts(status: Json, last: Json) -> str:
    times = count(status.get("restartCount", 0), "time")
    return (
        f"container {status['name']} has restarted {times}, last with exit code {last.get('exitCode')}{explain(last)}"
    )


def _length_of(run: Json) -> float:
    """Return how long a container ran. One that could not be started has 1970 as its start."""
    started = timestamp(run.get("startedAt"))
    return max(timestamp(run.get("finishedAt")) - started, 0) if started else 0


def _pulling_since(pod: Json) -> float:
    """Return when its pulls began. An image is pulled only once the init containers before it have ended."""
    started = dig(pod, "status", "startTime") or pod["metadata"].get("creationTimestamp")
    inits = dig(pod, "status", "initContainerStatuses", default=())
    return max(map(timestamp, [started, *(dig(each, "state", "terminated", "finishedAt") for each in inits)]))


def describe(ref: ObjectRef, reason: str, trouble: Trouble | None) -> str:
    return f"{ref} {_with_cause(ref, reason, trouble)}"


def describe_wait(
    outstanding: Mapping[ObjectRef, str], troubles: Mapping[ObjectRef, Trouble | None]
) -> tuple[str, str]:
    """Return what follows "waiting for", and a shorter wording. Both are about the object in the worst trouble."""
    ref = max(outstanding, key=lambda each: trouble.severity if (trouble := troubles.get(each)) else -1)
    reason, trouble = outstanding[ref], troubles.get(ref)
    more = f" (and for {len(outstanding) - 1} more)" if len(outstanding) > 1 else ""
    brief = f"a pod {trouble.reason}" if trouble and trouble.pod else f"{ref.kind.name} {reason}"
    return f"{ref}, which {_with_cause(ref, reason, trouble)}{more}", brief + more


def _with_cause(ref: ObjectRef, reason: str, trouble: Trouble | None) -> str:
    if trouble is None:
        return reason
    return trouble.reason if ref.kind == POD or trouble.pod is None else f"{reason}: {trouble.sentence}"
