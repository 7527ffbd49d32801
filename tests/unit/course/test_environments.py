import pytest

from reckoner_ng.model.course import GitSource, HttpSource

COURSE = """
    namespace: shop
    vars: {DOMAIN: dev.example, SIZE: 1}
    repositories:
      main: {git: /srv/charts, path: stable}
    repository: main
    releases:
      - name: db
        values: &shared {host: $DOMAIN, limits: {cpu: 1, memory: 1Gi}, zones: [a, b], debug: true}
      - {name: web, values: *shared, depends_on: [db], labels: {tier: front}}
      - {name: backup, enabled: false}
    environments:
      empty:
      prod:
        namespace: live
        context: prod
        vars: {DOMAIN: shop.example}
        repositories:
          main: {url: "https://charts.example"}
        releases:
          shop/web:
            values: {limits: {cpu: 4}, zones: [c], debug: null}
            depends_on: []
            labels:
          backup: {enabled: true}
      listed:
        releases:
          - {name: backup, enabled: true}
"""


def test_maps_merge_and_all_else_replaces(load):
    course = load(COURSE, environment="prod")
    db, web, backup = course.releases
    assert web.values.inline == {
        "host": "shop.example",
        "limits": {"cpu": 4, "memory": "1Gi"},
        "zones": ["c"],
        "debug": None,
    }
    assert (web.id, web.depends_on, web.labels) == (("prod", "live", "web"), (), {"tier": "front"})
    assert (db.values.inline["limits"]["cpu"], backup.enabled) == (1, True)
    assert db.source == HttpSource("https://charts.example", "db")
    assert (course.environment, course.variables) == ("prod", {"DOMAIN": "shop.example", "SIZE": "1"})


@pytest.mark.parametrize(("environment", "enabled"), [("", False), ("empty", False), ("listed", True)])
def test_other_environments_leave_no_trace(load, environment, enabled):
    db, _, backup = load(COURSE, environment=environment).releases
    assert (db.id, db.source, backup.enabled) == (("", "shop", "db"), GitSource("/srv/charts", "stable", "db"), enabled)


def test_an_unknown_environment_lists_the_known_ones(load, errors):
    assert "Choose one of: empty, prod, listed." in errors(load, COURSE, environment="live")[0]
    assert "It has none" in errors(load, "releases:", environment="live")[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("backup: {", "bakup: {", 'Did you mean "backup"?'), ("context: prod", "wait: soon", 'in environment "prod"')],
)
def test_environments_are_checked_even_when_not_chosen(load, errors, old, new, cause):
    (message,) = errors(load, COURSE.replace(old, new))
    assert cause in message
