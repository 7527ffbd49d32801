"""`history`, `undo` and `--undo-on-failure`."""

import base64
import json
import re
import shutil
import signal
import threading

import pytest

import reckoner_ng
from reckoner_ng.helm import payload
from reckoner_ng.history.runs import RUNS_KEPT
from tests.e2e.clusters.test_clusters_and_rights import become
from tests.support.objects import claim, config_map, deployment, hook, pod, secret
from tests.support.proxy import interfering, status
from tests.support.world import eventually

pytestmark = pytest.mark.either_helm

RUNS = "reckoner-ng/run-of"


def undo(world, *args, code=0):
    return world.run("undo", "--json", *(args if "--dry-run" in args else ("--yes", *args)), code=code)


def runs(world, *args):
    return world.run("history", "--json", *args).report["runs"]


def image(world, name):
    return world.get("Deployment", name)["spec"]["template"]["spec"]["containers"][0]["image"]


def versions(world, *names):
    return [world.get("ConfigMap", name)["data"]["version"] for name in names]


def plain_charts(world, version, *names):
    for name in names:
        world.chart(name, config_map(name, version=f"v{version}"), version=f"{version}.0.0")


def test_a_failed_run_is_undone_dependents_first_with_no_chart_and_no_secret(world):
    world.chart("db", deployment("db"), secret("db", password="{{ .Values.password }}"))
    world.chart("web", deployment("web"))
    db = {"name": "db", "values": {"password": "${PASSWORD}", "tag": "${TAG}"}}
    top = {"secrets": [{"name": "PASSWORD", "backend": "ShellExecutor", "script": "cat password"}]}
    (world.folder / "password").write_text("correct-horse-battery")
    world.env["TAG"] = "1"
    world.course(db, {"name": "web", "depends_on": ["db"]}, **top)
    world.update()
    migration = hook(pod("migrate"), "pre-upgrade")
    world.chart("db", deployment("db", "app:2"), secret("db", password="x"), migration, version="2.0.0")
    world.chart("cache", claim("cache-data"), config_map("cache"))
    world.chart("web", deployment("web", "app:2", fail="crash"), version="2.0.0")
    cache = {"name": "cache", "depends_on": ["db"], "allow_data_loss": True}
    world.course(db, cache, {"name": "web", "depends_on": ["cache"]}, **top)
    bad = world.update(code=1).report["run"]

    (world.folder / "password").rename(world.folder / "away")
    (world.folder / "charts").rename(world.folder / "no-charts")
    del world.env["TAG"]
    latest = runs(world)[0]
    assert (latest["id"], latest["command"], latest["ending"]) == (bad, "update", "failed")
    keys = ("name", "from_revision", "to_revision", "from_version", "to_version")
    assert [tuple(each[key] for key in keys) for each in latest["releases"]] == [
        ("db", 1, 2, "1.0.0", "2.0.0"),
        ("cache", None, 1, None, "1.0.0"),
        ("web", 1, 2, "1.0.0", "2.0.0"),
    ]
    state = world.state()
    plan = undo(world, "--dry-run")
    steps = [("web", "rollback"), ("cache", "uninstall"), ("db", "rollback")]
    assert [(each["name"], each["action"]) for each in plan.report["releases"]] == steps
    assert "Pod migrate" in plan["db"]["warnings"][0]
    assert world.state() == state

    result = undo(world, "-j", "3")

    assert result.outcomes == {"web": "ready", "cache": "uninstalled", "db": "ready"}
    assert result["web"]["timing"]["finished"] <= result["cache"]["timing"]["started"]
    assert result["cache"]["timing"]["finished"] <= result["db"]["timing"]["started"]
    assert (image(world, "db"), image(world, "web"), world.history("cache")) == ("app:1", "app:1", [])
    assert not world.get("PersistentVolumeClaim", "cache-data")["metadata"].get("deletionTimestamp")
    stored = [payload.decode(base64.b64decode(each["data"]["run"])) for each in world.find("Secret", RUNS)]
    assert len(stored) == 3
    assert "correct-horse" not in f"{stored} {plan.stdout} {result.stdout} {result.stderr}"

    state = world.state()
    again = undo(world)
    assert (set(again.outcomes.values()), world.state()) == ({"unchanged"}, state)
    assert f"--run {result.report['run']}" in again.report["warnings"][0]
    (world.folder / "away").rename(world.folder / "password")
    (world.folder / "no-charts").rename(world.folder / "charts")
    world.env["TAG"] = "1"
    assert [each["action"] for each in world.plan().report["releases"]] == ["upgrade", "install", "upgrade"]
    health = [each["health"] for each in world.run("status", "--json", code=1).report["releases"]]
    assert health == ["ready", "absent", "ready"]


def test_a_killed_run_is_undone_and_a_killed_undo_is_resumed(world):
    def kill_while(command, name, history):
        child = world.start(*command)
        eventually(lambda: world.history(name)[-len(history) :] == history and world.get("Pod", f"before-{command[0]}"))
        world.kill(child)
        world.delete("Pod", f"before-{command[0]}")
        eventually(lambda: not world.get("Pod", f"before-{command[0]}"))

    world.chart("db", config_map("db", version="v1"), hook(pod("before-undo", ready_after=600), "pre-rollback"))
    plain_charts(world, 1, "web")
    world.course("db", {"name": "web", "depends_on": ["db"]})
    world.update()
    plain_charts(world, 2, "db")
    world.chart("web", config_map("web", version="v2"), hook(pod("before-update", ready_after=600), "post-upgrade"))
    kill_while(["update", "-a"], "web", ["pending-upgrade"])
    assert versions(world, "db", "web") == ["v2", "v2"]
    (killed, _) = runs(world)
    assert (killed["ending"], killed["releases"][1]["to_status"]) == ("unfinished", "pending-upgrade")

    kill_while(["undo", "--yes"], "db", ["pending-rollback"])
    resumed = world.start("undo", "--yes", "--json")
    eventually(lambda: world.get("Pod", "before-undo"))
    world.let_pod_go_on("before-undo")
    result = world.finish(resumed)
    assert (result.code, result.outcomes) == (0, {"web": "unchanged", "db": "ready"})
    assert versions(world, "db", "web") == ["v1", "v1"]
    assert world.history("web") == ["superseded", "failed", "deployed"]
    assert [(each["command"], each["ending"]) for each in runs(world)[:2]] == [
        ("undo", "succeeded"),
        ("update", "unfinished"),
    ]


def test_it_refuses_before_any_write_if_a_release_has_moved_on(one_world):
    world = one_world

    def refusal(*args):
        with world.requests() as requests:
            (error,) = undo(world, *args, code=1).report["errors"]
        assert {each["verb"] for each in requests} <= {"get", "list"}
        return error

    plain_charts(world, 1, "db", "web")
    world.course("db", "web")
    assert "no run to undo" in refusal()
    first = world.update().report["run"]
    plain_charts(world, 2, "db", "web")
    with world.requests() as requests:
        second = world.update().report["run"]
    about_runs = [each for each in requests if re.search(r"reckoner-ng\.run\.|run-of", json.dumps(each))]
    assert [each["verb"] for each in about_runs] == ["create", "list", "update", "update"]
    assert f"Run {second} (update) has changed it since" in refusal("--run", first)
    assert f"It has {second} and {first}." in refusal("--run", "typo")
    world.delete("Secret", "sh.helm.release.v1.db.v1")
    world.helm_upgrade("web")
    error = refusal()
    assert "db: It would have to return to revision 1, which Helm has deleted" in error
    assert "web: Someone has changed it since: revision 3 is deployed" in error
    world.run("destroy", "-o", "web", "--yes")
    assert "web: The run uninstalled it, which cannot be undone" in refusal()


def test_a_change_that_comes_during_the_undo_is_seen_under_the_lease(one_world):
    world = one_world
    plain_charts(world, 1, "db")
    world.course("db")
    world.update()
    intruders, in_turn = [], threading.Lock()  # A request that is held for long is sent again, and must wait too.

    def upgrade_when_the_lease_is_taken(method, path, agent):
        if method == "POST" and "/leases" in path:
            with in_turn:
                if not intruders:
                    intruders.append(world.helm_upgrade("db"))

    with interfering(world, upgrade_when_the_lease_is_taken):
        result = undo(world, code=1)
    assert (result.codes("db"), world.history("db")) == (["overtaken"], ["superseded", "deployed"])


def test_a_release_that_breaks_after_its_return_fails_the_undo_and_its_repetition(one_world):
    world = one_world
    plain_charts(world, 1, "db")
    world.chart("web", pod("web"))
    world.course("db", {"name": "web", "depends_on": ["db"]})
    world.update()
    plain_charts(world, 2, "db")
    world.chart("web", pod("web"), config_map("new"))
    world.update()

    def break_web_when_it_is_the_turn_of_db(method, path, agent):
        if method == "PATCH" and path.split("?")[0].endswith("/configmaps/db") and agent.startswith("Helm"):
            world.set_status("Pod", "web", {"phase": "Failed"})

    with interfering(world, break_web_when_it_is_the_turn_of_db):
        result = undo(world, code=1)
    assert result.outcomes == {"web": "failed", "db": "ready"}
    assert "It is no longer ready" in result.said("web")
    assert undo(world, code=1).outcomes == {"web": "failed", "db": "unchanged"}


def test_a_release_with_wait_false_is_awaited_but_need_not_become_ready(one_world):
    world = one_world
    world.chart("db", deployment("db", ready_after=1))
    world.chart("web", pod("web", fail="exit"))
    world.course("db", {"name": "web", "depends_on": ["db"]}, wait=False)
    world.update()
    world.chart("db", config_map("db"))
    world.chart("web", config_map("web"))
    world.update()

    result = undo(world)

    assert result.outcomes == {"web": "applied", "db": "ready"}
    assert "Pod web" in result["web"]["warnings"][0]
    assert world.get("Deployment", "db")["status"]["readyReplicas"] == 1


def test_undo_on_failure_shows_both_and_needs_no_stored_history(one_world):
    world = one_world
    plain_charts(world, 1, "db", "web")
    world.course("db", {"name": "web", "depends_on": ["db"], "rollback": True})
    world.update()
    plain_charts(world, 2, "db")
    world.chart("web", config_map("web", version="v2"), hook(pod("check", fail="exit"), "post-upgrade"))

    def refuse_the_history(method, path, agent):
        if method == "POST" and "/secrets" in path and agent.startswith("reckoner-ng"):
            return 403, status(403, 'User "ci" cannot create resource "secrets"', "Forbidden")
        return None

    with interfering(world, refuse_the_history):
        result = world.update("--undo-on-failure", "--report", "run.md", code=1)

    assert result.outcomes == {"db": "ready", "web": "rolled-back"}
    undone = result.report["undo"]
    assert undone["ok"]
    assert [(each["name"], each["outcome"]) for each in undone["releases"]] == [("web", "unchanged"), ("db", "ready")]
    assert versions(world, "db", "web") == ["v1", "v1"]
    (warning,) = result.report["warnings"]
    assert "could not be stored" in warning
    assert "The run failed, and its changes were undone" in result.stderr
    assert "reckoner-ng undo" in (world.folder / "run.md").read_text()


def test_an_undo_neither_passes_the_last_run_nor_removes_a_replacement(one_world):
    world = one_world

    def refusal():
        before = world.state()
        (error,) = undo(world, code=1).report["errors"]
        assert world.state() == before
        return error

    world.chart("old", deployment("old"))
    world.course("old", name=world.namespace)
    good = world.update().report["run"]
    assert undo(world, "--dry-run")["old"]["action"] == "uninstall"
    assert world.update().outcomes == {"old": "unchanged"}
    assert re.search(f"the last run changed nothing.* --run {good}", refusal())
    world.chart("old", deployment("old", selector={"app": "other"}))
    assert world.update(code=1).codes("old") == ["immutable-field"]
    shutil.rmtree(world.folder / "cache")  # A failure is also noted in the cluster, for other machines.
    assert re.search(f"the last run changed nothing.* --run {good}", refusal())
    assert undo(world, "--dry-run", "--run", good)["old"]["action"] == "uninstall"

    world.chart("new", deployment("new"))
    world.course("new", name=world.namespace)
    rename = world.update("--prune").report["run"]
    assert f"new: It may have replaced {world.namespace}/old" in refusal()

    world.course({"name": "new", "values": {"tag": "${UNSET}"}}, name=world.namespace)
    world.update(code=1)  # It does not get as far as the cluster.
    assert "the last run changed nothing" in refusal()

    world.patch("Secret", f"reckoner-ng.run.{rename}.0", {"data": {"run": "AAAA"}})
    assert f"reckoner-ng.run.{rename}.0 cannot be read" in refusal()
    assert [each["id"] for each in runs(world)] == [good]


def test_an_undo_gives_back_what_the_run_took_from_another_course(world):
    one, two = f"{world.namespace}-one", f"{world.namespace}-two"
    plain_charts(world, 1, "db", "cache", "own")
    world.course("db", "cache", name=one)
    world.update()
    world.course("db", {"name": "cache", "values": {"size": 2}}, "own", name=two)
    assert world.update().outcomes == {"db": "unchanged", "cache": "ready", "own": "ready"}
    world.course("db", "cache", name=one)
    assert f'db: It has been taken over by the course "{two}"' in undo(world, code=1).report["errors"][0]

    world.course("own", name=two)
    assert undo(world).outcomes == {"db": "unchanged", "cache": "ready", "own": "uninstalled"}

    assert world.update("--prune").outcomes == {"own": "ready"}
    records = world.find("Secret", "owner=helm,name in (db,cache)")
    assert [each["metadata"]["labels"]["reckoner-ng/course"] for each in records] == [one] * 4


def test_an_undo_keeps_the_objects_that_the_run_adopted(world):
    plain_charts(world, 1, "db")
    world.course("db", remediation="force")
    world.update()
    before = {name: world.create(config_map(name))["metadata"]["uid"] for name in ("of-db", "of-web")}
    world.chart("db", config_map("db"), config_map("of-db"))
    world.chart("web", config_map("web"), config_map("of-web"))
    world.course("db", "web", remediation="force")
    world.update()

    changes = [each for release in undo(world, "--dry-run").report["releases"] for each in release["changes"]]
    assert sorted(each["object"] for each in changes if each["change"] == "keep") == [
        f"ConfigMap {each}" for each in before
    ]
    assert undo(world).outcomes == {"db": "ready", "web": "uninstalled"}

    assert not world.get("ConfigMap", "web")
    for name, uid in before.items():
        metadata = world.get("ConfigMap", name)["metadata"]
        assert (metadata["uid"], metadata.get("annotations", {})) == (uid, {})


def test_a_signal_is_no_failure_to_undo(one_world):
    world = one_world
    world.chart("web", deployment("web", fail="never-ready"))
    world.course("web")
    child = world.start("update", "-a", "--json", "--undo-on-failure")
    eventually(lambda: world.history("web") == ["deployed"])
    child.send_signal(signal.SIGTERM)
    assert (world.finish(child).report["undo"], runs(world)[0]["ending"]) == (None, "interrupted")
    assert world.get("Deployment", "web")


def test_each_course_has_its_own_bounded_history_from_any_checkout(one_world):
    world = one_world
    plain_charts(world, 1, "db", "web", "other")
    world.course("other")
    foreign = world.update().report["run"]
    world.course("db", "web", environments={"prod": {}})
    world.update("-o", "db")
    (model,) = (each for each in world.find("Secret", RUNS) if foreign not in each["metadata"]["name"])
    for index in range(RUNS_KEPT):
        document = payload.decode(base64.b64decode(model["data"]["run"])) | {"id": f"old{index}", "entries": []}
        metadata = {"name": f"reckoner-ng.run.old{index}.0", "labels": model["metadata"]["labels"]}
        data = {"run": base64.b64encode(payload.encode(document)).decode()}
        world.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
    become(world, [{"apiGroups": ["", "coordination.k8s.io"], "resources": ["*"], "verbs": ["*"]}])
    last = world.update().report["run"]
    assert len(world.find("Secret", RUNS)) == RUNS_KEPT + 1
    assert foreign not in [each["id"] for each in runs(world)]
    assert runs(world, "-e", "prod") == []

    world.course("db", name="shop")  # web has left the file, and the course has gained a name
    (world.folder / "elsewhere").mkdir()
    shutil.copy(world.folder / "course.yml", world.folder / "elsewhere")
    course = reckoner_ng.load(world.folder / "elsewhere/course.yml", env=world.env)
    assert reckoner_ng.undo(course, dry_run=True).has_changes
    assert world.history("web") == ["deployed"]
    report = reckoner_ng.undo(course)
    assert (report.ok, report.undoes, [each.name for each in report.releases]) == (True, last, ["web"])
    assert (world.history("web"), world.history("db"), world.history("other")) == ([], ["deployed"], ["deployed"])
