"""The digests of a plan's inputs, its file, and the flags that go with it."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path

import click
import pytest

from reckoner_ng.cli.saved_plans import merged_flags
from reckoner_ng.course.file import CourseFile
from reckoner_ng.model.chart import Pin
from reckoner_ng.model.course import Release
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.records import Content
from reckoner_ng.model.report import Action
from reckoner_ng.review import digests
from reckoner_ng.review.plan_file import discard_old_plan, read_plan, write_plan
from reckoner_ng.review.saved_plan import SavedCluster, SavedPlan, SavedRecord, SavedRelease, SavedRepair
from tests.support.objects import config_map
from tests.unit.builders import document, named

FLAGS = {
    **dict.fromkeys(["context", "remediation", "timeout", "stale_after", "concurrency"]),
    **dict.fromkeys(["with_dependencies", "drift", "prune", "continue_on_error", "has_helm_args"], False),
    "environment": "live",
    "only": ["db", "web"],
    "selector": [],
    "create_namespaces": True,
}
RECORD = SavedRecord(2, "failed", "uid")
RELEASE = SavedRelease(Action.UPGRADE, (SavedRepair("adopt", "Service/web"),), RECORD, Pin(digest="a" * 64), {})
PLAN = SavedPlan(
    "plan.json",
    "b" * 64,
    "c.yml",
    FLAGS,
    {},
    {"": SavedCluster("https://k", "")},
    {named("web"): RELEASE},
    {named("old"): RECORD},
)


def course(folder, top=None, **settings):
    folder.mkdir(exist_ok=True)
    release = {"name": "web", "repository": "./charts", **settings}
    text = json.dumps({"schema": "v2", "namespace": "shop", "releases": [release], **(top or {})})
    return CourseFile.parse(text, folder / "course.yml").build({})


def inputs(folder, **settings):
    return digests.of_release(course(folder, **settings).releases[0], folder, "salt")


def changed(before, after):
    return [name for name in after if before.get(name) != after[name]]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("remediation", "purge"),
        ("allow_data_loss", True),
        ("crds", "skip"),
        ("hooks", {"pre_install": ["true"]}),
        ("helm_args", ["--force"]),
        ("values", {"a": "1"}),
        ("values", {"a": True}),
    ],
)
def test_a_change_is_named_after_its_key(tmp_path, key, value):
    base = {"values": {"a": 1}}
    assert changed(inputs(tmp_path, **base), inputs(tmp_path, **base | {key: value})) == [key]


def test_a_new_field_is_covered_with_the_file_that_it_names(tmp_path):
    @dataclass(frozen=True)
    class Later(Release):
        extra: tuple[Path, ...] = ()

    release = course(tmp_path).releases[0]
    later = Later(**{each.name: getattr(release, each.name) for each in fields(Release)}, extra=(tmp_path / "x",))
    (tmp_path / "x").write_text("a")
    before = digests.of_release(later, tmp_path, "salt")
    (tmp_path / "x").write_text("b")
    assert changed(before, digests.of_release(later, tmp_path, "salt")) == ["extra"]


@pytest.mark.parametrize(
    "words", [["-f", "x"], ["--values=y,x"], ["--set-file", "a=x"], ["--post-renderer=./x"]], ids=str
)
def test_a_file_in_helm_args_counts_by_its_contents(tmp_path, words):
    (tmp_path / "x").write_text("a: 1")
    before = inputs(tmp_path, helm_args=words)
    (tmp_path / "x").write_text("a: 2")
    assert changed(before, inputs(tmp_path, helm_args=words)) == ["helm_args"]


def test_the_folder_the_order_of_keys_and_a_login_do_not_count_and_the_salt_does(tmp_path):
    (tmp_path / "v.yml").write_text("a: 1")
    first = inputs(tmp_path / "a", files=["../v.yml"], values={"a": 1, "b": 2}, helm_args=["--password", "one"])
    assert first == inputs(tmp_path / "b", helm_args=["--password=two"], values={"b": 2, "a": 1}, files=["../v.yml"])
    assert digests.digest("x", tmp_path, "one") != digests.digest("x", tmp_path, "two")


@pytest.mark.parametrize(("hooks", "moved"), [({}, []), ({"hooks": {"init": ["./setup"]}}, ["vars.ZONE"])])
def test_vars_count_for_the_course_only_where_a_hook_can_read_them(tmp_path, hooks, moved):
    before, after = (digests.of_course(course(tmp_path, {"vars": {"ZONE": zone}, **hooks}), "salt") for zone in "ab")
    assert changed(before, after) == moved


def test_a_plan_is_read_as_it_was_written_and_only_a_plan_is_discarded(tmp_path):
    path = tmp_path / "plan.json"
    plan = replace(PLAN, path=str(path))
    write_plan(plan)
    assert read_plan(path) == plan
    discard_old_plan(path)
    assert not path.exists()
    path.write_text('{"format": 1, "ok": true}')
    for refuse in (discard_old_plan, read_plan):
        with pytest.raises(ReckonerError, match="is not a saved plan"):
            refuse(path)
    assert path.exists()


@pytest.mark.parametrize(
    ("change", "said"), [({"format": 3}, "Upgrade reckoner-ng"), ({"releases": [{}]}, r"damaged: \$.releases\[0\]")]
)
def test_a_damaged_or_later_plan_is_refused(tmp_path, change, said):
    path = tmp_path / "plan.json"
    write_plan(replace(PLAN, path=str(path)))
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ReckonerError, match=said):
        read_plan(path)


def merged(**typed):
    return merged_flags(PLAN, {"course": "course.yml", "helm_args": (), **typed}, list(typed))


def test_flags_come_from_the_file_and_may_repeat_it():
    flags = merged(only=("web,db",), concurrency=4)
    assert (flags["environment"], flags["only"], flags["run_all"], flags["concurrency"]) == (
        "live",
        ["db", "web"],
        False,
        4,
    )


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"environment": "test"}, "--environment test contradicts plan.json, which was made with --environment live"),
        ({"run_all": True}, "--run-all contradicts plan.json, which was made with --only db,web"),
        ({"only": ("web",)}, "--only web contradicts"),
        ({"remediation": "purge"}, "made without it"),
        ({"prune": True}, "--prune contradicts"),
        ({"timeout": 5.0}, "--timeout 5s contradicts"),
        ({"create_namespaces": False}, "--no-create-namespace contradicts"),
        ({"helm_args": ("--force",)}, "made without --helm-args"),
    ],
    ids=str,
)
def test_a_flag_that_contradicts_the_file_is_refused(typed, said):
    with pytest.raises(click.UsageError, match=said):
        merged(**typed)


def test_an_included_release_has_the_same_digests_whatever_else_is_in_its_folder_or_the_environment(tmp_path):
    release = {"name": "web", "files": [{"path": "v.yml", "expand": True}], "hooks": {"pre_install": ["true"]}}
    (tmp_path / "part.yml").write_text(json.dumps({"releases": [release]}))
    (tmp_path / "v.yml").write_text("a: ${A}")
    top = {"schema": "v2", "namespace": "shop", "repository": "./charts", "include": ["part.yml"]}
    file = CourseFile.parse(json.dumps(top), tmp_path / "course.yml")

    def built_with(**variables):
        return digests.of_release(file.build(variables).releases[0], tmp_path, "salt")

    before = built_with(A="1", JOB="1")
    (tmp_path / "plan.json").write_text("{}")
    assert built_with(A="1", JOB="2") == before
    assert changed(before, built_with(A="2")) == ["values (files)"]


def test_a_plan_of_an_earlier_version_stands_for_the_defaults_of_newer_keys():
    here = Path(__file__).parent
    then = json.loads((here / "released_digests.json").read_text())
    built = CourseFile.parse((here / "released_course.yml").read_text(), Path("/course/course.yml")).build({})
    now = digests.of_course(built, "salt", prunes=True)
    assert digests.with_defaults(then["course"], now, "salt") == now
    now = digests.of_release(built.releases[1], built.folder, "salt")
    assert digests.with_defaults(then["release"], now, "salt") == now
    del then["release"]["remediation"]
    assert changed(digests.with_defaults(then["release"], now, "salt"), now) == ["remediation"]


def rendering(*data, with_values=True):
    first, second = (Content(1, (document(config_map("a", **each)),)) for each in data)
    return digests.of_rendering(first, second, "salt", with_values=with_values)


def test_chance_does_not_count_in_a_rendering_and_values_and_fields_do():
    planned = rendering({"key": "1", "mode": "a"}, {"key": "2", "mode": "a"})
    assert rendering({"key": "3", "mode": "a"}, {"key": "4", "mode": "a"}) == planned
    assert changed(planned, rendering({"key": "3", "mode": "b"}, {"key": "4", "mode": "b"})) == ["rendered ConfigMap"]
    assert changed(planned, rendering({"mode": "a"}, {"mode": "a"})) == ["rendered ConfigMap"]


def test_of_a_chart_that_reads_the_clock_only_the_fields_count():
    planned = rendering({"at": "1"}, {"at": "1"}, with_values=False)
    assert rendering({"at": "2"}, {"at": "2"}, with_values=False) == planned
    assert rendering({"at": "2", "new": ""}, {"at": "2", "new": ""}, with_values=False) != planned


def test_a_plan_of_the_first_format_has_no_key(tmp_path):
    path = tmp_path / "plan.json"
    write_plan(replace(PLAN, path=str(path), format=1))
    document = json.loads(path.read_text())
    del document["releases"][0]["key_from"]
    path.write_text(json.dumps(document))
    assert read_plan(path) == replace(PLAN, path=str(path), format=1)
