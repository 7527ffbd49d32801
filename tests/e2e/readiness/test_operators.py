"""Custom resources that hold data, and those that must go before their operator."""

import contextlib
import threading

from reckoner_ng.model.objects import Kind, ObjectRef
from tests.support.objects import changed, claim, config_map, crd, deployment, hook, job, pod, widget
from tests.support.world import eventually

DESTROY = ("destroy", "-a", "--yes", "--json")
FINALIZER = "example.com/clean-up"


def is_alive(world, kind, name):
    body = world.get(kind, name)
    return bool(body) and not body["metadata"].get("deletionTimestamp")


def finalized(world, name):
    return changed(widget(world.group, name), {"metadata": {"finalizers": [FINALIZER]}})


def owned_by(body, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return changed(body, {"metadata": {"ownerReferences": [reference]}})


@contextlib.contextmanager
def operator(world):
    """The sandbox runs no containers, so a thread finalizes Widgets for as long as the Deployment is there."""
    has_ended = threading.Event()

    def reconcile():
        while not has_ended.wait(0.3):
            for each in world.find("Widget"):
                finalizers = each["metadata"].get("finalizers", [])
                is_due = each["metadata"].get("deletionTimestamp") and FINALIZER in finalizers
                if is_due and not has_ended.wait(1) and is_alive(world, "Deployment", "operator"):
                    world.patch("Widget", each["metadata"]["name"], {"metadata": {"finalizers": None}})

    thread = threading.Thread(target=reconcile)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def test_an_upgrade_keeps_the_resources_that_hold_data(world):
    world.install_crd(crd(world.group))
    database = widget(world.group, "database", instances=2, volume={"size": "10Gi"})
    world.chart("db", config_map("db"), database, widget(world.group, "owner"), widget(world.group, "monitor"))
    world.course("db")
    world.plot()
    between = world.create(owned_by(config_map("between"), world.get("Widget", "owner")))
    world.create(owned_by(claim("data"), between))

    world.chart("db", config_map("db"))
    planned = {each["object"]: (each["change"], each["impacts"]) for each in world.plan()["db"]["changes"]}
    kept = ("keep", ["data"])
    assert planned == {"Widget database": kept, "Widget owner": kept, "Widget monitor": ("remove", [])}
    result = world.update()["db"]
    assert result["kept"] == ["Widget database", "Widget owner"]
    assert "it owns PersistentVolumeClaim data" in result["warnings"][1]
    assert [each["metadata"]["name"] for each in world.find("Widget")] == ["database", "owner"]


def test_destroy_runs_its_hooks_around_resources_that_go_before_their_operator(world):
    world.install_crd(crd(world.group))
    hooks = [hook(pod("before"), "pre-delete"), hook(pod("after"), "post-delete")]
    world.chart("app", deployment("operator"), finalized(world, "w"), *hooks)
    world.course("app")
    world.plot()

    run = world.start(*DESTROY)
    eventually(lambda: not is_alive(world, "Widget", "w"))
    run.kill()
    run.wait()
    before = world.uid("Pod", "before")
    assert is_alive(world, "Deployment", "operator")
    assert world.get("Pod", "after") is None

    with operator(world):
        assert world.run(*DESTROY).outcomes == {"app": "uninstalled"}
    assert (world.uid("Pod", "before"), is_alive(world, "Pod", "after")) == (before, True)
    assert world.find("Widget") == world.find("Deployment") == world.history("app") == []


def test_a_finalizer_that_nobody_removes_is_named_and_left(one_world):
    world = one_world
    world.install_crd(crd(world.group))
    world.chart("app", deployment("operator"), finalized(world, "w"))
    world.course("app")
    world.plot()
    world.course("app", timeout="2s")
    assert f"Widget w waits for the controller that set the finalizer {FINALIZER}" in world.run(*DESTROY, code=1).said(
        "app"
    )
    assert FINALIZER in world.get("Widget", "w")["metadata"]["finalizers"]
    assert is_alive(world, "Deployment", "operator")

    world.course("app")
    with operator(world):
        assert world.run(*DESTROY).outcomes == {"app": "uninstalled"}


def test_a_rollback_and_an_upgrade_that_drop_a_resource_with_its_operator(world):
    world.install_crd(crd(world.group))
    world.chart("app", config_map("app"))
    world.course("app", rollback=True)
    world.plot()
    added = [config_map("app"), deployment("operator"), finalized(world, "w")]
    with operator(world):
        world.chart("app", *added, job("check", fail="exit"), widget(world.group, "database", storage="1Gi"))
        assert world.plot(code=1).outcomes == {"app": "rolled-back"}
        assert [each["metadata"]["name"] for each in world.find("Widget")] == ["database"]

        world.chart("app", *added)
        world.plot()
        world.chart("app", config_map("app"))
        assert "- Widget w  [deleted before the rest]" in world.run("plan").stdout
        world.update()
    assert (world.get("Widget", "w"), is_alive(world, "Deployment", "operator")) == (None, False)


def test_a_purge_that_may_lose_data_deletes_a_resource_before_its_operator(world):
    world.install_crd(crd(world.group))
    world.chart("app", deployment("operator"), finalized(world, "w"), hook(pod("bye", fail="exit"), "pre-delete"))
    world.course({"name": "app", "allow_data_loss": True})
    world.helm_upgrade("app")
    world.helm("uninstall", "app", code=1)
    before = world.uid("Widget", "w")
    with operator(world):
        assert world.update_as_planned("--remediation", "purge", "--stale-after", "0").repairs("app") == ["purge"]
    assert world.uid("Widget", "w") != before


def test_destroy_keeps_a_resource_that_owns_something_outside_the_cluster(one_world):
    world = one_world
    names = {"kind": "Bucket", "plural": "buckets", "singular": "bucket"}
    buckets = changed(crd(world.group), {"metadata": {"name": f"buckets.{world.group}"}, "spec": {"names": names}})
    world.install_crd(crd(world.group))
    world.install_crd(buckets)
    try:
        world.chart("shop", widget(world.group, "owner"), widget(world.group, "monitor"))
        world.course("shop", wait=False)
        world.plot()
        bucket = owned_by({**widget(world.group, "photos"), "kind": "Bucket"}, world.get("Widget", "owner"))
        world.cluster.create(ObjectRef(Kind(world.group, "Bucket"), world.namespace, "photos"), bucket)

        assert world.run(*DESTROY)["shop"]["kept"] == ["Widget owner"]
        assert [each["metadata"]["name"] for each in world.find("Widget")] == ["owner"]
    finally:
        world.delete("CustomResourceDefinition", f"buckets.{world.group}")


def test_a_deletion_that_admission_denies_waits_for_the_others_and_is_then_named(one_world):
    world = one_world
    rule = {"apiGroups": [world.group], "operations": ["DELETE"], "resources": ["widgets"]}
    world.install_crd(crd(world.group))
    world.chart("app", deployment("operator"), widget(world.group, "cluster"), finalized(world, "topic"))
    world.course("app", wait=False, remediation="force")
    world.plot()
    trial = ("delete", f"widgets.{world.group}", "cluster")
    with world.denying(rule, "request.name != 'cluster'", trial), operator(world):
        refused = world.run(*DESTROY, code=1)
    assert "The deletion of Widget cluster is refused" in refused.said("app")
    assert [each["metadata"]["name"] for each in world.find("Widget")] == ["cluster"]
    assert is_alive(world, "Deployment", "operator")
