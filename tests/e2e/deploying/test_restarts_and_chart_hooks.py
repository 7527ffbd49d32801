"""What needs no real process. The rest is in tests/node."""

import pytest

from reckoner_ng.remediation.restarts import NOTE
from tests.support.objects import changed, config_map, deployment, hook, job, pod, reading

WEB = reading(deployment("web"), "settings")
RESTART = [{"object": "Deployment web", "sources": ["ConfigMap settings"]}]


def restarts(result):
    return [{key: each[key] for key in ("object", "sources")} for each in result["web"]["restarts"]]


def rollouts(world):
    return len(world.find("ReplicaSet")) - 1


@pytest.mark.either_helm
def test_a_restart_follows_a_repair_and_can_be_turned_off(world):
    def chart(colour):
        world.chart("web", changed(config_map("settings", colour=colour), {"immutable": True}), WEB)

    chart("blue")
    world.course("web", remediation="force")
    world.update()

    chart("green")
    assert "will restart Deployment web for the new ConfigMap settings" in world.run("plan").stdout
    repaired = world.update()
    assert (repaired.repairs("web"), restarts(repaired), rollouts(world)) == (["recreate"], RESTART, 1)

    chart("red")
    world.course("web", remediation="force", restart_on_change=False)
    assert (restarts(world.update()), rollouts(world)) == ([], 1)


@pytest.mark.either_helm
def test_another_releases_settings_restart_their_readers_once_whenever_those_have_their_turn(world):
    def update(colour, *flags):
        world.chart("base", config_map("settings", colour=colour))
        return world.update(*flags)

    for name in ("early", "web", "off"):
        world.chart(name, reading(deployment(name), "settings"))
    later = [{"name": "web", "depends_on": ["base"]}, {"name": "off", "restart_on_change": False}]
    world.course("early", "base", *later, concurrency=1)
    update("blue")

    world.chart("base", config_map("settings", colour="green"))
    assert [each["object"] for each in world.plan()["base"]["restarts"]] == ["Deployment early", "Deployment web"]
    result = update("green")
    assert result.outcomes == {"early": "ready", "base": "ready", "web": "ready", "off": "unchanged"}
    assert (restarts(result), len(result["early"]["restarts"]), len(world.find("ReplicaSet"))) == (RESTART, 1, 5)
    assert (world.history("web"), "web  restarted, ready" in result.stderr) == (["deployed"], True)
    assert (restarts(world.run("undo", "--yes", "--json")), len(world.find("ReplicaSet"))) == (RESTART, 7)

    warnings = update("red", "-o", "base")["base"]["warnings"]
    assert f"Deployment web keeps the old ConfigMap settings until you update {world.namespace}/web." in warnings
    assert "will restart Deployment web" in world.run("plan", "--detailed-exitcode", code=2).stdout
    world.chart("early", reading(deployment("early", image="app:2"), "settings"))
    result = world.update()
    assert (restarts(result), result["early"]["restarts"], len(world.find("ReplicaSet"))) == (RESTART, [], 9)
    assert set(world.update().outcomes.values()) == {"unchanged"}


@pytest.mark.either_helm
def test_an_upgrade_that_fails_before_it_changes_the_settings_restarts_nothing(world):
    world.chart("web", config_map("settings", colour="blue"), WEB)
    world.course("web", rollback=True)
    world.update()

    failing = hook(job("migrate", fail="exit", log="no such table"), "pre-upgrade", "hook-failed")
    world.chart("web", config_map("settings", colour="green"), WEB, failing)
    failed = world.update(code=1)
    assert (failed.outcomes, restarts(failed), rollouts(world)) == ({"web": "rolled-back"}, [], 0)
    assert NOTE not in world.get("Deployment", "web")["metadata"]["annotations"]
    assert "waiting for its pre-upgrade hook Job migrate" in failed.stderr
    assert "log: no such table" in failed.said("web")


@pytest.mark.either_helm
def test_only_a_hook_that_helm_waits_for_is_looked_for(world):
    def lists_of_pods(*hooks):
        world.chart("web", config_map("web"), *hooks)
        with world.requests() as requests:
            world.plot()
        return [each for each in requests if "/pods?" in each["requestURI"] and "reckoner-ng" in each["userAgent"]]

    world.course("web")
    assert not lists_of_pods(hook(config_map("early"), "pre-install"), hook(pod("check"), "test"))
    assert lists_of_pods(hook(pod("migrate"), "pre-upgrade"))
