"""A course's `name`, the releases that leave it, and `--prune`."""

import json
import signal
from collections import Counter

import pytest

import reckoner_ng
from tests.support.objects import changed, claim, config_map, crd, deployment, hook, pod, widget
from tests.support.proxy import interfering, status
from tests.support.world import eventually

pytestmark = pytest.mark.either_helm

DESTROY = ("destroy", "--yes", "--json")


def write(world, *releases, **top):
    """Every test shares the cluster, so each has a name of its own. No label could hold this one."""
    world.course(*releases, **{"name": f"Shop, {world.namespace}", **top})


def plain(name, **settings):
    return {"name": name, "chart": "plain", **settings}


def plain_chart(world):
    world.chart("plain", config_map("{{ .Release.Name }}"))


def orphans(result):
    return [each["name"] for each in result.report["orphans"]]


def requests_of(world, *args):
    seen = []
    with interfering(world, lambda method, path, agent: seen.append((method, path))):
        world.update(*args)
    return Counter(seen)


def test_releases_that_left_are_listed_and_then_pruned_in_order(world):
    """This relies on how each Helm copies labels."""
    plain_chart(world)
    world.chart("db", claim("{{ .Release.Name }}-data"), config_map("{{ .Release.Name }}"))
    world.chart("broken", hook(pod("migrate", fail="exit"), "pre-install"))
    db = {"name": "db", "allow_data_loss": True}
    old = [plain("api", depends_on=["db"], namespace=f"{world.namespace}-b"), plain("cron", depends_on=["db"]), db]
    world.course(plain("web"), plain("off"), *old)
    world.update()
    write(world, plain("web"), plain("off"), *old, "broken")
    named = world.update(code=1)
    assert (set(named.outcomes.values()), named["db"]["revision"]) == ({"unchanged", "failed"}, 1)
    world.helm("upgrade", "cron", "charts/plain")
    world.helm("test", "db")

    write(world, plain("web"), plain("off", enabled=False), {"name": "pg", "chart": "db"})
    plan = world.plan()
    assert orphans(plan) == ["api", "cron", "db", "broken"]
    assert f"renamed to {world.namespace}/pg" in plan.report["orphans"][2]["warnings"][0]
    assert f"? {world.namespace}/db" in world.run("update", "-a").stdout
    assert orphans(world.run("status", "--json")) == orphans(plan)
    world.plan("--detailed-exitcode")
    world.plan("--detailed-exitcode", "--prune", code=2)

    result = world.update_as_planned("--prune")
    assert [name for name, outcome in result.outcomes.items() if outcome == "uninstalled"] == orphans(plan)
    assert result["db"]["kept"] == ["PersistentVolumeClaim db-data"]
    assert not world.get("PersistentVolumeClaim", "db-data")["metadata"].get("deletionTimestamp")
    assert [world.history(name) for name in ("db", "cron", "broken", "off")] == [[], [], [], ["deployed"]]
    assert orphans(world.plan("--detailed-exitcode", "--prune")) == []


def test_a_prune_touches_nothing_that_is_no_longer_the_courses(one_world):
    world = one_world
    plain_chart(world)
    write(world, *map(plain, ("web", "moved", "staged", "nameless", "afresh", "late")))
    world.update()
    world.helm("upgrade", "moved", "charts/plain")
    write(world, plain("moved"), name=f"blog-{world.namespace}")
    assert "It was deployed by the course" in world.plan()["moved"]["warnings"][0]
    assert "It was deployed by the course" in world.update()["moved"]["warnings"][0]
    world.helm("rollback", "moved", "1")
    write(world, plain("staged"), environments={"staging": {}})
    world.update("-e", "staging")
    world.course(plain("nameless"))
    world.plot()
    world.helm("uninstall", "afresh", "--keep-history")
    world.helm("install", "afresh", "charts/plain", "--replace")

    # This one changes hands between the search and its turn.
    move = f"kubectl label secret -n {world.namespace} -l name=late --overwrite reckoner-ng/course=blog"
    write(world, plain("web"), hooks={"post_ready": move})
    result = world.update("--prune")
    assert (orphans(result), result.outcomes) == (["late"], {"web": "unchanged", "late": "unchanged"})
    assert len(world.find("ConfigMap", "app.kubernetes.io/managed-by=Helm")) == 6


def test_a_prune_is_refused_or_held_back(one_world):
    world = one_world
    plain_chart(world)
    volumes = {"volumes": [{"name": "settings", "configMap": {"name": "old"}}]}
    world.chart("web", changed(deployment("web"), {"spec": {"template": {"spec": volumes}}}))
    write(world, plain("old"), "web")
    world.update()
    before = world.state()

    def refusal(*args):
        return world.update("--prune", *args, code=1).report["errors"][0]

    assert "whole course" in refusal("-o", "web")
    world.course("web")
    assert '"name"' in refusal()
    write(world)
    assert "no enabled release" in refusal()
    assert orphans(world.plan()) == ["web", "old"]
    write(world, "web", "absent")
    assert world.plan("--prune", code=1)["old"]["reason"] == "blocked by absent"
    assert world.update("--prune", "--continue-on-error", code=1).outcomes["old"] == "skipped"
    write(world, "web")
    held = world.update_as_planned("--prune", code=1)
    assert (held.codes("old"), "web still uses its ConfigMap old" in held.said("old")) == (["still-in-use"], True)
    source = {"kind": "ConfigMap", "name": "old", "key": "x", "optional": True}
    write(world, "web", plain("reader", values_from=[source], enabled=False))
    assert "reader still uses its ConfigMap old in values_from" in world.plan("--prune", code=1).said("old")
    write(world, "web")
    assert 'Did you mean "old"?' in world.run(*DESTROY, "-o", "olde", code=1).report["errors"][0]
    assert world.state() == before

    assert world.run(*DESTROY, "-o", "old").outcomes == {"old": "uninstalled"}
    assert world.run(*DESTROY, "-o", "old,web").outcomes == {"old": "unchanged", "web": "uninstalled"}


def test_an_operator_stays_while_it_is_used_unless_another_takes_its_place(one_world):
    world = one_world
    world.chart("operator", deployment("{{ .Release.Name }}"), files={"crds/w.json": json.dumps(crd(world.group))})
    world.chart("web", widget(world.group, "web"))
    write(world, "operator", {"name": "web", "depends_on": ["operator"]})
    world.update()
    write(world, "web")
    assert "web still uses its operator for Widget" in world.update_as_planned("--prune", code=1).said("operator")
    write(world, {"name": "renamed", "chart": "operator"}, "web")
    assert world.update("--prune").outcomes["operator"] == "uninstalled"


def test_a_name_costs_one_request_and_limited_rights_are_explained(one_world):
    world = one_world
    plain_chart(world)
    world.course(plain("web"))
    world.update()
    nameless = requests_of(world)
    write(world, plain("web"), plain("old"), plain("far", namespace=f"{world.namespace}-b"))
    world.update()
    write(world, plain("web"))
    assert [path.partition("?")[0] for _, path in (requests_of(world) - nameless).elements()] == ["/api/v1/secrets"]

    refusal = 403, status(403, 'User "ci" cannot list resource "secrets" at the cluster scope', "Forbidden")
    with interfering(world, lambda method, path, agent: refusal if path.startswith("/api/v1/secrets") else None):
        result = world.update("--prune")
        assert result.outcomes == {"web": "unchanged", "old": "uninstalled"}
        assert f"only in namespace {world.namespace} of" in result.report["warnings"][0]
        assert world.run(*DESTROY, "-o", f"{world.namespace}-b/far").outcomes == {"far": "uninstalled"}


def test_a_killed_prune_is_finished_by_the_next(one_world):
    """Each run is killed one stage later than the one before."""
    world = one_world
    plain_chart(world)
    world.chart("db", claim("data"), deployment("db"))
    write(world, plain("web"), "db")
    world.update()
    volume = world.uid("PersistentVolumeClaim", "data")
    write(world, plain("web"))
    for fatal in (("DELETE", "/deployments/db"), ("DELETE", "/secrets/sh.helm.release.v1.db")):
        runs = []

        def answer(method, path, agent, fatal=fatal, runs=runs):
            if method != fatal[0] or fatal[1] not in path:
                return None
            eventually(lambda: runs)[0].kill()
            return 503, status(503, "the run was killed")

        with interfering(world, answer):
            runs.append(world.start("update", "-a", "--prune"))
            assert world.finish(runs[0]).code == -signal.SIGKILL
    assert world.history("db") == ["uninstalled"]

    course = reckoner_ng.load(world.folder / "course.yml", env=world.env)
    assert [each.name for each in reckoner_ng.status(course).orphans] == ["db"]
    assert reckoner_ng.plan(course, prune=True).has_changes
    assert [each.outcome for each in reckoner_ng.update(course, prune=True).releases] == ["unchanged", "uninstalled"]
    assert (world.history("db"), world.get("Deployment", "db")) == ([], None)
    assert world.uid("PersistentVolumeClaim", "data") == volume
    assert reckoner_ng.destroy(course, dry_run=True).has_changes
    assert reckoner_ng.destroy(course).releases[0].outcome == "uninstalled"


def test_two_contexts_of_one_cluster_and_a_context_that_leaves(one_world):
    world = one_world
    plain_chart(world)
    world.use_kubeconfig({"hub": world.access, "edge": world.access})
    write(world, plain("web"), plain("agent", context="edge"))
    world.update()
    assert orphans(world.update("--prune")) == []
    write(world, plain("web"))
    assert "no longer names the context edge" in json.dumps(world.plan().report["warnings"])
    assert world.run(*DESTROY, "-o", f"edge/{world.namespace}/agent").outcomes == {"agent": "uninstalled"}

    write(world, plain("web"), plain("agent", context="edge"))
    world.update()
    write(world, plain("agent", context="edge"))
    for result in (world.update(), world.update(), world.plan()):
        assert f"Run `destroy -o hub/{world.namespace}/web`" in result.report["warnings"][0]
    world.run(*DESTROY, "-o", f"hub/{world.namespace}/web")
    assert world.update().report["warnings"] == []


def test_what_a_renamed_release_adopts_is_not_pruned(one_world):
    world = one_world
    world.chart("app", config_map("shared"), config_map("{{ .Release.Name }}"))
    write(world, {"name": "old", "chart": "app"})
    world.update()
    shared = world.uid("ConfigMap", "shared")
    world.patch("ConfigMap", "shared", {"metadata": {"annotations": None}})
    write(world, {"name": "new", "chart": "app", "remediation": "force"})
    assert [each["object"] for each in world.plan("--prune")["old"]["changes"]] == ["ConfigMap old"]
    assert world.update("--prune").outcomes == {"new": "ready", "old": "uninstalled"}
    assert (world.uid("ConfigMap", "shared"), world.get("ConfigMap", "old")) == (shared, None)


def test_only_what_was_taken_out_of_the_course_is_pruned(one_world):
    world = one_world

    def git(*words):
        author = ("-c", "user.name=a", "-c", "user.email=a@example.com")
        assert world.finish(world.spawn("git", *author, *words)).code == 0

    def commit(*releases, **top):
        write(world, *releases, **top)
        git("add", "course.yml")
        git("commit", "--message=edit")

    def refusal():
        (error,) = world.update("--prune", code=1).report["errors"]
        assert world.plan("--prune", code=1).report["errors"] == [error]
        assert world.history("new") == ["deployed"]
        return error

    plain_chart(world)
    git("init", "--initial-branch=main")
    commit(plain("web"))
    commit(plain("web"), plain("new"))
    world.update()
    git("checkout", "HEAD^")
    assert "which this checkout lacks" in refusal()

    git("checkout", "main")
    (world.folder / "teams/x/deep").mkdir(parents=True)
    (world.folder / "teams/a.yml").write_text("releases: [{name: web, chart: plain}]")
    (world.folder / "teams/x/deep/b.yml").write_text("releases: [{name: new, chart: plain}]")
    commit(include=["teams/*.yml"])
    assert "teams/x/deep/b.yml, which no pattern" in refusal()
    (world.folder / "teams/x/deep/b.yml").unlink()
    assert world.update("--prune").outcomes == {"web": "unchanged", "new": "uninstalled"}

    write(world, plain("web"), plain("pr-${PR}"))
    world.env["PR"] = "1"
    world.update()
    world.env["PR"] = "2"
    assert "had another value of PR" in world.update("--prune", code=1).report["errors"][0]
