"""One state of a release's inputs is checked, fingerprinted and deployed."""

from unittest import mock

import pytest

from reckoner_ng import helm_yaml
from reckoner_ng.helm.commands import ChartCommands
from tests.support.objects import claim, config_map, deployment
from tests.support.world import eventually

pytestmark = pytest.mark.either_helm


def test_a_claim_that_leaves_the_chart_while_its_release_waits_is_kept(world):
    world.chart("db", deployment("db", ready_after=600))
    world.chart("web", claim("data"), config_map("web", text="first"))
    world.course("web")
    world.update()
    uid = world.uid("PersistentVolumeClaim", "data")
    world.chart("web", claim("data"), config_map("web", text="second"))
    world.course("db", {"name": "web", "depends_on": ["db"]}, concurrency=4)
    run = world.start("update", "-a", "--json", "--debug")
    assert any(line.startswith("debug: helm upgrade --install web") for line in run.stderr)
    eventually(lambda: not world.helm_processes())
    pod = eventually(lambda: world.find("Pod"))[0]["metadata"]["name"]
    world.chart("web", config_map("web", text="third"))
    world.let_pod_go_on(pod)
    assert world.finish(run).outcomes == {"db": "ready", "web": "ready"}
    assert world.uid("PersistentVolumeClaim", "data") == uid
    assert "deletionTimestamp" not in world.get("PersistentVolumeClaim", "data")["metadata"]
    assert world.get("ConfigMap", "web")["data"] == {"text": "third"}
    assert world.update().outcomes["web"] == "unchanged"


def test_what_pre_install_writes_is_deployed_and_marked(world):
    for name in ("stale", "fresh"):
        (world.folder / f"{name}.yaml").write_text(helm_yaml.dump(config_map("plain", text=name)))
    (world.folder / "values.yaml").write_text("text: stale")
    world.chart("web", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {text: {{ .Values.text }} }")
    world.course(
        {"name": "plain", "manifests": ["stale.yaml"], "hooks": {"pre_install": "cp fresh.yaml stale.yaml"}},
        {"name": "web", "files": ["values.yaml"], "hooks": {"pre_install": "echo text: fresh > values.yaml"}},
    )
    world.update()
    assert [world.get("ConfigMap", name)["data"]["text"] for name in ("plain", "web")] == ["fresh", "fresh"]
    assert world.update().outcomes == {"plain": "unchanged", "web": "unchanged"}


def test_files_that_helm_reads_itself_are_deployed_as_they_were_checked(world):
    def write(text, keeps_claim):
        (world.folder / "flag.yaml").write_text(f"{{keep: {keeps_claim}, count: 1, gone: null}}")
        (world.folder / "text").write_text(text)

    def apply(*args, **more):
        write("edited", "false")
        return real(*args, **more)

    data = {"text": "{{ .Values.text }}", "count": "{{ .Values.count }}", "gone": "{{ .Values.gone }}"}
    optional_claim = f"{{{{ if .Values.keep }}}}\n{helm_yaml.dump(claim('data'))}{{{{ end }}}}"
    world.chart("web", optional_claim, config_map("web", **data), files={"values.yaml": "gone: default"})
    world.course({"name": "web", "helm_args": ["-f flag.yaml", "--set-file text=text", "--set count=1234567"]})
    write("first", "true")
    world.update()
    write("checked", "true")
    real = ChartCommands.apply
    with mock.patch.object(ChartCommands, "apply", apply):
        world.update()
    assert world.get("ConfigMap", "web")["data"] == {"text": "checked", "count": "1234567", "gone": ""}
    assert "deletionTimestamp" not in world.get("PersistentVolumeClaim", "data")["metadata"]
    write("checked", "true")
    assert world.update().outcomes == {"web": "unchanged"}
