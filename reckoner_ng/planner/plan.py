"""What a run will do. `plan` prints it, and `update` acts on the same plan of each release."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Release, ReleaseId, Target, ValuesSource
from reckoner_ng.model.records import RecordHead
from reckoner_ng.model.report import Action, Change, Code, PlannedHook
from reckoner_ng.planner.order import Graph
from reckoner_ng.planner.sync import SyncState
from reckoner_ng.remediation.decision import Decision, decide
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Method, Observation

NOT_INSTALLED = "it is not installed"


@dataclass(frozen=True, slots=True)
class ReleasePlan:
    release: Target
    head: RecordHead | None = None
    action: Action = Action.NONE
    reason: str = ""
    chart: str = ""
    from_version: str | None = None
    to_version: str | None = None
    from_app_version: str | None = None
    to_app_version: str | None = None
    is_deprecated: bool = False
    tests_due: bool = False  # It is in place, but its tests are still to run.
    decision: Decision = Decision()
    warnings: tuple[str, ...] = ()
    entries: Mapping[ValuesSource, bytes | None] = field(
        default_factory=dict, repr=False
    )  # `values_from` has read these.
    # Only a plan that is shown has the rest. A run meets these things as they come.
    changes: tuple[Change, ...] = ()
    hooks: tuple[PlannedHook, ...] = ()
    waited_out: tuple[Finding, ...] = ()  # These will have passed before the release starts.
    failures: tuple[Finding, ...] = ()  # No flag cures these.
    blocked_by: ReleaseId | None = None
    health: str | None = None  # Only `status` and `doctor` look at this.
    managed_by: str = ""  # This names the controller that deploys the release, if there is no course.

    @property
    def is_skipped(self) -> bool:
        return self.action is Action.NONE and not (self.tests_due or self.decision.restarts)

    @property
    def gets_past_its_faults(self) -> bool:
        is_busy = any(each.code is Code.OPERATION_IN_PROGRESS for each in self.decision.findings)
        return not self.decision.obstacles and not is_busy

    @property
    def will_succeed(self) -> bool:
        return self.gets_past_its_faults and not self.failures and self.blocked_by is None

    def warned(self, *warnings: str) -> "ReleasePlan":
        return replace(self, warnings=tuple(dict.fromkeys((*self.warnings, *warnings))))

    def failed(self, *findings: Finding) -> "ReleasePlan":
        return replace(self, failures=(*self.failures, *findings))


@dataclass(frozen=True, slots=True)
class Plan:
    releases: tuple[ReleasePlan, ...]  # They are in the order of the run.
    pruned: tuple[ReleasePlan, ...] = ()


def plan_from_sync(release: Release, chart: Chart, sync: SyncState) -> ReleasePlan:
    """Decide whether the release is skipped, only restarted or tested, or deployed."""
    plan = ReleasePlan(
        release,
        sync.head,
        reason=sync.reason,
        chart=chart.name,
        from_version=sync.chart_version,
        to_version=chart.version,
        warnings=sync.warnings,
        entries=release.values.entries,
    )
    if sync.is_in_place:
        if sync.restarts_due:
            reason = "another release has changed settings that it reads"
            plan = replace(plan, reason=reason, decision=Decision(restarts=sync.restarts_due))
        return replace(plan, tests_due=release.test and not sync.was_tested)
    is_installed = sync.head is not None and sync.head.status != "uninstalled"
    return replace(plan, action=Action.UPGRADE if is_installed else Action.INSTALL)


def plan_from_observation(plan: ReleasePlan, seen: Observation, *, hooks_have_run: bool = False) -> ReleasePlan:
    """Decide how the release is deployed or uninstalled, and what is repaired first."""
    last, base = seen.history.last, seen.history.base
    plan = replace(plan, head=seen.history.head, decision=decide(seen, hooks_have_run=hooks_have_run))
    if seen.method is not Method.UNINSTALL:
        return replace(
            plan,
            action=seen.method.action,
            from_version=base.content.chart_version if base else None,
            from_app_version=(base and base.content.app_version) or None,
            to_app_version=seen.wanted.app_version or None,
            is_deprecated=seen.wanted.is_deprecated,
        )
    if last is None:
        return replace(plan, action=Action.NONE, reason=NOT_INSTALLED)
    content = last.content
    return replace(plan, action=Action.UNINSTALL, chart=content.chart_name, from_version=content.chart_version)


def make_plan(graph: Graph, plans: Iterable[ReleasePlan]) -> Plan:
    """Put the releases in the order of the run, and block those that come after one that fails."""
    given = {each.release.id: each for each in plans}
    ordered: dict[ReleaseId, ReleasePlan] = {}
    for release, earlier in graph.items():
        cause = next((each for each in earlier if not ordered[each].will_succeed), None)
        ordered[release] = replace(given[release], blocked_by=cause) if cause else given[release]
    return Plan(tuple(ordered.values()))
