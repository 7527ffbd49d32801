"""Say what a purge or a destroy deletes, and what it keeps."""

from collections.abc import Iterable
from dataclasses import dataclass

from reckoner_ng.model import objects
from reckoner_ng.model.objects import Document, Json, ObjectRef, annotation, dig, is_owned_by, other_owner
from reckoner_ng.model.records import Record
from reckoner_ng.model.redactor import secret_contents
from reckoner_ng.model.uses import folders_of, needs_of, template_claims
from reckoner_ng.model.wording import count, listing
from reckoner_ng.remediation.data.data_holders import holds_data
from reckoner_ng.remediation.data.deletion_order import Stages, before_uninstall
from reckoner_ng.remediation.findings import Remedy, refusal
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.steps import Purge

_KEEPERS = objects.WORKLOADS | {objects.POD}


@dataclass(frozen=True, slots=True)
class Teardown:
    deleted: tuple[Document, ...] = ()
    kept: tuple[ObjectRef, ...] = ()
    disowned: tuple[ObjectRef, ...] = ()  # The records name these, but they are another release's by now.
    first: Stages = ()  # These go, one stage after the other, before the rest is touched.


def plan_teardown(seen: Observation, *, purge: bool) -> Teardown:
    deleted, kept, disowned = [], [], []
    needed = {ref for pair in seen.neighbours.items() for ref in needs_of(*pair)}
    for document in seen.history.stored:
        live = seen.live.get(document.ref)
        if live is None or document.ref in seen.former_owners or document.ref in seen.arriving:
            continue
        if other_owner(live, seen.release.id):
            disowned.append(document.ref)
        elif not _belongs(seen, document.ref, live):
            continue
        elif document.ref in needed or _is_spared(seen, document, live, purge):
            kept.append(document.ref)
        else:
            deleted.append(document)
    kept += _claims_of_stateful_sets(seen, seen.history.stored, lasting_only=seen.release.allow_data_loss)
    first = before_uninstall({each.ref: seen.live[each.ref] for each in deleted})
    return Teardown(tuple(deleted), tuple(kept), tuple(disowned), first)


def purge_remedy(seen: Observation, last: Record) -> Remedy:
    teardown = plan_teardown(seen, purge=True)
    volumes, secrets = volumes_of(seen), changed_secrets(seen)
    if volumes and secrets and not seen.release.allow_data_loss:
        return refusal(
            f"it would keep {listing(volumes)} but change the values in {listing(secrets)}, "
            "and the data may be useless without them"
        )
    workloads = sum(each.ref.kind in objects.WORKLOADS for each in teardown.deleted)
    lost = [each.ref for each in teardown.deleted if holds_data(seen, each.ref)]
    does = ["uninstalls and reinstalls", f"{count(workloads, 'workload')} restart{'s' * (workloads == 1)}"]
    did = ["uninstalled the release, to install it again", f"stopped {count(workloads, 'workload')}"]
    for refs, fate in ((teardown.kept, "kept"), (lost, "DELETED")):
        if refs:
            does.append(f"{listing(refs)} {'is' if len(refs) == 1 else 'are'} {fate}")
            did.append(f"{fate} {listing(refs)}")
    return Remedy(Purge(last), "; ".join(does), "; ".join(did))


def volumes_of(seen: Observation) -> list[ObjectRef]:
    """Return the claims, volumes, folders and custom resources that hold data, even if their workload is gone."""
    documents = [*seen.history.stored, *seen.wanted.documents]
    existing = [each.ref for each in documents if each.ref in seen.live]
    own = [ref for ref in existing if ref.kind not in (objects.CRD, objects.NAMESPACE) and holds_data(seen, ref)]
    folders = (folder for each in documents if each.ref.kind in _KEEPERS for folder in folders_of(each.ref, each.body))
    return list(dict.fromkeys([*own, *_claims_of_stateful_sets(seen, documents), *folders]))


def changed_secrets(seen: Observation) -> list[ObjectRef]:
    applied = [*seen.wanted.objects, *(hook.document for hook in seen.wanted.hooks_for("pre-install", "post-install"))]
    return [each.ref for each in applied if would_change_secret(each, seen.live.get(each.ref))]


def would_change_secret(document: Document, live: Json | None) -> bool:
    if document.ref.kind != objects.SECRET or live is None:
        return False
    wanted = secret_contents(document.body)
    return any(wanted.get(key, value) != value for key, value in secret_contents(live).items())


def asks_to_be_kept(body: Json) -> bool:
    return annotation(body, objects.RESOURCE_POLICY).strip().lower() == "keep"


def takes_its_claims_along(stateful_set: Json) -> bool:
    return bool(dig(stateful_set, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete")


def _belongs(seen: Observation, ref: ObjectRef, live: Json) -> bool:
    """Tell whether an object is the release's. A revision that failed may name one that it never got to own."""
    base = seen.history.base
    was_applied = base is not None and base.head.status not in ("failed", "pending-install")
    return is_owned_by(live, seen.release.id) or (
        was_applied and base is not None and any(each.ref == ref for each in base.content.objects)
    )


def _is_spared(seen: Observation, document: Document, live: Json, purge: bool) -> bool:
    kind = document.ref.kind
    is_load_balancer = kind == objects.SERVICE and dig(live, "spec", "type") == "LoadBalancer"
    is_worth_keeping = kind == objects.SECRET or (purge and (kind.is_custom or is_load_balancer))
    holds_state = is_worth_keeping or bool(holds_data(seen, document.ref))
    return (holds_state and not seen.release.allow_data_loss) or asks_to_be_kept(live) or asks_to_be_kept(document.body)


def _claims_of_stateful_sets(
    seen: Observation, documents: Iterable[Document], lasting_only: bool = False
) -> list[ObjectRef]:
    claims: list[ObjectRef] = []
    for document in (each for each in documents if each.ref.kind == objects.STATEFUL_SET):
        body = seen.live.get(document.ref, document.body)
        if not (lasting_only and takes_its_claims_along(body)):
            claims += template_claims(document.ref, body, seen.existing_claims)
    return claims
