"""Objects that move from one release of a course to another."""

import signal
from unittest import mock

import pytest

from reckoner_ng.helm.commands import ChartCommands
from tests.support.objects import (
    changed,
    claim,
    config_map,
    deployment,
    hook,
    job,
    mounting,
    pod,
    service,
    stateful_set,
)
from tests.support.proxy import interfering, status
from tests.support.world import eventually

WORKER = mounting(deployment("worker"), "queue")
MOVING = (WORKER, service("worker"), claim("queue"))
NAMES = ["Deployment worker", "PersistentVolumeClaim queue", "Service worker"]
AFTER_MONO = {"name": "worker", "depends_on": ["mono"]}
AFTER_WORKER = {"name": "mono", "depends_on": ["worker"]}


def deploy_mono(world, *objects, **top):
    world.chart("mono", config_map("mono"), *(objects or MOVING))
    world.course("mono", **top)
    world.update()
    return identities(world)


def split(world, *objects):
    world.chart("mono", config_map("mono"))
    world.chart("worker", config_map("worker"), *(objects or MOVING))


def moving(world):
    return [world.get(*name.split()) for name in NAMES]


def identities(world):
    """A new object, a new pod or a new address changes this."""
    uids = [each["metadata"]["uid"] for each in (*moving(world), *world.find("Pod", "app=worker"))]
    return uids, world.get("Service", "worker")["spec"]["clusterIP"]


def owners(world):
    return {each["metadata"]["annotations"]["meta.helm.sh/release-name"] for each in moving(world)}


def moves(result, name):
    found = (each for each in result[name]["changes"] if each["change"] == "move")
    return sorted((each["object"], *(each[end].split("/")[1] for end in ("moves_from", "moves_to"))) for each in found)


def all_move(giver, taker):
    return [(name, giver, taker) for name in NAMES]


def undo(world, *args):
    return world.run("undo", "--json", *(args or ("--yes",)))


@pytest.mark.parametrize("releases", [("mono", AFTER_MONO), (AFTER_WORKER, "worker")], ids=["giver", "taker"])
def test_a_split_keeps_everything_whichever_goes_first_and_is_undone(world, releases):
    before = deploy_mono(world)
    split(world)
    world.course(*releases)

    plan = world.plan()
    assert moves(plan, "mono") == moves(plan, "worker") == all_move("mono", "worker")
    run = world.update()
    assert moves(run, "worker") == all_move("mono", "worker")
    for result in (plan, run):
        assert [each["diagnoses"] + each["warnings"] for each in result.report["releases"]] == [[], []]
    assert (identities(world), owners(world)) == (before, {"worker"})
    assert "set-aside" not in world.helm("get", "manifest", "mono", "--revision=1").stdout

    assert moves(undo(world, "--dry-run"), "worker") == all_move("worker", "mono")
    undone = undo(world)
    assert (undone.outcomes, undone["mono"]["warnings"]) == ({"worker": "uninstalled", "mono": "ready"}, [])
    assert "name: queue" not in world.helm("get", "manifest", "mono", "--revision=2").stdout
    assert (identities(world), owners(world)) == (before, {"mono"})
    assert set(world.update_as_planned().outcomes.values()) == {"ready"}
    assert (identities(world), owners(world)) == (before, {"worker"})


def test_a_move_keeps_a_generated_password_and_an_autoscalers_count(world):
    """The new chart cannot be rendered until the old one has been upgraded."""
    password = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ randAlpha 20 }} }}"
    deploy_mono(world, changed(WORKER, {"spec": {"replicas": 2}}), *MOVING[1:], password)
    before = identities(world), world.get("Secret", "login")["data"]
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "worker"}
    autoscaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "worker"}}
    autoscaler["spec"] = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 4}
    unscaled = {**WORKER, "spec": {name: each for name, each in WORKER["spec"].items() if name != "replicas"}}
    needs_mono = '{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "new") }}{{ fail "too soon" }}{{ end }}'
    split(world, unscaled, *MOVING[1:], password, autoscaler, needs_mono)
    world.chart("mono", config_map("new"))
    world.course("mono", AFTER_MONO)

    world.update()

    assert (identities(world), world.get("Secret", "login")["data"]) == before
    assert (owners(world), world.get("Deployment", "worker")["spec"]["replicas"]) == ({"worker"}, 2)


@pytest.mark.either_helm
def test_a_move_waits_for_another_run_and_renders_no_release_twice(world):
    deploy_mono(world)
    split(world)
    world.course(AFTER_WORKER, "worker", timeout="6s")
    lease = {"holderIdentity": "elsewhere", "leaseDurationSeconds": 600, "renewTime": "2999-01-01T00:00:00.000000Z"}
    metadata = {"name": "reckoner-ng.mono"}
    world.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": lease})
    world.chart("worker", *MOVING, hook(config_map("inspected"), "pre-install"))
    assert world.update(code=1).codes("worker") == ["operation-in-progress"]
    assert owners(world) == {"mono"}

    world.delete("Lease", "reckoner-ng.mono")
    world.course("mono", AFTER_MONO)
    with mock.patch.object(ChartCommands, "render", autospec=True, side_effect=ChartCommands.render) as render:
        world.update()
    assert sorted(each.args[0].release.id.name for each in render.call_args_list) == ["mono", "worker"]
    assert owners(world) == {"worker"}


def test_two_releases_swap_objects_and_the_old_fields_go(world):
    """Under Helm 4, `left` is applied client-side and `right` server-side."""

    def named_port(name, port, **labels):
        body = changed(service(name), {"spec": {"ports": [{"name": "http", "port": port}]}})
        return changed(body, {"metadata": {"labels": labels}})

    def write(left, right, port, **labels):
        for release, name in (("left", left), ("right", right)):
            world.chart(release, named_port(name, port, **labels), config_map(name, **labels))

    write("a", "b", 80, old="yes")
    world.helm_upgrade("left", *(["--server-side=false"] if world.helm_major == 4 else []))
    world.course("left", "right", concurrency=2)
    world.update()
    before = [world.uid(kind, name) for kind in ("Service", "ConfigMap") for name in "ab"]

    def check(port, label, first_owner):
        assert [world.uid(kind, name) for kind in ("Service", "ConfigMap") for name in "ab"] == before
        assert world.get("Service", "a")["metadata"]["annotations"]["meta.helm.sh/release-name"] == first_owner
        for name in "ab":
            live = world.get("Service", name)
            assert [each["port"] for each in live["spec"]["ports"]] == [port]
            assert live["metadata"]["labels"].keys() == {label, "app.kubernetes.io/managed-by"}
            assert world.get("ConfigMap", name)["data"] == {label: "yes"}

    write("b", "a", 8080, new="yes")
    run = world.update_as_planned()
    assert run.codes("left") == run.codes("right") == []
    check(8080, "new", "right")
    undone = undo(world)
    assert undone.codes("left") == undone.codes("right") == []
    check(80, "old", "left")


@pytest.mark.either_helm
def test_a_release_is_renamed_under_prune(world):
    name = f"shop-{world.namespace}"
    world.chart("app", *MOVING, stateful_set("db"), hook(pod("wipe", fail="exit"), "pre-delete"))
    world.course({"name": "old", "chart": "app"}, name=name)
    world.update()
    before = identities(world), world.uid("Pod", "db-0")
    world.course({"name": "new", "chart": "app"}, name=name)

    assert "add --prune" in world.update_as_planned(code=1).said("new")
    plan = world.plan("--prune")
    changes = (*plan["old"]["changes"], *plan["new"]["changes"])
    assert {each["change"] for each in changes if "hook" not in each["impacts"]} == {"move"}
    assert plan.report["orphans"][0]["warnings"] == []
    assert world.update("--prune").outcomes == {"new": "ready", "old": "uninstalled"}
    assert ((identities(world), world.uid("Pod", "db-0")), owners(world)) == (before, {"new"})

    world.course({"name": "thief", "chart": "app"}, name=f"other-{name}", remediation="purge")
    assert set(world.update("--prune", code=1).codes("thief")) == {"owned-by-another-release"}


@pytest.mark.either_helm
def test_nothing_is_lost_while_only_one_of_the_two_can_be_deployed(world):
    before = deploy_mono(world)
    split(world, *MOVING, '{{ fail "a slip" }}')
    world.course("mono", "worker", concurrency=1)
    stopped = world.update(code=1)
    assert "may be meant to move" in stopped.said("mono")

    split(world)
    assert set(world.update("-o", "worker", code=1).codes("worker")) == {"owned-by-another-release"}
    assert "worker is not selected" in world.update_as_planned("-o", "mono")["mono"]["warnings"][0]
    assert (identities(world), owners(world)) == (before, {"mono"})
    assert moves(world.update_as_planned("-o", "worker"), "worker") == all_move("mono", "worker")
    assert (identities(world), owners(world)) == (before, {"worker"})


def test_a_rollback_on_either_side_deletes_nothing(world):
    broken = job("check", fail="exit")
    world.chart("worker", config_map("worker"))
    world.chart("mono", config_map("mono"), *MOVING)
    world.course("mono", AFTER_MONO, rollback=True)
    world.update()
    before = identities(world)

    split(world, mounting(deployment("worker", "app:2", fail="never-ready"), "queue"), *MOVING[1:], broken)
    assert world.update(code=1).outcomes == {"mono": "ready", "worker": "rolled-back"}
    world.await_rollout("worker")
    eventually(lambda: identities(world) == before)
    assert owners(world) == {"mono"}

    world.chart("mono", config_map("mono"), *MOVING)
    world.update("-o", "mono")
    split(world)
    world.chart("mono", config_map("mono"), broken)
    world.course(AFTER_WORKER, "worker", rollback=True)
    assert world.update(code=1).outcomes == {"worker": "ready", "mono": "rolled-back"}
    assert (identities(world), owners(world)) == (before, {"worker"})
    split(world)
    assert world.update_as_planned().outcomes == {"worker": "unchanged", "mono": "ready"}
    assert (identities(world), owners(world)) == (before, {"worker"})


@pytest.mark.either_helm
def test_a_move_that_was_killed_half_way_can_go_on_or_back(world):
    before = deploy_mono(world)
    split(world)
    world.course(AFTER_WORKER, "worker")
    moved = []

    def kill_at_the_second(method, path, agent):
        if method == "PATCH" and "dryRun" not in path and path.split("?")[0].endswith(("/worker", "/queue")):
            moved.append(path)
            if len(moved) > 1:
                run.send_signal(signal.SIGKILL)
                return 503, status(503, "killed")
        return None

    with interfering(world, kill_at_the_second):
        run = world.start("update", "-a")
        assert world.finish(run).code == -signal.SIGKILL
    assert owners(world) == {"mono", "worker"}

    assert moves(world.plan(), "worker") == all_move("mono", "worker")
    world.chart("mono", config_map("mono"), *MOVING)
    world.course("mono")
    world.update()
    assert (identities(world), owners(world)) == (before, {"mono"})


@pytest.mark.either_helm
def test_bare_helm_on_the_old_release_deletes_nothing_that_has_moved(world):
    before = deploy_mono(world)
    split(world)
    world.course({**AFTER_WORKER, "hooks": {"pre_install": "false"}}, "worker")
    assert world.update(code=1).outcomes == {"worker": "ready", "mono": "failed"}
    undo(world)
    assert "set-aside" not in world.helm("get", "manifest", "mono").stdout

    world.update(code=1)
    world.helm("uninstall", "mono")
    assert (identities(world), owners(world)) == (before, {"worker"})
    assert not any("deletionTimestamp" in each["metadata"] for each in moving(world))
