"""These tests say which releases a flag reaches, and that a suggested command reaches only its own."""

import pytest

from reckoner_ng.model.course import Remediation
from reckoner_ng.model.names import Names
from reckoner_ng.planner.selection import Selection, select
from tests.unit.builders import table

COURSE = """
    namespace: shop
    releases:
      - {name: db, remediation: notify, timeout: 1}
      - {name: db, remediation: notify, timeout: 1, context: prod}
      - {name: db, remediation: notify, timeout: 1, namespace: blog, helm_args: --kube-context eu/west}
      - {name: web, remediation: notify, timeout: 1, context: prod}
"""


@table(
    "word, positions",
    {
        "a name": ("db", [0, 1, 2]),
        "with its namespace": ("shop/db", [0, 1]),
        "in the current context": ("/shop/db", [0]),
        "in another context": ("prod/shop/db", [1]),
        "in a context from helm_args": ("eu/west/blog/db", [2]),
    },
)
def test_flags_override_exactly_the_releases_that_only_selects(load, word, positions):
    course = load(COURSE, named=(word,), remediation=Remediation.FORCE, timeout=9)
    expected = [course.releases[position] for position in positions]
    assert list(select(course, Selection((word,)))) == expected
    assert [release for release in course.releases if release.remediation == "force"] == expected
    assert [release for release in course.releases if release.timeout == 9] == expected


@pytest.mark.parametrize(("word", "context"), [("web", "stage"), ("shop/web", "stage"), ("prod/shop/web", "prod")])
def test_the_context_flag_moves_a_release_unless_its_name_gives_a_context(load, word, context):
    (web,) = select(load(COURSE, named=(word,), context="stage"), Selection((word,)))
    assert web.id.context == context


@pytest.mark.parametrize(("context", "named"), [(None, ()), ("stage", ()), ("stage", ("web",))])
def test_a_suggested_name_selects_and_overrides_the_same_release_and_no_other(load, context, named):
    ids = [release.id for release in load(COURSE, context=context, named=named).releases]
    for release in ids:
        word = Names(ids).for_command(release, context)
        again = load(COURSE, named=(word,), context=context, remediation=Remediation.PURGE)
        assert [each.id for each in select(again, Selection((word,)))] == [release]
        assert [each.id for each in again.releases if each.remediation == "purge"] == [release]


def test_an_environment_can_change_one_of_two_namesakes(load):
    course = load(COURSE + "    environments: {big: {releases: {/shop/db: {retries: 9}}}}", environment="big")
    assert [release.retries for release in course.releases] == [9, 3, 3, 3]


def test_a_sandbox_ignores_cluster_id_and_its_variables(load):
    text = """
        namespace: shop
        cluster_id: top
        releases: [{name: web}, {name: db, cluster_id: own}, {name: cache, cluster_id: $UNSET}]
    """
    assert [each.cluster_id for each in load(text).releases] == ["top", "own", ""]
    course = load(text, ignores_cluster_id=True)
    assert {(each.cluster_id, each.unset_variables) for each in (course, *course.releases)} == {("", ())}
