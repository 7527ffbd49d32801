"""`export flux` with real git, Kustomize, Helm and the `flux` program. No Flux controller runs."""

import json
import re
import shutil

from reckoner_ng import helm_yaml
from reckoner_ng.helm_yaml import streams
from tests.support.objects import claim, config_map, secret, stateful_set
from tests.support.programs import kustomize_folder, program_folder
from tests.support.repositories import GitRepository, http_repository, run, write_chart, write_files

SHOWS_VALUES = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shown}\ndata: {values: {{ toJson .Values | quote }} }"


def built(world):
    text = run(kustomize_folder() / "kustomize", "build", world.folder / "out")
    return {(part.data["kind"], part.data["metadata"]["name"]): part.data for part in streams.read_parts(text)}


def test_charts_from_git_and_from_the_own_checkout(one_world):
    world = one_world
    with http_repository(world.folder / "site") as site:
        upstream = GitRepository(site.folder / "charts")
        write_chart(upstream.folder / "stable/app")
        commit = upstream.commit()
        upstream.git("tag", "v1")
        upstream.git("update-server-info")
        own = GitRepository(world.folder, "main")
        own.git("remote", "add", "origin", "git@git.example.com:team/platform.git")
        world.chart("local", config_map("local"))
        write_files(world.folder, {".gitignore": "private.yaml", "private.yaml": "word: hunter2"})
        repository = {"git": f"{site.url}/charts/.git", "path": "stable"}
        refs = {"head": {}, "branch": {"version": "trunk"}, "tag": {"version": "v1"}, "commit": {"version": commit}}
        from_git = ({"name": name, "chart": "app", "repository": repository, **ref} for name, ref in refs.items())
        world.course(*from_git, {"name": "local", "files": ["private.yaml"]})

        def sources():
            assert world.run("export", "flux", "--output-dir", "out", "--json").report["ok"]
            objects = built(world)
            assert "hunter2" not in str(objects)
            charts = {name: body["spec"]["chart"]["spec"] for (kind, name), body in objects.items() if "Rel" in kind}
            return {
                name: (chart["chart"], objects["GitRepository", chart["sourceRef"]["name"]]["spec"]["ref"])
                for name, chart in charts.items()
            }

        assert sources() == {
            "head": ("./stable/app", {"name": "refs/heads/trunk"}),
            "branch": ("./stable/app", {"name": "refs/heads/trunk"}),
            "tag": ("./stable/app", {"name": "refs/tags/v1"}),
            "commit": ("./stable/app", {"commit": commit}),
            "local": ("./charts/local", {"branch": "main"}),
        }
        assert "ssh://git@git.example.com/team/platform.git" in str(built(world))
        world.run("lock")
        assert [sources()[name][1] for name in ("head", "tag")] == [{"commit": commit}] * 2


def test_helm_gets_the_same_values_from_an_export_as_from_a_run(one_world):
    world = one_world
    world.chart("web", SHOWS_VALUES, files={"values.yaml": "dropped: 1"})
    GitRepository(world.folder).git("remote", "add", "origin", "https://git.example.com/platform.git")
    write_files(world.folder, {"a.yaml": "{file: a, doc: a, set: a, list: [{x: 1}, {x: 2}], deep: {file: a}}"})
    world.kubectl("create", "namespace", world.namespace)
    stored = {"doc": "{doc: cluster, set: cluster, deep: {doc: cluster}}", "word": "a,b={c}"}
    world.create(config_map("stored", **stored))
    source = {"kind": "ConfigMap", "name": "stored"}
    web = {
        "name": "web",
        "values": {"file": "inline", "own": [1, True], "deep": {"password": "hunter2", "word": "inline"}},
        "files": ["a.yaml"],
        "values_from": [{**source, "key": "word", "target": "deep.word"}, {**source, "key": "doc"}],
        "set-values": {"set": 3, "list[1].y": "z", "dropped": None, r"a\.b": "{p,q}"},
    }
    world.course(web, values_precedence="files")
    world.update()
    world.run("export", "flux", "--output-dir", "out")

    objects = built(world)
    spec = objects["HelmRelease", "web"]["spec"]
    entries = objects["ConfigMap", "web-course-values"]["data"] | stored | {"deep.password": "hunter2"}
    write_files(world.folder, entries | {"inline": json.dumps(spec["values"])})
    documents = [f"--values={each['valuesKey']}" for each in spec["valuesFrom"] if "targetPath" not in each]
    targets = [
        f"--set-file={each['targetPath']}={each['valuesKey']}" for each in spec["valuesFrom"] if "literal" in each
    ]
    rendered = world.helm("template", "web", "charts/web", *documents, "--values=inline", *targets).stdout
    [shown] = (part.data for part in streams.read_parts(rendered) if part.data)
    assert json.loads(shown["data"]["values"]) == json.loads(world.get("ConfigMap", "shown")["data"]["values"])


HELM_RELEASES = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "helmreleases.helm.toolkit.fluxcd.io"},
    "spec": {
        "group": "helm.toolkit.fluxcd.io",
        "names": {"kind": "HelmRelease", "plural": "helmreleases"},
        "scope": "Namespaced",
        "versions": [
            {
                "name": "v2",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


def test_flux_merges_the_values_as_a_run_does(one_world):
    world = one_world
    GitRepository(world.folder).git("remote", "add", "origin", "https://git.example.com/platform.git")
    world.kubectl("create", "namespace", world.namespace)
    world.create(config_map("stored", word="prod", doc="{db: {host: h}, hosts: [{a: 1}, {a: 2}], both: {doc: 1}}"))
    world.env |= {"REPLICAS": "3", "DEBUG": "false"}
    source = {"kind": "ConfigMap", "name": "stored"}
    weak = {"db": {"user": "dev"}, "top": "dev", "env": [{"value": "dev"}], "optional": {"a": "dev"}, "other": 1}
    targets = [{**source, "key": "word", "target": path} for path in ("db.user", "top", "env[0].value", "both.a")]
    targets.append({**source, "key": "absent", "target": "optional.a", "optional": True})
    web = {
        "name": "web",
        "values": {**weak, "replicas": "REPLICAS", "debug": "DEBUG"},
        "values_from": [{**source, "key": "doc"}, *targets],
        "set-values": {"db.port": 5, "hosts[1].b": True, "both.b": "set"},
    }
    inline = {"name": "inline", "chart": "web", "values": weak | {"both": {"a": "DEBUG"}}, "values_from": targets}
    world.chart("web", SHOWS_VALUES.replace("shown", "{{ .Release.Name }} "))
    beaten = web | {"name": "beaten", "chart": "web", "values": weak}
    own = {"values": {"top": "env", "db": {"host": "env", "port": 6}}}
    world.course(web, inline, beaten, environments={"prod": {"releases": {"beaten": own}}})
    course = world.folder / "course.yml"
    course.write_text(re.sub('"?(REPLICAS|DEBUG)"?', r"$\1", course.read_text()))
    world.update("-e", "prod")
    world.run("export", "flux", "--output-dir", "out", "-e", "prod")

    write_files(world.folder, {"crd.json": json.dumps(HELM_RELEASES)})
    world.kubectl("apply", "-f", "crd.json")
    world.kubectl("wait", "--for=condition=Established", "-f", "crd.json")
    world.kubectl("apply", "-f", f"out/releases/{world.namespace}")
    given = ("--from-literal=replicas=3", "--from-literal=debug=false")
    world.kubectl("create", "secret", "generic", "web-secret-values", "-n", world.namespace, *given)
    world.kubectl(
        "create", "secret", "generic", "inline-secret-values", "-n", world.namespace, "--from-literal=both.a=false"
    )
    flux = program_folder("flux", "2.8.8") / "flux"
    for name in ("web", "inline", "beaten"):
        shown = world.finish(world.spawn(flux, "debug", "helmrelease", name, "-n", world.namespace, "--show-values"))
        deployed = json.loads(world.get("ConfigMap", name)["data"]["values"])
        assert (helm_yaml.load(shown.stdout), deployed["db"]["user"]) == (deployed, "prod"), shown
    assert (deployed["top"], deployed["db"]) == ("env", {"user": "prod", "host": "env", "port": 6})


def test_under_flux_a_claim_outlives_the_chart_that_drops_it(one_world):
    world = one_world
    retention = {"whenScaled": "Delete"}
    database = stateful_set("db")
    database["spec"]["persistentVolumeClaimRetentionPolicy"] = retention
    world.chart("web", claim("data"), secret("key", password="a"), config_map("plain"), database)
    GitRepository(world.folder).git("remote", "add", "origin", "https://git.example.com/platform.git")
    world.course({"name": "web"}, {"name": "scratch", "chart": "web", "allow_data_loss": True})
    world.run("export", "flux", "--output-dir", "out")
    objects = built(world)
    assert "postRenderers" not in objects["HelmRelease", "scratch"]["spec"]

    # Flux gives the rendering and these patches to Kustomize.
    [renderer] = objects["HelmRelease", "web"]["spec"]["postRenderers"]
    kustomization = json.dumps({"resources": ["all.yaml"], **renderer["kustomize"]})
    rendered = world.helm("template", "web", "charts/web").stdout
    kinds = {"postgresql.cnpg.io": "Cluster", "monitoring.coreos.com": "PodMonitor", "cert-manager.io": "Certificate"}
    kinds |= {"rbac.authorization.k8s.io": "Role", "snapshot.storage.k8s.io": "VolumeSnapshot", "batch": "Job"}
    others = "".join(
        f"---\napiVersion: {group}/v1\nkind: {kind}\nmetadata: {{name: a}}\n" for group, kind in kinds.items()
    )
    write_files(world.folder / "out", {"kustomization.yaml": kustomization, "all.yaml": rendered + others})
    marked = {kind: each["metadata"].get("annotations") for (kind, _), each in built(world).items()}
    kept = ("Cluster", "PersistentVolumeClaim", "Secret", "VolumeSnapshot")
    assert {kind: each for kind, each in marked.items() if each} == {
        kind: {"helm.sh/resource-policy": "keep"} for kind in kept
    }
    write_files(world.folder / "out", {"all.yaml": rendered})
    patched = built(world)
    policy = patched["StatefulSet", "db"]["spec"]["persistentVolumeClaimRetentionPolicy"]
    assert policy == {"whenScaled": "Retain", "whenDeleted": "Retain"}
    for bodies in (patched.values(), [config_map("other")]):
        shutil.rmtree(world.folder / "charts/web")
        world.chart("web", *bodies)
        world.helm("upgrade", "--install", "web", "charts/web", "--create-namespace", "-n", world.namespace)
    assert not world.get("ConfigMap", "plain")
    assert world.get("Secret", "key")
    assert "deletionTimestamp" not in world.get("PersistentVolumeClaim", "data")["metadata"]
