"""Some faults come only with what Helm changes. They are repaired during the wait, and a plan foresees them."""

from dataclasses import replace

from reckoner_ng.remediation import rollouts
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.observation import Observation


def decide_while_waiting(seen: Observation, *, has_timed_out: bool) -> Decision:
    """`seen` holds no history, and only the objects that are unready."""
    findings = (*rollouts.paused_deployments(seen), *rollouts.held_by_old_pods(seen, has_timed_out=has_timed_out))
    return Decision(seen.release.remediation, findings)


def with_faults_after_helm(decision: Decision, seen: Observation) -> Decision:
    """Add what `decide_while_waiting` is going to find."""
    if decision.obstacles:
        return decision  # The run will not get that far.
    return replace(decision, findings=(*decision.findings, *rollouts.held_after_helm(seen)))
