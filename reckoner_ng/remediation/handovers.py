"""Decide which objects pass from one release of a course to another.

The release that drops an object only keeps Helm from deleting it. The release that renders it hides it in the old
manifest, and changes its owner. So neither waits for the other, and each can tell from the cluster alone how far a
killed run has got.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Protocol

from reckoner_ng.model import objects
from reckoner_ng.model.course import ReleaseId, Remediation, Target
from reckoner_ng.model.objects import Document, Json, ObjectRef, annotation, by_ref, is_owned_by, other_owner, ownership
from reckoner_ng.model.records import Content, Rendering
from reckoner_ng.model.report import Code
from reckoner_ng.model.uses import template_claims
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.merging import trees
from reckoner_ng.remediation.merging.update import Update
from reckoner_ng.remediation.observation import Method, ObjectMove, Observation
from reckoner_ng.remediation.patches import as_helm_sends, as_stored
from reckoner_ng.remediation.steering import REPLICAS, count_of

MOVED_FROM = "reckoner-ng/moved-from"
_SERVING = objects.WORKLOADS | {objects.SERVICE}


class Prospect(NamedTuple):
    """What another release of the course is going to consist of."""

    objects: frozenset[ObjectRef] | None = None  # With None, it stays as it is stored.
    hooks: frozenset[ObjectRef] = frozenset()
    is_selected: bool = True
    doubt: str = ""  # It is due to change, and does not render for this reason.

    @classmethod
    def of(cls, content: Content) -> "Prospect":
        return cls(frozenset(by_ref(content.objects)), frozenset(hook.document.ref for hook in content.hooks))


class Peers(Protocol):
    """The other releases of a run. They are asked only about an object that is dropped, shared or another's."""

    @property
    def is_undo(self) -> bool: ...

    def sharing(self, release: ReleaseId, render: Callable[[], Rendering]) -> Rendering:
        """Render a release, so that it need not be rendered for the others, not even meanwhile."""

    def possible_takers(self, giver: ReleaseId, refs: Collection[ObjectRef]) -> Mapping[ReleaseId, Prospect]: ...

    def prospect_of(self, owner: ReleaseId) -> Prospect | None:
        """Return None for a release that is not the course's."""

    def others(self, release: ReleaseId) -> Mapping[ReleaseId, tuple[Target, bool]]:
        """Return the other releases in its cluster, each with whether it is selected."""


class StoredObject(NamedTuple):
    """What another release's records say of one object."""

    is_installed: bool = False
    is_current: bool = False  # Its deployed or its last revision has the object.
    document: Document | None = None  # This may be from an older revision.


LookUp = Callable[[ReleaseId, ObjectRef], StoredObject]


def with_handovers(seen: Observation, peers: Peers | None, look_up: LookUp) -> Observation:
    """Show the objects as they will be: one that leaves is gone, and one that arrives is already the release's."""
    if seen.rendering is None or not seen.history.writable:
        return seen
    arriving = dict(_arrivals(seen, peers, look_up)) if peers else {}
    leaving, takers = _departures(seen, peers, look_up, arriving)
    undecided = tuple(_undecided(seen, takers, leaving))
    if not (arriving or leaving):
        return replace(seen, undecided_moves=undecided) if undecided else seen
    own = {each.ref for each in (*seen.history.stored, *seen.wanted.objects)}
    stateful_sets = (ref for ref in leaving if ref.kind == objects.STATEFUL_SET and ref in seen.live)
    claims = {claim for ref in stateful_sets for claim in template_claims(ref, seen.live[ref], seen.live)} - own
    live = {ref: body for ref, body in seen.live.items() if ref not in leaving and ref not in claims}
    owner = ownership(seen.release.id)
    owned = {ref: {**live[ref], "metadata": _with_entries(live[ref]["metadata"], owner)} for ref in arriving}
    return replace(
        seen,
        live=live | owned,
        rendering=_without(seen.rendering, seen, leaving),
        former_owners={ref: owner for ref, owner in seen.former_owners.items() if ref not in arriving},
        arriving=arriving,
        leaving=leaving,
        undecided_moves=undecided,
    )


def undecided_moves(seen: Observation) -> Iterator[Finding]:
    yield from seen.undecided_moves


def handover_warnings(seen: Observation) -> Iterator[str]:
    for taker in dict.fromkeys(each.taker for each in seen.leaving.values() if each.is_put_off):
        names = listing(seen.name_of(ref) for ref, each in seen.leaving.items() if each.taker == taker)
        yield f"{taker} is not selected. It takes over {names} when it is next deployed, and until then nothing does."


def with_advice_for_move(seen: Observation, finding: Finding) -> Finding:
    """Keep the report from suggesting a run of this release alone, in which nothing would move."""
    flag = next((each for each in (Remediation.FORCE, Remediation.PURGE) if finding.remedy(each).step), None)
    if flag is None or seen.method is Method.ROLLBACK or not any(each.is_due for each in seen.arriving.values()):
        return finding
    advice = f"To accept that, set `remediation: {flag}` for this release, and run the same command again."
    return replace(finding, advice=advice, has_outlasted_flags=True)


def is_taken_over(seen: Observation) -> bool:
    """Tell whether a release goes while all its workloads live on. Its delete hooks would then clear away too much."""
    staying = (
        ref for ref in seen.base_objects if ref in seen.live and not other_owner(seen.live[ref], seen.release.id)
    )
    has_given_workloads = any(ref.kind in objects.WORKLOADS for ref in seen.leaving)
    return has_given_workloads and not any(ref.kind in objects.WORKLOADS for ref in staying)


def due_handovers(seen: Observation) -> dict[ObjectRef, ObjectMove]:
    """Return the moves that the release carries out or finishes, with the live values that its rendering has got."""
    due = {ref: each for ref, each in seen.leaving.items() if each.is_due}
    for ref, each in seen.arriving.items():
        written = each.written and seen.wanted_objects[ref]
        due[ref] = replace(each, written=written, spared=seen.left_to_controllers.get(ref, ()))
    return due


def handover_patch(handover: ObjectMove, live: Json) -> Json:
    """Return the one write that moves an object."""
    patch: Json = {}
    if handover.written:
        update = Update(
            as_stored(handover.before), as_helm_sends(handover.written, handover.taker), live, spared=handover.spared
        )
        patch = update.patch_to(update.wanted)
    owner = ownership(handover.taker)
    owner["annotations"][MOVED_FROM] = str(handover.giver)
    return {**patch, "metadata": _with_entries(patch.get("metadata", {}), owner)}


def _arrivals(seen: Observation, peers: Peers, look_up: LookUp) -> Iterator[tuple[ObjectRef, ObjectMove]]:
    release, base = seen.release.id, seen.history.base
    deployed = {each.ref for each in base.content.objects} if base and base.head.status == "deployed" else set()
    for ref, wanted in seen.wanted_objects.items():
        live = seen.live.get(ref, {})
        origin = _named(annotation(live, MOVED_FROM), release)
        if owner := _named(seen.former_owners.get(ref) or other_owner(live, release), release):
            if _gives_up(owner, ref, peers, look_up, was_ours=origin == release):
                before = look_up(owner, ref).document
                first = wanted if before and _must_be_written_first(seen, before, wanted, live) else None
                yield ref, ObjectMove(owner, release, before, is_due=True, written=first)
        elif origin and is_owned_by(live, release) and ref not in deployed:  # The owner has been changed already.
            was_given_back = peers.is_undo and peers.prospect_of(origin) is not None  # The giver may be gone by now.
            if before := look_up(origin, ref).document or (wanted if was_given_back else None):
                yield ref, ObjectMove(origin, release, before)


def _gives_up(owner: ReleaseId, ref: ObjectRef, peers: Peers, look_up: LookUp, *, was_ours: bool) -> bool:
    prospect = peers.prospect_of(owner)
    if prospect is None:  # A run may have been killed before the release that took it from us had a record.
        return was_ours and not look_up(owner, ref).is_installed
    if prospect.objects is None:
        return not look_up(owner, ref).is_current
    return ref not in prospect.objects and ref not in prospect.hooks


def names_in_text(text: str, refs: Collection[ObjectRef]) -> frozenset[ObjectRef]:
    """Pick the objects whose kind and name are spelled out in the templates and values of a chart."""
    kinds = set(re.findall(r"""kind["']?: *["']?(\w+)""", text))
    names = set(re.findall(r"""[nN]ame(?:Override)?["']?: *["']?([\w.:-]+)["']? *(?:$|[,}#])""", text, re.MULTILINE))
    return frozenset(ref for ref in refs if ref.kind.name in kinds and ref.name in names)


def _must_be_written_first(seen: Observation, before: Document, after: Document, live: Json) -> bool:
    """Client-side, Helm merges into an object that it adopts, and removes nothing. The mixture may not even be valid.

    Where a hook has to come first, the old fields are removed after Helm instead.
    """
    # A Secret's values may differ in Helm's own rendering, and of a CRD only the metadata is read.
    if seen.wanted.server_side or after.ref.kind in (objects.SECRET, objects.CRD):
        return False
    if seen.wanted.hooks_for(seen.method.hook_events[0]) and after.ref.kind in objects.POD_RUNNERS:
        return False
    merged, replaced = (Update(old, after.body, live).wanted for old in (None, before.body))
    return any(trees.differences(merged, replaced))


def _departures(
    seen: Observation, peers: Peers | None, look_up: LookUp, arriving: Collection[ObjectRef]
) -> tuple[dict[ObjectRef, ObjectMove], Mapping[ReleaseId, Prospect]]:
    """Return what leaves the release, and the prospect of each release that was asked."""
    release = seen.release.id
    goes_back = seen.method is Method.ROLLBACK or bool(peers and peers.is_undo)
    leaving, open_refs = {}, []
    for ref, document in _may_leave(seen, arriving).items():
        live = seen.live.get(ref, {})
        origin, owner = _named(annotation(live, MOVED_FROM), release), _named(other_owner(live, release), release)
        is_dropped = ref not in seen.wanted_objects
        if is_dropped and owner and origin == release:
            leaving[ref] = ObjectMove(release, owner, document)
        elif is_dropped and goes_back and origin and not owner and (stored := look_up(origin, ref)).is_installed:
            written = None if ref.kind == objects.CRD else stored.document
            spared = (REPLICAS,) if written and count_of(written.body) is None else ()
            leaving[ref] = ObjectMove(release, origin, document, is_due=True, written=written, spared=spared)
        else:
            open_refs.append((ref, document, owner))
    takers = peers.possible_takers(release, [ref for ref, _, _ in open_refs]) if peers and open_refs else {}
    for ref, document, owner in open_refs:
        for taker, prospect in takers.items():
            if ref in (prospect.objects or ()) and (owner is None or owner[1:] == taker[1:]):
                is_ours = is_owned_by(seen.live.get(ref, {}), release)
                handover = ObjectMove(release, taker, document, is_put_off=is_ours and not prospect.is_selected)
                leaving.setdefault(ref, replace(handover, has_owner=is_ours or bool(owner)))
    return leaving, takers


def _may_leave(seen: Observation, arriving: Collection[ObjectRef]) -> dict[ObjectRef, Document]:
    """Return what Helm or we would delete, and what a rollback would take back from a release that renders it now.

    What is missing counts too: the other release may create it before our Helm deletes it by its name.
    """
    release, base = seen.release.id, seen.base or seen.history.base
    listed = by_ref(base.content.objects if base else ())
    dropped = {
        each.ref: each
        for each in seen.history.stored
        if each.ref not in seen.wanted_objects
        if each.ref in listed or is_owned_by(seen.live.get(each.ref, {}), release)
    }
    if seen.method is not Method.ROLLBACK:
        return dropped
    regained = (seen.wanted_objects.keys() & seen.live.keys()) - seen.base_objects.keys() - set(arriving)
    return dropped | {ref: each for ref, each in seen.wanted_objects.items() if ref in regained}


def _undecided(
    seen: Observation, takers: Mapping[ReleaseId, Prospect], leaving: Collection[ObjectRef]
) -> Iterator[Finding]:
    """Stop while it is unknown who takes an object.

    A mistake in the new release's chart must not take down what was about to move there.
    """
    release = seen.release.id
    if seen.method is Method.ROLLBACK:
        return
    for taker, prospect in ((taker, prospect) for taker, prospect in takers.items() if prospect.doubt):
        at_stake = [
            seen.name_of(ref)
            for ref in _may_leave(seen, ())
            if ref.kind in _SERVING and ref not in leaving and is_owned_by(seen.live.get(ref, {}), release)
            if taker.namespace in (ref.namespace, release.namespace)
        ]
        if at_stake:
            advice = f"Correct {taker} first" if prospect.is_selected else f"Select {taker} too"
            yield Finding(
                Code.REJECTED,
                f"{listing(at_stake)} would be deleted, and may be meant to move to {taker}, which does not render.",
                advice=f"{advice}, or set `enabled: false` for it.",
                evidence=tuple(prospect.doubt.splitlines()[:3]),
            )
            return


def _without(rendering: Rendering, seen: Observation, leaving: Collection[ObjectRef]) -> Rendering:
    if seen.wanted_objects.keys().isdisjoint(leaving):
        return rendering
    staying = tuple(each for each in rendering.content.objects if each.ref not in leaving)
    return replace(rendering, content=replace(rendering.content, objects=staying))


def _with_entries(metadata: Json, more: Json) -> Json:
    return metadata | {name: {**(metadata.get(name) or {}), **entries} for name, entries in more.items()}


def _named(text: str, beside: ReleaseId) -> ReleaseId | None:
    """Read `namespace/name` as a release in the same cluster."""
    namespace, _, name = text.partition("/")
    return beside._replace(namespace=namespace, name=name) if namespace and name else None
