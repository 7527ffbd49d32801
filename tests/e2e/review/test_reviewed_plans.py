"""`plan --out` and `update --plan`. The rules' cases are in tests/unit/review/test_moves.py."""

import json
import shutil

from reckoner_ng.review.digests import digest
from tests.support.documents import validated
from tests.support.objects import config_map, crd, widget
from tests.support.programs import helm_folder
from tests.support.repositories import http_repository, write_chart
from tests.support.world import eventually

SETTINGS = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n"
    "  text: {{ .Values.text | default `none` | quote }}\n"
)
SECRET = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n  key: {{ .Values.key | quote }}\n"


def save(world, *args):
    world.plan("--out", "plan.json", *args)
    return validated(json.loads((world.folder / "plan.json").read_text()), "plan")


def apply(world, *args, code=0):
    return world.run("update", "--plan", "plan.json", "--json", *args, code=code)


def refusal(world, *args):
    before = world.state()
    (error,) = apply(world, *args, code=1).report["errors"]
    assert world.state() == before
    return error


def test_the_reviewed_chart_is_deployed_from_another_checkout_and_a_second_run_changes_nothing(one_world, tmp_path):
    world = one_world
    world.folder = tmp_path / "first"
    world.chart("own", SETTINGS, SECRET)
    (world.folder / "own.yml").write_text("text: from-a-file\n")
    with http_repository(tmp_path / "site") as site:
        site.publish(helm_folder(4) / "helm", write_chart(tmp_path / "web", "6.13.0"))
        world.course(
            {"name": "web", "repository": site.url, "version": "^6"},
            {"name": "own", "files": ["own.yml"], "values": {"key": "${KEY}"}},
            secrets=[{"name": "KEY", "backend": "ShellExecutor", "script": ["echo", "hunter2-hunter2"]}],
            environments={"live": {"releases": {"own": {"labels": {"tier": "live"}}}}},
        )
        saved = json.dumps(save(world, "-e", "live", "--report", "plan.md"))
        reviewed = (world.folder / "plan.md").read_text()
        assert "<summary><code>+ ConfigMap own</code></summary>" in reviewed
        assert "+  text: from-a-file" in reviewed
        assert "hunter2" not in saved + reviewed
        assert "from-a-file" not in saved

        site.publish(helm_folder(4) / "helm", write_chart(tmp_path / "web", "6.14.1"))
        shutil.rmtree(tmp_path / "cache")
        world.folder = world.folder.rename(tmp_path / "second")
        assert "contradicts plan.json" in refusal(world, "-o", "web")
        assert apply(world, "--dry-run")["web"]["to_version"] == "6.13.0"
        assert apply(world).report["environment"] == "live"
    assert world.get("ConfigMap", "web-web")["data"]["says"] == "web 6.13.0"
    assert apply(world).outcomes == {"web": "unchanged", "own": "unchanged"}


def test_all_that_has_moved_is_named_before_any_write(one_world):
    world = one_world
    names = ["chart", "file", "variable", "again", "skipped"]
    for name in names:
        world.chart(name, SETTINGS)
    (world.folder / "values.yml").write_text("text: a\n")
    world.env["TEXT"] = "a"
    releases = [
        "chart",
        {"name": "file", "files": ["values.yml"]},
        {"name": "variable", "values": {"text": "${TEXT}"}},
        "again",
        "skipped",
        {"name": "plain", "manifests": ["plain.yml"]},
    ]
    plain = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: plain}\n"
    (world.folder / "plain.yml").write_text(plain)
    world.course(*releases)
    world.update("-o", "again,skipped")
    save(world)

    world.course(*releases, hooks={"init": ["touch ran"], "on_failure": ["touch ran"]})
    assert "the course: hooks changed" in refusal(world)
    assert not (world.folder / "ran").exists()
    world.course(*releases)
    world.delete("ConfigMap", "skipped")
    assert "skipped: the plan leaves it alone, but it needs a deploy now" in refusal(world)

    world.chart("chart", SETTINGS + "  more: x\n")
    (world.folder / "values.yml").write_text("text: b\n")
    (world.folder / "plain.yml").write_text(plain + "data: {more: x}\n")
    world.env["TEXT"] = "b"
    world.helm("uninstall", "again")
    world.helm_upgrade("again")
    error = refusal(world, "--continue-on-error")
    for phrase in ("Its contents have changed", "file: values (files) changed", "variable: values changed"):
        assert phrase in error
    assert "manifests: Its contents have changed" in error
    assert "again: it has been deleted and installed again" in error

    world.chart("chart", "{{ fail `broken` }}")
    assert "plan.json was not written" in world.plan("--out", "plan.json", code=1).stderr
    assert not (world.folder / "plan.json").exists()


def test_a_killed_run_is_finished_and_another_revision_is_noticed_under_the_lease(world):
    world.chart("first", SETTINGS)
    world.chart("second", SETTINGS)
    wait = "touch waiting; while [ ! -e go ]; do sleep 0.1; done"
    meddle = f"[ ! -e meddle ] || helm upgrade second charts/second -n {world.namespace} --set text=theirs"
    world.course(
        {"name": "first", "values": {"text": "${TEXT}"}, "hooks": {"post_install": [wait, meddle]}},
        {"name": "second", "values": {"text": "${TEXT}"}, "depends_on": ["first"]},
    )
    world.env["TEXT"] = "a"
    save(world)
    killed = world.start("update", "--plan", "plan.json")
    eventually((world.folder / "waiting").exists)
    killed.kill()
    killed.wait()
    (world.folder / "go").touch()
    assert apply(world).outcomes == {"first": "ready", "second": "ready"}

    world.env["TEXT"] = "b"
    save(world)
    (world.folder / "meddle").touch()
    result = apply(world, code=1)
    assert result.codes("second") == ["overtaken"]
    assert "someone else has made revision 2" in result.said("second")
    assert world.get("ConfigMap", "second")["data"]["text"] == "theirs"


def test_a_plan_goes_on_after_its_own_rollback_and_prunes_only_what_it_names(one_world):
    world = one_world
    for name in ("web", "old", "late"):
        world.chart(name, SETTINGS)
    world.course("web", "old", name=world.namespace)
    world.update()
    web = {"name": "web", "values": {"text": "new"}, "rollback": True, "hooks": {"post_install": ["test -e cured"]}}
    world.course(web, name=world.namespace)
    assert [each["name"] for each in save(world, "--prune")["prunes"]] == ["old"]
    assert apply(world, code=1).outcomes["web"] == "rolled-back"

    world.course("late", name=world.namespace)
    world.update()
    world.course(web, name=world.namespace)
    assert "late: it would be pruned now, but is not in the plan" in refusal(world)
    world.helm("uninstall", "late")
    (world.folder / "cured").touch()
    apply(world)
    assert world.get("ConfigMap", "web")["data"]["text"] == "new"
    assert world.history("old") == []
    apply(world)


def test_what_a_chart_makes_of_the_cluster_is_reviewed_too(one_world):
    world = one_world
    group = f"{world.namespace}.example.com"
    condition = f'if .Capabilities.APIVersions.Has "{group}/v1"'
    monitored = "{{ " + condition + " }}\n" + json.dumps(widget(group, "w")) + "\n{{ end }}"
    found = '(lookup "v1" "ConfigMap" .Release.Namespace "site").data.colour'
    world.chart("web", monitored, SECRET.replace(".Values.key", "randAlphaNum 20"))
    world.chart("paint", SETTINGS.replace(".Values.text", found))
    world.chart("operator", crd(group))
    world.create(config_map("site", colour="red"))
    world.course({"name": "operator"}, {"name": "web", "depends_on": ["operator"]})
    assert world.plan()["web"]["warnings"] == ["Once this run has added its CRDs, the chart also renders Widget w."]

    world.course({"name": "web"}, {"name": "paint"})
    save(world)
    world.install_crd(crd(group))
    world.patch("ConfigMap", "site", {"data": {"colour": "blue"}})
    error = refusal(world)
    assert "web: its chart looks at the cluster, and now renders other objects of the kind Widget\n" in error
    assert "paint: its chart looks at the cluster, and now renders other objects of the kind ConfigMap\n" in error

    save(world)
    assert apply(world).outcomes == {"web": "ready", "paint": "ready"}


def test_the_file_alone_confirms_no_guess_at_a_password(one_world):
    world = one_world
    world.chart("own", SECRET)
    world.env["DB_PASSWORD"] = "weak"
    own = {"name": "own", "values": {"key": "${DB_PASSWORD}"}}
    world.course(own, vars={"LOGIN": "${DB_PASSWORD}"}, hooks={"init": "true"})
    saved = save(world)
    [entry] = saved["releases"]
    uid = json.loads(world.kubectl("get", "namespace", entry["key_from"], "-o", "json").stdout)["metadata"]["uid"]
    guesses = [digest(each, None, saved["id"]) for each in ("weak", {"key": "weak"})]
    assert [each for each in (*guesses, uid) if each in json.dumps(saved)] == []
    assert entry["inputs"]["values"] == digest({"key": "weak"}, None, saved["id"] + uid)
    world.env["DB_PASSWORD"] = "other"
    assert "values changed" in refusal(world)
    world.env["DB_PASSWORD"] = "weak"
    entry["key_from"] = "absent"
    (world.folder / "plan.json").write_text(json.dumps(saved))
    assert "the namespace absent is gone or this user may not read it" in refusal(world)
