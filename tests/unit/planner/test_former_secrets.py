import pytest

from reckoner_ng.model.redactor import MASK, Redactor
from reckoner_ng.planner.former_secrets import former_secrets
from reckoner_ng.planner.values_from import STAND_IN


@pytest.mark.parametrize("now", [{}, {"db": None}, {"db": {"dsn": STAND_IN, "pins": []}}, {"db": {"dsn": ""}}])
@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        ("secret_files: s.yaml", f"{MASK} {MASK} v1.2.3"),
        ("values_from: {kind: Secret, name: a, key: b}", f"{MASK} {MASK} v1.2.3"),
        ("values_from: {kind: ConfigMap, name: a, key: b}", "hunter2 4.8151623e+07 v1.2.3"),
    ],
)
def test_a_value_that_is_gone_is_masked_if_it_may_have_been_secret(release, keys, now, shown):
    before = {"db": {"dsn": "hunter2", "pins": [48151623]}, "tag": "v1.2.3"}
    redactor = Redactor()
    for secret in former_secrets(release(keys).values, before, {**now, "tag": "v1.2.4"}):
        redactor.learn(secret)
    assert redactor.text("hunter2 4.8151623e+07 v1.2.3") == shown
