"""Find the changes after which a workload no longer has the data that it had, although nothing is deleted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from reckoner_ng.model import objects
from reckoner_ng.model.objects import Document, Json, ObjectRef, dig
from reckoner_ng.model.records import Record
from reckoner_ng.model.report import Code
from reckoner_ng.model.uses import (
    FOLDERS,
    Use,
    Via,
    containers_of,
    may_run_pods,
    ordinals,
    pod_spec,
    stores_of,
    template_claims,
)
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.data.data_holders import holds_data
from reckoner_ng.remediation.data.storage_requests import storage_field
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Method, Observation

_TO_GO_ON = "If you have moved the data, or do not need it, set allow_data_loss for this one change."
_TO_ROLL_BACK = "To go back all the same, set allow_data_loss in the course, or run `helm rollback`."


@dataclass(frozen=True)
class _Runner:
    """One version of a workload."""

    ref: ObjectRef
    body: Json

    @cached_property
    def mounts(self) -> list[Use]:
        """Return how it takes its storage. A StatefulSet with no replicas has those of its first all the same."""
        body = self.body if ordinals(self.body) else {**self.body, "spec": {**self.body["spec"], "replicas": 1}}
        return stores_of(self.ref, body)

    @cached_property
    def claims(self) -> list[ObjectRef]:
        return list(dict.fromkeys(each.ref for each in self.mounts))

    @cached_property
    def containers(self) -> dict[str, Json]:
        return {str(each.get("name")): each for each, is_init in containers_of(self.ref.kind, self.body) if not is_init}

    @property
    def programs(self) -> set[str]:
        """Return the names of its images, without registry and tag."""
        images = (str(each.get("image")).partition("@")[0] for each in self.containers.values())
        return {each.rpartition("/")[2].partition(":")[0] for each in images}


def data_at_risk(seen: Observation) -> Iterator[Finding]:
    if seen.release.allow_data_loss:
        return
    before, after = _before(seen), _runners(seen.wanted.objects)
    newcomers = [each for ref, each in after.items() if ref not in before]
    mounted = {claim for each in after.values() for claim in each.claims}
    for ref, old in before.items():
        had = [each for each in old.mounts if _has_data(seen, ref, each) and not (each.is_read_only or each.is_init)]
        heir = after.get(ref) or next((each for each in newcomers if had and _succeeds(old, each)), None)
        if heir is None:
            continue
        lost = (
            _lost_in_place(old, heir, had, mounted)
            if ref in after
            else [each for each in had if each.ref not in mounted]
        )
        instead = [claim for claim in heir.claims if claim not in old.claims]
        if lost and not _is_a_return(seen, instead):
            yield _finding(seen, old, heir, lost, instead)
    yield from _replaced_resources(seen)


def claims_left(seen: Observation) -> dict[ObjectRef, ObjectRef]:
    """Return the claims that no workload of the release will use any more, each with the one that did."""
    after = _runners(seen.wanted.objects).values()
    existing = seen.existing_claims
    used = {claim for each in after for claim in (*each.claims, *template_claims(each.ref, each.body, existing))}
    return {
        claim: ref
        for ref, old in _before(seen).items()
        for claim in (*old.claims, *template_claims(ref, old.body, existing))
        if claim in existing and claim not in used
    }


def _source(seen: Observation) -> Record | None:
    """Return the revision that the change starts from."""
    return seen.history.base if seen.method is Method.REINSTALL else seen.base


def _before(seen: Observation) -> dict[ObjectRef, _Runner]:
    """Return the workloads as they were deployed, and those that are adopted as they are."""
    source = _source(seen)
    stored = _runners(each for each in (source.content.objects if source else ()) if each.ref not in seen.leaving)
    known = {each.ref for each in seen.history.stored}
    adopted = (ref for ref in _runners(seen.wanted.objects) if ref in seen.live and ref not in known)
    return stored | {ref: _Runner(ref, seen.live[ref]) for ref in adopted if pod_spec(ref.kind, seen.live[ref])}


def _runners(documents: Iterable[Document]) -> dict[ObjectRef, _Runner]:
    """Pick the workloads that last. A Job is done with its data when it ends."""
    lasting = (each for each in documents if may_run_pods(each.ref.kind) and each.ref.kind != objects.JOB)
    return {each.ref: _Runner(each.ref, each.body) for each in lasting if pod_spec(each.ref.kind, each.body)}


def _has_data(seen: Observation, user: ObjectRef, use: Use) -> bool:
    body = seen.live.get(use.ref)
    if body is None:
        return use.ref in seen.unseen_claims or (use.ref.kind in FOLDERS and user in seen.live)
    return dig(body, "status", "phase") != "Pending" and not objects.is_terminating(body)


def _lost_in_place(old: _Runner, new: _Runner, had: list[Use], mounted: set[ObjectRef]) -> list[Use]:
    """Return the mounts whose data a workload that stays will not find again."""
    gains = [each for each in new.mounts if each.ref not in old.claims]
    own = template_claims(new.ref, new.body, old.claims)
    is_scaled = ordinals(old.body).start == ordinals(new.body).start or not gains
    lost = []
    for use in had:
        again = [each for each in new.mounts if each.ref == use.ref]
        if use.via is Via.UNMOUNTED:
            is_lost = not again and bool(gains) and not (use.ref in own and is_scaled)
        elif any(each.via is not Via.UNMOUNTED for each in again):
            is_lost = _has_shifted(use, again) or _is_displaced(use, old, new)
        elif (use.ref in own and is_scaled and not again) or _has_left(use.container, old, new):
            is_lost = False
        else:  # If another workload takes the claim and nothing fills its place, the job has moved with the data.
            is_lost = bool(again) or use.ref not in mounted or any(each.place == use.place for each in gains)
        if is_lost:
            lost.append(use)
    return lost


def _has_shifted(use: Use, again: list[Use]) -> bool:
    """Tell whether the same path now shows another folder of the claim."""
    folders = {each.sub_path.strip("/") for each in again if each.place.rstrip("/") == use.place.rstrip("/")}
    return bool(folders) and use.sub_path.strip("/") not in folders


def _is_displaced(use: Use, old: _Runner, new: _Runner) -> bool:
    """Tell whether a path now shows another volume, as two claims have swapped or only a helper keeps the claim."""
    mounts = dig(new.containers.get(use.container), "volumeMounts", default=[])
    there = {each.ref for each in new.mounts if (each.container, each.place) == (use.container, use.place)}
    if use.ref in there or not any(dig(each, "mountPath") == use.place for each in mounts):
        return False
    again = (each for each in new.mounts if each.ref == use.ref)
    is_left_to_helpers = all(each.container != use.container and (each.is_init or each.is_read_only) for each in again)
    return is_left_to_helpers or not there.isdisjoint(old.claims)


def _has_left(container: str, old: _Runner, new: _Runner) -> bool:
    return container not in new.containers and new.containers.keys() <= old.containers.keys()


def _succeeds(old: _Runner, new: _Runner) -> bool:
    """Tell whether a new workload takes the place of one that goes."""
    is_same_program = not old.programs.isdisjoint(new.programs)
    places = {each.place or each.template for each in old.mounts} - {""}
    if any(each not in old.claims for each in new.claims):
        return is_same_program or any((each.place or each.template) in places for each in new.mounts)
    mounts = (mount for each in new.containers.values() for mount in dig(each, "volumeMounts", default=[]))
    is_alike = old.ref.name == new.ref.name or any(dig(each, "mountPath") in places for each in mounts)
    return is_same_program and (is_alike or old.ref.kind == new.ref.kind)


def _is_a_return(seen: Observation, instead: list[ObjectRef]) -> bool:
    """Tell whether the change goes back to what a workload had, from a revision that never worked or added a claim."""
    if _new_claims(seen, instead):
        return False
    if not instead:
        return seen.method is Method.ROLLBACK
    source = _source(seen)
    return source is not None and (source.head.status != "deployed" or seen.history.before_unfinished is not None)


def _new_claims(seen: Observation, stores: list[ObjectRef]) -> list[ObjectRef]:
    return [each for each in stores if each.kind not in FOLDERS and each not in seen.existing_claims]


def _finding(seen: Observation, old: _Runner, heir: _Runner, lost: list[Use], instead: list[ObjectRef]) -> Finding:
    claims = listing(dict.fromkeys(each.ref for each in lost), 3)
    first = lost[0]
    new = _new_claims(seen, instead)
    if first.ref in heir.claims and _has_shifted(first, heir.mounts):
        fate, way_out = f"would find another folder of it at {first.place}", "Keep the subPath as it was"
    elif first.ref in heir.claims and not instead and _is_displaced(first, old, heir):
        fate, way_out = f"would find another volume at {first.place}", "Keep its volumes as they were"
    else:
        fate = f"would start on {listing(new or instead, 3)}" if instead else "would start without it"
        fate += f", which {'is' if len(new) == 1 else 'are'} new and empty" if new else ""
        way_out = f"Keep the name {old.ref.name}" if heir.ref.name != old.ref.name else "Keep its volumes as they were"
        if first.ref.kind not in FOLDERS:
            way_out += f", or have the chart mount {first.ref.name} (often `existingClaim`)"
    who = "but" if heir.ref == old.ref else f"and {seen.name_of(heir.ref)}, which replaces it,"
    message = f"{seen.name_of(old.ref)} has its data in {claims}, {who} {fate}."
    if seen.method is Method.ROLLBACK:
        return Finding(Code.DATA_AT_RISK, message, old.ref, advice=_TO_ROLL_BACK)
    return Finding(Code.DATA_AT_RISK, message, old.ref, advice=f"{way_out}. {_TO_GO_ON}")


def _replaced_resources(seen: Observation) -> Iterator[Finding]:
    """Find a custom resource with storage, such as a database cluster, that gives way to a new one of its kind."""
    source = _source(seen)
    new = [each for each in seen.wanted.objects if each.ref.kind.is_custom and each.ref not in seen.live]
    for old in (each for each in (source.content.objects if source and new else ()) if each.ref in seen.live):
        heir = next((each.ref for each in new if each.ref.kind == old.ref.kind and _asks_for_storage(each)), None)
        if heir and old.ref not in seen.wanted_objects and _asks_for_storage(old) and holds_data(seen, old.ref):
            message = (
                f"{seen.name_of(old.ref)} {holds_data(seen, old.ref)}, "
                f"and {seen.name_of(heir)}, which replaces it, would start empty."
            )
            yield Finding(Code.DATA_AT_RISK, message, old.ref, advice=f"Keep the name {old.ref.name}. {_TO_GO_ON}")


def _asks_for_storage(document: Document) -> bool:
    return bool(storage_field(document.ref.kind, document.body))
