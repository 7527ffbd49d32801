"""Sort a release's faults into those that `repair` cures, and those that it leaves to the release's owner.

Without a chart, the next upgrade is taken to render what the last revision stores, and `decide` judges that.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from reckoner_ng.model import objects
from reckoner_ng.model.course import Remediation
from reckoner_ng.model.objects import ObjectRef, dig, other_owner
from reckoner_ng.model.records import RECORD_LIMIT, Content, Hook, Record
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import listing, sentence
from reckoner_ng.readiness.verdict import inventory
from reckoner_ng.remediation import steps
from reckoner_ng.remediation.decision import Decision, decide
from reckoner_ng.remediation.faults.stuck_records import unfinished_install_hooks
from reckoner_ng.remediation.findings import Finding, Remedy, kubectl, kubectl_name
from reckoner_ng.remediation.observation import Method, Observation

_OF_THE_RECORD = (
    Code.OPERATION_IN_PROGRESS,
    Code.STALE_PENDING,
    Code.NO_DEPLOYED_RELEASES,
    Code.DAMAGED_RECORD,
    Code.REMOVED_API,
)
_OF_A_CHANGE = (Code.UNOWNED_OBJECT, Code.DATA_AT_RISK, Code.DIFFERENT_CHART)  # These are for a deployment to judge.
_NEARLY_FULL = 0.9 * RECORD_LIMIT


@dataclass(frozen=True, slots=True)
class Assessment:
    decision: Decision  # This is what `repair` acts on.
    failures: tuple[Finding, ...] = ()  # To cure these takes a change to a workload or a chart.
    risks: tuple[Finding, ...] = ()  # These do no harm yet.

    @property
    def is_stuck(self) -> bool:
        return bool(self.failures) or not all(map(_is_harmless, self.decision.findings))


def assess(seen: Observation, context: str) -> Assessment:
    to_repair, failures, risks = [], [], []
    for finding in decide(seen).findings:
        if finding.code in _OF_THE_RECORD or _is_hook_to_delete(seen, finding):
            to_repair.append(in_words_of_repair(finding))
        elif finding.code is Code.LEFTOVER_HOOK:
            risks += _hook_to_keep(seen, finding)
        elif finding.code not in _OF_A_CHANGE and not _is_owned_from_elsewhere(seen, finding):
            failures.append(_cured_by_hand(finding, context))
    risks += _nearly_full(seen.history.last)
    return Assessment(Decision(Remediation.FORCE, tuple(to_repair)), tuple(failures), tuple(risks))


def in_words_of_repair(finding: Finding) -> Finding:
    """Reword a finding for `repair`, which has no course's flags, and after which no upgrade follows."""
    if isinstance(step := finding.force.step, steps.MarkFailed):
        what = f"revision {step.record.head.revision} failed"
        remedy = Remedy(step, f"marks {what}; nothing restarts", f"marked {what}; nothing was restarted")
        return replace(finding, force=remedy, purge=None)
    if finding.wait and finding.wait.brief and not finding.wait.ref:
        return replace(finding, advice="If you know that no Helm is working on it, run `repair` with --stale-after 0s.")
    return finding


def remarks(seen: Observation, faults: Iterable[Finding]) -> Iterator[str]:
    """Say what is unusual about a release, although it is no fault."""
    last = seen.history.last
    if last is None:
        return
    revision, status = last.head.revision, last.head.status
    if status == "uninstalled":
        yield (
            "It was uninstalled, and only its history is kept. `helm upgrade` says that it has no deployed releases; "
            "`helm upgrade --install` or `helm install --replace` installs it again."
        )
        return
    yield from lost_values(seen)
    if status == "failed":
        cause = f" Its record says: {sentence(' '.join(last.description.split()))}" if last.description else ""
        yield f"Revision {revision} failed, which does not keep Helm from upgrading it.{cause}"
    if skipped := unfinished_install_hooks(seen):
        hooks = listing(hook.document.ref for hook in skipped)
        yield f"Its first install never ended, and an upgrade runs no install hooks: {hooks} will not run."
    stuck = {each.ref for each in faults if each.code is Code.STUCK_ROLLOUT}
    for each in inventory(seen.wanted.objects):
        is_paused = each.ref.kind == objects.DEPLOYMENT and dig(seen.live.get(each.ref), "spec", "paused")
        if is_paused and each.ref not in stuck:
            whose = "by its chart" if each.is_paused else "outside Helm"
            yield f"{each.ref} is paused {whose}, so an upgrade rolls out no new pods until it is resumed."


def lost_values(seen: Observation) -> Iterator[str]:
    if any(each.has_lost_values for each in seen.history.damaged):
        yield "A damaged record has lost its values. Give all of them to the next upgrade, and do not reuse values."


def with_recurring_hooks(content: Content, before: Content | None) -> Content:
    """Leave out the hooks that get a new name with each revision, since the next one will not collide with them."""

    def is_renamed(hook: Hook) -> bool:
        ref = hook.document.ref
        if before is None:
            return str(content.revision) in ref.name.split("-")
        earlier = {each.document.ref for each in before.hooks if each.events == hook.events}
        gone = earlier - {each.document.ref for each in content.hooks}
        if ref not in earlier and str(content.revision) in ref.name.split("-"):
            return True
        return ref not in earlier and any(each.kind == ref.kind for each in gone)

    return replace(content, hooks=tuple(hook for hook in content.hooks if not is_renamed(hook)))


def _is_harmless(finding: Finding) -> bool:
    step = finding.force.step
    return isinstance(step, steps.MendRecord) and not step.damage.is_in_the_way


def _is_hook_to_delete(seen: Observation, finding: Finding) -> bool:
    """Tell whether a leftover hook can go. No upgrade may follow to make it again, and running pods may need it."""
    step, head = finding.force.step, seen.history.head
    if not isinstance(step, steps.DeleteHook) or head is None:
        return False
    if step.ref.kind in (objects.JOB, objects.POD):
        return True
    return step.ref.kind != objects.SECRET and all(each.status != "deployed" for each in seen.history.heads)


def _hook_to_keep(seen: Observation, finding: Finding) -> list[Finding]:
    hooks = seen.wanted.hooks_for(*Method.UPGRADE.hook_events)
    if any(each.document.ref == finding.ref and each.is_replaced_by_helm for each in hooks):
        return []  # Bare Helm gets past it, as the chart means it to.
    advice = f"Delete {finding.ref} just before you deploy, or Helm 3 will fail. Until then the release may need it."
    return [Finding(finding.code, finding.message, finding.ref, advice=advice)]


def _is_owned_from_elsewhere(seen: Observation, finding: Finding) -> bool:
    """Tell whether an object is the release's after all, which is deployed to another namespace than its records."""
    last, release = seen.history.last, seen.release.id
    if finding.code is not Code.OWNED_BY_ANOTHER_RELEASE or finding.ref is None or last is None:
        return False
    deployed_as = release._replace(namespace=last.target_namespace or release.namespace)
    return not other_owner(seen.live[finding.ref], deployed_as)


def _cured_by_hand(finding: Finding, context: str) -> Finding:
    def with_command(ref: ObjectRef, *words: str) -> Finding:
        return replace(bare, command=kubectl(context, ref.namespace, *words))

    bare = replace(finding, notify=Remedy(), force=Remedy(), purge=None)
    match finding.force.step:
        case steps.Resume(ref) if ref.kind == objects.DEPLOYMENT:
            return with_command(ref, "rollout", "resume", kubectl_name(ref))
        case steps.Resume(ref) as step:
            return with_command(ref, "patch", kubectl_name(ref), "--type=merge", "-p", json.dumps(step.patch))
        case steps.DeletePods(ref, pods):
            return with_command(ref, "delete", "pod", *(pod["metadata"]["name"] for pod in pods))
        case steps.Recreate(ref):
            bare = bare.followed_by("Delete it, and the next upgrade runs it afresh.")
            return with_command(ref, "delete", kubectl_name(ref))
    return bare


def _nearly_full(record: Record | None) -> list[Finding]:
    if record is None or record.size < _NEARLY_FULL:
        return []
    message = (
        f"The record of revision {record.head.revision} takes {record.size // 1024} KiB, and Kubernetes allows "
        f"{RECORD_LIMIT // 1024} KiB. An upgrade that exceeds this limit will fail."
    )
    advice = "List the files that the chart does not need in .helmignore, or split the chart."
    return [Finding(Code.RECORD_TOO_LARGE, message, advice=advice)]
