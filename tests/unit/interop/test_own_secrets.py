from reckoner_ng.helm_yaml.values import merged
from reckoner_ng.interop.argocd.own_secrets import settings_against, settings_to_try
from reckoner_ng.model.objects import dig
from reckoner_ng.model.pins import texts_of
from tests.support.objects import secret
from tests.unit.builders import content, table

DEFAULTS = {
    "global": {"existingSecret": ""},
    "auth": {"existingSecret": "", "password": ""},
    "webhook": {"secretName": None, "certManager": {"enabled": False}},
    "metrics": {"enabled": False, "existingSecret": "set"},
    "tls": {"source": "auto"},
}
TEMPLATE = '{{ if eq .Values.tls.source "secret" }}{{ else if eq .Values.tls.source "none" }}{{ end }}'


def test_the_settings_that_are_worth_a_try():
    assert list(map(str, settings_to_try(DEFAULTS, [TEMPLATE, TEMPLATE]))) == [
        "global.existingSecret=NAME",
        "auth.existingSecret=NAME",
        "webhook.secretName=NAME",
        "webhook.certManager.enabled=true",
        "tls.source=secret",
    ]


def password(values):
    is_given = values["auth"]["existingSecret"] or values["global"]["existingSecret"]
    return [] if is_given else [secret("db", password="random")]


def webhook(values):
    name = values["webhook"]["secretName"] or "webhook"
    return [] if dig(values, "webhook", "certManager", "enabled") else [secret(name, key="random")]


def two_keys(values):
    keys = {"password": not values["auth"]["existingSecret"], "key": values["tls"]["source"] == "auto"}
    return [secret("db", **{key: "random" for key, is_generated in keys.items() if is_generated})]


def demanding(values):
    return None if values["tls"]["source"] == "secret" else two_keys(values)


@table(
    ("chart", "settings", "left"),
    {
        "the chart's own value, not a global one": (password, ["auth.existingSecret=NAME"], []),
        "not one that only renames the Secret": (webhook, ["webhook.certManager.enabled=true"], []),
        "one for each key": (two_keys, ["auth.existingSecret=NAME", "tls.source=secret"], []),
        "not one that the chart refuses": (demanding, ["auth.existingSecret=NAME"], ["key"]),
        "none": (lambda _: [secret("db", password="random")], [], ["password"]),
    },
)
def test_only_what_a_rendering_confirms_is_advised(chart, settings, left):
    def render(values):
        objects = chart(merged(DEFAULTS, values))
        return None if objects is None else content(*objects)

    first = render({})
    places = [place for each in first.objects for place in texts_of(each.ref, each.body)]
    chosen, remaining = settings_against(places, first, settings_to_try(DEFAULTS, [TEMPLATE]), render)
    assert (list(map(str, chosen)), [each.name for each in remaining]) == (settings, left)
