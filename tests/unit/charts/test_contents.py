import os
import shutil

import pytest

from reckoner_ng.charts.cache import Cache
from reckoner_ng.charts.contents import crd_files, load, with_text
from reckoner_ng.charts.files import read_folder, write_archive
from reckoner_ng.charts.repositories import Repositories
from reckoner_ng.model.catalog import Catalog, Resource
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Kind
from tests.support.repositories import write_chart, write_files
from tests.unit.builders import CATALOG


def pack(folder):
    archive = folder.with_suffix(".tgz")
    archive.write_bytes(write_archive(folder.name, read_folder(folder)))
    shutil.rmtree(folder)
    return archive


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("templates/says.yaml", True),
        ("files/new.txt", True),
        ("charts/db/values.yaml", True),
        ("notes.bak", False),
        ("charts/db/notes.bak", False),
        ("templates/.says.yaml.swp", False),
        ("charts/_old/Chart.yaml", False),
        (".git/HEAD", False),
        ("Chart.lock", False),
    ],
)
def test_the_digest_covers_what_can_change_a_release(tmp_path, name, changes):
    chart = write_chart(tmp_path / "web", files={".helmignore": "*.bak"})
    write_chart(chart / "charts/db")
    before = load(chart).digest
    assert (load(write_files(chart, {name: "a: b"})).digest != before) == changes


def test_the_digest_does_not_depend_on_place_time_or_packing(tmp_path):
    first, second = write_chart(tmp_path / "a/web"), write_chart(tmp_path / "b/web")
    write_chart(first / "charts/db")
    pack(write_chart(second / "charts/db"))
    os.utime(second / "Chart.yaml", (0, 0))
    assert load(first).digest == load(second).digest == load(pack(second)).digest


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("templates/a.yaml", "{{ $.Capabilities.KubeVersion }}", {"uses_capabilities"}),
        ("templates/a.yaml", '{{ index . "Capabilities" }}', {"uses_capabilities"}),
        ("templates/_a.tpl", '{{ (lookup\n  "v1" "Secret" "" "").data }}', {"uses_lookup"}),
        ("values.yaml", "extra: '{{ lookup $api $kind $ns $name }}'", {"uses_lookup"}),
        ("files/config", '{{ lookup .api "Secret" "" "" }}', {"uses_lookup"}),
        ("templates/a.yaml", '{{ now | date "15:04" }}', {"uses_clock"}),
        ("templates/a.yaml", '{{ dateInZone "2006" (now) "UTC" }}', {"uses_clock"}),
        ("templates/a.yaml", '{{ date "2006" now -}}', {"uses_clock"}),
        ("templates/a.yaml", "# This is unused for now. We know.", set()),
        ("values.yaml", "helm.sh/hook-delete-policy: hook-failed", {"has_hooks"}),
        ("templates/a.yaml", "kind: ConfigMapList", {"has_lists"}),
        ("templates/a.yaml", '{{ dict "kind" "List" | toYaml }}', {"has_lists"}),
        ("crds/a.yaml", "kind: CustomResourceDefinition", {"has_crds"}),
        ("templates/a.yaml", "description: Capabilities for a DNS lookup of names", set()),
        ("README.md", '{{ lookup "v1" .Capabilities }} hook-delete-policy', set()),
    ],
)
def test_what_a_packed_subchart_mentions(tmp_path, name, text, expected):
    folder = write_chart(tmp_path / "web")
    pack(write_chart(folder / "charts/db", files={name: text}))
    chart = load(folder).as_chart(folder)
    assert {
        flag
        for flag in ("uses_capabilities", "uses_lookup", "uses_clock", "has_hooks", "has_lists", "has_crds")
        if getattr(chart, flag)
    } == expected


@pytest.mark.parametrize(
    ("template", "values", "group", "is_visible"),
    [
        ('.Capabilities.APIVersions.Has "monitoring.coreos.com/v1"', "", "monitoring.coreos.com", True),
        ('.Capabilities.APIVersions.Has "monitoring.coreos.com/v1"', "a: traefik.io/v1", "traefik.io", False),
        (".Capabilities.KubeVersion.Minor", "", "traefik.io", False),
        (".Capabilities.APIVersions.Has .Values.api", "api: traefik.io/v1", "traefik.io", True),
        (".Capabilities.APIVersions.Has .Values.api", "api: traefik.io/v1", "cert-manager.io", False),
        ('.Capabilities.APIVersions.Has (printf "%s.istio.io/v1" .Values.a)', "", "security.istio.io", True),
        ('.Capabilities.APIVersions.Has "networking.k8s.io/v1"', "", "gateway.networking.k8s.io", False),
        ("tpl .Values.a .", """a: '{{ .Capabilities.APIVersions.Has "traefik.io/v1" }}'""", "traefik.io", True),
        ("range .Capabilities.APIVersions", "", "traefik.io", True),
        ("toYaml .Capabilities", "", "traefik.io", True),
    ],
)
def test_which_new_api_can_change_a_rendering(tmp_path, template, values, group, is_visible):
    folder = write_chart(tmp_path / "web", files={"templates/a.yaml": f"{{{{ {template} }}}}"})
    domains = with_text(load(folder).as_chart(folder), values.encode()).visible_domains
    grown = Catalog([*CATALOG.resources, Resource(f"{group}/v1", Kind(group, "New"), "news", True, False)])
    assert (Catalog(CATALOG.resources).digest_of(domains) != grown.digest_of(domains)) == is_visible


def test_an_archive_is_inspected_anew_when_its_bytes_change(tmp_path):
    cache, path = Cache({"RECKONER_NG_CACHE": str(tmp_path / "cache")}), tmp_path / "web.tgz"
    for text in ("plain", "helm.sh/hook", "plain"):
        files = {"Chart.yaml": b"{name: web, version: 1.0.0}", "templates/a.yaml": text.encode()}
        path.write_bytes(write_archive("web", files))
        assert cache.inspected(path) == load(path).as_chart(path)
        assert cache.inspected(path).has_hooks == (text != "plain")
    cache.close()


def test_bundled_crds(tmp_path):
    folder = write_chart(tmp_path / "web", files={"crds/a.yaml": "own", "crds/README.md": "", "files/crds/b.yaml": ""})
    pack(write_chart(folder / "charts/db", files={"crds/deep/b.JSON": "packed"}))
    assert [file.text for file in crd_files(load(folder).as_chart(folder))] == ["own", "packed"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("Chart.yaml", "name: [", "Chart.yaml: line 2: not valid YAML"),
        ("Chart.yaml", "- web", "not a map"),
        ("Chart.yaml", "", "no valid `name`"),
        ("Chart.yaml", "{name: ../web, version: 1.0.0}", "no valid `name`"),
        ("Chart.yaml", "{name: web, version: latest}", "no valid `version`"),
        ("Chart.yaml", "{name: web, version: 1, type: app}", "application or library"),
        ("requirements.yaml", "dependencies: [db]", "`dependencies` in requirements.yaml"),
        (".helmignore", "Chart.*", "Chart.yaml is missing"),
        (".helmignore", "**/x", r'the rule "\*\*/x"'),
        (".helmignore", "[a", "the rule"),
        ("charts/db.tgz", "text", "charts/db.tgz: It is not a chart archive"),
        ("charts/README.md", "text", "charts/README.md: Helm takes it for a chart"),
    ],
)
def test_a_broken_chart(tmp_path, name, text, message):
    with pytest.raises(ReckonerError, match=message):
        load(write_chart(tmp_path / "web", files={name: text}))


@pytest.mark.parametrize(("target", "message"), [("absent", "leads nowhere"), (".", "leads back")])
def test_a_broken_link(tmp_path, target, message):
    chart = write_chart(tmp_path / "web")
    (chart / "link").symlink_to(target)
    with pytest.raises(ReckonerError, match=message):
        load(chart)


def test_a_missing_chart(tmp_path):
    with pytest.raises(ReckonerError, match="no such folder or archive"):
        load(tmp_path / "web")


@pytest.mark.parametrize(
    ("metadata", "obstacle"),
    [({"type": "library"}, "library chart"), ({"dependencies": [{"name": "db"}]}, "packed without db")],
)
def test_a_chart_that_cannot_be_a_release(tmp_path, metadata, obstacle):
    archive = pack(write_chart(tmp_path / "web", **metadata))
    assert obstacle in load(archive).as_chart(archive).obstacle


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_windows_saves_them(tmp_path, encoding):
    def saved(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding, newline="\r\n")

    saved("web/Chart.yaml", "name: web\nversion: 1.0.0\ndescription: café\n")
    saved("web/crds/a.yaml", "kind: CustomResourceDefinition\n")
    saved("repositories.yaml", "repositories:\n- {name: café, url: 'https://c.example'}\n")
    chart = load(tmp_path / "web").as_chart(tmp_path / "web")
    assert (chart.name, chart.version) == ("web", "1.0.0")
    assert [each.text for each in crd_files(chart)] == ["kind: CustomResourceDefinition\n"]
    repositories = Repositories({"HELM_REPOSITORY_CONFIG": str(tmp_path / "repositories.yaml")})
    assert repositories.urls() == {"café": "https://c.example"}


def test_a_chart_in_another_encoding_is_refused_with_the_line(tmp_path):
    (tmp_path / "Chart.yaml").write_text("name: web\nversion: 1.0.0\ndescription: café\n", "cp1252")
    with pytest.raises(ReckonerError, match=r"Chart\.yaml.*line 3.*Save it as UTF-8"):
        load(tmp_path)
