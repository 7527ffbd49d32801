"""Stuck records under each flag, and whether their owner is alive or dead."""

from dataclasses import replace

import pytest

from reckoner_ng.model.records import STARTED_LABEL, Started
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.faults.liveness import seconds_until_stale
from reckoner_ng.remediation.faults.stuck_records import choose_method
from reckoner_ng.remediation.observation import Method
from tests.support.objects import changed, job, pod
from tests.unit.builders import NOW, ago, hook, observed, record, table

EVERY_FLAG = pytest.mark.parametrize("flag", ["notify", "force", "purge"])
OURS = {STARTED_LABEL: Started.APPLY.at(3)}
MIGRATE = job("migrate")
HOOKS = [hook(MIGRATE, "pre-upgrade")]
SETUP = pod("setup")


def completed(seconds_ago):
    status = {"conditions": [{"type": "Complete", "status": "True"}], "completionTime": ago(seconds_ago)}
    return changed(MIGRATE, {"status": status})


def ended(phase, *seconds_ago):
    containers = [{"state": {"terminated": {"finishedAt": ago(each)}}} for each in seconds_ago]
    return changed(SETUP, {"status": {"phase": phase, "containerStatuses": containers}})


def outcome(*records, **more):
    """The method, the codes and the repairs."""
    seen = observed(*records, **more)
    method = choose_method(seen)
    decision = decide(replace(seen, method=method))
    return method, [each.code for each in decision.findings], [each.step.action for each in decision.repairs]


@table(
    "status, code, is_purged",
    {
        "a killed uninstall": ("uninstalling", "no-deployed-releases", True),
        "an unknown status": ("unknown", "no-deployed-releases", True),
        "a killed install": ("pending-install", "stale-pending", True),
        "a killed upgrade is serving users": ("pending-upgrade", "stale-pending", False),
        "so is a killed rollback": ("pending-rollback", "stale-pending", False),
    },
)
def test_dead_records(status, code, is_purged):
    in_place = (Method.UPGRADE, [code], ["mark-failed"])
    assert outcome(record(status), flag="notify") == (Method.UPGRADE, [code], [])
    assert outcome(record(status), flag="force") == in_place
    assert outcome(record(status), flag="purge") == ((Method.REINSTALL, [code], ["purge"]) if is_purged else in_place)


@EVERY_FLAG
@table(
    "records, method",
    {
        "not installed": ([], Method.INSTALL),
        "deployed": ([record("deployed")], Method.UPGRADE),
        "failed": ([record("failed")], Method.UPGRADE),
        "uninstalled with its history kept": ([record("uninstalled")], Method.INSTALL_AGAIN),
        "an old revision is pending": ([record("pending-upgrade", revision=2), record("deployed")], Method.UPGRADE),
        "an install whose hook never passed": (
            [record("failed", hooks=[hook(MIGRATE, "post-install")], description='Release "db" failed: timed out')],
            Method.INSTALL_AGAIN,
        ),
    },
)
def test_releases_that_are_not_stuck(flag, records, method):
    assert outcome(*records, flag=flag) == (method, [], [])


@EVERY_FLAG
@table(
    "last, more",
    {
        "a young upgrade": (record("pending-upgrade", age=899), {}),
        "a young install": (record("pending-install", age=1), {}),
        "a young uninstall": (record("uninstalling", age=1), {}),
        "a clock that is ahead of ours": (record("pending-upgrade", age=-60), {}),
        "a longer stale_after": (record("pending-upgrade"), {"settings": {"stale_after": 86400}}),
        "old, but its hook still runs": (record("pending-upgrade", hooks=HOOKS), {"live": [MIGRATE]}),
        "old, but its hook has just passed": (record("pending-upgrade", hooks=HOOKS), {"live": [completed(899)]}),
        "old, but the last container of its hook has just passed": (
            record("pending-upgrade", hooks=[hook(SETUP, "post-upgrade")]),
            {"live": [ended("Succeeded", 3600, 5)]},
        ),
        "old, and the hook that we saw running is gone": (record("pending-install"), {"hook_seen_at": NOW - 899}),
        "stale_after is zero, but we saw its hook running a moment ago": (
            record("pending-install"),
            {"hook_seen_at": NOW - 14, "settings": {"stale_after": 0}},
        ),
        "an old uninstall whose hook still runs": (
            record("uninstalling", hooks=[hook(MIGRATE, "pre-delete")]),
            {"live": [MIGRATE]},
        ),
        "ours, and the Lease is held": (record("pending-upgrade", labels=OURS), {"lease_holder": "ci-7"}),
        "deployed, and the Lease is held": (record("deployed"), {"lease_holder": "ci-7"}),
        "ours, but Leases are forbidden": (record("pending-upgrade", age=1, labels=OURS), {"leases_work": False}),
        "ours, begun without a Lease": (
            record("pending-upgrade", age=1, labels={STARTED_LABEL: Started.UNLEASED.at(3)}),
            {},
        ),
        "our label, copied into a manual upgrade": (record("pending-upgrade", age=1, revision=4, labels=OURS), {}),
        "a manual uninstall of our revision": (record("uninstalling", age=1, labels=OURS), {}),
    },
)
def test_an_operation_that_may_be_alive_is_waited_for(flag, last, more):
    assert outcome(last, flag=flag, **more) == (Method.UPGRADE, ["operation-in-progress"], [])
    decision = decide(observed(last, flag=flag, **more))
    assert decision.awaited
    assert not decision.obstacles


@table(
    "last, more",
    {
        "as old as stale_after": (record("pending-upgrade", age=900), {}),
        "stale_after is zero": (record("pending-upgrade", age=-5), {"settings": {"stale_after": 0}}),
        "its hook has ended": (
            record("pending-upgrade", hooks=HOOKS),
            {"live": [changed(MIGRATE, {"status": {"conditions": [{"type": "Failed", "status": "True"}]}})]},
        ),
        "its hook passed long ago": (record("pending-upgrade", hooks=HOOKS), {"live": [completed(900)]}),
        "its hook has just failed": (
            record("pending-upgrade", hooks=[hook(SETUP, "pre-upgrade")]),
            {"live": [ended("Failed", 1)]},
        ),
        "stale_after is zero, and its hook passed before we came": (
            record("pending-upgrade", hooks=HOOKS),
            {"live": [completed(-1)], "settings": {"stale_after": 0}},
        ),
        "nothing followed the hook that we waited for": (
            record("pending-upgrade"),
            {"hook_seen_at": NOW - 15, "settings": {"stale_after": 0}},
        ),
        "ours, whose hook has just passed": (
            record("pending-upgrade", hooks=HOOKS, labels=OURS),
            {"live": [completed(1)], "hook_seen_at": NOW - 1},
        ),
        "its hook is gone": (record("pending-upgrade", hooks=HOOKS), {}),
        "only a test still runs": (record("pending-upgrade", hooks=[hook(MIGRATE, "test")]), {"live": [MIGRATE]}),
    },
)
def test_an_operation_that_is_dead(last, more):
    assert outcome(last, **more) == (Method.UPGRADE, ["stale-pending"], ["mark-failed"])


def test_the_wait_counts_from_the_last_sign_of_life():
    seen = observed(record("pending-upgrade", hooks=HOOKS), live=[completed(60)])
    assert seconds_until_stale(seen) == 840
    assert decide(seen).awaited[0].message == (
        'Revision 3 has been "pending-upgrade" for 2h. Another Helm may still be working on it; '
        "it will count as abandoned in 14m."
    )


@EVERY_FLAG
@pytest.mark.parametrize("status", ["pending-install", "pending-upgrade", "pending-rollback"])
def test_our_own_dead_operation_is_resumed_at_once(flag, status):
    assert outcome(record(status, age=1, labels=OURS), flag=flag) == (
        Method.UPGRADE,
        ["stale-pending"],
        ["mark-failed"],
    )


@table(
    "flag, step", {"notify": ("notify", "mark-failed"), "force": ("force", "mark-failed"), "purge": ("purge", "purge")}
)
def test_our_own_dead_uninstall_is_no_obstacle(flag, step):
    last = record("uninstalling", age=1, labels={STARTED_LABEL: Started.UNINSTALL.at(3)})
    assert outcome(last, flag=flag)[2] == [step]


@EVERY_FLAG
def test_sql_records_are_deployed_over_but_not_repaired(flag):
    assert outcome(record("failed"), flag=flag, sql=True) == (Method.UPGRADE, [], [])
    assert outcome(record("uninstalling"), flag=flag, sql=True) == (Method.UPGRADE, ["no-deployed-releases"], [])
    [finding] = decide(observed(record("uninstalling"), flag=flag, sql=True)).obstacles
    assert "sql" in finding.force.text


@EVERY_FLAG
def test_nothing_is_repaired_for_a_chart_that_does_not_render(flag):
    _, codes, steps = outcome(record("uninstalling"), flag=flag, rendering=None, render_error="nil pointer")
    assert (codes, steps) == (["no-deployed-releases", "rejected"], [])


def test_notify_gives_the_cause_and_what_each_flag_would_do():
    [finding] = decide(observed(record("uninstalling", age=8040), flag="notify")).obstacles
    assert finding.message == 'Revision 3 has been "uninstalling" for 2h 14m, so Helm refuses to upgrade it.'
    assert finding.force.text == "marks revision 3 failed and upgrades in place; the pods keep running"
    assert finding.purge.text.startswith("uninstalls and reinstalls")


@table(
    "stuck, method, sequel",
    {
        "an install with no hooks": (record("pending-install"), Method.UPGRADE, "upgrades in place"),
        "an install with hooks": (
            record("pending-install", hooks=[hook(MIGRATE, "pre-install")]),
            Method.INSTALL_AGAIN,
            "installs again in place",
        ),
        "before a rollback": (record("pending-upgrade"), Method.ROLLBACK, "rolls back"),
    },
)
def test_a_repair_names_what_helm_does_next(stuck, method, sequel):
    [remedy] = decide(replace(observed(stuck, flag="force"), method=method)).repairs
    assert remedy.text.startswith(f"marks revision 3 failed and {sequel}")
