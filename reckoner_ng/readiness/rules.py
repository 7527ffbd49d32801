"""From an object to its verdict."""

from collections.abc import Callable

from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, Kind, ObjectRef, condition, dig, is_terminating
from reckoner_ng.readiness import workloads
from reckoner_ng.readiness.verdict import (
    NOT_OBSERVED,
    READY,
    State,
    Surroundings,
    Tracked,
    Verdict,
    explain,
    failed,
    waiting,
)

MISSING = waiting("does not exist")
TERMINATING = waiting("is being deleted")


def judge(tracked: Tracked, body: Json | None, surroundings: Surroundings) -> Verdict:
    kind = tracked.ref.kind
    if body is None:
        return READY if tracked.expires else MISSING
    if is_terminating(body) and not tracked.expires:
        return TERMINATING
    if kind in _RULES:
        return _RULES[kind](body)
    if kind == objects.CLAIM:
        return _claim(body, surroundings)
    if kind in objects.WEBHOOKS:
        return _webhooks(body, surroundings)
    return _by_conditions(body, surroundings) if kind.is_custom else READY


def has_rule(kind: Kind) -> bool:
    """Objects of any other kind are ready as soon as they exist."""
    return kind in _RULES or kind == objects.CLAIM or kind in objects.WEBHOOKS or kind.is_custom


def webhook_services(body: Json) -> list[ObjectRef]:
    services = (dig(webhook, "clientConfig", "service") for webhook in body.get("webhooks") or ())
    return list(dict.fromkeys(ObjectRef(objects.SERVICE, each["namespace"], each["name"]) for each in services if each))


def is_current(body: Json, found: Json) -> bool:
    """Whether a status or a condition is about the object as it is now, as far as it tells."""
    observed = str(found.get("observedGeneration", ""))
    return not observed.removeprefix("-").isdecimal() or int(observed) >= dig(body, "metadata", "generation", default=0)


def _by_conditions(body: Json, surroundings: Surroundings) -> Verdict:
    status = body["status"] if isinstance(body.get("status"), dict) else {}
    stalled, reconciling, ready = (condition(body, name) for name in ("Stalled", "Reconciling", "Ready"))
    if not is_current(body, status):
        return NOT_OBSERVED
    is_stalled = _status_of(stalled) == "True"
    if is_stalled and is_current(body, stalled):
        return failed(f"is stalled{explain(stalled)}")
    if not is_current(body, ready) or (is_stalled and not ready):
        return NOT_OBSERVED
    if _status_of(reconciling) == "True":
        return waiting(f"is reconciling{explain(reconciling)}")
    if ready and _status_of(ready) != "True":
        return waiting(f"has Ready={_status_of(ready)}{explain(ready)}")
    if surroundings.has_status and not ready and "observedGeneration" not in status:
        return Verdict(State.UNREPORTED, "has not reported whether it is ready")
    return Verdict(State.READY, may_flicker=bool(status))


def _status_of(found: Json) -> str:
    return str(found.get("status", "Unknown")).capitalize()


def _has_condition(name: str) -> Callable[[Json], Verdict]:
    def rule(body: Json) -> Verdict:
        found = condition(body, name)
        return READY if _status_of(found) == "True" else waiting(f"is not {name.lower()}{explain(found)}")

    return rule


def _service(body: Json) -> Verdict:
    if dig(body, "spec", "type") != "LoadBalancer":
        return READY
    addresses = dig(body, "status", "loadBalancer", "ingress", default=[])
    return READY if any(each.get("ip") or each.get("hostname") for each in addresses) else waiting("has no address")


def _claim(body: Json, surroundings: Surroundings) -> Verdict:
    phase = dig(body, "status", "phase", default="Pending")
    if phase == "Lost":
        return failed("has lost its volume")
    if phase == "Bound":
        return READY
    if surroundings.binding_mode is None:
        return Verdict(State.UNREPORTED, "is not bound, and its StorageClass cannot be read")
    has_consumer = objects.annotation(body, "volume.kubernetes.io/selected-node")
    return (
        READY if surroundings.binding_mode == "WaitForFirstConsumer" and not has_consumer else waiting("is not bound")
    )


def _webhooks(body: Json, surroundings: Surroundings) -> Verdict:
    for service in webhook_services(body):
        if surroundings.endpoints_ready.get(service) is False:
            return waiting(f"its Service {service.namespace}/{service.name} has no ready endpoint")
    if any(service not in surroundings.endpoints_ready for service in webhook_services(body)):
        return Verdict(State.UNREPORTED, "has a Service whose endpoints cannot be read")
    return READY


_RULES: dict[Kind, Callable[[Json], Verdict]] = {
    objects.DEPLOYMENT: workloads.deployment,
    objects.STATEFUL_SET: workloads.stateful_set,
    objects.DAEMON_SET: workloads.daemon_set,
    objects.REPLICA_SET: workloads.replica_set,
    objects.REPLICATION_CONTROLLER: workloads.replica_set,
    objects.JOB: workloads.job,
    objects.POD: workloads.pod,
    objects.SERVICE: _service,
    objects.CRD: _has_condition("Established"),
    objects.API_SERVICE: _has_condition("Available"),
}
