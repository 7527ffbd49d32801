"""`import` on releases that bare Helm has installed."""

import base64
import json
import shutil
import stat

import pytest

from reckoner_ng import helm_yaml
from tests.support.objects import config_map, crd, deployment, hook, job, widget
from tests.support.programs import helm_folder
from tests.support.repositories import http_repository, run, write_chart
from tests.support.rights import await_right
from tests.support.world import eventually

pytestmark = pytest.mark.either_helm

SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  values: {{ omit .Values "auth" | toJson | quote }}
  numbers: "{{ .Values.fromFlag }} {{ .Values.fromFile }} {{ (index .Values.list 0).id }}"
  revision: "{{ .Release.Revision }} {{ .Release.IsInstall }}"
binaryData:
  logo: {{ .Files.Get "files/logo.bin" | b64enc }}
"""
LOGIN = """
{{- $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
data:
  url: {{ printf "db://app:%s@db" .Values.auth.login | b64enc }}
  kept: {{ if $old }}{{ $old.data.kept }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
  fresh: {{ randAlphaNum 16 | b64enc }}
"""
VALUES = {
    "auth": {"login": "s3cr3t-Two"},
    "fromFile": 7654321,
    "dropped": None,
    "texts": ["1.10", "0755", "yes", "1e3", "${HOME}", "$$", "null", "two\n lines\n"],
    "list": [{"name": "a"}],
}


def import_all(world, *args, code=0):
    return world.run("import", "--all", "-n", world.namespace, "--output-dir", "out", "--json", *args, code=code)


def entries(world):
    course = helm_yaml.load((world.folder / "out/course.yml").read_text())
    return {(each["namespace"], each["name"]): each for each in course["releases"]}


def check_in_place(world):
    before = world.state()
    world.run("plan", "out", "--detailed-exitcode")
    assert set(world.update("out").outcomes.values()) == {"unchanged"}
    assert [each[:3] for each in world.state().values()] == [each[:3] for each in before.values()]


def test_charts_are_rebuilt_from_the_records_and_secrets_are_kept_apart(world):
    here, there = world.namespace, f"{world.namespace}-b"
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": there}}
    world.chart("base", namespace, files={"crds/widgets.yaml": json.dumps(crd(world.group))})
    world.helm_upgrade("base")
    eventually(lambda: world.cluster.rediscover().serves(f"{world.group}/v1", "Widget"))
    files = {"values.yaml": "dropped: 1\nauth: {}\n", "values.schema.json": '{"required": ["auth"]}'}
    chart = world.chart("web", SETTINGS, LOGIN, widget(world.group, "w"), hook(job("once"), "pre-delete"), files=files)
    (chart / "files").mkdir()
    (chart / "files/logo.bin").write_bytes(bytes(range(256)))
    (world.folder / "given.json").write_text(json.dumps(VALUES))
    given = ("-f", "given.json", "--set", "fromFlag=1234567,list[0].id=1234567890123")
    world.helm_upgrade("web", *given, "--set", "auth.login=s3cr3t-One")
    world.helm_upgrade("web", "--reuse-values", *given)
    world.helm_upgrade("web", *given, "--set", "fromFlag=1")
    world.helm("rollback", "web", "2")
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: web\nversion: 2.0.0\n")
    assert world.finish(world.spawn("helm", "install", "web", "charts/web", "-n", there, *given)).code == 0
    shutil.rmtree(world.folder / "charts")

    with world.requests() as requests:
        result = import_all(world, "-n", there)
    assert {each["verb"] for each in requests} <= {"get", "list"}
    assert {key: (each["chart"], each.get("depends_on")) for key, each in entries(world).items()} == {
        (here, "base"): ("./charts/base-1.0.0", None),
        (here, "web"): ("./charts/web-1.0.0", ["base"]),
        (there, "web"): ("./charts/web-2.0.0", ["base"]),
    }
    out = world.folder / "out"
    holders = [path for path in out.rglob("*") if path.is_file() and b"s3cr3t" in path.read_bytes()]
    assert sorted(holders) == sorted([out / f"secrets/{here}/web.yaml", out / f"secrets/{there}/web.yaml"])
    assert {stat.S_IMODE(path.stat().st_mode) for path in holders} == {0o600}
    assert "s3cr3t" not in result.stdout + result.stderr
    run("git", "init", "--quiet", out)
    assert run("git", "-C", out, "check-ignore", *holders).split() == list(map(str, holders))
    check_in_place(world)


def test_charts_are_found_in_repositories_and_what_lacks_a_subchart_is_named(world):
    helm = helm_folder(world.helm_major) / "helm"
    sources = world.folder / "sources"
    with http_repository(world.folder / "site", ("me", "pa55-word")) as site:
        helper = {"templates/_say.tpl": '{{ define "say" }}from the library{{ end }}'}
        parts = [write_chart(sources / name, "1.2.3") for name in ("db", "cache")]
        site.publish(
            helm, *parts, write_chart(sources / "lib", type="library", files=helper), write_chart(sources / "web")
        )
        world.helm("repo", "add", "team", site.url, "--username=me", "--password=pa55-word")
        remote = {"repository": site.url, "version": "^1"}
        dependencies = [
            {"name": "db", "alias": "store", **remote},
            {"name": "cache", "condition": "cache.enabled", **remote},
            {"name": "lib", **remote},
        ]
        write_chart(world.folder / "charts/shop", says='{{ include "say" . }}', dependencies=dependencies)
        world.helm_upgrade("shop", "--dependency-update", "--set", "cache.enabled=false")
        world.helm("install", "web", "team/web")
        write_chart(sources / "web", says="edited")
        world.helm("install", "fork", sources / "web")
        write_chart(world.folder / "charts/lost/charts/inner")
        write_chart(world.folder / "charts/lost", dependencies=[{"name": "inner", "version": "1.0.0"}])
        world.helm_upgrade("lost")

        result = import_all(world, code=1)
        assert {each["name"]: each["reason"] for each in result.report["releases"]} == {
            "fork": "rebuilt in out/charts/web-1.0.0",
            "lost": "rebuilt in out/charts/lost-1.0.0",
            "shop": "rebuilt in out/charts/shop-1.0.0",
            "web": "from team",
        }
        assert [name for (_, name), each in entries(world).items() if each.get("enabled") is False] == ["lost"]
        assert "ConfigMap fork-web differs in data.says" in result["fork"]["warnings"][0]
        for words in ("lacks inner 1.0.0", "ConfigMap lost-inner", "out/charts/lost-1.0.0/charts/"):
            assert words in result.said("lost")
        course = world.folder / "out/course.yml"
        assert "pa55-word" not in course.read_text()

        shutil.copytree(world.folder / "charts/lost/charts", world.folder / "out/charts/lost-1.0.0/charts")
        course.write_text(course.read_text().replace("    enabled: false\n", ""))
        check_in_place(world)


def test_a_broken_or_damaged_release_does_not_spoil_the_rest(world):
    template = json.dumps(deployment("web", image="app:{{ .Values.tag }}"))
    template += "\n---\n" + json.dumps(config_map("build") | {"data": {"number": "{{ .Values.build }}"}})
    world.chart("web", template, "{{ if .Values.bad }}" + json.dumps(config_map("Not_Valid")) + "{{ end }}")
    world.helm_upgrade("web", "--set", "tag=good,build=1234567")
    world.helm_upgrade("web", "--set", "tag=broken,bad=true", code=1)
    for name in ("sound", "damaged"):
        world.chart(name, config_map(name))
    world.course({"name": "sound", "values": {"given": "inline"}})
    world.update()
    world.helm_upgrade("damaged")
    world.patch("Secret", "sh.helm.release.v1.damaged.v1", {"data": {"release": base64.b64encode(b"?").decode()}})
    warning = "Revision 2 is failed, so this is revision 1"

    one = world.run("import", "-a", "--namespace", world.namespace, "--release_name", "web", "--repository", "team")
    assert helm_yaml.load(one.stdout)[0]["values"] == {"tag": "good"}
    assert helm_yaml.load(one.stdout)[0]["set-values"] == {"build": 1234567}
    assert warning in one.stderr

    result = import_all(world, "--repository", "charts", code=1)
    assert result.outcomes == {"damaged": "skipped", "sound": "unchanged", "web": "unchanged"}
    assert result["sound"]["warnings"] == []
    assert result.codes("damaged") == ["damaged-record"]
    assert warning in result["web"]["warnings"][0]
    assert {name: (each["repository"], each.get("enabled")) for (_, name), each in entries(world).items()} == {
        "sound": ("../charts", None),
        "web": ("../charts", None),
    }
    assert (world.folder / f"out/values/{world.namespace}/web.yaml").read_text() == "tag: good\n"
    world.run("plan", "out", "--detailed-exitcode", code=2)

    course = world.folder / "out/course.yml"
    edited = course.read_text()
    assert "already exist" in import_all(world, code=1).report["errors"][0]
    assert course.read_text() == edited
    assert world.update("out").outcomes == {"sound": "unchanged", "web": "ready"}
    assert world.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"] == "app:good"


def test_a_namespace_that_may_not_be_read_is_a_warning_and_reading_is_enough(one_world):
    world = one_world
    world.chart("web", config_map("web"))
    world.helm_upgrade("web")
    world.kubectl("create", "serviceaccount", "reader")
    world.kubectl("create", "role", "reader", "--verb=get,list", "--resource=secrets,configmaps")
    world.kubectl("create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={world.namespace}:reader")
    await_right(world, f"system:serviceaccount:{world.namespace}:reader", "list", "secrets")
    token = world.kubectl("create", "token", "reader").stdout
    world.use_kubeconfig({"reader": (world.access[0], {"token": token})})

    everywhere = world.run("import", "--all", "-A", "--output-dir", "out", "--json", code=1)
    assert "name your namespaces with -n" in everywhere.report["errors"][0]
    assert not (world.folder / "out").exists()

    result = import_all(world, "-n", "default", "--context", "reader")
    assert result.outcomes == {"web": "unchanged"}
    assert "namespace default are left out" in result.report["warnings"][0]
    assert "context: reader\n" in (world.folder / "out/course.yml").read_text()
