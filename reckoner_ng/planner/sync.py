"""Tell whether a release is in place, so that `update` may skip it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from reckoner_ng.model.course import Target
from reckoner_ng.model.objects import Json, ObjectRef, annotation, other_owner
from reckoner_ng.model.records import Content, Damage, RecordHead
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.fingerprint import Inputs, Match, match, read_mark
from reckoner_ng.readiness.rules import MISSING
from reckoner_ng.readiness.verdict import Tracked, Verdict, inventory
from reckoner_ng.remediation import restarts
from reckoner_ng.remediation.crds.rules import crd_faults, crd_warnings, due_crds
from reckoner_ng.remediation.faults.damaged_records import is_tolerated, warning_of
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Observation


class Drift(NamedTuple):
    ref: ObjectRef
    live: Json
    expected: Json


@dataclass(frozen=True, slots=True)
class SyncState:
    """Whether a release is in place. Each look, from the cheapest to the dearest, refines it."""

    head: RecordHead | None
    inputs: Match = Match.DIFFERENT
    is_in_place: bool = False
    reason: str = ""  # This says why it is not in place.
    chart_version: str | None = None
    objects: tuple[Tracked, ...] = ()
    was_tested: bool = False
    needs_mark: bool = False
    has_faulty_object: bool = False  # Its inputs are the same, but an object is missing or not ready.
    scaled_by_hand: tuple[Finding, ...] = ()
    drifts: tuple[Drift, ...] = ()
    restarts_due: tuple[restarts.Restart, ...] = ()  # Other releases have asked for these.
    warnings: tuple[str, ...] = ()


def judge_mark(head: RecordHead | None, inputs: Inputs, *, can_mark: bool) -> SyncState:
    mark = read_mark(head) if head else None
    if head and not can_mark:
        return SyncState(head, reason="with Helm's sql driver, reckoner-ng cannot tell whether it is up to date")
    verdict, reason = match(head, mark, inputs)
    state = SyncState(head, verdict, verdict is Match.SAME, reason)
    if mark is None:
        return state
    return replace(state, chart_version=mark.chart_version, objects=mark.objects, was_tested=mark.tested)


def is_made_from(head: RecordHead, inputs: Inputs) -> bool:
    """Tell whether a run of ours has finished this revision from the same chart and values."""
    mark = read_mark(head)
    return mark is not None and match(head, mark, inputs)[0] is not Match.DIFFERENT


def deploy_anyway(state: SyncState) -> SyncState:
    if state.head is None or state.head.status != "deployed":
        return state
    return replace(state, is_in_place=False, reason="plot deploys every selected release")


def judge_rendering(state: SyncState, stored: Content, *, is_same: bool) -> SyncState:
    state = replace(state, chart_version=stored.chart_version)
    if not is_same:
        return state
    objects = inventory(stored.objects)
    return replace(state, inputs=Match.SAME, is_in_place=True, reason="", objects=objects, needs_mark=True)


def judge_objects(
    state: SyncState, release: Target, unready: Mapping[ObjectRef, Verdict], own: Mapping[ObjectRef, Json | None]
) -> SyncState:
    """Judge by the release's `own` live objects. `unready` may also name those of its `ready_when`."""
    for ref, verdict in unready.items():
        if release.wait or (verdict == MISSING and ref in own):
            return replace(state, is_in_place=False, has_faulty_object=True, reason=f"{ref} {verdict.reason}")
    for ref, body in own.items():
        if owner := other_owner(body or {}, release.id):
            return replace(state, is_in_place=False, reason=f"{ref} belongs to {owner}")
        if release.restart_on_change and annotation(body or {}, restarts.NOTE):
            return replace(state, is_in_place=False, reason=f"a run has left the restart of {ref} unfinished")
    due = (restarts.Restart(ref, asked) for ref, body in own.items() if (asked := restarts.asked_of(ref, body)))
    return replace(state, restarts_due=tuple(due)) if release.restart_on_change else state


def judge_scaling(state: SyncState, scaled_by_hand: tuple[Finding, ...]) -> SyncState:
    """Note what was scaled by hand. That may have a reason, so alone it does not make `update` deploy."""
    warnings = (*state.warnings, *(each.as_warning() for each in scaled_by_hand))
    return replace(state, scaled_by_hand=scaled_by_hand, warnings=warnings)


def judge_damage(state: SyncState, release: Target, damaged: tuple[Damage, ...]) -> SyncState:
    if faults := [each.ref for each in damaged if not is_tolerated(each, release.remediation)]:
        return SyncState(state.head, reason=f"{faults[0]} is damaged", chart_version=state.chart_version)
    return replace(state, warnings=(*state.warnings, *map(warning_of, damaged)))


def judge_crds(state: SyncState, seen: Observation) -> SyncState:
    if due := due_crds(seen):
        reason = f"{due[0].ref} {'is missing' if due[0].is_missing else 'differs from the one in the chart'}"
        return replace(state, is_in_place=False, reason=reason)
    if fault := next(crd_faults(seen), None):
        return replace(state, is_in_place=False, reason=f"{fault.ref} differs from the one in the chart")
    return replace(state, needs_mark=True, warnings=(*state.warnings, *crd_warnings(seen)))


def judge_drift(state: SyncState, drifts: tuple[Drift, ...], warnings: tuple[str, ...]) -> SyncState:
    state = replace(state, drifts=drifts, warnings=(*state.warnings, *warnings))
    if not drifts:
        return state
    drifted = listing((each.ref for each in drifts), 3)
    return replace(state, is_in_place=False, reason=f"{drifted} drifted")
