"""Which value a chart gets when an environment and the release both give one."""

from dataclasses import replace
from functools import reduce

from reckoner_ng.course.file import CourseFile
from reckoner_ng.helm.values_files import check_values_files
from reckoner_ng.helm_yaml.values import merged, steps_of, with_value
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Overrides
from reckoner_ng.planner.fingerprint import inputs_of
from tests.unit.builders import table

SOURCE = "values_from: {kind: Secret, name: %s, key: k}"
TARGET = "values_from: {kind: Secret, name: %s, key: k, target: a.b}"
OWN = "values: {a: {b: environment}}"


def winner(values):
    """Return a.b, if every file and source sets that to its own name."""

    def documents(names):
        return [{"a": {"b": name.rpartition("/")[2]}} for name in names]

    layers = values.in_order(
        documents(file.path for file in values.files),
        documents(file.path for file in values.secret_files),
        documents(source.name for source in values.sources if not source.target),
    )
    result = reduce(merged, layers)
    for source in values.sources:
        result = with_value(result, steps_of(source.target), source.name) if source.target else result
    for assignment in sorted(values.assignments, key=lambda each: isinstance(each.value, str)):  # Helm's order
        result = with_value(result, steps_of(assignment.path), assignment.value)
    return result["a"] and result["a"]["b"]


def in_prod(release, body, overlay, top="", **options):
    top += f"\nenvironments: {{prod: {{releases: {{web: {{{overlay}}}}}}}}}"
    return release(body, top=top, environment="prod", **options)


@table(
    "body, overlay, expected",
    {
        "the release's file": ("files: common", OWN, "environment"),
        "its secret file": ("secret_files: common", OWN, "environment"),
        "its document in the cluster": (SOURCE % "common", OWN, "environment"),
        "its target": (TARGET % "common", OWN, "environment"),
        "its set-values": ("set-values: {a.b: $UNSET}", OWN, "environment"),
        "its values-strings": ("values-strings: {a: {b: common}}", OWN, "environment"),
        "a path that null cuts off": ("set-values: {a.b: common}", "values: {a: null}", None),
        "another key": ("files: common", "values: {a: {c: 1}}", "common"),
        "another key than set-values": ("set-values: {a.b: common}", "values: {a: {c: 1}}", "common"),
        "the release's own values still lose": ("files: common\nvalues: {a: {b: own}}", "values: {c: 1}", "common"),
        "a file that the environment names": ("files: common", f"files: prod, {OWN}", "prod"),
        "a secret file that it names": ("files: common", f"secret_files: prod, {OWN}", "prod"),
        "a target that it names": ("files: common", f"{TARGET % 'prod'}, {OWN}", "prod"),
        "its own set-values": ("files: common", f"set-values: {{a.b: prod}}, {OWN}", "prod"),
        "its file beside the release's secret file": ("secret_files: common", f"files: prod, {OWN}", "environment"),
        "set-values over values-strings": ("values-strings: {a.b: common}", "set-values: {a.b: 6}", 6),
        "set-values in another spelling": ("set-values: {a: {c: 1}, a.b: common}", "set-values: {a: {b: 6}}", 6),
        "set-values above values-strings": ("values-strings: {a.b: common}", "set-values: {a: null}", None),
    },
)
def test_an_environment_wins_over_what_it_did_not_name(release, body, overlay, expected):
    web = in_prod(release, body, overlay)
    assert (winner(web.values), web.unset_variables) == (expected, ())


def test_values_precedence_holds_only_among_the_keys_of_one_place(release):
    assert winner(in_prod(release, "files: common", OWN, "values_precedence: files").values) == "environment"
    assert winner(in_prod(release, "", f"files: prod, {OWN}", "values_precedence: values").values) == "environment"


@table(
    "parent, team, expected",
    {
        "the parent's values over the release's file": (OWN, "", "environment"),
        "the team's values over the parent's file": ("files: prod", OWN, "environment"),
        "the team's file over the parent's values": (OWN, "files: prod", "prod"),
        "the team's values over the parent's": ("values: {a: {b: parent}}", OWN, "environment"),
    },
)
def test_the_environments_of_several_files(tmp_path, parent, team, expected):
    environment = "environments: {prod: {releases: {web: {%s}}}}\n"
    (tmp_path / "team.yml").write_text("releases: [{name: web, files: common}]\n" + environment % team)
    file = CourseFile.parse("namespace: a\ninclude: team.yml\n" + environment % parent, tmp_path / "top.yml", "prod")
    assert winner(file.build({}).releases[0].values) == expected


def test_what_an_environment_settles_gets_no_warning(release, tmp_path):
    (tmp_path / "common").write_text("a: {b: common, c: common}")
    [warning] = check_values_files([in_prod(release, "files: common\nvalues: {a: {b: own, c: own}}", OWN)])
    assert 'sets "a.c" differently' in warning.message


def test_update_notices_that_the_winner_has_changed(release, tmp_path):
    def changes(web):
        chart = Chart(tmp_path, "web", "1.0.0", "digest")
        before = replace(web, values=replace(web.values, overlays={}))
        return inputs_of(web, chart, []) != inputs_of(before, chart, [])

    assert changes(in_prod(release, "files: common", OWN))
    assert not changes(in_prod(release, "files: common", OWN, v1=True))


@table(
    "top, body, overlay, flag, comes_last",
    {
        "the release's -f": ("", "helm_args: -f a.yaml", OWN, None, True),
        "the course's --values": ("helm_args: --values=a.yaml", "", OWN, None, True),
        "the course's, beside other flags": ("helm_args: -fa.yaml", "", f"{OWN}, helm_args: --atomic", None, True),
        "no file": ("helm_args: --force", "", OWN, None, False),
        "the environment's own file": ("", "helm_args: -f a.yaml", f"{OWN}, helm_args: -f b.yaml", None, False),
        "the command line's file": ("", "", OWN, ("-f", "a.yaml"), False),
    },
)
def test_an_environments_values_follow_the_files_in_helm_args(tmp_path, top, body, overlay, flag, comes_last):
    text = f"namespace: a\nrepository: a\n{top}\nreleases: {{web: {{{body}}}}}\n"
    text += f"environments: {{prod: {{releases: {{web: {{{overlay}}}}}}}}}"
    (web,) = CourseFile.parse(text, tmp_path / "course.yml", "prod").build({}, Overrides(helm_args=flag)).releases
    assert web.values.overlays == ({"helm_args": ({"a": {"b": "environment"}},)} if comes_last else {})


def test_a_file_in_an_environments_shared_helm_args_keeps_the_last_word(tmp_path):
    text = "namespace: a\nrepository: a\nreleases: [{name: web}]\n"
    text += f"environments: {{prod: {{helm_args: -f a.yaml, releases: {{web: {{{OWN}}}}}}}}}"
    (web,) = CourseFile.parse(text, tmp_path / "course.yml", "prod").build({}).releases
    assert web.values.overlays == {}


@table(
    "top, body, overlay, flag, left",
    {
        "the release's": ("", "helm_args: --set a.b=1 --atomic", OWN, None, ["--atomic"]),
        "the course's": ("helm_args: --set-string=a.b=1", "", OWN, None, []),
        "one of several": ("", "helm_args: '--set c={1,2},a.b=1,d=2'", OWN, None, ["--set=c={1,2}", "--set=d=2"]),
        "inside JSON": ("", """helm_args: '--set-json a={"b":1,"c":[2]}'""", OWN, None, ["--set-json=a.c=[2]"]),
        "under set-values": ("", "helm_args: --set-literal a.b=1", "set-values: {a.b: 2}", None, []),
        "another path": ("", "helm_args: --set a.c=1", OWN, None, ["--set", "a.c=1"]),
        "the environment's own": ("", "", f"{OWN}, helm_args: --set a.b=1", None, ["--set", "a.b=1"]),
        "the command line's": ("", "", OWN, ("--set a.b=1",), ["--set", "a.b=1"]),
        "a secret with a comma": (
            "secrets: [{name: S, backend: ShellExecutor, script: [x]}]",
            "helm_args: --set a.b=$S",
            OWN,
            None,
            [],
        ),
    },
)
def test_an_environments_values_win_over_a_set_in_helm_args(tmp_path, top, body, overlay, flag, left):
    text = f"namespace: a\nrepository: a\n{top}\nreleases: {{web: {{{body}}}}}\n"
    text += f"environments: {{prod: {{releases: {{web: {{{overlay}}}}}}}}}"
    file = CourseFile.parse(text, tmp_path / "course.yml", "prod")
    (web,) = file.build({"S": "pass,wo=rd"}, Overrides(helm_args=flag)).releases
    assert list(web.helm_args) == left
