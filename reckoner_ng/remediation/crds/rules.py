"""Say which of the chart's CRDs are written before Helm runs, and which are faults or warnings."""

import contextlib
from collections.abc import Iterator
from typing import Any

from reckoner_ng.helm_yaml.values import steps_of
from reckoner_ng.model.course import CrdPolicy
from reckoner_ng.model.objects import Json, Kind, by_ref, other_owner
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import listing, sentence
from reckoner_ng.remediation.crds.needs import need_of
from reckoner_ng.remediation.crds.state import CrdState
from reckoner_ng.remediation.findings import Finding, Remedy, refusal
from reckoner_ng.remediation.messages import unknown_fields
from reckoner_ng.remediation.observation import Method, Observation, Trial
from reckoner_ng.remediation.steps import UpgradeCrd

_CANNOT_BE_JUDGED_YET = (Code.REJECTED, Code.REMOVED_API, Code.UNMERGEABLE, Code.IMMUTABLE_FIELD, Code.OUTDATED_CRD)
_MIGRATE = "Rewrite its objects in a version that stays, and take the old one out of its status.storedVersions."


def due_crds(seen: Observation) -> list[CrdState]:
    """Return those that the release's `crds` key has us write, under every flag."""
    return [each for each in seen.crds if _is_asked_for(seen, each) and not _obstacle(seen, each)]


def crd_faults(seen: Observation) -> Iterator[Finding]:
    for state in seen.crds:
        obstacle, is_asked_for = _obstacle(seen, state), _is_asked_for(seen, state)
        if is_asked_for and not obstacle:
            continue
        if need := need_for(seen, state):
            yield _outdated(seen, state, need)
        elif is_asked_for and state.dropped_versions and not _owner(seen, state):
            yield _outdated(seen, state, "`crds` is set to upgrade")
        elif is_asked_for and not _owner(seen, state) and not _is_optional(seen):
            message = f"{state.ref}, from the chart's crds/, cannot be applied: {obstacle}"
            advice = "Correct the cause, or have the CRD applied elsewhere and set `crds: skip`."
            yield Finding(Code.REJECTED, message, state.ref, advice=advice)


def dropped_fields(seen: Observation) -> Iterator[Finding]:
    """Find the custom resources of which the server would drop a part. It only warns a client-side Helm of that."""
    for ref, trial in seen.trials.items() if seen.method is not Method.ROLLBACK else ():
        if ref.kind.is_custom and ref in seen.wanted_objects and not trial.is_refusal:
            body = seen.wanted_objects[ref].body
            if paths := [path for path in unknown_fields(trial.warnings) if _has_content(body, path)]:
                yield Finding(
                    Code.OUTDATED_CRD,
                    f"{ref} sets {listing(paths, 3)}, which its CRD in the cluster does not know, and drops.",
                    ref,
                    advice="Upgrade the CRD: if another chart has it in crds/, set `crds: upgrade` for that release, "
                    "and list it in depends_on. If the field is a mistake, correct it.",
                )


def _has_content(body: Json, path: str) -> bool:
    """Tell whether dropping a field loses anything. A key with a dot in it cannot be followed, and counts."""
    value: Any = body
    with contextlib.suppress(LookupError, TypeError):
        for step in steps_of(path):
            value = value[step]
    return value not in (None, "", {}, []) and path.partition(".")[0] not in ("metadata", "status")


def crd_warnings(seen: Observation) -> Iterator[str]:
    if seen.may_render_later:
        yield f"The chart does not render yet, and will be checked again once its CRDs are created. {seen.render_error}"
    faulty = {each.ref for each in crd_faults(seen)}
    left = []
    for state in (each for each in seen.crds if each.ref not in faulty):
        if state.is_missing and state.refusal:
            yield f"{state.ref} is missing, and cannot be created: {sentence(state.refusal)}"
        elif state.differs and (owner := _owner(seen, state)):
            yield f"{state.ref} differs from the chart's. It belongs to the release {owner}, and is left alone."
        elif state.differs and not _is_asked_for(seen, state):
            left.append(state.ref.name)
    if left:
        subject = f"The CRD {left[0]} differs" if len(left) == 1 else f"The CRDs {listing(left, 4)} differ"
        yield f"{subject} from the chart's, so newer fields may be dropped. Set `crds: upgrade` to apply the chart's."


def without_consequences(seen: Observation, findings: list[Finding]) -> list[Finding]:
    """Drop what the API server says of an object whose CRD is still to change."""
    outdated = {each.ref for each in findings if each.code is Code.OUTDATED_CRD}
    changing = [*due_crds(seen), *(each for each in seen.crds if each.ref in outdated)]
    kinds: set[Kind] = {each.kind for each in changing}
    return [
        each for each in findings if not (each.ref and each.ref.kind in kinds and each.code in _CANNOT_BE_JUDGED_YET)
    ]


def _is_asked_for(seen: Observation, state: CrdState) -> bool:
    upgrades = seen.release.crds is CrdPolicy.UPGRADE
    return state.is_missing or (upgrades and (state.differs or state.has_other_metadata))


def _is_optional(seen: Observation) -> bool:
    """Tell whether the release can do without writing a CRD.

    Helm's upgrade needs no right to create CRDs, and so the default does not either.
    """
    return seen.release.crds is CrdPolicy.CREATE and seen.method is Method.UPGRADE


def _owner(seen: Observation, state: CrdState) -> str:
    return "" if state.is_missing else other_owner(state.live or {}, seen.release.id)


def _obstacle(seen: Observation, state: CrdState) -> str:
    if owner := _owner(seen, state):
        return f"it belongs to the release {owner}"
    if not state.is_missing and state.dropped_versions:
        return f"the chart's CRD drops {listing(state.dropped_versions)}, in which objects may be stored"
    return state.refusal


def need_for(seen: Observation, state: CrdState) -> str:
    """Say which of the chart's objects cannot do with the live CRD, if any."""
    if state.live is None or not state.differs:
        return ""
    hooks = (hook.document for hook in seen.due_hooks)
    for ref, document in by_ref([*seen.wanted.objects, *hooks]).items():
        trial = seen.trials.get(ref, Trial())
        if ref.kind == state.kind and (need := need_of(document, state.live, state.document.body, trial.rejected)):
            return f"{ref} needs the chart's version: the one in the cluster {need}"
    return ""


def _outdated(seen: Observation, state: CrdState, why: str) -> Finding:
    message = f"{state.ref} differs from the one in the chart's crds/, and {why}."
    obstacle = _obstacle(seen, state)
    if not obstacle:
        what = f"{state.ref} for the whole cluster"
        force = Remedy(
            UpgradeCrd(state), f"upgrades {what}; its objects stay", f"upgraded {what}; its objects were kept"
        )
        return Finding(Code.OUTDATED_CRD, message, state.ref, force=force)
    advice = _MIGRATE if state.dropped_versions else "Ask someone who has the right to upgrade the CRD, and run again."
    if owner := _owner(seen, state):
        advice = f"Upgrade the release {owner} first, and list it in depends_on."
    return Finding(Code.OUTDATED_CRD, message, state.ref, force=refusal(obstacle), advice=advice)
