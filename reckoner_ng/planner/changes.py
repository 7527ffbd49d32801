"""What a deployment will do to each object."""

from typing import NamedTuple

from reckoner_ng.model import objects
from reckoner_ng.model.objects import Document, ObjectRef, by_ref, dig
from reckoner_ng.model.report import Change
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.findings import Step
from reckoner_ng.remediation.observation import Method, Observation, Trial
from reckoner_ng.remediation.teardown import plan_teardown


class ObjectChange(NamedTuple):
    change: Change
    before: Document | None
    after: Document | None


def list_changes(seen: Observation, decision: Decision) -> list[ObjectChange]:
    if seen.rendering is None:
        return []
    stored = by_ref(seen.history.stored)
    recreated = {finding.ref for finding, remedy in decision.repairs if remedy.step is Step.RECREATE}
    removed, kept = [*decision.protection.removed, *decision.protection.strays], decision.protection.kept
    if seen.method in (Method.REINSTALL, Method.UNINSTALL):
        teardown = plan_teardown(seen, purge=seen.method is Method.REINSTALL)
        recreated |= {each.ref for each in teardown.doomed}
        removed = [each.ref for each in teardown.doomed if each.ref not in seen.wanted_objects]
        kept = tuple(ref for ref in teardown.kept if ref not in seen.wanted_objects)
    changes = []
    for ref, after in seen.wanted_objects.items():
        before = stored.get(ref) if ref in seen.live else None
        deferred = seen.trials.get(ref, Trial()).deferred
        if ref not in seen.live:
            changes.append(ObjectChange(describe(ref, "add", deferred=deferred), None, after))
        elif ref in recreated or before is None or not before.same_as(after) or _was_changed_since(seen, after):
            impacts = ["recreated"] if ref in recreated else []
            impacts += ["restarts-pods"] if _restarts_pods(before, after, ref in recreated) else []
            changes.append(ObjectChange(describe(ref, "change", *impacts, deferred=deferred), before, after))
    changes += [ObjectChange(describe(ref, "remove"), stored[ref], None) for ref in removed]
    return changes + [ObjectChange(describe(ref, "keep"), None, None) for ref in kept]


def describe(ref: ObjectRef, change: str, *impacts: str, deferred: str = "") -> Change:
    concerns_data = ref.kind in objects.DATA_HOLDERS and change != "add"
    impacts += ("data",) if concerns_data else ()
    return Change(object=str(ref), namespace=ref.namespace, change=change, impacts=impacts, deferred=deferred)


def _was_changed_since(seen: Observation, after: Document) -> bool:
    """A failed upgrade has usually applied some of its objects."""
    last = seen.history.last
    if last is None or last is seen.history.base:
        return False
    return any(each.ref == after.ref and not each.same_as(after) for each in last.content.objects)


def _restarts_pods(before: Document | None, after: Document, is_recreated: bool) -> bool:
    if after.ref.kind not in objects.WORKLOADS:
        return False
    return is_recreated or before is None or dig(before.body, "spec", "template") != dig(after.body, "spec", "template")
