"""Upgrades that Helm applies happily, and that would harm what is running."""

import base64
import hashlib

import pytest

from reckoner_ng import helm_yaml
from tests.support.objects import (
    autoscaler_of,
    changed,
    config_map,
    deployment,
    hook,
    job,
    reading,
    secret,
    stateful_set,
)
from tests.support.world import eventually

pytestmark = pytest.mark.either_helm


def taking(workload, name="key"):
    variable = {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": name, "key": "password"}}}
    main = {**workload["spec"]["template"]["spec"]["containers"][0], "env": [variable]}
    return changed(workload, {"spec": {"template": {"spec": {"containers": [main]}}}})


def test_what_is_still_in_use_is_kept_and_a_renamed_stateful_set_is_stopped(world):
    secrets = [secret(name, password="a-password") for name in ("key", "shared")]
    reader = reading(deployment("reader", replicas=0), "turns-hook")
    world.chart("db", *secrets, config_map("unused"), taking(stateful_set("db")), reader, config_map("turns-hook"))
    world.course("db", remediation="force")
    world.plot()
    world.create(taking(deployment("other", replicas=0), "shared"))
    world.chart("db", taking(stateful_set("db")), reader, hook(config_map("turns-hook"), "pre-upgrade"))
    result = world.update_as_planned()
    assert result["db"]["kept"] == ["Secret key", "Secret shared", "ConfigMap turns-hook"]
    assert world.get("ConfigMap", "turns-hook")
    assert "#reckoner-ng" not in world.helm("get", "manifest", "db", "--revision=1").stdout
    assert "Deployment other still uses it" in result["db"]["warnings"][1]
    assert [bool(world.get("Secret", "key")), bool(world.get("ConfigMap", "unused"))] == [True, False]

    before = world.state()
    world.chart("db", taking(stateful_set("db-main")), reader)
    stopped = world.update_as_planned(code=1)
    assert (stopped.codes("db"), world.state()) == (["data-at-risk"], before)
    assert all(name in stopped.said("db") for name in ("data-db-0", "data-db-main-0", "allow_data_loss"))
    world.course({"name": "db", "allow_data_loss": True})
    assert "no longer uses PersistentVolumeClaim data-db-0" in world.update()["db"]["warnings"][0]
    world.course("db")
    assert world.run("undo", "--yes", "--json", code=1).codes("db") == ["data-at-risk"]


def test_someone_elses_release_of_the_same_name(one_world):
    world = one_world
    world.chart("ledger", deployment("ledger", replicas=0))
    world.helm("install", "app", "charts/ledger", "--create-namespace")
    world.chart("app", config_map("app"))
    world.course("app")
    assert world.update_as_planned(code=1).codes("app") == ["different-chart"]
    assert world.history("app") == ["deployed"]
    assert world.update_as_planned("--remediation", "force").repairs("app") == ["replace-chart"]
    assert world.get("Deployment", "ledger") is None


def test_a_quota_that_old_records_have_filled(world):
    world.chart("app", config_map("app"))
    world.course("app")
    for _ in range(3):
        world.helm_upgrade("app")
    limits = {"hard": {"secrets": "3"}}
    world.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": limits})
    world.set_status("ResourceQuota", "few", {**limits, "used": limits["hard"]})
    eventually(lambda: world.helm_upgrade("app", code=None).code)
    said = world.plot(code=1).said("app")
    assert "sh.helm.release.v1.app.v1 to v" in said
    assert "--history-max=" in said


def test_a_generated_password_is_kept_or_named(world):
    def password():
        return base64.b64decode(world.get("Secret", "key")["data"]["password"]).decode()

    def deploy(code=0, **values):
        world.course({"name": "db", "values": {"auth": {}, **values}}, remediation="force")
        return world.update_as_planned(code=code)

    made = secret("key", password="{{ $p }}", url="pg://db:{{ $p }}@{{ .Values.host }}/shop")
    made["stringData"]["sealed"] = "{{ .Values.host | encryptAES `key` }}"
    template = "{{ $p := .Values.auth.password | default (randAlphaNum 16) }}\n" + helm_yaml.dump(made)
    world.chart("db", template, taking(stateful_set("db")))
    deploy(host="a")
    first, sealed = password(), world.get("Secret", "key")["data"]["sealed"]
    result = deploy(host="b")
    assert (password(), first in result.stdout + result.stderr) == (first, False)
    assert base64.b64decode(world.get("Secret", "key")["data"]["url"]).decode() == f"pg://db:{first}@b/shop"
    assert world.get("Secret", "key")["data"]["sealed"] != sealed
    assert first in world.helm("get", "manifest", "db").stdout
    assert world.update("--drift").outcomes == {"db": "unchanged"}

    changed_by_hand = deploy(host="b", auth={"password": "chosen-by-the-user"})
    backup = changed_by_hand["db"]["warnings"][-1].rpartition("/")[2].removesuffix(".")
    assert base64.b64decode(world.get("Secret", backup)["data"]["password"]).decode() == first
    assert password() == "chosen-by-the-user"

    world.chart(
        "db",
        template + "---\n" + helm_yaml.dump(hook(job("migrate", "{{ $p }}"), "pre-upgrade")),
        taking(stateful_set("db")),
    )
    stopped = deploy(code=1, host="b")
    assert (stopped.codes("db"), "Set auth.password to" in stopped.said("db")) == (["data-at-risk"], True)


SALTED = """\
{{ $salt := randAlphaNum 8 }}
apiVersion: v1
kind: Secret
metadata: {name: key}
stringData:
  password: {{ .Values.rootPassword | default (randAlphaNum 16) }}
  by-hand: {{ $salt }}.{{ print $salt .Values.adminPassword | sha256sum }}
  by-tpl: {{ tpl .Values.sealed . | quote }}
"""


def salted_course(world, password, **more):
    values = {"adminPassword": password, "sealed": "{{ .Values.adminPassword | encryptAES `key` }}", **more}
    world.course({"name": "db", "values": values})


def is_hash_of(password, text):
    salt, digest = text.split(".")
    return hashlib.sha256((salt + password).encode()).hexdigest() == digest


def test_a_salt_hides_no_new_password_and_old_data_gets_no_new_one(one_world):
    world = one_world

    def deploy(password, **more):
        salted_course(world, password, **more)
        world.update()
        return {key: base64.b64decode(each).decode() for key, each in world.get("Secret", "key")["data"].items()}

    world.chart("db", SALTED, taking(stateful_set("db")))
    first, second = deploy("first-one"), deploy("other-one")
    assert (second["password"], is_hash_of("other-one", second["by-hand"])) == (first["password"], True)
    assert second["by-tpl"] != first["by-tpl"]

    world.helm("uninstall", "db")
    stopped = world.update(code=1)
    assert (stopped.codes("db"), world.history("db")) == (["data-at-risk"], [])
    assert all(each in stopped.said("db") for each in ("data-db-0", "Set rootPassword to the old value"))
    assert deploy("other-one", rootPassword=first["password"])["password"] == first["password"]


def test_an_export_neither_gives_away_a_generated_password_nor_changes_it(one_world):
    world, path = one_world, one_world.folder / "out/db/secret_key.yaml"

    def export(password):
        salted_course(world, password)
        world.run("template", "--output-dir", "out", "--allow-secrets")
        return helm_yaml.load(path.read_text())["stringData"]

    world.chart("db", "{{ if not .Values.existingSecret }}" + SALTED + "{{ end }}", taking(stateful_set("db")))
    salted_course(world, "first-one", existingSecret="")
    said = world.run("template", "--output-dir", "out", code=1).stderr
    assert ('generates the key "password"' in said, "Set existingSecret=NAME in its values" in said) == (True, True)
    assert not path.exists()
    first, second = export("first-one"), export("other-one")
    assert (second["password"], is_hash_of("other-one", second["by-hand"])) == (first["password"], True)


def test_a_count_that_is_left_to_an_autoscaler_stays(world):
    def count():
        return world.get("Deployment", "web")["spec"]["replicas"]

    def steered(**more):
        body = deployment("web", **more)
        del body["spec"]["replicas"]
        return body

    autoscaler = autoscaler_of("Deployment", "web")
    world.chart("web", deployment("web", replicas=3))
    world.course("web", remediation="force")
    world.plot()
    generation = world.get("Deployment", "web")["metadata"]["generation"]
    world.chart("web", steered(), autoscaler)
    assert world.update_as_planned().repairs("web") == []
    assert (count(), world.get("Deployment", "web")["metadata"]["generation"]) == (3, generation)
    assert "#reckoner-ng" not in world.helm("get", "manifest", "web", "--revision=1").stdout

    world.chart("web", deployment("web", replicas=4))
    world.update()
    world.run("undo", "--yes")
    assert count() == 4
    world.chart("web", steered(selector={"app": "new"}), autoscaler)
    assert (world.update().repairs("web"), count()) == (["recreate"], 4)
    world.chart("web", deployment("web", selector={"app": "new"}, replicas=2), autoscaler)
    assert (world.update().repairs("web"), count()) == ([], 4)
    world.kubectl("scale", "deployment/web", "--replicas=5")
    world.chart("web", steered(selector={"app": "newer"}), autoscaler)
    world.update()
    world.run("undo", "--yes")
    assert count() == 5
    assert "#reckoner-ng" not in world.helm("get", "manifest", "web", "--revision=6").stdout


def test_a_prune_neither_swaps_a_database_for_an_empty_one_nor_starves_a_stranger(one_world):
    world = one_world
    world.chart("db", stateful_set("{{ .Release.Name }}"), config_map("{{ .Release.Name }}"))
    world.course({"name": "old", "chart": "db"}, name=world.namespace)
    world.update()
    world.course({"name": "new", "chart": "db"}, name=world.namespace)
    for stopped in (world.plan("--prune", code=1), world.update("--prune", code=1)):
        assert (stopped.codes("new"), world.history("new")) == (["data-at-risk"], [])
        assert all(name in stopped.said("new") for name in ("data-old-0", "data-new-0"))
    volumes = {"volumes": [{"name": "settings", "configMap": {"name": "old"}}]}
    world.create(changed(deployment("other", replicas=0), {"spec": {"template": {"spec": volumes}}}))
    world.course({"name": "new", "chart": "db", "allow_data_loss": True}, name=world.namespace)
    assert "Deployment other still uses its ConfigMap old" in world.update("--prune", code=1).said("old")


def test_a_renamed_release_keeps_its_password_and_its_count(world):
    def objects():
        return world.get("Secret", "key")["data"], world.get("StatefulSet", "db")["spec"]["replicas"]

    password = secret("key", password="{{ randAlphaNum 16 }}")
    world.chart("db", password, changed(taking(stateful_set("db")), {"spec": {"replicas": 2}}))
    world.course({"name": "old", "chart": "db"}, name=world.namespace)
    world.update()
    before = objects()
    world.chart("db", password, taking(stateful_set("db")), autoscaler_of("StatefulSet", "db"))
    world.course({"name": "new", "chart": "db"}, name=world.namespace)
    assert (world.update("--prune").outcomes, objects()) == ({"new": "ready", "old": "uninstalled"}, before)


def test_undoing_an_install_keeps_what_a_stranger_uses(one_world):
    def mounting(name, source):
        volumes = {"volumes": [{"name": "settings", "configMap": {"name": source}}]}
        return changed(deployment(name, replicas=0), {"spec": {"template": {"spec": volumes}}})

    world = one_world
    world.chart("base", config_map("shared"), config_map("own"))
    world.chart("web", mounting("web", "own"))
    world.course("base", {"name": "web", "depends_on": ["base"]})
    world.update()
    world.create(mounting("other", "shared"))
    for flag in ("--dry-run", "--yes"):
        assert world.run("undo", flag, "--json")["base"]["kept"] == ["ConfigMap shared"]
    assert [bool(world.get("ConfigMap", name)) for name in ("shared", "own")] == [True, False]
