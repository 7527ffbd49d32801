"""A plan is made from observations alone, and the report from the plan."""

from dataclasses import replace
from pathlib import Path

from reckoner_ng.model.chart import Chart
from reckoner_ng.model.records import RecordHead
from reckoner_ng.model.report import Code
from reckoner_ng.planner.order import ordered_graph
from reckoner_ng.planner.plan import ReleasePlan, make_plan, plan_from_observation, plan_from_sync
from reckoner_ng.planner.reports import report_of
from reckoner_ng.planner.results import Fault, ReleaseResult, expected_result, present_result
from reckoner_ng.planner.sync import SyncState
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Method
from tests.support.objects import claim, config_map
from tests.unit.builders import observed, owned, record, ref, release, table

CHART = Chart(Path("/charts/app"), "app", "2.0.0", "c0ffee")
DEPLOYED = RecordHead(3, "deployed")


class CommandLine:
    def name_of(self, release):
        return release.name

    def with_flag(self, release, flag):
        return f"plot {release.name} {flag}"


def planned(seen):
    return plan_from_observation(ReleasePlan(seen.release), seen)


def reported(plan):
    return report_of(expected_result(plan), CommandLine())


@table(
    "sync, has_tests, action, tests_due",
    {
        "no record": (SyncState(None), False, "install", False),
        "only a kept history": (SyncState(RecordHead(3, "uninstalled")), False, "install", False),
        "other inputs": (SyncState(DEPLOYED), True, "upgrade", False),
        "in place": (SyncState(DEPLOYED, is_in_place=True), False, "none", False),
        "in place but never tested": (SyncState(DEPLOYED, is_in_place=True), True, "none", True),
        "in place and tested": (SyncState(DEPLOYED, is_in_place=True, was_tested=True), True, "none", False),
    },
)
def test_whether_a_release_is_skipped_tested_or_deployed(sync, has_tests, action, tests_due):
    plan = plan_from_sync(release(test=has_tests), CHART, sync)
    assert (plan.action, plan.tests_due, plan.to_version) == (action, tests_due, "2.0.0")


@table("flag, ok, repairs", {"notify": ("notify", False, []), "force": ("force", True, ["mark-failed"])})
def test_the_flag_decides_whether_a_stuck_release_gets_through(flag, ok, repairs):
    report = reported(planned(observed(record("pending-upgrade"), flag=flag)))
    [diagnosis] = report.diagnoses
    assert (report.ok, diagnosis.resolved, [each.action for each in report.repairs]) == (ok, ok, repairs)
    assert diagnosis.fix == "Run: plot db force"


def test_the_present_state_resolves_and_repairs_nothing():
    plan = replace(planned(observed(record("pending-upgrade"))), health="ready")
    result = present_result(plan)
    assert (result.ok, result.repairs, [each.is_resolved for each in result.faults]) == (False, (), [False])


def test_an_uninstall_is_planned_with_what_it_keeps():
    data = claim("data")
    seen = observed(record("deployed", data), live=[owned(data)], method=Method.UNINSTALL)
    report = reported(planned(seen))
    assert (report.action, report.kept) == ("uninstall", ("PersistentVolumeClaim data",))


def test_a_failure_blocks_all_that_depends_on_it_and_nothing_else():
    releases = [release("web", ["api"]), release("api", ["db"]), release("db"), release("other")]
    plans = [ReleasePlan(each) for each in releases if each.id.name != "db"]
    plan = make_plan(ordered_graph(releases, releases), [*plans, planned(observed(record("unknown"), flag="notify"))])
    assert [(each.name, each.ok, each.reason) for each in map(reported, plan.releases)] == [
        ("db", False, ""),
        ("api", False, "blocked by db"),
        ("web", False, "blocked by api"),
        ("other", True, "it is up to date"),
    ]


def test_namesakes_in_two_namespaces_stay_apart():
    here = ref(config_map("settings"))
    there = here._replace(namespace="other")
    faults = tuple(Fault(Finding(Code.UNOWNED_OBJECT, f"{each} exists", each)) for each in (here, there))
    report = report_of(ReleaseResult(ReleasePlan(release()), faults=faults, kept=(here, there, here)), CommandLine())
    names = ("ConfigMap shop/settings", "ConfigMap other/settings")
    assert (tuple(each.object for each in report.diagnoses), report.kept) == (names, names)
