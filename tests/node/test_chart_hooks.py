"""A chart's hooks, while Helm runs them on a real kubelet."""

import signal

from tests.support.objects import changed, config_map, hook, pod, secret
from tests.support.proxy import interfering, status
from tests.support.real_pods import SCRATCH, UNTIL_RELEASED, let_go_on, pod_spec, task
from tests.support.world import eventually

GONE_ON_FAILURE = "before-hook-creation,hook-failed"
FAILING = "echo table $((6 * 7)) is locked; exit 1"
WITH_LOGIN = {"envFrom": [{"secretRef": {"name": "login"}}]}


def bare(name, script, **how):
    return changed(pod(name), {"spec": pod_spec(script, **how)})


def test_a_running_hook_is_named_with_its_latest_line_masked(world):
    """Its name and one password are random, so only Helm's record has them. The other password is in no chart."""
    world.create(secret("outside", TOKEN="kept-in-the-cluster-7f3a"))
    sources = {"envFrom": [{"secretRef": {"name": name}} for name in ("login", "outside")]}
    script = "echo step $((1 + 1)) with $PASSWORD and $TOKEN; exec sleep 9999"
    migrate = task("migrate-{{ randNumeric 5 }}", script, container=sources)
    world.chart(
        "db", *(hook(each, "pre-install") for each in (secret("login", PASSWORD="x{{ randAlpha 20 }}"), migrate))
    )
    world.course("db")
    run = world.start("update", "-a")
    line = next(each for each in run.stderr if "step 2" in each)
    [job] = world.find("Job")
    name = job["metadata"]["name"]
    assert line.endswith(f"waiting for its pre-install hook Job {name}: step 2 with [redacted] and [redacted]\n")


def test_the_log_of_a_hook_that_fails_at_once_outlives_its_pod(world):
    """A starved machine can delete the pod before its log is read, so each may take several runs."""

    def has_log(name, *command):
        return "log: table 42 is locked" in world.run(*command, "-o", name, "--json", code=1).said(name)

    world.chart("job", hook(task("job", FAILING), "pre-install,pre-upgrade", GONE_ON_FAILURE))
    world.chart("test", hook(bare("test", FAILING), "test", GONE_ON_FAILURE))
    world.chart("bye", hook(bare("bye", FAILING), "pre-delete", GONE_ON_FAILURE))
    world.course("job", {"name": "test", "test": True}, "bye")
    eventually(lambda: has_log("job", "update"), 240)
    eventually(lambda: has_log("test", "update"), 240)
    world.update("-o", "bye")
    eventually(lambda: has_log("bye", "destroy", "--yes"), 240)
    eventually(lambda: not any(world.get(*each) for each in (("Job", "job"), ("Pod", "test"), ("Pod", "bye"))))


def test_the_log_is_kept_even_if_the_run_is_held_up_until_the_pod_is_gone(world):
    def no_leases(_method, path, _agent):
        """With a Lease, the Helm of a suspended run would be killed after a few seconds."""
        return (403, status(403, "no Leases here", "Forbidden")) if "/leases" in path else None

    migrate = task("migrate", f"{UNTIL_RELEASED}; {FAILING}", mounts=SCRATCH)
    world.chart("db", hook(migrate, "pre-install", GONE_ON_FAILURE))
    world.course("db")
    with interfering(world, no_leases):
        run = world.start("update", "-a", "--json", "--debug")
        assert any("follow=true" in line and line.endswith(": 200\n") for line in run.stderr)
        run.send_signal(signal.SIGSTOP)
        try:
            let_go_on(world, "job/migrate")
            eventually(lambda: not world.find("Pod") and not world.helm_processes())
        finally:
            run.send_signal(signal.SIGCONT)
        assert "log: table 42 is locked" in world.finish(run).said("db")


def test_a_hook_that_needs_its_charts_secret_is_told_so_and_leaves_nothing_pending(world):
    def chart(event):
        migrate = task("migrate", "true", container=WITH_LOGIN)
        world.chart("db", secret("login", PASSWORD="a-long-password"), hook(migrate, event, "hook-succeeded"))

    chart("pre-install")
    world.course("db", timeout="1h")
    explanation = "Secret login is part of the chart, so it comes only after the hook"
    assert explanation in world.plan()["db"]["warnings"][0]
    assert explanation in world.update(code=1).said("db")
    assert (world.history("db"), world.get("Job", "migrate")) == (["failed"], None)

    chart("post-install")
    assert world.update().outcomes == {"db": "ready"}


def test_a_rollback_is_stopped_at_a_hook_that_cannot_start(world):
    """Helm does not mark its record when a rollback is stopped."""
    hopeless = hook(task("undo", "true", container={"image": "Not An Image"}), "pre-rollback")
    world.course("web", timeout="1h")
    for colour in ("blue", "green"):
        world.chart("web", config_map("web", colour=colour), hopeless)
        world.update()
    said = world.run("undo", "--yes", "--json", code=1).said("web")
    assert "pre-rollback hook Job undo" in said
    assert "InvalidImageName" in said
    assert world.history("web") == ["superseded", "deployed", "failed"]


def test_a_hook_that_a_killed_run_left_is_not_waited_for_if_it_cannot_start(world):
    world.chart("db", hook(task("migrate", "true", container={"image": "Not An Image"}), "pre-install"))
    world.course("db", fail_fast=False)
    run = world.start("update", "-a")
    eventually(lambda: world.find("Pod"))
    world.kill(run)

    world.chart("db", hook(task("migrate", "true"), "pre-install"))
    world.course("db", timeout="1h")
    result = world.update()
    assert "InvalidImageName" in result["db"]["warnings"][0]
    assert world.get("Job", "migrate")["status"]["succeeded"] == 1
