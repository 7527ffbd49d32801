"""A chart's hooks, while Helm runs them on a real kubelet."""

import signal

from tests.support.objects import changed, config_map, hook, pod, secret
from tests.support.real_pods import pod_spec, task
from tests.support.world import eventually

GONE_ON_FAILURE = "before-hook-creation,hook-failed"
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


def test_the_log_of_a_failed_hook_outlives_its_pod(world):
    failing = "echo table $((6 * 7)) is locked; exit 1"
    world.chart("job", hook(task("job", failing), "pre-install", GONE_ON_FAILURE))
    world.chart("test", hook(bare("test", failing), "test", GONE_ON_FAILURE))
    world.chart("bye", hook(bare("bye", failing), "pre-delete", GONE_ON_FAILURE))
    world.course("job", {"name": "test", "test": True}, "bye", concurrency=3)
    failed = world.update("--continue-on-error", code=1)
    assert failed.outcomes == {"job": "failed", "test": "failed", "bye": "ready"}
    assert all("log: table 42 is locked" in failed.said(name) for name in ("job", "test"))
    assert "log: table 42 is locked" in world.run("destroy", "-o", "bye", "--yes", "--json", code=1).said("bye")
    assert not any(world.get(kind, name) for kind, name in (("Job", "job"), ("Pod", "test"), ("Pod", "bye")))


def test_the_log_is_kept_even_if_the_run_is_held_up_until_the_pod_is_gone(world):
    script = "echo started; sleep 5; echo table $((6 * 7)) is locked; exit 1"
    world.chart("db", hook(task("migrate", script), "pre-install", GONE_ON_FAILURE))
    world.course("db")
    run = world.start("update", "-a", "--json", "--debug")
    awaited = {"migrate: started", "follow=true"}  # The run can keep only a log that it has been able to ask for.
    for line in run.stderr:
        awaited = {each for each in awaited if each not in line}
        if not awaited:
            break
    assert not awaited
    run.send_signal(signal.SIGSTOP)
    try:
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
