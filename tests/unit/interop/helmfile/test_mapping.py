"""What `helmfile build` prints becomes a course, which is read back as any other course is."""

import base64
import tempfile
from pathlib import Path

import pytest

from reckoner_ng.course.file import CourseFile
from reckoner_ng.interop.helmfile import placeholders
from reckoner_ng.interop.helmfile.course_text import course_texts
from reckoner_ng.interop.helmfile.draft import CourseDraft
from reckoner_ng.interop.helmfile.mapping import all_notes, map_states, whole_course
from reckoner_ng.interop.helmfile.secrets import SecretVariables
from reckoner_ng.interop.helmfile.stand_ins import secret_variables
from reckoner_ng.interop.helmfile.state import LoadedFile, ResolvedFile, Unresolved
from reckoner_ng.model.course import GitSource, HttpSource, LocalSource, NamedSource, OciSource, ReleaseId
from reckoner_ng.model.errors import ReckonerError

FOLDER = Path("/nowhere/deploy")
OUTPUT = Path("/nowhere/out")
REPOSITORY = {"name": "our-charts", "url": "https://charts.example.com"}
DIGEST = "sha256:" + "0" * 64


def release(name="web", **keys):
    return {"name": name, "namespace": "shop", "chart": "our-charts/app", **keys}


def file(*releases, name="helmfile.yaml", **top):
    return ResolvedFile(FOLDER / name, "prod", {"repositories": [REPOSITORY], "releases": list(releases), **top})


class Converted:
    def __init__(self, *states, context="", secrets=None, variables=None):
        secrets = SecretVariables(OUTPUT, secrets or {})
        self.draft = CourseDraft(OUTPUT, secrets, Path("/downloads"), frozenset(variables or ()))
        map_states(self.draft, states, context, lambda context: "fallback")
        self.data = whole_course(self.draft)
        self.notes = all_notes(self.draft)
        self.texts = course_texts(self.draft, self.data, FOLDER / "helmfile.yaml", "prod", self.notes)
        self.text = self.texts["course.yml"]
        self.course = self._read().build(variables or {})
        self.last = self.course.releases[-1]
        assert not self.course.warnings

    def _read(self):
        if len(self.texts) == 1:
            return CourseFile.parse(self.text, OUTPUT / "course.yml")
        with tempfile.TemporaryDirectory() as folder:
            for name, text in self.texts.items():
                Path(folder, name).write_text(text)
            return CourseFile.read(Path(folder, "course.yml"))


def convert(**keys):
    return Converted(file(release(**keys)))


@pytest.mark.parametrize(
    ("chart", "version", "source"),
    [
        ("our-charts/app", "1.10", HttpSource("https://charts.example.com", "app", "1.10")),
        ("added/app", "^2", NamedSource("added", "app", "^2")),
        ("registry/team/app", "1.0.0", OciSource("oci://host/charts/team/app", "1.0.0")),
        ("oci://host/app", f"1.0.0@{DIGEST}", OciSource(f"oci://host/app@{DIGEST}", "1.0.0")),
        ("../charts/app", "1.0.0", LocalSource(Path("/nowhere/charts/app"))),
        ("app", "", LocalSource(FOLDER / "app")),
        ("https://host/a/my-app-1.2.3-rc.1.tgz", "", HttpSource("https://host/a", "my-app", "1.2.3-rc.1")),
        ("git::https://host/a.git@charts/app?ref=v1", "", GitSource("https://host/a.git", "charts", "app", "v1")),
        ("git::ssh://git@host/a.git//app?ref=v1", "", GitSource("ssh://git@host/a.git", "", "app", "v1")),
        ("git::https://host/a.git", "", GitSource("https://host/a.git", "", "", "")),
    ],
)
def test_a_chart_keeps_its_source(chart, version, source):
    repositories = [REPOSITORY, {"name": "registry", "url": "host/charts", "oci": True}]
    assert Converted(file(release(chart=chart, version=version), repositories=repositories)).last.source == source


def test_two_files_may_give_one_name_to_different_repositories():
    other = file(release("db"), name="b.yaml", repositories=[REPOSITORY | {"url": "https://other.example.com"}])
    urls = [each.source.url for each in Converted(file(release()), other).course.releases]
    assert urls == ["https://charts.example.com", "https://other.example.com"]


@pytest.mark.parametrize(
    ("repository", "chart", "variable"),
    [
        ({"username": "ada", "password": "hunter2"}, "our-charts/app", "OUR_CHARTS_PASSWORD"),
        ({"url": "https://ada:hunter2@host"}, "our-charts/app", "OUR_CHARTS_PASSWORD"),
        ({}, "git::https://hunter2@host/a.git@app", "WEB_PASSWORD"),
    ],
)
def test_a_password_becomes_a_variable(repository, chart, variable):
    state = file(release(chart=chart), repositories=[REPOSITORY | repository])
    converted = Converted(state, variables={variable: "given"})
    assert "hunter2" not in converted.text
    assert variable in converted.notes[-1]
    assert "given" in str(converted.last.helm_args) + getattr(converted.last.source, "url", "")


def test_a_login_that_helmfile_takes_from_variables_is_kept():
    variables = {"OUR_CHARTS_USERNAME": "ada", "OUR_CHARTS_PASSWORD": "x"}
    assert Converted(file(release()), variables=variables).last.helm_args == ("--username", "ada", "--password", "x")


def test_a_release_wins_over_the_defaults():
    defaults = {"wait": True, "timeout": 600, "force": True, "atomic": False, "historyMax": 0, "skipCRDs": True}
    state = file(release(), release("db", wait=False, timeout=45, force=False), helmDefaults=defaults)
    web, db = Converted(state).course.releases
    assert (web.wait, web.timeout, web.helm_args, web.crds) == (True, 600, ("--history-max=0", "--force"), "skip")
    assert (db.wait, db.timeout, db.helm_args, db.rollback) == (False, 45, ("--history-max=0",), False)


def test_atomic_waits_and_rolls_back():
    assert (convert().last.wait, convert(atomic=True).last.wait, convert(atomic=True).last.rollback) == (
        False,
        True,
        True,
    )


def test_args_reach_helm_unless_the_course_has_its_own_say():
    args = ["--set a=b", "--wait", "--kube-context=prod", "--dry-run", "--timeout", "60s"]
    converted = Converted(file(release(), helmDefaults={"args": args}))
    assert converted.last.helm_args == ("--set", "a=b", "--timeout", "60s")
    assert (converted.last.wait, converted.last.id.context) == (True, "prod")
    assert "--dry-run" in converted.notes[0]


def test_the_context_is_the_releases_then_the_environments_then_the_flags():
    first = file(release("a", kubeContext="own"), release("b"), environments={"prod": {"kubeContext": "env"}})
    second = file({"name": "c", "chart": "our-charts/app"}, name="b.yaml")
    ids = [each.id for each in Converted(first, second, context="flag").course.releases]
    assert ids == [ReleaseId("own", "shop", "a"), ReleaseId("env", "shop", "b"), ReleaseId("flag", "fallback", "c")]


@pytest.mark.parametrize(
    ("need", "needed"),
    [
        ("db", ("", "shop", "db")),
        ("shop/db", ("", "shop", "db")),
        ("data/db", ("", "data", "db")),
        ("arn:aws:eks:cluster/prod/shop/db", ("arn:aws:eks:cluster/prod", "shop", "db")),
        ("shop/cache", ("", "fallback", "cache")),
    ],
)
def test_needs_in_every_spelling(need, needed):
    others = [release("db"), release("db", namespace="data"), release("db", kubeContext="arn:aws:eks:cluster/prod")]
    others.append({"name": "cache", "chart": "our-charts/app"})
    assert Converted(file(*others, release(needs=[need]))).last.depends_on == (ReleaseId(*needed),)


def test_what_helmfile_does_not_deploy_is_disabled_and_blocks_nothing():
    off = [release("a", installed=False), release("b", condition="b.enabled")]
    last = release(condition="web.enabled", needs=["shop/a", "shop/b", "shop/none"])
    converted = Converted(file(*off, last, renderedvalues={"b": {"enabled": "true"}, "web": {"enabled": True}}))
    assert [each.enabled for each in converted.course.releases] == [False, False, True]
    assert converted.last.depends_on == ()
    assert len(converted.notes) == 4


@pytest.mark.parametrize("off", [{"installed": False}, {"condition": "a.enabled"}, {"chart": "s3::https://host/app"}])
def test_order_is_kept_through_releases_that_are_not_deployed(off):
    low, mid = release("low", needs=["base"], namespace="data", **off), release("mid", needs=["data/low", "db"], **off)
    converted = Converted(file(release("base", namespace="data"), release("db"), low, mid, release(needs=["mid"])))
    assert set(converted.last.depends_on) == {ReleaseId("", "shop", "db"), ReleaseId("", "data", "base")}


def test_of_a_release_in_two_files_the_last_enabled_one_stays():
    versions = [release(version="1"), release(version="2"), release(version="3", installed=False)]
    converted = Converted(*(file(each, name=f"{each['version']}.yaml") for each in versions))
    assert [each.source.version for each in converted.course.releases] == ["2"]
    assert "also in 1.yaml" in converted.notes[0]


def test_nested_helmfiles_are_included_in_their_order_and_keep_their_own_defaults():
    data = file(release("db"), release("cache"), name="teams/data/helmfile.yaml", helmDefaults={"timeout": 90})
    apps = file(release("api", needs=["db"]), name="apps.yaml.gotmpl")
    top = file(release(needs=["api"]), helmDefaults={"kubeContext": "far", "force": True, "wait": True})
    converted = Converted(data, file(name="empty.yaml"), apps, top)
    assert list(converted.texts) == ["teams-data.course.yml", "apps.course.yml", "course.yml"]
    assert "\ntimeout: 90s\n" in converted.texts["teams-data.course.yml"]
    assert not converted.notes
    flat = Converted(file(*(each.spec for each in converted.draft.releases)))
    assert [each.id.name for each in converted.course.releases] == ["db", "cache", "api", "web"]
    for ours, theirs in zip(converted.course.releases, flat.course.releases, strict=True):
        for setting in ("id", "source", "depends_on", "timeout", "wait", "helm_args"):
            assert getattr(ours, setting) == getattr(theirs, setting)


@pytest.mark.parametrize(
    ("paths", "stems"),
    [
        (["helmfile.d/10-db.yaml", "helmfile.d/20-web.yml"], ["10-db", "20-web"]),
        (["app.yaml", "app.yaml", "App.yaml"], ["app", "app-2", "app-3"]),
        (["../other/helmfile.yaml", "helmfile.yml", "course.yml"], ["other", "helmfile", "course"]),
        (["[a] $b*.yaml", ".hidden.yaml", "x" * 300], ["a-b", "hidden", "x" * 100]),
        (["/downloads/https_ada_hunter2_host/db.yaml"], ["db"]),
    ],
)
def test_an_included_file_is_named_after_its_helmfile(paths, stems):
    converted = Converted(*(file(release(f"r{index}"), name=path) for index, path in enumerate(paths)))
    assert list(converted.texts) == [*(f"{stem}.course.yml" for stem in stems), "course.yml"]
    assert len(converted.course.releases) == len(paths)
    assert "hunter2" not in str(converted.texts)


def test_only_the_users_own_labels_are_kept():
    assert convert(labels={"name": "web", "chart": "app", "namespace": "", "team": "$a"}).last.labels == {"team": "$a"}


def test_layers_of_values_keep_their_order():
    plain = LoadedFile(FOLDER / "a$b.yaml", "a: 2\n")
    rendered = LoadedFile(FOLDER / "web.yaml.gotmpl", "# why\na: yes\n", is_rendered=True)
    converted = convert(values=[{"a": "$1"}, plain, rendered, {"a": 4}])
    values = converted.last.values
    written = ["/nowhere/out/values/web/inline.yaml", "/nowhere/deploy/a$b.yaml", "/nowhere/out/values/web/web.yaml"]
    assert [each.path for each in values.files] == written
    assert list(converted.draft.files.values()) == ["a: $1\n", "# why\na: yes\n"]
    assert (values.inline, values.files_win) == ({"a": 4}, False)


@pytest.mark.parametrize("text", ["${HOME}", "$HOME", "$$", "${A:?x}", "a\n${B}\n", "yes", "010", "cmVmKw", "$1"])
def test_text_arrives_as_typed(text):
    last = convert(values=[{text: [text]}], setString=[{"name": "$a", "value": text}], description=text).last
    assert last.values.inline == {text: [text]}
    assert [(each.path, each.value) for each in last.values.assignments] == [("$a", text)]
    assert last.helm_args == ("--description", text)


def test_set_means_what_it_means_on_helms_command_line():
    texts = {"a": "7", "b": "1.10", "c": "null", "d": "x,y", "e": "x\\.y", "f": "True", "g": "1"}
    entries = [{"name": "a", "value": "earlier"}, {"name": "empty"}]
    entries += [{"name": name, "value": text} for name, text in texts.items()]
    last = convert(set=entries, setString=[{"name": "g", "value": "2"}]).last
    expected = {"a": 7, "b": "1.10", "c": None, "d": "x,y", "e": "x.y", "f": True, "g": "2"}
    assert {each.path: each.value for each in last.values.assignments} == expected


def test_what_set_values_cannot_say_goes_to_helm_as_helmfile_sends_it():
    entries = [{"name": "a", "value": "{x,y}"}, {"name": "b", "values": ["1", "2,3"]}, {"name": "c", "file": "c.txt"}]
    words = ("--set", r"a=\{x\,y\}", "--set", r"b={1,2\,3}", "--set-file", "c=../deploy/c.txt")
    assert convert(set=entries).last.helm_args == words


def test_a_reference_becomes_a_secret_that_stays_text():
    plain = LoadedFile(FOLDER / "a.yaml", "a: ref+vault://shop/db#/password\nb: {c: 1}\n")
    state = file(release(values=[plain, {"b": {"d": "ref+vault://shop/db#/password+@$host"}}]))
    converted = Converted(state, variables={"SECRET_DB_PASSWORD": "123"})
    assert converted.last.values.inline == {"a": "123", "b": {"c": 1, "d": "123@$host"}}
    [secret] = converted.data["secrets"]
    assert (secret["script"], secret["path"]) == (["vals", "get", "ref+vault://shop/db#/password"], "../deploy")


def test_an_environments_secret_is_fetched_by_sops():
    hidden = placeholders.for_encrypted({"db": [{"path": "ENC[x]"}], "sops": {"mac": "y"}}, "/nowhere/deploy/s.yaml")
    [secret] = convert(values=[hidden]).data["secrets"]
    assert secret["script"] == ["sops", "--decrypt", "--extract", '["db"][0]["path"]', "../deploy/s.yaml"]


def test_a_secret_from_the_process_is_not_written():
    env = {"DB_PASSWORD": "4711", "TLS_SECRET_NAME": "shop-tls-certificate", "TAG": "1", "A_TOKEN": "never-mentioned"}
    secrets = secret_variables(['{{ env "DB_PASSWORD" }} {{ env "TLS_SECRET_NAME" }} {{ "TAG" | env }}'], env)
    assert set(secrets) == {"DB_PASSWORD", "A_TOKEN"}
    encoded = base64.b64encode(b"4711").decode()
    values = {"number": 4711, "url": "db://ada:4711@host", "other": "147110"}
    converted = Converted(file(release(values=[values | {"encoded": encoded}])), secrets=secrets, variables=env)
    assert "4711" not in converted.text.replace("147110", "")
    assert encoded not in converted.text
    assert values.items() <= converted.last.values.inline.items()


def test_a_variable_with_an_innocent_name_is_written_only_if_its_value_is_plain():
    plain = [
        "prod",
        "eu-west-1a",
        "v1.22.3-rc2",
        "k8s.Example.com:8443",
        "512Mi",
        "123456789012",
        "ops@example.com",
        "",
    ]
    odd = ["xK9fQ2mZ", "ghp_16C7e42F292c6912E7710c8", "hunter2!", "https://hooks.example.com/T0A1B2C3/Zq81xv"]
    for value in (*plain, *odd):
        assert bool(secret_variables(['{{ env "EXTRA" }}'], {"EXTRA": value})) == (value in odd), value


def hook(event, *words):
    return {"events": [event], "words": list(words)}


def test_hooks_run_in_the_helmfiles_folder_with_their_words_as_typed():
    hooks = [hook("cleanup", "c"), hook("postsync", "b"), hook("presync", "echo", "$A b", ""), hook("prepare", "p")]
    converted = Converted(file(release(hooks=hooks, wait=True), hooks=[hook("prepare", "first")]))
    own = converted.last.hooks
    assert own.pre_install == ("cd ../deploy && echo '$A b' ''",)
    assert own.post_ready == ("cd ../deploy && b", "cd ../deploy && c")
    assert own.on_failure == ("cd ../deploy && c",)
    assert converted.course.hooks.init == ("cd ../deploy && first", "cd ../deploy && p")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"secrets": ["s.yaml"]}, "secrets: s.yaml does not exist"),
        ({"secrets": ["s.yaml.gotmpl"]}, "since it is a template"),
        ({"secrets": ["https://host/s.yaml"]}, "the remote file https://host/s.yaml is left out"),
        ({"secrets": [{"password": "ENC[...]"}]}, "an inline entry is left out"),
        ({"jsonPatches": [{"target": {}}]}, "jsonPatches: an entry is left out"),
        ({"aKeyOfTomorrow": 1}, "aKeyOfTomorrow has no equivalent"),
        ({"createNamespace": False}, "--no-create-namespace"),
        ({"hooks": [hook("preuninstall", "backup")]}, "Left out: backup"),
        ({"hooks": [Unresolved("odd", "does not render")]}, "odd is left out"),
        ({"values": ["git::https://ada:hunter2@host/a.git@v.yaml"]}, "git::https://host/a.git@v.yaml is left out"),
    ],
)
def test_what_has_no_equivalent_is_listed_in_the_course(keys, said):
    converted = convert(**keys)
    assert said in converted.notes[0]
    assert said in converted.text


def test_a_helmfile_with_no_usable_release_is_an_error():
    with pytest.raises(ReckonerError, match=r"(?s)no release can be converted.*s3::"):
        convert(chart="s3::https://host/app")


def test_a_hook_gets_a_reference_as_it_is():
    converted = convert(hooks=[hook("presync", "vals", "get", "ref+vault://a#/b")])
    assert converted.last.hooks.pre_install == ("cd ../deploy && vals get 'ref+vault://a#/b'",)


def test_an_optional_secrets_file_that_is_absent_is_no_loss():
    assert convert(secrets=["s.yaml"], missingFileHandler="Warn").notes == []


def test_patches_keep_their_order_and_their_text():
    operations = [{"op": "add", "path": "/a", "value": "${HOME}"}]
    head = {"kind": "Job", "metadata": {"name": "a"}}
    made = LoadedFile(FOLDER / "b.gotmpl", "{kind: Job, metadata: {name: a}, $patch: delete}", is_rendered=True)
    patches = convert(
        strategicMergePatches=[LoadedFile(FOLDER / "a.yaml", "kind: Job"), made],
        jsonPatches=[{"target": {"kind": "Job"}, "patch": operations}],
    ).last.patches
    assert [each.path or each.documents for each in patches] == [
        (operations,),
        FOLDER / "a.yaml",
        ({**head, "$patch": "delete"},),
    ]


def test_a_folder_without_a_chart_becomes_manifests_without_values(tmp_path):
    (tmp_path / "kustomization.yaml").touch()
    converted = convert(chart=str(tmp_path), values=[{"namePrefix": "a"}])
    assert converted.last.source.paths == (tmp_path,)
    assert "values: left out" in converted.notes[0]
    assert "into the release's namespace" in converted.notes[1]
