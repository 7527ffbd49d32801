"""The mark by which `update` skips a release."""

from dataclasses import replace
from pathlib import Path

import pytest

from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Hooks, SetValue, Values, ValuesFile
from reckoner_ng.model.errors import Location
from reckoner_ng.model.objects import DEPLOYMENT, JOB, ObjectRef
from reckoner_ng.model.records import FINISHED_ANNOTATION, RecordHead
from reckoner_ng.planner.fingerprint import Mark, Match, are_stored, inputs_of, match, may_have_moved, read_mark
from reckoner_ng.readiness.verdict import Tracked
from tests.unit.builders import release, table

CHART = Chart(Path("/charts/app"), "app", "1.0.0", "c0ffee")
FILE = ValuesFile("/course/values.yaml", Location("course.yaml"))
VALUES = Values((FILE,), {"password": "hunter2-é", "replicas": 1}, assignments=(SetValue("a.b", "1"),))
# As it stands in users' clusters. If it stops matching, their next update redeploys everything.
STORED = (
    '{"format":1,"revision":3,"salt":"5a17","chart_digest":"c0ffee",'
    '"settings_digest":"d80c6ff51f3d13a08240797a339fa2070549673b7b072c2fb9139e31a0ffcd6c",'
    '"cluster_digest":"","chart_version":"1.0.0","tested":true,"objects":[["batch","Job","shop","migrate",1]]}'
)


def inputs(chart=CHART, files=("f11e",), values=VALUES, helm_args=("--atomic",), **settings):
    return inputs_of(release(values=values, helm_args=helm_args, **settings), chart, files)


def head(mark=STORED, revision=3, status="deployed", **labels):
    labels = {f"reckoner-ng/{name}": value for name, value in labels.items()}
    return RecordHead(revision, status, labels, {"reckoner-ng/finished": mark} if mark else {})


def matched(last, given, cluster=""):
    return match(last, read_mark(last) if last else None, replace(given, cluster_digest=cluster))[0]


def test_a_mark_of_format_1_is_still_read_and_written():
    tracked = (Tracked(ObjectRef(JOB, "shop", "migrate"), expires=True),)
    mark = Mark(3, "5a17", "c0ffee", inputs().digest("5a17"), "", "1.0.0", True, tracked)
    assert read_mark(head()) == mark
    assert mark.encode() == STORED


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        (Hooks(), Hooks(post_ready=("seed",)), Match.DIFFERENT),
        (Hooks(post_ready=("seed",)), Hooks(post_ready=("seed --all",)), Match.DIFFERENT),
        (Hooks(post_ready=("seed",)), Hooks(pre_install=("seed",)), Match.DIFFERENT),
        (Hooks(post_ready=("seed",)), Hooks(post_ready=("seed",), on_failure=("page",)), Match.SAME),
        (Hooks(post_ready=("seed",)), Hooks(), Match.SAME),
    ],
)
def test_a_hook_that_has_not_run_is_a_change(then, now, expected):
    mark = replace(read_mark(head()), hooks_digest=inputs(hooks=then).hooks_digest("5a17"))
    assert matched(head(mark.encode()), inputs(hooks=now)) is expected
    assert matched(head(), inputs(hooks=now)) is Match.SAME  # This mark does not say which hooks ran.


def test_a_mark_remembers_which_deployments_the_chart_pauses():
    tracked = tuple(Tracked(ObjectRef(DEPLOYMENT, "shop", name), is_paused=name == "b") for name in "abc")
    assert read_mark(head(replace(read_mark(head()), objects=tracked).encode())).objects == tracked


def test_a_mark_reveals_no_secret_nor_that_two_releases_share_one():
    assert "hunter2" not in replace(read_mark(head()), settings_digest=inputs().digest("other")).encode()
    assert inputs().digest("one") != inputs().digest("other")


@table(
    "given",
    {
        "nothing": inputs(),
        "the order of keys": inputs(values=replace(VALUES, inline={"replicas": 1, "password": "hunter2-é"})),
        "the checkout's folder": inputs(
            replace(CHART, path=Path("/ci/app")), values=replace(VALUES, files=(replace(FILE, path="/ci/v.yaml"),))
        ),
        "settings that Helm never sees": inputs(timeout=1, labels={"a": "b"}, after=["other"]),
    },
)
def test_changes_that_do_not_count(given):
    assert matched(head(), given) is Match.SAME


@table(
    "given",
    {
        "a template": inputs(replace(CHART, digest="decaf")),
        "a values file": inputs(files=("other",)),
        "a value": inputs(values=replace(VALUES, inline={"password": "new", "replicas": 1})),
        "a value's type": inputs(values=replace(VALUES, inline={**VALUES.inline, "replicas": True})),
        "a set value's type": inputs(values=replace(VALUES, assignments=(SetValue("a.b", 1),))),
        "which values win": inputs(values=replace(VALUES, files_win=True)),
        "an argument": inputs(helm_args=()),
    },
)
def test_changes_that_count(given):
    assert matched(head(), given) is Match.DIFFERENT


@table(
    "last, expected",
    {
        "not installed": (None, Match.DIFFERENT),
        "failed": (head(status="failed"), Match.DIFFERENT),
        "uninstalled": (head(status="uninstalled"), Match.DIFFERENT),
        "our run was cut short": (head("", started="3-apply"), Match.DIFFERENT),
        "a manual upgrade copied our marks": (head(revision=4, started="3-apply", ready="3"), Match.DIFFERENT),
        "another tool deployed it": (head(""), Match.RENDER_TO_TELL),
    },
)
def test_records_that_cannot_simply_be_skipped(last, expected):
    assert matched(last, inputs()) is expected


@table(
    "given",
    {
        "a remote values file": inputs(values=Values((replace(FILE, path="https://example.com/v.yaml"),))),
        "a file in the arguments": inputs(helm_args=("--set-file=a=b.txt",)),
        "a post-renderer": inputs(helm_args=("--post-renderer", "kustomize")),
        "a plugin": inputs(plugin=("secrets",)),
    },
)
def test_inputs_outside_the_course_call_for_rendering(given):
    mark = replace(read_mark(head()), settings_digest=given.digest("5a17"))
    assert matched(head(mark.encode()), given) is Match.RENDER_TO_TELL


def test_a_new_api_calls_for_rendering():
    assert matched(head(), inputs(), cluster="new") is Match.RENDER_TO_TELL


@table(
    "text",
    {
        "cut off": STORED[:50],
        "not a map": "[]",
        "fields are missing": '{"format":1,"revision":3}',
        "a short entry": STORED.replace('"batch",', ""),
        "a later format": STORED.replace('"format":1', '"format":2'),
    },
)
def test_an_unreadable_mark_is_no_mark(text):
    assert read_mark(head(text)) is None


MOVED_CHART = Chart(Path("/charts/app"), "app", "1.0.0", "c0ffee")
IN_A_FILE = Values((ValuesFile("/course/values.yaml", Location("course.yml")),))
MARK = Mark(3, "5a17", "other", "other", "", "1.0.0", False, ())
SAME_SETTINGS = inputs_of(release(values=IN_A_FILE), MOVED_CHART, ["f11e"]).digest(MARK.salt)


def judged(mark=MARK, status="deployed", values=IN_A_FILE, **settings):
    now = release(values=values, **settings)
    head = RecordHead(3, status, {}, {FINISHED_ANNOTATION: mark.encode()} if mark else {})
    return may_have_moved(now, head, inputs_of(now, MOVED_CHART, ["f11e"]))


def test_an_imported_release_that_another_course_finished_is_looked_at():
    assert judged()
    assert judged(values=replace(IN_A_FILE, assignments=(SetValue("id", 1234567),)))


@pytest.mark.parametrize(
    "case",
    [
        {"status": "failed"},
        {"mark": None},
        {"mark": replace(MARK, chart_digest="")},
        {"mark": replace(MARK, chart_version="0.9.0")},
        {"mark": replace(MARK, settings_digest=SAME_SETTINGS)},
        {"helm_args": ("--no-hooks",)},
        {"values": Values()},
        {"values": replace(IN_A_FILE, inline={"a": 1})},
        {"values": replace(IN_A_FILE, assignments=(SetValue("tag", "v2"),))},
    ],
)
def test_any_other_change_costs_no_further_look(case):
    assert not judged(**case)


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        ([], True),
        ([{"db": {"user": "a"}}, {"db": {"password": "b"}, "list": [1]}], True),
        ([{"db": {"user": "a"}}, {"db": {"password": "c"}}], False),
        ([{"list": []}], False),
        ([{"new": None}], False),
    ],
)
def test_whether_the_record_has_the_values(documents, expected):
    assert are_stored(documents, {"db": {"user": "a", "password": "b"}, "list": [1]}) is expected
