"""Say what an upgrade must be kept from deleting, and what it would forget to delete."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from reckoner_ng.model.objects import (
    RESOURCE_POLICY,
    SECRET,
    STATEFUL_SET,
    Document,
    Json,
    ObjectRef,
    annotation,
    is_owned_by,
    other_owner,
)
from reckoner_ng.model.records import History
from reckoner_ng.model.report import Code
from reckoner_ng.model.uses import claim_templates
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.data.at_risk import claims_left
from reckoner_ng.remediation.data.data_holders import holds_data, is_bundled, must_be_kept
from reckoner_ng.remediation.data.deletion_order import Stages, before_upgrade
from reckoner_ng.remediation.data.in_use import (
    NEEDED_KINDS,
    data_beside,
    holds_credentials,
    may_lock_out,
    secrets_losing_values,
    users_after,
)
from reckoner_ng.remediation.data.scaling import Anchors, is_undone_by_deleting, plan_anchors
from reckoner_ng.remediation.data.teardown import asks_to_be_kept, volumes_of
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Method, Observation


@dataclass(frozen=True, slots=True)
class Protection:
    kept: tuple[ObjectRef, ...] = ()  # The chart has dropped these, but they hold data, belong to some or are in use.
    hidden: tuple[ObjectRef, ...] = ()  # A hook makes these kept ones anew, without the annotation that stops Helm.
    disowned: tuple[ObjectRef, ...] = ()  # These were dropped, and are another release's by now.
    removed: tuple[ObjectRef, ...] = ()  # Helm deletes these.
    strays: tuple[ObjectRef, ...] = ()  # Only a failed revision made these, so Helm does not know of them.
    unlisted: tuple[Document, ...] = ()  # A rollback on Helm 3 fails on an object that the last manifest lacks.
    replaced_secrets: tuple[ObjectRef, ...] = ()  # These lose values beside data, and are backed up.
    left_behind: tuple[ObjectRef, ...] = ()  # This data stays in the cluster, though it leaves the release.
    first: Stages = ()  # We delete these before Helm deletes their operator.
    users: Mapping[ObjectRef, Sequence[ObjectRef]] = field(default_factory=dict)  # These are why the rest is kept.
    anchors: Anchors = field(default_factory=Anchors)


def protect(seen: Observation) -> Protection:
    if seen.method in (Method.REINSTALL, Method.UNINSTALL):
        return Protection()
    kept, disowned, staying, going = (list[ObjectRef]() for _ in range(4))
    was_uninstalled = seen.history.last is not None and seen.history.last.head.status == "uninstalled"
    left_behind = [] if was_uninstalled else _data_left_behind(seen)
    for ref in (each.ref for each in seen.history.stored):
        live, is_in_base = seen.live.get(ref), ref in seen.base_objects
        if live is None or ref in seen.wanted_objects or was_uninstalled:
            continue
        if other_owner(live, seen.release.id):
            (disowned if is_in_base else staying).append(ref)
        elif _stays_anyway(seen, ref, live) or not (is_in_base or is_owned_by(live, seen.release.id)):
            staying.append(ref)
        elif must_be_kept(seen, ref) or (ref.kind == SECRET and (left_behind or _may_be_in_use(seen))):
            kept.append(ref)
        else:
            (going if is_in_base or not asks_to_be_kept(live) else staying).append(ref)
    users = users_after(seen, [*kept, *disowned, *staying]) if any(ref.kind in NEEDED_KINDS for ref in going) else {}
    kept += (ref for ref in going if ref in users)
    going = [ref for ref in going if ref not in users]
    unlisted = [each for each in seen.wanted.objects if each.ref in seen.live and each.ref not in seen.base_objects]
    unlisted = [each for each in unlisted if each.ref not in seen.arriving]
    deleted_secrets = [ref for ref in going if ref.kind == SECRET and holds_credentials(seen.live[ref])]
    hooks = {hook.document.ref for hook in seen.wanted.hooks_for(seen.method.hook_events[0])}
    return Protection(
        kept=tuple(kept),
        hidden=tuple(ref for ref in kept if ref in hooks and seen.history.writable),
        disowned=tuple(disowned),
        removed=tuple(ref for ref in going if ref in seen.base_objects),
        strays=tuple(ref for ref in going if ref not in seen.base_objects),
        unlisted=tuple(unlisted if seen.method is Method.ROLLBACK else ()),
        replaced_secrets=tuple(
            ref for ref in (*secrets_losing_values(seen), *deleted_secrets) if data_beside(seen, ref)
        ),
        left_behind=tuple(left_behind),
        first=before_upgrade({ref: seen.live[ref] for ref in going}),
        users={ref: users[ref] for ref in kept if ref in users},
        anchors=plan_anchors(seen),
    )


def deleted_by_hooks(seen: Observation, protection: Protection) -> Iterator[Finding]:
    """Find what has to stay, but has become a hook that Helm deletes when it is done. No annotation prevents that."""
    hooks = seen.due_hooks
    passing = {hook.document.ref for hook in hooks}
    doomed = [hook for hook in hooks if "hook-succeeded" in hook.delete_policies]
    if not seen.history.writable:  # The old manifest cannot hide it, so Helm deletes what the hook has just made.
        doomed += (
            each for each in seen.wanted.hooks_for(seen.method.hook_events[0]) if each.document.ref in seen.base_objects
        )
    for ref in dict.fromkeys(hook.document.ref for hook in doomed):
        if ref not in seen.live or must_be_kept(seen, ref):  # `leftover_hooks` stops at what holds data.
            continue
        users = [each for each in users_after(seen, protection.kept).get(ref, ()) if each not in passing]
        if users or (ref in protection.kept and ref not in protection.users):
            why = _why_kept(seen, replace(protection, users={ref: users}), ref)
            yield Finding(
                Code.STILL_IN_USE,
                f"{seen.name_of(ref)} is now a hook, which Helm would delete when it is done. {why}.",
                ref,
                advice="Give the hook another name"
                + (", or take hook-succeeded out of its delete policy." if seen.history.writable else "."),
            )


def _may_be_in_use(seen: Observation) -> bool:
    return seen.has_unseen_neighbours and not seen.release.allow_data_loss


def _data_left_behind(seen: Observation) -> list[ObjectRef]:
    """Return the volumes that the release gives up. A StatefulSet stands for claims that may be out of our sight."""
    if seen.release.allow_data_loss or seen.wanted_objects.keys() >= {each.ref for each in seen.history.stored}:
        return []
    staying = volumes_of(replace(seen, history=History()))
    dropped = (each for each in seen.history.stored if each.ref not in seen.wanted_objects and each.ref in seen.live)
    return [ref for ref in volumes_of(seen) if ref not in staying] or [
        each.ref for each in dropped if each.ref.kind == STATEFUL_SET and claim_templates(each.body)
    ]


def _stays_anyway(seen: Observation, ref: ObjectRef, live: Json) -> bool:
    """Tell whether the user has asked to keep it. What an earlier attempt annotated is still reported as kept."""
    if annotation(live, RESOURCE_POLICY) != "keep":  # An upgrade, unlike an uninstall, takes only this spelling.
        return False
    stored = seen.base_objects.get(ref)
    return stored is None or not must_be_kept(seen, ref) or asks_to_be_kept(stored.body)


def is_data_at_stake(seen: Observation) -> bool:
    """Tell whether Helm, undoing a failure by itself, could delete data that was there before."""
    at_stake = [ref for ref in seen.live if ref not in seen.base_objects and must_be_kept(seen, ref)]
    own = seen.wanted_objects if seen.method is Method.UPGRADE else {*seen.wanted_objects, *volumes_of(seen)}
    at_stake = [ref for ref in at_stake if ref in own]
    return bool(at_stake) or is_undone_by_deleting(seen)


def warnings_for(seen: Observation, protection: Protection) -> list[str]:
    kept = [
        f"{seen.name_of(ref)} is no longer in the chart. {_why_kept(seen, protection, ref)}, so it is kept; "
        "delete it yourself if you mean to."
        for ref in protection.kept
        if not is_bundled(seen, ref)
    ]
    if due := [ref for ref in protection.anchors.due if ref in seen.live]:
        kept.append(
            f"With fewer replicas, whenScaled: Delete would delete {listing(due)}. "
            f"{'It is' if len(due) == 1 else 'They are'} kept, since the release does not have allow_data_loss."
        )
    return kept + [left_to_its_owner(seen, ref) for ref in protection.disowned]


def data_risks(seen: Observation, protection: Protection) -> Iterator[str]:
    """Warn of what may cut a workload off from its data, though the run deletes none."""
    going = {*protection.removed, *protection.strays}
    for ref in (each for each in protection.replaced_secrets if may_lock_out(seen, each)):
        yield (
            f"{seen.name_of(ref)} {'loses its' if ref in going else 'gets new'} values, "
            f"though {listing(data_beside(seen, ref), 3)} may hold data that needs the old ones. "
            "The old Secret is backed up first."
        )
    for claim, user in claims_left(seen).items():
        if claim not in seen.base_objects:
            names = f"{seen.name_of(user)} no longer uses {seen.name_of(claim)}"
            yield f"{names}. That is kept; delete it yourself if you mean to."


def _why_kept(seen: Observation, protection: Protection, ref: ObjectRef) -> str:
    if users := protection.users.get(ref):
        return f"{listing(map(seen.name_of, users), 3)} still use{'s' * (len(users) == 1)} it"
    if ref.kind == SECRET and not protection.left_behind:
        return "This user may not list all the workloads that could use it"
    if ref.kind == SECRET:
        return f"The data of {listing(protection.left_behind, 3)} may be useless without it"
    return f"It {holds_data(seen, ref)}"


def left_to_its_owner(seen: Observation, ref: ObjectRef) -> str:
    owner = other_owner(seen.live[ref], seen.release.id)
    return f"{seen.name_of(ref)} now belongs to the release {owner}, and is left alone."
