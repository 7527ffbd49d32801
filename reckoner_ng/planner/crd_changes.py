"""This module lists what a deployment will do to the CRDs of the chart's `crds/`."""

from reckoner_ng.model.objects import Json, dig
from reckoner_ng.model.report import Change
from reckoner_ng.planner.diff import unified_diff
from reckoner_ng.remediation.crds.rules import due_crds
from reckoner_ng.remediation.crds.state import CrdState
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.steps import UpgradeCrd


def crd_changes(seen: Observation, decision: Decision, *, with_diffs: bool) -> tuple[Change, ...]:
    repaired = [each.step.crd for each in decision.repairs if isinstance(each.step, UpgradeCrd)]
    return tuple(
        Change(
            object=str(state.ref),
            namespace=state.ref.namespace,
            change="add" if state.is_missing else "change",
            diff=_diff(state) if with_diffs else "",
        )
        for state in (*due_crds(seen), *repaired)
    )


def _diff(state: CrdState) -> str:
    if state.live is None or state.is_missing:
        return unified_diff(state.ref, None, state.document.body)
    wanted: Json = state.patch["metadata"]
    live = {
        section: {name: found for name in entries if (found := dig(state.live, "metadata", section, name))}
        for section, entries in wanted.items()
    }
    spec = (state.patched or state.document.body)["spec"] if state.differs else state.live["spec"]
    return unified_diff(state.ref, {"metadata": live, "spec": state.live["spec"]}, {"metadata": wanted, "spec": spec})
