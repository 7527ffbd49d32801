"""The CRDs in a chart's crds/ folder, under each value of `crds`."""

import contextlib

from reckoner_ng import helm_yaml
from tests.support.objects import changed, config_map, widget
from tests.support.proxy import interfering, status
from tests.support.schemas import TEXT, strict_crd
from tests.support.world import World, eventually

CRD = "CustomResourceDefinition"


def chart(world, *objects, name="app", versions=("v1",), **fields):
    crd = helm_yaml.dump(strict_crd(world.group, versions, **fields))
    world.chart(name, config_map(name), *objects, files={"crds/widgets.yaml": crd})


def live_crd(world):
    return world.get(CRD, f"widgets.{world.group}")


def live_fields(world):
    return sorted(
        live_crd(world)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    )


def delete_crd(world):
    world.delete(CRD, f"widgets.{world.group}")
    eventually(lambda: f"widgets.{world.group}" not in world.cluster.rediscover().crd_names)


def test_create_warns_and_force_upgrades_the_crd_that_would_drop_a_field(world):
    chart(world, widget(world.group, "w", size="1"), size=TEXT)
    world.course("app")
    world.update()
    chart(world, widget(world.group, "w", size="2"), size=TEXT, colour=TEXT)
    assert "differs from the chart's" in world.update()["app"]["warnings"][0]

    chart(world, widget(world.group, "w", size="2", colour="blue"), size=TEXT, colour=TEXT)
    refused = world.update_as_planned(code=1)
    assert refused.codes("app") == ["outdated-crd"]
    assert "would drop spec.colour" in refused.said("app")
    assert live_fields(world) == ["size"]

    assert world.update_as_planned("--remediation", "force").repairs("app") == ["upgrade-crd"]
    assert world.get("Widget", "w")["spec"] == {"size": "2", "colour": "blue"}


def test_a_field_that_another_charts_outdated_crd_would_drop_stops_the_release(world):
    chart(world, size=TEXT)
    world.chart("old", widget(world.group, "old", size="1"))
    world.course("app", {"name": "old", "depends_on": ["app"]})
    world.update()
    chart(world, size=TEXT, colour=TEXT)
    users = [{"name": name, "depends_on": ["app"], "retries": 0} for name in ("old", "new")]
    for name in ("old", "new"):
        world.chart(name, widget(world.group, name, size="2", colour="blue"))
    world.course("app", *users)
    refused = world.update("--continue-on-error", code=1)
    assert all("spec.colour" in refused.said(name) for name in ("old", "new"))
    assert [each["spec"] for each in world.find("Widget")] == [{"size": "1"}]

    world.course({"name": "app", "crds": "upgrade"}, *users)
    world.update_as_planned()
    assert [each["spec"]["colour"] for each in world.find("Widget")] == ["blue", "blue"]


def test_update_notices_another_policy_and_a_crd_that_has_gone(world):
    chart(world, size=TEXT)
    world.course("app")
    world.helm_upgrade("app")
    chart(world, size=TEXT, colour=TEXT)
    world.helm_upgrade("app")
    kept = world.update()
    assert (kept.outcomes, len(kept["app"]["warnings"])) == ({"app": "unchanged"}, 1)

    world.course("app", crds="upgrade")
    (change,) = world.run("diff", "--json")["app"]["changes"]
    assert (change["object"], change["change"]) == (f"{CRD} widgets.{world.group}", "change")
    assert [line.split() for line in change["diff"].splitlines() if line[0] in "+-"] == [
        ["+", "colour:"],
        ["+", "type:", "string"],
    ]
    world.update_as_planned()
    assert live_fields(world) == ["colour", "size"]
    with world.requests() as requests:
        assert world.update().outcomes == {"app": "unchanged"}
    assert not [each for each in requests if "customresourcedefinitions" in each["requestURI"]]

    delete_crd(world)
    world.update_as_planned()
    assert live_fields(world) == ["colour", "size"]


def test_an_install_leaves_a_crd_that_exists_and_upgrade_keeps_to_its_limits(one_world):
    world = one_world
    chart(world, size=TEXT, colour=TEXT)
    chart(world, name="older", size=TEXT)
    world.course("app", "older")
    assert "differs" in world.update()["older"]["warnings"][0]
    assert live_fields(world) == ["colour", "size"]  # Helm 4 alone would have applied the older one.

    before = live_crd(world)["spec"]
    world.course("app", crds="upgrade")
    chart(world, versions=("v2",), size=TEXT)
    assert "drops v1" in world.update_as_planned(code=1).said("app")
    world.patch(CRD, f"widgets.{world.group}", {"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}})
    chart(world, size=TEXT)
    assert "belongs to the release" in world.update("--remediation", "force")["app"]["warnings"][0]
    assert live_crd(world)["spec"] == before


def test_a_subchart_counts_only_while_it_is_on_and_skip_leaves_it_alone(world):
    dependency = "dependencies: [{name: %s, version: 1.0.0, alias: %s, condition: %s.enabled}]\n"
    files = {
        "Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n" + dependency % ("sub", "outer", "outer"),
        "charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n" + dependency % ("deep", "in", "in"),
        "charts/sub/values.yaml": "in: {enabled: false}\n",
        "charts/sub/charts/deep/Chart.yaml": "apiVersion: v2\nname: deep\nversion: 1.0.0\n",
        "charts/sub/charts/deep/crds/widgets.yaml": helm_yaml.dump(strict_crd(world.group, size=TEXT)),
    }
    switched_on = {"name": "app", "values": {"outer": {"in": {"enabled": True}}}}
    world.chart("app", config_map("app"), files=files)
    world.course(switched_on, crds="skip")
    world.update()
    world.course("app", crds="upgrade")
    world.update()
    world.course(changed(switched_on, {"helm_args": ["--skip-crds"]}))
    world.update()
    assert live_crd(world) is None

    world.course(switched_on)
    world.run("template", "-a", "--output-dir", "out")
    assert (world.folder / f"out/app/customresourcedefinition_widgets.{world.group}.yaml").exists()
    needs_it = (
        f'{{{{ if not (.Capabilities.APIVersions.Has "{world.group}/v1") }}}}{{{{ fail "no CRD" }}}}{{{{ end }}}}'
    )
    world.chart("app", needs_it, widget(world.group, "w", size="1"), files=files)
    world.update_as_planned()
    assert world.get("Widget", "w")["spec"] == {"size": "1"}


def test_a_field_that_bare_helm_has_lost_and_an_object_that_went_with_its_crd_come_back(sandbox, tmp_path):
    """Helm 3 stores the field and exits 0, so the release looks as if it were in place."""
    with contextlib.closing(World(sandbox, 3, tmp_path)) as world:
        chart(world, widget(world.group, "w", size="1"), size=TEXT)
        world.course("app")
        world.helm_upgrade("app")
        chart(world, widget(world.group, "w", size="1", colour="blue"), size=TEXT, colour=TEXT)
        world.helm_upgrade("app")
        assert world.update(code=1).codes("app") == ["outdated-crd"]

        def stop_before_helm(method, path, agent):
            is_helms_record = method == "POST" and path.endswith("/secrets") and not agent.startswith("reckoner-ng")
            return (403, status(403, "not now", "Forbidden")) if is_helms_record else None

        with interfering(world, stop_before_helm):
            assert world.update("--remediation", "force", code=1).repairs("app") == ["upgrade-crd"]
        world.update()
        assert world.get("Widget", "w")["spec"]["colour"] == "blue"

        delete_crd(world)
        assert world.update_as_planned().codes("app") == []  # The kind is missing, which is no removed API.
        assert world.get("Widget", "w")
