"""These rules say what an upgrade must be kept from deleting, and what it would forget to delete."""

from dataclasses import dataclass

from reckoner_ng.model.objects import (
    RESOURCE_POLICY,
    Document,
    Json,
    ObjectRef,
    annotation,
    is_owned_by,
    other_owner,
)
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.data.data_holders import holds_data, is_bundled, must_be_kept
from reckoner_ng.remediation.data.deletion_order import Stages, before_upgrade
from reckoner_ng.remediation.data.teardown import asks_to_be_kept, changed_secrets, volumes_of
from reckoner_ng.remediation.observation import Method, Observation


@dataclass(frozen=True, slots=True)
class Protection:
    kept: tuple[ObjectRef, ...] = ()  # The chart has dropped these data holders.
    disowned: tuple[ObjectRef, ...] = ()  # These were dropped, and are another release's by now.
    removed: tuple[ObjectRef, ...] = ()  # Helm deletes these.
    strays: tuple[ObjectRef, ...] = ()  # Only a failed revision made these, so Helm does not know of them.
    unlisted: tuple[Document, ...] = ()  # A rollback on Helm 3 fails on an object that the last manifest lacks.
    replaced_secrets: tuple[ObjectRef, ...] = ()  # An install replaces these, beside volumes from an earlier life.
    first: Stages = ()  # We delete these before Helm deletes their operator.


def protect(seen: Observation) -> Protection:
    if seen.method in (Method.REINSTALL, Method.UNINSTALL):
        return Protection()
    kept, disowned, removed, strays = (list[ObjectRef]() for _ in range(4))
    was_uninstalled = seen.history.last is not None and seen.history.last.head.status == "uninstalled"
    for ref in (each.ref for each in seen.history.stored):
        live, is_in_base = seen.live.get(ref), ref in seen.base_objects
        if live is None or ref in seen.wanted_objects or was_uninstalled:
            continue
        if other_owner(live, seen.release.id):
            disowned += [ref] if is_in_base else []
        elif _stays_anyway(seen, ref, live) or not (is_in_base or is_owned_by(live, seen.release.id)):
            continue
        elif must_be_kept(seen, ref):
            kept.append(ref)
        elif is_in_base or not asks_to_be_kept(live):
            (removed if is_in_base else strays).append(ref)
    unlisted = [each for each in seen.wanted.objects if each.ref in seen.live and each.ref not in seen.base_objects]
    return Protection(
        tuple(kept),
        tuple(disowned),
        tuple(removed),
        tuple(strays),
        tuple(unlisted if seen.method is Method.ROLLBACK else ()),
        tuple(changed_secrets(seen) if not seen.method.starts_from_a_manifest and volumes_of(seen) else ()),
        before_upgrade({ref: seen.live[ref] for ref in (*removed, *strays)}),
    )


def _stays_anyway(seen: Observation, ref: ObjectRef, live: Json) -> bool:
    """A data holder that an earlier attempt annotated is still to be reported as kept."""
    if annotation(live, RESOURCE_POLICY) != "keep":  # An upgrade, unlike an uninstall, takes only this spelling.
        return False
    stored = seen.base_objects.get(ref)
    return stored is None or not must_be_kept(seen, ref) or asks_to_be_kept(stored.body)


def is_data_at_stake(seen: Observation) -> bool:
    """Tell whether Helm, undoing a failure by itself, could delete data that was there before."""
    at_stake = [ref for ref in seen.live if ref not in seen.base_objects and must_be_kept(seen, ref)]
    if seen.method is Method.UPGRADE:
        at_stake = [ref for ref in at_stake if ref in seen.wanted_objects]
    return bool(at_stake)


def warnings_for(seen: Observation, protection: Protection) -> list[str]:
    kept = [
        f"{seen.name_of(ref)} is no longer in the chart. It {holds_data(seen, ref)}, so it is kept; "
        "delete it yourself if you mean to."
        for ref in protection.kept
        if not is_bundled(seen, ref)
    ]
    replaced = [
        f"{seen.name_of(ref)} gets new values, though {listing(volumes_of(seen), 3)} may hold data "
        "that needs the old ones. The old Secret is backed up first."
        for ref in protection.replaced_secrets
    ]
    return kept + replaced + [left_to_its_owner(seen, ref) for ref in protection.disowned]


def left_to_its_owner(seen: Observation, ref: ObjectRef) -> str:
    owner = other_owner(seen.live[ref], seen.release.id)
    return f"{seen.name_of(ref)} now belongs to the release {owner}, and is left alone."
