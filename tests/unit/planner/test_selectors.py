"""Label selectors, as kubectl reads them."""

from pathlib import Path

import pytest

import reckoner_ng
from reckoner_ng.model.course import Course
from reckoner_ng.planner.selection import Selection, select
from reckoner_ng.planner.selectors import parse_selectors
from tests.unit.builders import release

RELEASES = (
    release("db", labels={"tier": "data", "note": "=x"}),
    release("api", labels={"tier": "front", "example.com/team": "a", "note": "x"}),
    release("web", labels={"tier": "edge", "note": "made in (eu"}),
    release("job", labels={"note": ""}),
)


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("tier==data", "db"),
        (" tier = data ,", "db"),
        ("tier!=data", "api web job"),
        ("tier in (data,edge)", "db web"),
        ("tier in( data , edge ), tier != edge", "db"),
        ("note,tier notin (data,edge)", "api job"),
        ("tier in (data,front),tier in (front,edge)", "api"),
        ("example.com/team", "api"),
        ("!tier", "job"),
        ("tier,!example.com/team", "db web"),
        ("note=", "job"),
        ("note==x", "db"),
        ("note=made in (eu,tier=edge", "web"),
    ],
)
def test_what_a_selector_takes(selector, names):
    chosen = select(Course(Path("course.yaml"), Path("/"), RELEASES), Selection(labels=parse_selectors([selector])))
    assert [each.id.name for each in chosen] == names.split()


@pytest.mark.parametrize(
    "selector", ["", " , ", "=a", "!", "!a=b", "a b", "a in b", "a in (b", "a in (b,c", "a in (b) c", "a>1", "a IN (b)"]
)
def test_a_faulty_selector_is_told_the_forms(selector):
    with pytest.raises(ValueError, match="Write KEY=VALUE"):
        parse_selectors([selector])


@pytest.mark.parametrize("selector", ["tier!=", "tier notin ()"])
def test_an_unset_shell_variable_does_not_select_everything(selector):
    with pytest.raises(ValueError, match="no value to leave out"):
        parse_selectors([selector])


@pytest.mark.parametrize(("selector", "shown"), [("tier in (a,b)", "tier in (a,b)"), ({"tier": "a,b"}, "tier=a,b")])
def test_python_takes_a_text_or_a_mapping(tmp_path, selector, shown):
    path = tmp_path / "course.yml"
    path.write_text("{namespace: shop, repository: ./charts, releases: [{name: web, labels: {tier: c}}]}")
    [error] = reckoner_ng.plan(reckoner_ng.load(path), selector=selector).errors
    assert f"no enabled release matches --selector {shown}." in error
