"""These tests say how a release is spelt, and what a spelling means."""

import itertools

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.names import Names, escape_commas, split_at_commas, titles
from tests.unit.builders import table

HERE = ReleaseId("", "shop", "db")
PROD = ReleaseId("prod", "shop", "db")
BLOG = ReleaseId("arn:cluster/eu", "blog", "db")
WEB = ReleaseId("", "shop", "web")


@table(
    "releases, expected",
    {
        "alone": ([PROD, WEB], ["db", "web"]),
        "in two namespaces": ([HERE, BLOG], ["shop/db", "blog/db"]),
        "in the current context and in another": ([HERE, PROD], ["/shop/db", "prod/shop/db"]),
    },
)
def test_the_shortest_name(releases, expected):
    assert [Names(releases).shortest(release) for release in releases] == expected


def test_a_comma_parts_names_unless_it_is_escaped():
    assert split_at_commas(["web, db,", escape_commas("eu,west/shop/db")]) == ("web", "db", "eu,west/shop/db")


def test_in_any_course_the_shortest_name_means_just_its_release():
    ids = [ReleaseId(*parts) for parts in itertools.product(["", "a", "a/b"], ["a", "b"], ["a", "b"])]
    for releases in itertools.combinations(ids, 3):
        names = Names(releases)
        for release in releases:
            assert list(names.matching(names.shortest(release))) == [release]
            assert names.resolve(names.shortest(release), "elsewhere") == release


@table(
    "releases, expected",
    {
        "one context": ([PROD], ["shop/db"]),
        "two contexts": ([WEB, PROD], ["shop/web", "prod/shop/db"]),
        "a namesake in another context": ([HERE, PROD, WEB], ["/shop/db", "prod/shop/db", "shop/web"]),
    },
)
def test_titles(releases, expected):
    assert list(titles(releases).values()) == expected
