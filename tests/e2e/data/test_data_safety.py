"""Less obvious ways in which data, or the password to it, could be lost."""

import json

import pytest

from reckoner_ng import helm_yaml
from tests.support.objects import changed, claim, config_map, deployment, hook, job, pod, secret, stateful_set
from tests.support.proxy import interfering, status
from tests.support.rights import become
from tests.support.world import eventually

pytestmark = pytest.mark.either_helm

RANDOM = secret("key", password="{{ randAlphaNum 16 }}")
FAILING_DELETE_HOOK = hook(pod("bye", fail="exit"), "pre-delete")
PURGE = ("--remediation", "purge", "--stale-after", "0")


def is_alive(world, kind, name):
    body = world.get(kind, name)
    return bool(body) and not body["metadata"].get("deletionTimestamp")


def test_a_destroy_that_fails_leaves_the_record_whole(world):
    store = changed(stateful_set("db"), {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}})
    objects = [secret("key", password="a-password"), claim("data"), store, FAILING_DELETE_HOOK]
    world.chart("db", *objects)
    world.course("db", rollback=True)
    world.plot()
    world.run("destroy", "-a", "--yes", code=1)
    assert "name: key" in world.helm("get", "manifest", "db").stdout.replace("set-aside   name: key", "")

    world.chart("db", *objects, job("new", fail="exit"))
    assert world.plot(code=1).outcomes == {"db": "rolled-back"}
    assert is_alive(world, "Secret", "key")


def test_a_claim_whose_keep_policy_helm_would_not_recognise(world):
    world.chart(
        "db",
        config_map("db"),
        changed(claim("data"), {"metadata": {"annotations": {"helm.sh/resource-policy": "Keep"}}}),
    )
    world.course("db")
    world.plot()
    world.chart("db", config_map("db"))
    world.plot()
    assert is_alive(world, "PersistentVolumeClaim", "data")


def test_atomic_does_not_roll_an_adopted_claim_away(world):
    world.chart("db", config_map("db"))
    world.course("db", helm_args=["--atomic"], remediation="force")
    world.plot()
    world.create(claim("data"))
    world.chart("db", config_map("db"), claim("data"), hook(pod("after", fail="exit"), "post-upgrade"))
    world.plot(code=1)
    assert is_alive(world, "PersistentVolumeClaim", "data")


@pytest.mark.parametrize("made", [RANDOM, claim("key")], ids=["a password", "a volume"])
def test_what_the_hooks_of_a_failed_install_made_is_not_made_again(world, made):
    world.chart("db", hook(made, "pre-install"), config_map("db"), hook(pod("seed", fail="exit"), "post-install"))
    world.course("db")
    world.plot(code=1)
    before = world.uid(made["kind"], "key")
    result = world.update_as_planned()
    assert (world.uid(made["kind"], "key"), "Pod seed will not run" in result["db"]["warnings"][0]) == (before, True)


def test_an_install_after_destroy_backs_up_a_password_that_it_replaces(one_world):
    world = one_world
    world.chart("db", RANDOM, stateful_set("db"))
    world.course("db")
    world.plot()
    old = world.get("Secret", "key")["data"]
    world.run("destroy", "-a", "--yes")
    world.plot()
    assert world.get("Secret", "key")["data"] == old
    world.run("destroy", "-a", "--yes")
    world.chart("db", secret("key", password="another-password"), stateful_set("db"))
    planned = world.plan()["db"]
    assert "Secret key gets new values" in planned["warnings"][0]
    assert planned["data_risks"] == planned["warnings"][:1]
    backup = world.plot()["db"]["warnings"][-1].rpartition("/")[2].removesuffix(".")
    assert world.get("Secret", backup)["data"] == old


def test_purge_knows_the_claims_of_a_stateful_set_that_is_gone(world):
    world.chart("db", RANDOM, stateful_set("db"), FAILING_DELETE_HOOK)
    world.course("db")
    world.helm_upgrade("db")
    eventually(lambda: world.get("PersistentVolumeClaim", "data-db-0"))
    world.helm("uninstall", "db", code=1)
    world.delete("StatefulSet", "db")
    assert "would keep PersistentVolumeClaim data-db-0" in world.update_as_planned(*PURGE, code=1).said("db")


def test_purge_proves_the_hooks_too(world):
    world.chart("db", deployment("db"), FAILING_DELETE_HOOK)
    world.course("db")
    world.helm_upgrade("db")
    world.helm("uninstall", "db", code=1)
    invalid = changed(job("setup"), {"spec": {"template": {"spec": {"restartPolicy": "Always"}}}})
    world.chart("db", deployment("db"), hook(invalid, "pre-install"))
    assert "rejected" in world.update_as_planned(*PURGE, code=1).codes("db")
    assert is_alive(world, "Deployment", "db")


def test_a_claim_that_a_test_shares_with_the_install_is_not_cleared(one_world):
    world = one_world
    world.chart("db", hook(claim("data"), "pre-install,test"), hook(pod("check"), "test"))
    world.course("db", test=True)
    assert world.plot(code=1).codes("db") == ["leftover-hook"]
    assert is_alive(world, "PersistentVolumeClaim", "data")


def test_a_claim_in_a_typed_list(world):
    item = {key: value for key, value in claim("data").items() if key not in ("apiVersion", "kind")}
    world.chart("db", config_map("db"), {"apiVersion": "v1", "kind": "PersistentVolumeClaimList", "items": [item]})
    world.course("db")
    world.plot()
    world.chart("db", config_map("db"))
    assert world.plot()["db"]["kept"] == ["PersistentVolumeClaim data"]
    assert is_alive(world, "PersistentVolumeClaim", "data")


def retaining(**policy):
    spec = {"replicas": "{{ .Values.count }}", "persistentVolumeClaimRetentionPolicy": policy}
    return helm_yaml.dump(changed(stateful_set("db"), {"spec": spec})).replace('"{{', "{{").replace('}}"', "}}")


def test_fewer_replicas_keep_their_claims(world):
    def scale(count, **settings):
        world.course({"name": "db", "values": {"count": count}, **settings})
        return world.update_as_planned()

    def await_collector():
        """The collector has had its turn when it has dropped the reference to the pod, or the claim."""
        eventually(lambda: not world.get("Pod", "db-1"))
        eventually(lambda: '"Pod"' not in json.dumps(world.get("PersistentVolumeClaim", "data-db-1")))

    world.chart("db", retaining(whenScaled="Delete"))
    scale(1)
    scale(2)
    volume = world.uid("PersistentVolumeClaim", "data-db-1")
    world.run("undo", "--yes")
    await_collector()
    scale(2)
    assert "ownerReferences" not in world.get("PersistentVolumeClaim", "data-db-1")["metadata"]
    assert scale(1)["db"]["kept"] == ["PersistentVolumeClaim data-db-1"]
    await_collector()
    assert is_alive(world, "PersistentVolumeClaim", "data-db-1")
    assert world.uid("PersistentVolumeClaim", "data-db-1") == volume
    scale(2)
    scale(1, allow_data_loss=True)
    eventually(lambda: not is_alive(world, "PersistentVolumeClaim", "data-db-1"))


def test_claims_that_may_not_be_read_count_as_data(world):
    world.chart("db", retaining(whenScaled="Delete", whenDeleted="Delete"), config_map("db"))
    world.course({"name": "db", "values": {"count": 2}})
    world.plot()
    core = ["secrets", "configmaps", "pods", "events", "namespaces"]
    groups = {"": core, "apps": ["*"], "coordination.k8s.io": ["*"]}
    become(world, [{"apiGroups": [group], "resources": names, "verbs": ["*"]} for group, names in groups.items()])
    world.course({"name": "db", "values": {"count": 1}})
    assert world.update_as_planned(code=1).codes("db") == ["data-at-risk"]
    assert "StatefulSet db" in world.run("destroy", "-a", "--yes", "--json")["db"]["kept"]
    assert world.get("ConfigMap", "db") is None
    assert is_alive(world, "StatefulSet", "db")


def test_a_user_who_may_not_list_claims_deletes_none_through_its_owner(world):
    world.chart("app", config_map("dropped"), config_map("destroyed"))
    world.course("app")
    world.update()
    for name in ("dropped", "destroyed"):
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": world.uid("ConfigMap", name)}
        world.create(changed(claim(name), {"metadata": {"ownerReferences": [owner]}}))
    refusal = 403, status(403, 'User "ci" cannot list resource "persistentvolumeclaims"', "Forbidden")

    world.chart("app", config_map("destroyed"))
    with interfering(world, lambda method, path, agent: refusal if "/persistentvolumeclaims" in path else None):
        world.update()
        assert world.get("ConfigMap", "dropped") is None
        world.run("destroy", "-a", "--yes")
    assert world.get("ConfigMap", "destroyed") is None
    left = [each["metadata"] for each in world.find("PersistentVolumeClaim")]
    assert [each.keys() & {"ownerReferences", "deletionTimestamp"} for each in left] == [set(), set()]
