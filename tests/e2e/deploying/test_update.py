"""What `update` skips, and what it must not."""

import pytest

from reckoner_ng import helm_yaml
from tests.support.objects import config_map, crd, deployment, hook, pod, secret, widget

pytestmark = pytest.mark.either_helm

RANDOM_PASSWORD = secret("web", password="{{ randAlphaNum 16 }}")
COLOUR = config_map("web", colour="{{ .Values.colour }}")


def is_skipped(world, *flags):
    return world.update_as_planned(*flags)["web"]["outcome"] == "unchanged"


def test_an_unchanged_release_is_skipped_with_no_helm_and_no_write(world):
    world.env["PASSWORD"] = "guessable"
    world.chart("web", deployment("web"), RANDOM_PASSWORD)
    world.course({"name": "web", "values": {"password": "${PASSWORD}"}})
    world.update()
    state = world.state()

    with world.requests() as requests:
        result = world.update("--debug")

    assert (result["web"]["action"], result["web"]["outcome"], result["web"]["revision"]) == ("none", "unchanged", 1)
    assert "debug: GET" in result.stderr
    assert "debug: helm" not in result.stderr
    assert {each["verb"] for each in requests} == {"list"}
    assert world.state() == state
    assert "guessable" not in str(world.get("Secret", "sh.helm.release.v1.web.v1")["metadata"])
    assert world.plan("--detailed-exitcode", "--drift")["web"]["action"] == "none"
    assert world.plot()["web"]["revision"] == 2


def test_requests_do_not_grow_with_the_number_of_releases(one_world):
    world = one_world
    world.chart("app", deployment("{{ .Release.Name }}"), config_map("{{ .Release.Name }}"))
    world.course(*({"name": f"r{index}", "chart": "app"} for index in range(6)), concurrency=3)
    world.update()
    with world.requests() as for_one:
        world.update("-o", "r0")
    with world.requests() as for_all:
        world.update()
    assert len(for_all) == len(for_one) == 4  # records, Deployments, ConfigMaps and pods


def test_every_kind_of_change_is_noticed(world):
    values = world.folder / "values.yaml"
    values.write_text("colour: red")
    world.chart("web", COLOUR, deployment("web"))
    release = {"name": "web", "files": ["values.yaml"]}
    world.course(release)
    world.update()
    changes = {
        "its values or arguments have changed": lambda: values.write_text("colour: blue"),
        "arguments have changed": lambda: world.course({**release, "helm_args": ["--set=colour=green"]}),
        "the chart has changed": lambda: world.chart("web", COLOUR, deployment("web", image="app:2")),
        "ConfigMap web does not exist": lambda: world.delete("ConfigMap", "web"),
        "revision 6 was made outside reckoner-ng": lambda: world.helm_upgrade("web", "--reuse-values"),
        "revision 8 was made outside reckoner-ng": lambda: world.helm("rollback", "web", "5"),
        "its hooks have changed": lambda: world.course(
            {**release, "helm_args": ["--set=colour=green"], "hooks": {"post_ready": "true"}}
        ),
    }
    for reason, change in changes.items():
        change()
        result = world.update()
        assert (result["web"]["action"], result["web"]["reason"].endswith(reason)) == ("upgrade", True), result["web"]
    assert is_skipped(world)


def test_removing_all_values_removes_them(world):
    world.chart("web", COLOUR, files={"values.yaml": "colour: grey"})
    world.course({"name": "web", "values": {"colour": "red"}})
    world.update()
    world.course("web", helm_args=["--reuse-values"])
    assert world.plan()["web"]["changes"] == []
    world.course("web")
    world.update()
    assert world.get("ConfigMap", "web")["data"] == {"colour": "grey"}


@pytest.mark.parametrize("name", ["post_install", "post_ready"])
def test_a_release_whose_hook_failed_is_not_skipped(one_world, name):
    one_world.chart("web", config_map("web"))
    one_world.course({"name": "web", "hooks": {name: "test -e cured"}})
    assert one_world.update(code=1)["web"]["status"] == "deployed"
    (one_world.folder / "cured").touch()
    assert not is_skipped(one_world)
    assert is_skipped(one_world)


def test_a_failed_release_is_deployed_again_with_the_same_values(world):
    is_cured = "{{ if lookup `v1` `ConfigMap` .Release.Namespace `cured` }}x-{{ end }}"
    check = helm_yaml.dump(hook(pod("check", fail="exit"), "post-install,post-upgrade"))
    world.chart("web", config_map("web"), check.replace("sandbox.", f"{is_cured}sandbox."))
    world.course("web")
    assert world.update(code=1)["web"]["status"] == "failed"
    world.create(config_map("cured"))
    assert world.update_as_planned()["web"]["outcome"] == "ready"


def test_a_new_crd_counts_only_if_the_chart_then_renders_otherwise(world):
    optional = f'{{{{ if .Capabilities.APIVersions.Has "{world.group}/v1" }}}}\n'
    world.chart(
        "web", RANDOM_PASSWORD, optional + "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra}\n{{ end }}"
    )
    world.chart("other", secret("other", a="{{ randAlphaNum 16 }}", b="{{ .Capabilities.KubeVersion.Major }}"))
    world.course("web", "other")
    world.update()
    world.install_crd(crd(world.group))
    assert world.update_as_planned().outcomes == {"web": "ready", "other": "unchanged"}
    assert world.get("ConfigMap", "extra")


def test_another_tools_release_is_compared_by_rendering(world):
    revision = config_map("revision", number="{{ .Release.Revision }}")
    world.chart("web", COLOUR, RANDOM_PASSWORD, deployment("web"), revision)
    for _ in range(2):
        world.helm_upgrade("web", "--set=colour=red")
    world.await_rollout("web")
    world.course({"name": "web", "values": {"colour": "blue"}})
    assert world.plan()["web"]["action"] == "upgrade"

    world.course({"name": "web", "values": {"colour": "red"}})
    assert is_skipped(world)
    assert "debug: helm" not in world.update("--debug").stderr
    assert world.history("web") == ["superseded", "deployed"]


def test_drift_is_seen_and_undone_only_when_asked(world):
    world.install_crd(crd(world.group))
    world.chart("web", config_map("web", colour="red"), widget(world.group, "w", size=1))
    world.course("web", remediation="force")
    world.update()
    world.patch("ConfigMap", "web", {"data": {"colour": "green"}})
    world.patch("Widget", "w", {"spec": {"size": 9}})
    assert is_skipped(world)

    shown = world.run("diff", "--drift").stdout
    assert "-  colour: green\n+  colour: red\n" in shown
    assert [each["object"] for each in world.run("status", "--drift", "--json", code=1)["web"]["changes"]] == [
        "ConfigMap web",
        "Widget w",
    ]
    assert not is_skipped(world, "--drift")

    assert (world.get("ConfigMap", "web")["data"], world.get("Widget", "w")["spec"]) == ({"colour": "red"}, {"size": 1})
    assert is_skipped(world, "--drift")
