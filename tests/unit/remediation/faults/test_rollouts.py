"""Rollouts that Kubernetes will never finish."""

from reckoner_ng.model.report import Code
from reckoner_ng.remediation.after_helm import decide_while_waiting, unready_until_helm_ends, with_faults_after_helm
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.observation import Method, Trial
from reckoner_ng.remediation.steps import DeletePods, Resume
from tests.support.objects import changed, deployment, job, stateful_set
from tests.unit.builders import ago, hook, observed, owned, record, ref, table

DB, NEW_DB = stateful_set("db"), stateful_set("db", image="db:2")
LIVE_DB = changed(owned(DB), {"metadata": {"uid": "db"}, "status": {"updateRevision": "new"}})
WEB, NEW_WEB = deployment("web"), deployment("web", image="app:2")


def pod(revision="old", unready_for=1, restarts=0):
    state = {"waiting": {"reason": "CrashLoopBackOff"}} if restarts else {"running": {}}
    return {
        "metadata": {
            "name": "db-0",
            "labels": {"controller-revision-hash": revision},
            "ownerReferences": [{"uid": "db", "controller": True}],
        },
        "status": {
            "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": ago(unready_for)}],
            "containerStatuses": [{"name": "main", "restartCount": restarts, "state": state}],
        },
    }


def with_pod(body, wanted=DB, **more):
    return observed(record("deployed", DB), wanted=[wanted], live=[LIVE_DB], pods={ref(DB): [body]}, **more)


@table(
    "flag, body, settings, is_stuck",
    {
        "force, a first crash": ("force", pod(restarts=1), {}, True),
        "force, unready for a moment": ("force", pod(unready_for=29), {}, False),
        "force, unready for long": ("force", pod(unready_for=30), {}, True),
        "force, with a short timeout": ("force", pod(unready_for=5), {"timeout": 15}, True),
        "force, a pod of the new revision": ("force", pod("new", restarts=9), {}, False),
        "force, but it is not waited for": ("force", pod(restarts=9), {"skip_wait_for": ("StatefulSet",)}, False),
        "notify, a first crash": ("notify", pod(restarts=1), {}, False),
        "notify, a crash loop": ("notify", pod(restarts=4), {}, True),
        "notify, a crash loop without fail_fast": ("notify", pod(restarts=4), {"fail_fast": False}, False),
        "notify, a slow start": ("notify", pod(unready_for=299), {}, False),
        "notify, unready for the whole timeout": ("notify", pod(unready_for=300), {}, True),
    },
)
def test_when_an_old_pod_holds_up_a_rollout(flag, body, settings, is_stuck):
    decision = decide(with_pod(body, flag=flag, settings=settings))
    assert [each.code for each in decision.findings] == [Code.STUCK_ROLLOUT] * is_stuck
    assert [each.step for each in decision.repairs] == [DeletePods(ref(DB), (body,))] * (is_stuck and flag == "force")


def test_at_the_timeout_any_old_unready_pod_is_the_cause():
    seen = with_pod(pod(), flag="notify")
    assert decide_while_waiting(seen, has_timed_out=False).findings == ()
    (finding,) = decide_while_waiting(seen, has_timed_out=True).obstacles
    assert "the unready pod db-0 of an older revision" in finding.message


@table(
    "wanted, more, is_foreseen",
    {
        "a new image": (NEW_DB, {}, True),
        "a rollback": (NEW_DB, {"method": Method.ROLLBACK}, True),
        "the same template": (DB, {}, False),
        "pods that are managed in parallel": (
            changed(NEW_DB, {"spec": {"podManagementPolicy": "Parallel"}}),
            {},
            False,
        ),
    },
)
def test_a_pod_that_helm_will_make_old_is_foreseen_and_does_not_stop_helm(wanted, more, is_foreseen):
    seen = with_pod(pod("new", restarts=4), wanted, flag="notify", **more)
    decision = decide(seen)
    assert decision.findings == ()
    assert [each.code for each in with_faults_after_helm(decision, seen).findings] == [Code.STUCK_ROLLOUT] * is_foreseen


def paused(body, value=True):
    return changed(body, {"spec": {"paused": value}})


def live_web(updated=1):
    return changed(paused(owned(WEB)), {"status": {"replicas": 1, "updatedReplicas": updated}})


@table(
    "stored, wanted, live, more, is_resumed",
    {
        "a new image": (WEB, NEW_WEB, live_web(), {}, True),
        "a rollback": (NEW_WEB, WEB, live_web(), {"method": Method.ROLLBACK}, True),
        "an image that an earlier run set": (WEB, WEB, live_web(updated=0), {}, True),
        "nothing to roll out": (WEB, WEB, live_web(), {}, False),
        "the chart pauses it": (WEB, paused(NEW_WEB), live_web(), {}, False),
        "the chart no longer pauses it": (paused(WEB), NEW_WEB, live_web(), {}, False),
        "the chart says that it is not paused": (WEB, paused(NEW_WEB, False), live_web(), {}, False),
        "it is recreated anyway": (WEB, NEW_WEB, live_web(), {"trials": [(WEB, Trial(immutable="selector"))]}, False),
    },
)
def test_a_paused_deployment(stored, wanted, live, more, is_resumed):
    decision = decide(observed(record("deployed", stored), wanted=[wanted], live=[live], **more))
    assert (Resume(ref(WEB)) in [each.step for each in decision.repairs]) is is_resumed


def test_a_failed_job_that_is_not_waited_for_is_no_fault():
    failed = changed(owned(job("once")), {"status": {"conditions": [{"type": "Failed", "status": "True"}]}})
    given = {"wanted": [job("once")], "live": [failed]}
    assert decide(observed(record("deployed", job("once")), **given)).findings
    assert not decide(observed(record("deployed", job("once")), **given, settings={"skip_wait_for": ("Job",)})).findings


BAD_WEB = changed(WEB, {"spec": {"template": {"metadata": {"annotations": {"bad": "yes"}}}}})


def after_failure(failed, wanted):
    return observed(record("deployed", WEB, revision=2), record("failed", failed), wanted=[wanted], live=[failed])


@table(
    "seen, without_atomic, with_atomic",
    {
        "a stuck rollout": (with_pod(pod(restarts=9), NEW_DB), ref(DB), ref(DB)),
        "one that a hook follows": (
            with_pod(pod(restarts=9), NEW_DB, hooks=[hook(job("seed"), "post-upgrade")]),
            None,
            None,
        ),
        "a field that only a failed revision added": (after_failure(BAD_WEB, NEW_WEB), ref(WEB), None),
        "a field that Helm itself puts back": (after_failure(NEW_WEB, WEB), None, None),
        "an ordinary upgrade": (observed(record("deployed", WEB), wanted=[NEW_WEB], live=[WEB]), None, None),
    },
)
def test_what_helm_must_not_wait_for(seen, without_atomic, with_atomic):
    assert unready_until_helm_ends(seen, is_atomic=False) == without_atomic
    assert unready_until_helm_ends(seen, is_atomic=True) == with_atomic


def with_strategy(body, strategy):
    return changed(body, {"spec": {"updateStrategy": strategy}})


def patched(strategy, manager="kubectl-patch"):
    fields = {"f:spec": {"f:updateStrategy": {"f:type": {}, "f:rollingUpdate": {"f:partition": {}}}}}
    entry = {"manager": manager, "operation": "Update", "fieldsV1": fields}
    return changed(with_strategy(LIVE_DB, strategy), {"metadata": {"managedFields": [entry]}})


PARTITION, ON_DELETE = {"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}, {"type": "OnDelete"}
ROLLING = {"type": "RollingUpdate"}


@table(
    "base, wanted, live, is_stuck",
    {
        "a partition": (DB, NEW_DB, patched(PARTITION), True),
        "OnDelete": (DB, NEW_DB, patched(ON_DELETE), True),
        "a partition beside the chart's type": (DB, with_strategy(NEW_DB, ROLLING), patched(PARTITION), True),
        "no pod is to be replaced": (DB, DB, patched(PARTITION), False),
        "the chart's own partition": (DB, with_strategy(NEW_DB, PARTITION), patched(PARTITION), False),
        "Helm sets the type": (DB, with_strategy(NEW_DB, ROLLING), patched(ON_DELETE), False),
        "Helm removes the partition": (with_strategy(DB, PARTITION), NEW_DB, patched(PARTITION), False),
        "a failed revision set it": (DB, NEW_DB, patched(ON_DELETE, "helm"), False),
    },
)
def test_a_strategy_that_someone_has_set_holds_back_the_new_pods(base, wanted, live, is_stuck):
    decision = decide(observed(record("deployed", base), wanted=[wanted], live=[live]))
    assert [each.step for each in decision.repairs] == [Resume(ref(DB))] * is_stuck
