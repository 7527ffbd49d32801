"""Whether a fresh rendering is what is stored, and a live object what was applied."""

from reckoner_ng.planner.comparison import renders_the_same, without_bookkeeping
from tests.support.objects import changed, config_map, deployment, job, secret
from tests.unit.builders import content, hook, table


def chart(password="a", user="app", **more):
    return content(secret("s", password=password, user=user), **more)


def hooked(name="migrate", image="job:1", event="pre-upgrade"):
    return chart(hooks=[hook(job(name, image), event)])


@table(
    "stored, first, second, is_same",
    {
        "identical, with no second rendering": (chart(), chart(), None, True),
        "keys in another order": (
            content(config_map("c", a="1", b="2")),
            content(config_map("c", b="2", a="1")),
            None,
            True,
        ),
        "an object more": (chart(), content(secret("s", password="a", user="app"), config_map("c")), None, False),
        "a random password": (chart(), chart("b"), chart("c"), True),
        "a new password": (chart(), chart("b"), chart("b"), False),
        "a change beside a random password": (chart(), chart("b", "root"), chart("c", "root"), False),
        "new values behind a random field": (chart(), chart("b", values={"x": 1}), chart("c"), False),
        "a new version behind a random field": (
            chart(chart_version="1"),
            chart("b", chart_version="2"),
            chart("c"),
            False,
        ),
        "a hook named after the revision": (hooked("migrate-3"), hooked("migrate-4"), None, True),
        "a hook with a new image": (hooked(), hooked(image="job:2"), hooked(image="job:2"), False),
        "a hook that now runs on upgrades": (hooked(event="pre-install"), hooked(), hooked(), False),
        "a new hook": (chart(), hooked(), hooked(), False),
    },
)
def test_renderings(stored, first, second, is_same):
    assert renders_the_same(stored, first, lambda: second) is is_same


WEB = deployment("web")
ROLE = {"metadata": {"name": "r"}, "rules": []}


@table(
    "body, patch, has_drifted",
    {
        "bookkeeping": (WEB, {"metadata": {"generation": 9, "resourceVersion": "7", "managedFields": [{}]}}, False),
        "a status": (WEB, {"status": {"replicas": 1}}, False),
        "a scale": (WEB, {"spec": {"replicas": 5}}, True),
        "a label": (WEB, {"metadata": {"labels": {"a": "b"}}}, True),
        "a role's rules": (ROLE, {"rules": [{"verbs": ["get"]}]}, True),
        "an aggregated role's rules": (ROLE | {"aggregationRule": {}}, {"rules": [{"verbs": ["get"]}]}, False),
    },
)
def test_drift(body, patch, has_drifted):
    assert (without_bookkeeping(body) != without_bookkeeping(changed(body, patch))) is has_drifted
