from dataclasses import replace
from pathlib import Path

import pytest

from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import SetValue, Values, ValuesFile
from reckoner_ng.model.errors import Location
from reckoner_ng.model.records import FINISHED_ANNOTATION, RecordHead
from reckoner_ng.planner.fingerprint import Mark, inputs_of
from reckoner_ng.planner.moved_values import are_stored, may_have_moved
from tests.unit.builders import release

CHART = Chart(Path("/charts/app"), "app", "1.0.0", "c0ffee")
IN_A_FILE = Values((ValuesFile("/course/values.yaml", Location("course.yml")),))
MARK = Mark(3, "5a17", "other", "other", "", "1.0.0", False, ())
SAME_SETTINGS = inputs_of(release(values=IN_A_FILE), CHART, ["f11e"]).digest(MARK.salt)


def judged(mark=MARK, status="deployed", values=IN_A_FILE, **settings):
    now = release(values=values, **settings)
    head = RecordHead(3, status, {}, {FINISHED_ANNOTATION: mark.encode()} if mark else {})
    return may_have_moved(now, head, inputs_of(now, CHART, ["f11e"]))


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
