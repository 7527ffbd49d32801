import pytest

from reckoner_ng.model.course import ReleaseId

COURSE = """
    namespace: shop
    releases:
      - {name: cache}
      - {name: db}
      - {name: db, namespace: blog}
      - {name: queue}
      - {name: queue, context: "arn:cluster/eu"}
      - {name: far, context: "arn:cluster/eu"}
      - {name: web, context: "%s", depends_on: ["%s"]}
"""


@pytest.mark.parametrize(
    ("context", "word", "dependency"),
    [
        ("", "cache", ("", "shop", "cache")),
        ("", "blog/db", ("", "blog", "db")),
        ("", "far", ("arn:cluster/eu", "shop", "far")),
        ("", "queue", ("", "shop", "queue")),
        ("arn:cluster/eu", "shop/queue", ("arn:cluster/eu", "shop", "queue")),
        ("", "arn:cluster/eu/shop/queue", ("arn:cluster/eu", "shop", "queue")),
        ("arn:cluster/eu", "/shop/queue", ("", "shop", "queue")),
    ],
)
def test_spellings(load, context, word, dependency):
    assert load(COURSE % (context, word)).releases[-1].depends_on == (ReleaseId(*dependency),)


@pytest.mark.parametrize(
    ("context", "word", "cause"),
    [
        ("", "db", "Write one of: shop/db, blog/db."),
        ("third", "queue", "Write one of: /shop/queue, arn:cluster/eu/shop/queue."),
        ("", "web", "cycle: web -> web."),
        ("", "blog/cache", "not in the course"),
    ],
)
def test_refusals(load, errors, context, word, cause):
    (message,) = errors(load, COURSE % (context, word))
    assert cause in message


def test_a_dependency_may_be_a_release_whose_name_is_not_known_yet(load, errors):
    text = "namespace: a\nreleases: [{name: db-$STAGE}, {name: web, depends_on: db-prod}]"
    assert "STAGE" in load(text).releases[1].unset_variables[0].message
    assert load(text, {"STAGE": "prod"}).releases[1].depends_on == (ReleaseId("", "a", "db-prod"),)
    assert "not in the course" in errors(load, text, {"STAGE": "dev"})[0]


def test_a_chain_longer_than_the_recursion_limit(load, errors):
    chain = "namespace: a\nreleases:\n" + "".join(f"- {{name: r{n}, depends_on: r{n + 1}}}\n" for n in range(1500))
    assert load(chain + "- {name: r1500}").releases[1499].depends_on == (ReleaseId("", "a", "r1500"),)
    (message,) = errors(load, chain + "- {name: r1500, depends_on: r0}")
    assert message.count(" -> ") == 1501


def test_separate_cycles_are_all_reported(load, errors):
    text = "namespace: a\ncharts: {a: {depends_on: [b, c]}, b: {depends_on: a}, c: {depends_on: d}, d: {depends_on: c}}"
    assert [message.split(": ")[2].partition(".")[0] for message in errors(load, text)] == [
        "a -> b -> a",
        "c -> d -> c",
    ]
