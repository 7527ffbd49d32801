"""Ready means that the software runs, and a run fails as soon as it is hopeless, and no sooner.

A timeout of an hour shows that a failure came early.
"""

import time

import pytest

from reckoner_ng.model.objects import timestamp
from tests.node.test_real_software import webhook
from tests.support.objects import changed, config_map, daemon_set, service, stateful_set
from tests.support.real_node import NEXT_IMAGE
from tests.support.real_pods import (
    FOR_EVER,
    SCRATCH,
    UNTIL_RELEASED,
    alone_on_its_node,
    let_go_on,
    pod_spec,
    probe,
    server,
    task,
)
from tests.support.world import eventually

QUICK = {"stable_for": "0s"}


def running(workload, **how):
    return changed(workload, {"spec": {"template": {"spec": pod_spec(**how)}}})


@pytest.mark.long_wait
def test_a_container_that_exits_soon_is_not_ready_and_is_rolled_back(world):
    world.chart("db", server("db"))
    world.chart("web", config_map("web"))
    releases = ({"name": "db", "rollback": True}, {"name": "web", "depends_on": ["db"]})
    world.course(*releases)
    world.update("-o", "db")
    [status] = world.find("Pod")[0]["status"]["containerStatuses"]
    assert time.time() - timestamp(status["state"]["running"]["startedAt"]) >= 10

    world.chart("db", server("db", "sleep 2; echo no such table; exit 1"))
    world.course(*releases, timeout="1h", stable_for="25s")  # A busy kubelet can take 10 s to report an exit.
    result = world.update(code=1)
    assert result.outcomes == {"db": "rolled-back", "web": "blocked"}
    assert "last with exit code 1" in result.said("db")


@pytest.mark.long_wait
def test_a_first_crash_after_the_release_was_ready_fails_the_final_check(world):
    """The run goes on until the container is back, and so Ready again."""
    world.chart("web", server("web", "sleep 25; exit 1"))
    world.chart("last", config_map("last"))
    hold = {"post_ready": "until [ -e go-on ]; do sleep 0.2; done"}
    world.course("web", {"name": "last", "depends_on": ["web"], "hooks": hold})
    run = world.start("update", "-a", "--json")

    def is_back():
        statuses = [each for pod in world.find("Pod") for each in pod["status"].get("containerStatuses", ())]
        return any(each["ready"] and each["restartCount"] for each in statuses)

    eventually(is_back, 240, pause=0.5)
    world.await_rollout("web")
    (world.folder / "go-on").touch()
    result = world.finish(run)
    assert (result.code, result.outcomes) == (1, {"web": "failed", "last": "ready"})
    assert "It is no longer ready" in result.said("web")


def test_a_crash_counts_before_the_status_of_its_workload_shows_it(world):
    world.chart("web", server("web", f"{UNTIL_RELEASED}; exit 1", mounts=SCRATCH))
    world.course("web", **QUICK)
    world.update()
    rule = {"apiGroups": ["apps"], "operations": ["UPDATE"], "resources": ["deployments/status"]}
    trial = ("patch", "deployment", "web", "--subresource=status", "--patch", '{"status": {"collisionCount": 1}}')
    with world.denying(rule, "false", trial):
        let_go_on(world, "deploy/web")
        eventually(lambda: "has a pod that has crashed" in world.run("status", "--json", code=None).said("web"))
        assert world.get("Deployment", "web")["status"]["readyReplicas"] == 1


@pytest.mark.long_wait
def test_a_container_that_keeps_restarting_is_unhealthy_between_its_crashes(world):
    def is_up_again():
        [status] = world.find("Pod")[0]["status"]["containerStatuses"]
        return status["ready"] and status["restartCount"] >= 2

    def once_it_is_up(*command):
        eventually(is_up_again, 240, pause=0.5)
        return world.run(*command, "--json", code=None).said("web")

    world.chart("web", server("web", "sleep 8; exit 1"))
    world.course("web", timeout="1h", **QUICK)
    world.update()
    # A look may come just after the next crash, or find the status of a busy kubelet out of date.
    eventually(lambda: "keeps restarting" in once_it_is_up("doctor", "-n", world.namespace))
    eventually(lambda: "keeps restarting" in once_it_is_up("status"))
    eventually(lambda: "last with exit code 1" in once_it_is_up("update", "-a"))


@pytest.mark.long_wait
def test_an_application_may_crash_until_its_database_is_up(world):
    shared = {"shared": {"hostPath": {"path": f"/var/lib/volumes/{world.namespace}", "type": "DirectoryOrCreate"}}}
    is_up = "[ $(wc -l < /shared/tries) -ge 5 ]"
    world.chart("app", server("app", f"{is_up} && {FOR_EVER}; echo >> /shared/tries; exit 1", mounts=shared))
    world.chart("db", server("db", mounts=shared, container=probe(is_up)))
    world.course("app", "db", concurrency=2)
    assert world.update().outcomes == {"app": "ready", "db": "ready"}
    assert world.find("Pod", "app=app")[0]["status"]["containerStatuses"][0]["restartCount"] >= 5
    assert world.update().outcomes == {"app": "unchanged", "db": "unchanged"}


@pytest.mark.long_wait
def test_what_a_pod_lacks_is_foreseen_and_ends_the_wait(world):
    key = {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}
    lacking = {
        "Secret token": server("env", container={"envFrom": [{"secretRef": {"name": "token"}}]}),
        "ConfigMap files": server("volume", mounts={"files": {"configMap": {"name": "files"}}}),
        'the key "mode"': server("key", container={"env": [key]}),
        "PersistentVolumeClaim data": server(
            "claim", mounts={"data": {"persistentVolumeClaim": {"claimName": "data"}}}
        ),
        "ServiceAccount robot": task("account", "true", serviceAccountName="robot"),
    }
    world.chart("web", config_map("settings", colour="blue"), *lacking.values())
    world.course("web", timeout="1h")
    warnings = " ".join(world.plan()["web"]["warnings"])
    said = world.update(code=1).said("web")
    assert [each for each in lacking if each not in warnings or each not in said] == []
    assert "timeout" not in said


@pytest.mark.long_wait
def test_an_old_pod_that_keeps_the_new_one_out_is_named(world):
    alone = {"affinity": alone_on_its_node("web")}
    world.chart("web", server("web", **alone))
    world.course("web", timeout="1h", **QUICK)
    world.update()
    world.chart("web", server("web", container={"image": NEXT_IMAGE}, **alone))
    said = world.update(code=1).said("web")
    assert [each for each in ("deadlock", "maxUnavailable", "Recreate") if each not in said] == []
    assert "timeout" not in said


def test_pod_security_is_foreseen_and_fails_at_once(world):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    world.chart("web", server("web"))
    world.chart("db", running(stateful_set("db")))
    settings = {"default": {"metadata": {"labels": labels}}}
    world.course("web", "db", timeout="1h", namespace_management=settings)
    assert 'PodSecurity "restricted"' in world.plan()["web"]["warnings"][0]  # The namespace is yet to be made.

    for result in (world.update("--continue-on-error", code=1), world.plan(code=1)):
        assert all("violates PodSecurity" in result.said(name) for name in ("web", "db"))

    world.chart("web", server("web", container={"image": NEXT_IMAGE}))
    assert "violates PodSecurity" in world.update_as_planned("-o", "web", code=1).said("web")
    assert world.history("web") == ["deployed"]


def test_a_webhook_may_get_its_service_from_a_later_release(world):
    configuration, backend = webhook(world)
    world.chart("base", configuration)
    world.chart("guard", *backend)
    world.course("base", {"name": "guard", "depends_on": ["base"]})
    assert world.update().outcomes == {"base": "ready", "guard": "ready"}


@pytest.mark.long_wait
def test_a_job_is_judged_by_its_own_rules(world):
    sixth_try = "echo >> /scratch/tries; [ $(wc -l < /scratch/tries) -ge 6 ]"
    patient = task("patient", sixth_try, retries=20, mounts=SCRATCH, restartPolicy="OnFailure")
    world.chart("good", patient, changed(task("later", "false"), {"spec": {"suspend": True}}))
    indexed = {"completionMode": "Indexed", "completions": 2, "backoffLimitPerIndex": 0, "ttlSecondsAfterFinished": 0}
    for name, more in {"some": {}, "many": {"maxFailedIndexes": 0}}.items():
        world.chart(name, changed(task(name, "false", retries=9), {"spec": indexed | more}))
    gone = 'kubectl -n "$RECKONER_RELEASE_NAMESPACE" wait --for=delete job/$RECKONER_RELEASE_NAME --timeout 200s'
    unwatched = ({"name": name, "hooks": {"post_install": gone}} for name in ("some", "many"))
    world.course("good", *unwatched, concurrency=3)
    result = world.update("--continue-on-error", code=1)
    assert result.outcomes == {"good": "ready", "some": "failed", "many": "failed"}
    assert "(FailedIndexes)" in result.said("some")
    assert "(MaxFailedIndexesExceeded)" in result.said("many")


def test_a_release_that_passes_says_what_it_does_not_run(world):
    def chart(**how):
        by_hand = {"spec": {"updateStrategy": {"type": "OnDelete"}}}
        world.chart(
            "agents",
            running(daemon_set("everywhere"), tolerations=[{"operator": "Exists"}], affinity=ours),
            running(daemon_set("nowhere"), nodeSelector={"gpu": "yes"}),
            changed(running(daemon_set("by-hand"), **how), by_hand),
            service("front", type="LoadBalancer", externalIPs=["192.0.2.1"]),
        )

    hosts = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node", world.namespace]}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [hosts]}]}
    ours = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    dead = {"name": world.namespace, "labels": {"kubernetes.io/hostname": world.namespace}}
    taint = {"taints": [{"key": "dead", "effect": "NoSchedule"}]}
    world.create({"apiVersion": "v1", "kind": "Node", "metadata": dead, "spec": taint})
    world.course("agents", **QUICK)
    chart()
    world.update()
    chart(container={"image": NEXT_IMAGE})
    for result in (world.update(), world.update(), world.run("status", "--json")):
        said = sorted(result["agents"]["warnings"])
        assert [each.partition(",")[0] for each in said] == [
            "DaemonSet by-hand still runs an old template in 1 pod",
            "DaemonSet everywhere is not running everywhere",
            "DaemonSet nowhere fits no node",
        ]
    world.delete("Node", world.namespace)
