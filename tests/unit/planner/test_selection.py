"""Which releases the flags select."""

from pathlib import Path

import pytest

from reckoner_ng.model.course import Course
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.names import Names
from reckoner_ng.planner.selection import Selection, select
from reckoner_ng.planner.selectors import parse_selectors
from tests.unit.builders import release, table

RELEASES = (
    release("db", labels={"tier": "data"}),
    release("off", enabled=False, labels={"tier": "front"}),
    release("api", ["db", "off"], labels={"tier": "front", "team": "a"}),
    release("web", ["api"], labels={"tier": "front"}),
    release("db", namespace="blog", context="eu"),
    release("db", namespace="blog", context="us"),
)
COURSE = Course(Path("course.yaml"), Path("/"), RELEASES)


@table(
    "selection, positions",
    {
        "all that are enabled": (Selection(), [0, 2, 3, 4, 5]),
        "names, in the course's order and once": (Selection(("web", "api", "web")), [2, 3]),
        "a name with its namespace": (Selection(("shop/db",)), [0]),
        "and with its context": (Selection(("us/blog/db",)), [5]),
        "a label": (Selection(labels=parse_selectors(["tier=front"])), [2, 3]),
        "two labels must both match": (Selection(labels=parse_selectors(["tier=front", "team=a"])), [2]),
        "so must a name and a label": (Selection(("shop/db", "web"), parse_selectors(["tier=front"])), [3]),
        "dependencies, but no disabled one": (Selection(("web",), with_dependencies=True), [0, 2, 3]),
    },
)
def test_selections(selection, positions):
    assert select(COURSE, selection) == tuple(RELEASES[each] for each in positions)


@table(
    "selection, message",
    {
        "a typo": (Selection(("weeb",)), 'no release "weeb". Did you mean "web"'),
        "every mistake at once": (Selection(("xxx", "yyy")), '"xxx".*\n.*"yyy"'),
        "a disabled release": (Selection(("off",)), 'course.yaml:3:5: release "off" is not enabled'),
        "a label that nothing has": (Selection(labels=parse_selectors(["tier=back"])), "tier=back.*tier=data"),
    },
)
def test_mistakes(selection, message):
    with pytest.raises(ReckonerError, match=message):
        select(COURSE, selection)


def test_the_name_that_advice_gives_selects_just_that_release():
    names = Names(each.id for each in RELEASES)
    for each in select(COURSE, Selection()):
        assert select(COURSE, Selection((names.shortest(each.id),))) == (each,)
