"""What an upgrade must be kept from deleting, and what it would forget to delete."""

from dataclasses import dataclass

from reckoner_ng.model.objects import DATA_HOLDERS, Document, ObjectRef, is_owned_by, other_owner
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.remediation.teardown import asks_to_be_kept


@dataclass(frozen=True, slots=True)
class Protection:
    kept: tuple[ObjectRef, ...] = ()  # data holders that the chart has dropped
    disowned: tuple[ObjectRef, ...] = ()  # dropped, and another release's by now
    removed: tuple[ObjectRef, ...] = ()  # Helm deletes these
    strays: tuple[ObjectRef, ...] = ()  # made only by a failed revision, so Helm does not know of them
    unlisted: tuple[Document, ...] = ()  # a rollback on Helm 3 fails on an object that the last manifest lacks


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
        elif asks_to_be_kept(live) or not (is_in_base or is_owned_by(live, seen.release.id)):
            continue
        elif ref.kind in DATA_HOLDERS and not seen.release.allow_data_loss:
            kept.append(ref)
        else:
            (removed if is_in_base else strays).append(ref)
    unlisted = [each for each in seen.wanted.objects if each.ref in seen.live and each.ref not in seen.base_objects]
    return Protection(
        tuple(kept),
        tuple(disowned),
        tuple(removed),
        tuple(strays),
        tuple(unlisted if seen.method is Method.ROLLBACK else ()),
    )


def warnings_for(seen: Observation, protection: Protection) -> list[str]:
    kept = [
        f"{ref} is no longer in the chart. It holds data, so it is kept; delete it yourself if you mean to."
        for ref in protection.kept
    ]
    return kept + [left_to_its_owner(seen, ref) for ref in protection.disowned]


def left_to_its_owner(seen: Observation, ref: ObjectRef) -> str:
    return f"{ref} now belongs to the release {other_owner(seen.live[ref], seen.release.id)}, and is left alone."
