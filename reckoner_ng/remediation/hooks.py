"""Know a chart's hook among the Jobs and pods of a namespace, and explain one that Helm's order keeps from starting."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from reckoner_ng.model.objects import JOB, POD, Json, ObjectRef, annotation, by_ref, condition, dig
from reckoner_ng.model.records import POST_DELETE, Content, Hook
from reckoner_ng.readiness.needs import may_make, needs_of
from reckoner_ng.remediation.observation import Observation

ANNOTATION = "helm.sh/hook"
_BEFORE_OBJECTS = ("pre-install", "pre-upgrade", "pre-rollback")
_AFTER_OBJECTS = ("post-install", "post-upgrade", "post-rollback")


def awaited_hooks(content: Content, events: Iterable[str]) -> list[Hook]:
    """Return the hooks that Helm waits for. It only creates those of other kinds."""
    return [each for each in content.hooks_for(*events) if each.document.ref.kind in (JOB, POD)]


def is_made_from(hook: Hook, ref: ObjectRef, body: Json) -> bool:
    wanted, metadata = hook.document.ref, dig(hook.document.body, "metadata", default={})
    if wanted.name or wanted._replace(name=ref.name) != ref:
        return wanted == ref
    # Another release of the same chart may generate its names from the same prefix.
    has_labels = dig(metadata, "labels", default={}).items() <= dig(body, "metadata", "labels", default={}).items()
    return bool(has_labels and metadata.get("generateName", "") == dig(body, "metadata", "generateName"))


def title_of(hook: Hook, ref: ObjectRef, events: Collection[str]) -> str:
    """Name a hook, with its event if only one can be meant."""
    due = hook.events.intersection(events)
    if due == {"test"}:
        return f"test {ref}"
    return f"{min(due)} hook {ref}" if len(due) == 1 else f"hook {ref}"


def has_succeeded(ref: ObjectRef, body: Json) -> bool:
    if ref.kind == JOB:
        return condition(body, "Complete").get("status") == "True"
    return bool(dig(body, "status", "phase") == "Succeeded")


def is_deleted_on_failure(body: Json) -> bool:
    """Tell whether a hook's pod goes once it has failed. A Job that restarts its containers deletes it itself."""
    restarts = dig(body, "spec", "template", "spec", "restartPolicy") == "OnFailure"
    return restarts or "hook-failed" in annotation(body, f"{ANNOTATION}-delete-policy")


class LogSource(NamedTuple):
    """One run of one container."""

    container: str
    is_failure: bool = False
    is_previous: bool = False  # The container has been started again since.
    restarts: int = 0


def log_sources(pod: Json) -> list[LogSource]:
    """Return the logs that tell how a pod is doing: that of a failure, and then that of the work under way."""
    inits, mains = (dig(pod, "status", key, default=[]) for key in ("initContainerStatuses", "containerStatuses"))
    sidecars = {each["name"] for each in dig(pod, "spec", "initContainers", default=()) if each.get("restartPolicy")}
    statuses = [*mains, *(each for each in reversed(inits) if each["name"] not in sidecars)]
    failures, running, ended = [], [], []
    for status in statuses:
        name, restarts, state = status["name"], status.get("restartCount", 0), status.get("state") or {}
        if dig(state, "terminated", "exitCode"):
            failures.append(LogSource(name, is_failure=True, restarts=restarts))
        elif "terminated" in state:
            ended.append(LogSource(name, restarts=restarts))
        elif dig(status, "lastState", "terminated", "exitCode"):
            failures.append(LogSource(name, is_failure=True, is_previous="running" in state, restarts=restarts))
        if "running" in state:
            running.append(LogSource(name, restarts=restarts))
    if failures:
        return [failures[0], *(each for each in running if each.container == failures[0].container)]
    return (running or ended)[:1]


def may_follow_objects(hook: Hook, events: Collection[str]) -> bool:
    return not hook.events.intersection(events).isdisjoint(_AFTER_OBJECTS)


class WrongOrder(NamedTuple):
    cause: str
    advice: str
    is_certain: bool  # No other hook is likely to make what is missing.


def wrong_order(content: Content, hook: Hook, events: Collection[str], missing: ObjectRef) -> WrongOrder | None:
    """Explain why the chart's own object, which a hook lacks, cannot come while Helm waits for that hook."""
    due, hooks = sorted(hook.events.intersection(events)), by_ref(each.document for each in content.hooks)
    source = hooks.get(missing) or by_ref(content.objects).get(missing)
    needs = [each for each in needs_of(hook.document.ref, hook.document.body) if each.ref == missing]
    if not due or source is None or any(each.lack_in(source.body) for each in needs):
        return None
    is_certain = not any(may_make(each, missing) for each in hooks.values())
    cure = f"the annotation `{ANNOTATION}: {','.join(sorted(hook.events))}` and a lower `{ANNOTATION}-weight`"
    if missing in hooks:
        cause = f"{missing} is a hook too, but not one that comes before it."
        return WrongOrder(cause, f"Give {missing} {cure}.", is_certain)
    advice = f"Give the hook a {missing.kind.name} of its own, with {cure}"
    if early := next((each for each in due if each in _BEFORE_OBJECTS), None):
        cause = f"{missing} is part of the chart, so it comes only after the hook."
        return WrongOrder(cause, f"{advice}, or make the hook {early.replace('pre-', 'post-')}.", is_certain)
    if due == [POST_DELETE]:
        cause = f"{missing} is part of the chart, so it is deleted before the hook."
        return WrongOrder(cause, f"{advice}, or make the hook pre-delete.", is_certain)
    return None


def hooks_that_come_too_early(seen: Observation) -> Iterator[str]:
    """Warn of each hook that needs what Helm will make only after it."""
    event, _ = seen.method.hook_events
    early = by_ref(each.document for each in seen.wanted.hooks_for(event))
    for hook in awaited_hooks(seen.wanted, [event]):
        ref = hook.document.ref
        for need in needs_of(ref, hook.document.body):
            lack = need.ref in seen.wanted_objects and need.ref not in early and need.lack_in(seen.live.get(need.ref))
            if lack and (order := wrong_order(seen.wanted, hook, [event], need.ref)) and order.is_certain:
                yield f"Its {event} hook {ref} needs {lack}. {order.cause} {order.advice}"
