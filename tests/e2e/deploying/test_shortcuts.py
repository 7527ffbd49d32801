"""What is done for speed gives up no check."""

import pytest

from reckoner_ng import helm_yaml
from tests.support.objects import changed, config_map, crd, deployment, widget
from tests.support.world import eventually

pytestmark = pytest.mark.either_helm

NAMED_BY_VALUES = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Values.name }}}\n"
NAMED_BY_REVISION = NAMED_BY_VALUES.replace(".Values.name", "eq .Release.Revision 3 | ternary `IN_VALID` `third`")


def after_rendering_ahead(world, meanwhile, *more_objects):
    """Upgrade `web`, which is rendered while it waits for `db`. Return the result, and how often it was rendered."""
    world.chart("db", deployment("db", ready_after=600))
    world.chart("web", NAMED_BY_VALUES, *more_objects)
    (world.folder / "values.yaml").write_text("name: first")
    world.helm_upgrade("web", "--values=values.yaml")
    (world.folder / "values.yaml").write_text("name: second")
    world.course("db", {"name": "web", "depends_on": ["db"], "files": ["values.yaml"]}, concurrency=2)

    def is_rendering(line):
        return line.startswith("debug: helm upgrade --install web") and "--dry-run" in line

    run = world.start("plot", "-a", "--json", "--debug")
    assert any(map(is_rendering, run.stderr))
    eventually(lambda: not world.helm_processes())
    meanwhile()
    world.let_pod_go_on(eventually(lambda: world.find("Pod"))[0]["metadata"]["name"])
    renderings = 1 + sum(map(is_rendering, run.stderr))
    return world.finish(run), renderings


def test_a_release_is_rendered_only_once_while_it_waits(world):
    result, renderings = after_rendering_ahead(world, lambda: None)
    assert (result.code, renderings, world.history("web")) == (0, 1, ["superseded", "deployed"])
    assert world.get("ConfigMap", "second")


def test_values_that_change_after_the_rendering_are_checked_too(world):
    result, _ = after_rendering_ahead(world, lambda: (world.folder / "values.yaml").write_text("name: IN_VALID"))
    assert (result.codes("web"), world.history("web")) == (["rejected"], ["deployed"])


def test_a_revision_that_comes_after_the_rendering_is_followed(world):
    result, _ = after_rendering_ahead(world, lambda: world.helm_upgrade("web", "--reuse-values"), NAMED_BY_REVISION)
    assert (result.codes("web"), world.history("web")) == (["rejected"], ["superseded", "deployed"])


def test_an_api_that_comes_after_the_rendering_is_seen(world):
    guarded = f'{{{{ if .Capabilities.APIVersions.Has "{world.group}/v1" }}}}\n{helm_yaml.dump(config_map("IN_VALID"))}'
    result, _ = after_rendering_ahead(world, lambda: world.install_crd(crd(world.group)), guarded + "{{ end }}")
    assert (result.codes("web"), world.history("web")) == (["rejected"], ["deployed"])


@pytest.mark.parametrize("helm_major", [3, 4])
def test_what_bare_helm_refuses_or_accepts_is_refused_or_accepted(world):
    unknown_field = changed(config_map("plain"), {"typo": 1})
    world.chart("plain", unknown_field)
    world.chart("listed", {"apiVersion": "v1", "kind": "List", "items": [changed(config_map("listed"), {"typo": 1})]})
    world.course("plain", "listed", preflight=False)
    ours = world.run("plot", "-a", "--json", "--debug", "--continue-on-error", code=1)
    without_validation = [
        line.split()[4] for line in ours.stderr.splitlines() if "--disable-openapi-validation" in line
    ]
    assert without_validation == ["plain"]
    for name in ("plain", "listed"):
        world.helm("uninstall", name, "--ignore-not-found")
        assert ours[name]["ok"] == (world.helm_upgrade(name, code=None).code == 0)


def with_web_checked_early(world, slow_hook, meanwhile, *objects):
    """Upgrade `web`, whose dry runs are made while two others hold the slots. Return the result."""
    world.chart("web", config_map("web", edition="1"))
    world.helm_upgrade("web")
    world.chart("web", config_map("web", edition="2"), *objects)
    holders = [{"name": name, "hooks": {"pre_install": [slow_hook]}} for name in ("one", "two")]
    for name in ("one", "two"):
        world.chart(name, config_map(name))
    world.course(*holders, "web", concurrency=2)
    run = world.start("plot", "-a", "--json", "--debug")
    assert any("/configmaps/web?" in line and "dryRun" in line for line in run.stderr)
    meanwhile()
    (world.folder / "go").touch()
    return world.finish(run)


UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"


def test_a_release_that_was_checked_early_does_not_start_after_a_failure(world):
    result = with_web_checked_early(world, f"{UNTIL_GO}; false", lambda: None)
    assert result.outcomes == {"one": "failed", "two": "failed", "web": "skipped"}
    assert (world.history("web"), world.find("Lease")) == (["deployed"], [])


def test_a_fault_that_is_gone_at_its_turn_does_not_count(world):
    result = with_web_checked_early(
        world, UNTIL_GO, lambda: world.install_crd(crd(world.group)), widget(world.group, "w")
    )
    assert (result.code, result.codes("web"), world.history("web")) == (0, [], ["superseded", "deployed"])


def test_one_object_stands_for_those_that_only_get_the_same_labels(world):
    def deploy(version, code=0):
        labels = {"metadata": {"labels": {"version": version}}}
        world.chart("web", *(changed(config_map(f"c{index}", key="same"), labels) for index in range(5)))
        with world.requests() as requests:
            result = world.update(code=code)
        return result, sum("dryRun" in each["requestURI"] for each in requests)

    world.course("web")
    deploy("1")
    assert deploy("2")[1] == 1
    assert {each["metadata"]["labels"]["version"] for each in world.find("ConfigMap", "version")} == {"2"}
    refused, _ = deploy("not valid", code=1)
    assert (set(refused.codes("web")), world.history("web")) == ({"rejected"}, ["superseded", "deployed"])


def test_helm_renders_no_more_often_than_it_must(world):
    def helm_runs():
        lines = world.run("update", "-a", "--debug").stderr.splitlines()
        return ["--dry-run" in line for line in lines if line.startswith("debug: helm upgrade")]

    world.chart("web", '# {{ .Capabilities.APIVersions.Has "absent.invalid/v1" }}', config_map("web"))
    world.course("web")
    assert helm_runs() == [False]
    world.install_crd(crd(world.group))
    assert helm_runs() == []
