"""Courses of several files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from reckoner_ng.charts.options import PullOptions
from reckoner_ng.charts.wanted import wanted_charts
from reckoner_ng.course import document
from reckoner_ng.course.file import CourseFile, release_names
from reckoner_ng.course.tree import composing
from reckoner_ng.external.secrets.fetching import fetch_secrets
from reckoner_ng.external.secrets.needs import Purpose
from reckoner_ng.interop.reckoner.conversion import convert
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import GitSource, HttpSource, Overrides
from reckoner_ng.model.errors import CourseError
from tests.unit.builders import named, table

TOP = "namespace: top\nrepository: https://charts.example\n"
COURSE = Path("course.yml")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Its name would be a pattern."""
    folder = tmp_path.resolve() / "a[1]*"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def one(name, keys="", top=""):
    return f"releases: [{{name: {name}, {keys}}}]\n{top}\n"


def load(files, environment="", variables=None, **flags):
    write(files)
    course = CourseFile.read(COURSE, environment).build(variables or {}, Overrides(**flags))
    return {release.id.name: release for release in course.releases}


def refusal(files, **options):
    with pytest.raises(CourseError) as raised:
        load(files, **options)
    return "\n".join(map(str, raised.value.problems))


@table(
    "include, names",
    {
        "a file": ("t/b/course.yml", "b"),
        "a folder": ("t/b", "b"),
        "a pattern, sorted, without hidden folders": ("t/*/course.yml", "odd a b"),
        "folders": ("t/*/", "odd a b"),
        "any depth, past a circle of links, without itself": ("'**/course.yml'", "odd a deep b"),
        "every folder below": ("t/a/**", "a deep"),
        "a file matched twice keeps its first place": ("[t/b/course.yml, t/*/course.yml]", "b odd a"),
        "other spellings": ("[t/a, ./t/b/../a/course.yml, link.yml]", "a"),
        "a name with brackets": ("'t/[x]/course.yml'", "odd"),
        "a pattern below such a name": ("'t/[x]/*.yml'", "odd"),
    },
)
def test_which_files_and_in_which_order(include, names):
    teams = {"b": "b", "a": "a", "a/deep": "deep", "[x]": "odd", ".old": "old"}
    write({f"t/{place}/course.yml": one(name) for place, name in teams.items()} | {"t/docs/x": "", "t/README": ""})
    Path("link.yml").symlink_to("t/a/course.yml")
    Path("t/a/circle").symlink_to("..")
    assert list(load({"course.yml": one("own", top=f"{TOP}include: {include}")})) == [*names.split(), "own"]


def rename(new):
    return lambda: os.renames("t/b/course.yml", new)


def replace_folder(make):
    def change():
        os.rename("t/b", ".elsewhere")
        make(Path("t/b"))

    return change


def replace_file_with_dangling_link():
    Path("t/b/course.yml").unlink()
    Path("t/b/course.yml").symlink_to("gone")


@pytest.mark.parametrize("include", ["t/*/course.yml", "t/*/", "t/**/course.yml", "t/*/*.yml", "t/**"])
@table(
    "accident, message",
    {
        "a dangling link": (replace_folder(lambda team: team.symlink_to("gone")), "t/b, which is a link that leads"),
        "a link to itself": (replace_folder(lambda team: team.symlink_to("b")), "t/b, which is a link that leads"),
        "a link checked out as a file": (replace_folder(lambda team: team.write_text("../t")), "t/b, which is a link"),
        "a submodule that was not fetched": (replace_folder(Path.mkdir), "t/b, which is empty"),
        "a dangling link for the file": (replace_file_with_dangling_link, "is missing"),
        "another letter case": (rename("t/b/Course.YML"), "t/b/Course.YML, so its releases would count as removed"),
        "a further ending": (rename("t/b/course.yml.off"), "t/b/course.yml.off, so its releases"),
        "an emptied file": (lambda: write({"t/b/course.yml": ""}), "the file is empty"),
    },
)
def test_a_team_does_not_drop_out_of_a_pattern(include, accident, message):
    files = {"course.yml": f"{TOP}include: {include}", "t/a/course.yml": one("a"), "t/b/course.yml": one("b")}
    assert list(load(files)) == ["a", "b"]
    accident()
    assert message in refusal({})


@table(
    "include, missed",
    {
        "the other ending": ("t/*/course.yml", "t/b/course.yaml"),
        "the other ending, at any depth": ("t/**/course.yml", "t/x/b/course.yaml"),
        "the other ending, for any name": ("t/a/*.yml", "t/a/b.yaml"),
        "any name in place of the usual one": ("t/*/course.yml", "t/b/deploy.yml"),
        "any name in a folder": ("t/*", "t/b/deploy.yml"),
        "a folder in another letter case": ("'*/a/course.yml'", "u/A/course.yml"),
        "both usual names in a matched folder": ("t/*/", "t/a/course.yaml"),
        "both usual names in a named folder": ("t/a", "t/a/course.yaml"),
    },
)
def test_a_course_that_a_pattern_misses_is_named(include, missed):
    files = {"course.yml": f"{TOP}include: {include}", "t/a/course.yml": one("a"), missed: one("b")}
    assert f"{Path(missed).parent}/" in refusal(files).partition("misses the course")[2]
    assert sorted(load({"course.yml": f"{TOP}include: [{include}, t/a/course.yml, {missed}]"})) == ["a", "b"]


def test_the_releases_of_a_file_out_of_reach_are_found():
    write({"course.yml": f"{TOP}include: t/*/course.yml", "t/a/course.yml": one("a"), "t/a/x/any.yaml": one("deep")})
    write({"t/.b/course.yml": one("hidden"), "t/a/own.yml": one("own", top="name: own"), "other.yml": one("outside")})
    write({"t/a/far.yml": one("far", "namespace: far")})
    gone = [named(name, "top") for name in ("a", "deep", "hidden", "own", "outside", "far")]
    found = CourseFile.read(COURSE).left_out(gone)
    assert {release.name: file.name for release, file in found.items()} == {"deep": "any.yaml"}


def test_the_variables_that_place_a_release():
    top = "vars: {NS: 'pr-${PR}', FIXED: a, TEAM: '${TEAM:-x}', TAG: $BUILD}\nnamespace: $NS\nrepository: ./charts"
    write({"course.yml": one("'$FIXED-$TEAM-$COLOUR'", "version: $TAG", top)})
    assert CourseFile.read(COURSE).placing_variables() == {"PR", "TEAM", "COLOUR"}


def test_a_linked_team_is_not_passed_over_at_any_depth():
    write({"course.yml": f"{TOP}include: t/**/course.yml", "t/a/course.yml": one("a"), "b/course.yml": one("b")})
    Path("t/b").symlink_to("../b")
    assert "t/b/course.yml, so its releases" in refusal({})


@pytest.mark.parametrize("include", ["t/*/course.yml", "t/*/", "t/**/course.yml"])
def test_a_folder_that_cannot_be_read_is_not_skipped(include, folder):
    write({"course.yml": f"{TOP}include: {include}", "t/a/course.yml": one("a"), "t/b/course.yml": one("b")})
    Path("t/b").chmod(0)
    # Root reads everything, unless it gives up that right.
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    lint = subprocess.run([*as_user, sys.executable, "-m", "reckoner_ng", "lint"], capture_output=True, text=True)
    Path("t/b").chmod(0o700)
    assert lint.returncode == 1
    assert f"cannot read {folder}/t/b" in lint.stderr


@pytest.mark.parametrize("include", ["t/*/course.yml", "t/*/", "t/**/course.yml", "t/*/c*.yml"])
def test_what_is_no_lost_course_is_skipped(include):
    files = {"course.yml": f"{TOP}include: {include}", "t/a/course.yml": one("a"), "t/a/course.yml.orig": one("a")}
    files |= {"t/a/trial.yml": one("x"), "t/a/config.yaml": "replicas: 1", "t/new/.gitkeep": ""}
    files |= {"t/docs/README.md": f"```yaml\n{one('x')}```", "t/old/helmfile.yaml": one("x")}
    write(files | {"t/gone/.course.yml": one("x"), "t/lib/Chart.yaml": "name: lib"})
    Path("t/docs/logo.png").write_bytes(bytes(range(256)))
    for empty in ("t/a/output", "t/lib/charts"):
        Path(empty).mkdir()
    Path("t/a/private.yaml").symlink_to("gone")
    assert list(load({})) == ["a"]


def test_dependencies_cross_nested_files():
    files = {"course.yml": f"{TOP}include: a", "a/course.yml": one("a", "depends_on: low/b", "include: b.yml")}
    files["a/b.yml"] = one("b", top="namespace: low")
    releases = load(files)
    assert releases["a"].depends_on == (releases["b"].id,)
    assert str(releases["b"].location) == "a/b.yml:1:19"
    assert release_names(COURSE) == ["a", "b"]


@table(
    "files, message",
    {
        "a cycle": (
            {"a.yml": "include: b.yml", "b.yml": "include: a.yml"},
            "b.yml:1:10: include cycle: a.yml -> b.yml -> a",
        ),
        "itself": ({"a.yml": "include: ./a.yml"}, "a.yml:1:10: include cycle: a.yml -> a.yml"),
        "a release twice": ({"a.yml": one("x", top="include: b.yml"), "b.yml": one("x")}, "first on line 1 of b.yml"),
        "no match": ({"a.yml": one("x", "depends_on: y", "include: t/*.yml")}, 'a.yml:2:10: "t/*.yml" matches no'),
        "no file": ({}, "course.yml:3:10: there is no file"),
        "a variable": ({"a.yml": "include: $X.yml"}, "Variables are not expanded"),
        "an empty folder": ({"a.yml/x": ""}, "has no course.yaml or course.yml"),
        "no course": ({"a.yml": "x-a: 1"}, "a.yml: the course has no releases"),
        "bad YAML": ({"a.yml": "releases:\n- a: [\n"}, "a.yml:"),
        "a typo": ({"a.yml": one("x", "depend_on: y")}, 'a.yml:1:22: unknown key "depend_on"'),
        "concurrency": ({"a.yml": one("x", top="concurrency: 2")}, 'a.yml:2:1: "concurrency" applies to the whole run'),
        "a name": ({"a.yml": one("x", top="environments: {e: {name: n}}")}, '"name" applies to the whole run'),
        "hooks": ({"a.yml": one("x", top="hooks: {init: ls}")}, "Move it to course.yml, or into a release."),
        "another cluster": ({"a.yml": one("x", top="vars: {KUBECONFIG: k}")}, "a.yml:2:8: KUBECONFIG says how"),
        "in an environment": ({"a.yml": one("x", top="environments: {e: {include: b}}")}, "cannot include a file"),
        "a sibling's release": (
            {"a.yml": one("x", top="include: b.yml"), "b.yml": one("y", top="environments: {e: {releases: {x: {}}}}")},
            'b.yml:2:31: this file has no release "x"',
        ),
        "two parents that differ": (
            {"a.yml": "include: [b.yml, c.yml]", "b.yml": "include: c.yml\nwait: false", "c.yml": one("x")},
            "a.yml:1:18: c.yml is already included on line 1 of b.yml",
        ),
    },
)
def test_mistakes(files, message):
    [line] = refusal({"course.yml": f"{TOP}include: a.yml", **files}).splitlines()
    assert message in line


def test_two_parents_that_agree_share_a_file():
    files = {name: one(name[0], top=f"include: c.yml\nnamespace: {name[0]}") for name in ("a.yml", "b.yml")}
    files |= {"course.yml": f"{TOP}include: [a.yml, b.yml]", "c.yml": one("c", top="namespace: c")}
    assert list(load(files)) == ["c", "a", "b"]


def test_a_pipe_is_not_waited_for():
    os.mkfifo("a.yml")
    assert "not a regular file" in refusal({"course.yml": "include: '*.yml'"})


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(document, "MAX_RELEASES", 1), (document, "MAX_FILE_SIZE", 125), (composing, "MAX_NODES", 14)],
)
def test_the_limits_count_all_files(monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    assert list(load({"course.yml": f"{TOP}include: '?.yml'", "a.yml": one("a", top="#" * 15)})) == ["a"]
    assert refusal({"b.yml": one("b")}).startswith("b.yml")


TEAMS = {
    "course.yml": one("own", "values: {v: $V}", "include: [a, b]\nnamespace: $V\nrepository: main")
    + """
remediation: force
timeout: 1m
helm_args: [--kube-context one, --atomic]
vars: {V: top, W: w}
repositories: {main: {git: "https://git.example/top", path: charts}}
namespace_management: {default: {metadata: {labels: {top: t}}}}
environments:
  prod:
    timeout: 2m
    retries: 9
    releases: {a/a: {values: {x: parent, y: parent}}, b: {enabled: false}}
""",
    "a/course.yml": one("a", "values: {v: $V$W}", "namespace: a")
    + """
remediation: purge
timeout: 3m
context: two
helm_args: [--force]
vars: {V: a-$V}
repositories: {main: {git: "https://git.example/a"}}
namespace_management: {default: {metadata: {labels: {a: t}}}}
environments:
  prod: {releases: {a: {values: {y: own}}}}
  trial: {retries: 1}
""",
    "b/course.yml": one("b", "values: {v: $V}", "vars: {V: b}\nhelm_args: [--wait]"),
}


def test_a_top_level_is_for_its_own_releases():
    a, b, own = load(TEAMS).values()
    assert [each.id[:2] for each in (a, b, own)] == [("two", "a"), ("one", "b"), ("one", "top")]
    assert [each.remediation for each in (a, b, own)] == ["purge", "force", "force"]
    assert [each.values.inline["v"] for each in (a, b, own)] == ["a-topw", "b", "top"]
    assert [each.variables for each in (a, b, own)] == [{"V": "a-top"}, {"V": "b"}, {}]
    assert a.source == GitSource("https://git.example/a", "", "a")
    assert b.source == GitSource("https://git.example/top", "charts", "b")
    assert a.helm_args == ("--atomic", "--force")
    assert (a.namespace_settings.labels, b.namespace_settings.labels) == ({"top": "t", "a": "t"}, {"top": "t"})


def test_environments():
    a, b, _ = load(TEAMS, "prod").values()
    assert (a.timeout, a.retries, b.timeout, b.enabled) == (180, 9, 120, False)
    assert a.values.inline == {"v": "a-topw", "x": "parent", "y": "own"}
    assert [each.retries for each in load(TEAMS, "trial").values()] == [1, 3, 3]
    assert "Choose one of: prod, trial." in refusal(TEAMS, environment="other")


def test_flags_replace_every_top_level():
    releases = load(TEAMS, remediation="notify", context="three", helm_args=("--debug",)).values()
    assert {(each.remediation, each.id.context, each.helm_args) for each in releases} == {
        ("notify", "three", ("--debug",))
    }


def test_paths_start_at_the_file_that_holds_them(folder):
    top = """
include: link.yml
namespace: top
repository: ./charts
helm_args: ["-f top.yaml,/x", "--set-file=k=cert", --post-renderer ./fix, --ca-file ca, --set a=b]
environments: {e: {releases: {a: {files: e.yaml, hooks: {post_ready: ls}}}}}
"""
    team = """
releases:
  - {name: a, files: a.yaml, helm_args: -f own.yaml, hooks: {pre_install: ls}}
  - {name: b, chart: ./b}
  - {name: c, repository: {git: ../repo}}
"""
    Path("link.yml").symlink_to("t/course.yml")
    a, b, c = load({"course.yml": top, "t/course.yml": team}).values()
    assert (a.source.path, b.source.path, c.source.url) == (folder / "charts/a", folder / "t/b", str(folder / "repo"))
    assert a.values.files[0].path == str(folder / "t/a.yaml")
    assert " ".join(a.helm_args) == (
        "-f=../top.yaml,/x --set-file=k=../cert --post-renderer=.././fix --ca-file=../ca --set a=b -f own.yaml"
    )
    assert os.path.normpath(PullOptions.of(a).ca_file) == str(folder / "ca")
    a = load({}, "e")["a"]
    assert a.values.files[0].path == str(folder / "e.yaml")
    assert a.hook_folders == {"pre_install": folder / "t", "post_ready": folder}


def test_a_piped_course_includes_from_the_working_directory():
    write({"t/a.yml": one("a")})
    [release] = CourseFile.parse(f"{TOP}include: t/*.yml", Path("/dev/stdin")).build({}).releases
    assert Path(release.location.file).samefile("t/a.yml")


def test_a_redirected_course_does_not_include_itself():
    write({"course.yml": f"{TOP}concurrency: 2\ninclude: '*.yml'", "a.yml": one("a")})
    with COURSE.open() as redirected:
        course = CourseFile.read(Path(f"/dev/fd/{redirected.fileno()}")).build({})
    assert [release.id.name for release in course.releases] == ["a"]


V1 = "charts:\n  old:\n    depends_on: own\n    files: f\n    values: {a: Yes}\n    hooks: {pre_install: echo $$}\n"


def test_each_file_keeps_its_schema():
    overlay = "environments: {e: {releases: {old: {values: {b: Yes}}}}}"
    old = load({"course.yml": one("own", top=f"{TOP}include: v1.yml\n{overlay}"), "v1.yml": V1}, "e")["old"]
    assert (old.values.inline, old.values.files_win) == ({"a": True, "b": "Yes"}, False)
    assert old.hooks.pre_install == ("echo $$",)
    write({"v1.yml": convert(Path("v1.yml"))})
    new = load({}, "e")["old"]
    assert "releases:" in Path("v1.yml").read_text()
    assert (new.values.inline, new.values.files_win, new.hooks) == (old.values.inline, False, old.hooks)


def test_convert_does_not_change_what_an_included_file_means():
    write({"course.yml": f"{V1}{TOP}include: a.yml", "a.yml": one("own", "files: f, values: {a: 1}")})
    with pytest.raises(CourseError, match=r'a\.yml:1:19: this release would inherit "values_precedence'):
        convert(COURSE)
    write({"a.yml": one("own")})
    assert "include: a.yml" in convert(COURSE)


def secret(script, name="TOKEN"):
    return f"secrets: [{{name: {name}, backend: ShellExecutor, script: '{script}'}}]\n"


def fetch(files, names, **purpose):
    write(files)
    chosen = Purpose(select=lambda course: [each for each in course.releases if each.id.name in names], **purpose)
    env = {"PATH": os.environ["PATH"]}
    shown = []
    fetched = fetch_secrets(
        CourseFile.read(COURSE), env, Overrides(), chosen, Cancellation(), on_value=shown.append, warn=pytest.fail
    )
    return fetched, {release.id.name: release for release in fetched.course.releases}, shown


SECRETS = {
    "course.yml": one("own", "values: {t: $TOKEN}", f"{TOP}include: '?'") + secret("echo top"),
    "a/course.yml": one("a", "values: {t: $TOKEN}", "vars: {V: v}\ninclude: in") + secret("echo $V-$(cat token)"),
    "a/token": "of-a",
    "a/in/course.yml": one("in", "values: {t: $MORE}") + secret("echo $TOKEN+", "MORE"),
    "b/course.yml": one("b", "hooks: {pre_install: ./migrate}") + secret("echo ${V:-b}"),
    "c/course.yml": one("c", "values: {t: $TOKEN}", "vars: {TOKEN: plain}"),
}


def test_secrets_of_one_name_stay_apart():
    fetched, releases, shown = fetch(SECRETS, ["own", "a", "in", "b", "c"], renders=True, hooks=["pre_install"])
    values = {name: each.values.inline.get("t") for name, each in releases.items()}
    assert values == {"own": "top", "a": "v-of-a", "in": "v-of-a+", "b": None, "c": "plain"}
    assert releases["b"].variables == {"TOKEN": "b"}
    assert fetched.course.exported(fetched.values) == {"TOKEN": "top"}
    assert sorted(shown) == ["b", "top", "v-of-a", "v-of-a+"]


@pytest.mark.parametrize(("name", "values"), [("in", ["v-of-a", "v-of-a+"]), ("b", ["top", "b"]), ("c", [])])
def test_another_teams_secrets_are_not_fetched(name, values):
    assert fetch(SECRETS, [name], renders=True, hooks=["pre_install"])[2] == values


def test_a_parents_secret_does_not_stand_in_for_one_that_was_not_fetched():
    assert load(SECRETS, variables={"TOKEN": "top"})["b"].variables == {"TOKEN": ""}


def test_a_secret_has_one_key_however_the_course_is_named(folder):
    write(SECRETS)
    assert CourseFile.read(COURSE).secret_names == CourseFile.read(folder / COURSE).secret_names


def test_a_lock_file_does_not_get_a_teams_secret():
    write({"course.yml": f"{TOP}include: a.yml", "a.yml": one("a", "version: $TOKEN") + secret("echo 1.2.3")})
    fetched, releases, _ = fetch({}, ["a"], renders=True)
    assert releases["a"].source == HttpSource("https://charts.example", "a", "1.2.3")
    assert [each.requested for each in wanted_charts(CourseFile.read(COURSE), fetched.course)] == ["$TOKEN"]
