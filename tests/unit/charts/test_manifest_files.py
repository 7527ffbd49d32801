import json

import pytest

from reckoner_ng import helm_yaml
from reckoner_ng.charts.files import read_archive
from reckoner_ng.charts.manifests import chart_of
from reckoner_ng.cli import main
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import ManifestsSource
from reckoner_ng.model.errors import ReckonerError
from tests.support.objects import config_map
from tests.support.programs import kustomize_folder

A, B = (helm_yaml.dump(config_map(name, text="one\ntwo\n")) for name in "ab")
LIST = {"apiVersion": "v1", "kind": "List", "items": [helm_yaml.load(A), helm_yaml.load(B)]}


@pytest.fixture
def pack(tmp_path_factory):
    def pack(files, *paths):
        folder = tmp_path_factory.mktemp("manifests")
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        source = ManifestsSource(folder, tuple(folder / each for each in paths or ["."]))
        return chart_of(source, {"PATH": str(kustomize_folder())}, Cancellation())

    return pack


@pytest.mark.parametrize(
    "files",
    [
        {"a.yaml": f"# Why\n---\n{A}--- # Next\n{B}---\n"},
        {"a.yaml": f"%YAML 1.1\n---\n{A}...\n{B}"},
        {"a.yaml": f"\ufeff{A}---\n{B}".replace("\n", "\r\n")},
        {"a.yaml": f"{A}---\n{B}".encode("utf-16")},
        {"a.json": json.dumps(LIST, indent="\t")},
        {"a.YML": A, "b/c.yaml": B, "empty.yaml": "", "notes.yaml": "# Later", "README.md": "a", ".git/a.yaml": "a"},
    ],
)
def test_the_same_objects_give_the_same_chart_however_they_are_saved(pack, files):
    assert pack(files).archive == pack({"a.yaml": A, "b.yaml": B}).archive


def test_the_digest_follows_the_objects(pack):
    assert pack({"a.yaml": A}, ".", "a.yaml").digest == pack({"z.yaml": A}).digest != pack({"a.yaml": B}).digest


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.yaml": f"{A}---\n# Values\n\nreplicas: 2\n"}, rf"a.yaml:{A.count(chr(10)) + 4}: .* no apiVersion"),
        ({"a.yaml": "- a\n"}, "a.yaml:1: this is not a Kubernetes object"),
        ({"a.yaml": "---\n---\na: b: c\n"}, "a.yaml:3: "),
        ({"a.yaml": "{apiVersion: v1, kind: List, items: [{kind: Pod}]}"}, "a.yaml:1: item 1: .* no apiVersion"),
        ({"a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: 7}}"}, "metadata.name is not text"),
        ({"a.yaml": b"a: \xe9"}, "a.yaml:1: the file is not valid UTF-8"),
        ({"a.yaml": A, "b.yaml": A}, "b.yaml:1: ConfigMap a is also at .*a.yaml:1"),
        ({"a.yaml": A + "sops: {mac: a}"}, "SOPS has encrypted"),
        ({"a.yaml": "# Later"}, "there is no object in"),
        ({"a/Chart.yaml": ""}, "is a chart"),
        ({"k/kustomization.yaml": "resources: [../a.yaml]", "a.yaml": A}, "Move that file into the folder"),
    ],
)
def test_a_mistake_is_named_with_its_place(pack, files, words):
    with pytest.raises(ReckonerError, match=words):
        pack(files)


@pytest.mark.parametrize("path", ["prod", "prod/kustomization.yaml"])
def test_a_kustomization_is_built_with_its_base(pack, path):
    files = {
        "base/kustomization.yaml": "resources: [a.yaml]",
        "base/a.yaml": A,
        "prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-",
    }
    packed = read_archive(pack(files, path).archive)
    (text,) = (content for name, content in packed.items() if "/files/" in name)
    assert helm_yaml.load(text.decode())["metadata"]["name"] == "prod-a"


def test_lint_reads_the_files_and_only_warns_of_a_missing_one(tmp_path, capsys):
    course = tmp_path / "course.yml"
    course.write_text("schema: v2\nnamespace: a\nreleases: [{name: a, manifests: a.yaml, patches: {path: p.yaml}}]")
    assert main.run(["lint", str(course)]) == 0
    assert capsys.readouterr().err.count("does not exist") == 2
    (tmp_path / "a.yaml").write_text("a: b")
    (tmp_path / "p.yaml").write_text("a: b")
    assert main.run(["lint", str(course)]) == 1
    said = capsys.readouterr().err
    assert "a.yaml:1: this is not a Kubernetes object" in said
    assert "p.yaml: the patch does not say which object" in said
