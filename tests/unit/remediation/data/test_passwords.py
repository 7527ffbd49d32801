import base64
import hashlib
import json
import random
import string
from dataclasses import replace

from reckoner_ng.model.pins import Pins, TextPlace, marker_of, texts_of
from reckoner_ng.model.records import Rendering
from reckoner_ng.remediation.data.passwords import (
    find_generated,
    generated_secrets,
    may_replace_a_password,
    pinned,
    replaced_passwords,
    values_to_try,
)
from tests.support.objects import changed, claim, config_map, deployment, job, secret, stateful_set
from tests.unit.builders import content, hook, observed, owned, record, table

LIVE, FIRST, SECOND = "LiveLive1234", "Aaaaaaaa1111", "Bbbbbbbb2222"
MARKER = marker_of("a call")
VOLUME = "volume.kubernetes.io"


def running(workload, **container):
    return changed(workload, {"spec": {"template": {"spec": {"containers": [{"name": "main", **container}]}}}})


def db(name="key", key="password"):
    variable = {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": name, "key": key}}}
    return running(stateful_set("db"), env=[variable])


def encoded(name, **texts):
    data = {key: base64.b64encode(text.encode(errors="surrogateescape")).decode() for key, text in texts.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}


class Laboratory:
    """Experiments on a chart, which is a function of what its random call gives, and of its values."""

    def __init__(self, chart, *, has_salt=False):
        self._chart, self._has_salt = chart, has_salt

    def has_salt(self, values):
        return self._has_salt

    def render(self, values, fixed=None, attempt=0):
        return self._chart(MARKER if fixed is None or MARKER in fixed else f"Cccccccc333{attempt}", values)


def upgrade(chart, old_chart=None, *, hooks=lambda _: (), has_data=True, values=({}, {}), chances=(FIRST, SECOND)):
    """A chart is a function from what it generates to its objects. Return the result, and what is lost."""
    old = (old_chart or chart)(LIVE)
    base = replace(record("deployed"), content=content(*old, values=values[0]))
    first, second = (content(*chart(each), hooks=hooks(each), values=values[1]) for each in chances)
    seen = observed(base, live=[*map(owned, old), *[claim("data-db-0")] * has_data], rendering=Rendering(first))
    experiments = Laboratory(lambda chance, _: content(*chart(chance), hooks=hooks(chance)))
    kept, lost = find_generated(seen, second, experiments) if may_replace_a_password(seen) else ({}, ())
    pins = Pins.from_json(json.loads(json.dumps(Pins(kept).to_json())))
    return pinned(first, pins).objects, [each.name for each in lost]


def texts(documents):
    return [texts_of(each.ref, each.body) or each.body for each in documents]


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def on_the_old_claim(workload):
    spec = {**db("auth")["spec"]["template"]["spec"]}
    spec["volumes"] = [{"name": "old", "persistentVolumeClaim": {"claimName": "data-db-0"}}]
    return changed(workload, {"spec": {"template": {"spec": spec}}})


def plain(password):
    return [secret("key", password=password), db()]


def address(host):
    return lambda password: [secret("key", password=password, url=f"pg://db:{password}@{host}/shop"), db()]


def settings(level):
    return lambda password: [secret("key", password=f"[db]\nlevel = {level}\npassword = {password}\n"), db()]


@table(
    ("chart", "old_chart"),
    {
        "a password": (plain, None),
        "in base64": (lambda p: [encoded("key", password=p), db()], None),
        "random bytes": (lambda p: [encoded("key", password=f"\udc80\n{p}"), db()], None),
        "a private key": (lambda p: [secret("key", password=f"-----BEGIN KEY\n{p}\n-----END KEY"), db()], None),
        "in an address whose host changes": (address("new"), address("old")),
        "in a file whose other lines change": (settings("debug"), settings("info")),
        "in arguments": (lambda p: [*plain(p), running(deployment("web"), args=[f"--auth={p}", sha(p)])], None),
        "in a ConfigMap": (lambda p: [config_map("db", conf=f"port 1\nrequirepass {p}"), db()], None),
        "in a variable": (lambda p: [running(stateful_set("db"), env=[{"name": "DB_PASSWORD", "value": p}])], None),
        "the Secret is renamed": (lambda p: [secret("auth", password=p), db("auth")], plain),
        "along with its workload": (lambda p: [secret("auth", password=p), on_the_old_claim(deployment("new"))], plain),
        "the key is renamed": (lambda p: [secret("key", admin=p), db(key="admin")], plain),
        "a new Secret repeats it": (lambda p: [*plain(p), secret("copy", password=p)], plain),
        "with its salted hash": (lambda p: [secret("key", password=p, users=f"me:$2a$10${sha(p)[::-1]}"), db()], None),
        "an application's own key": (lambda p: [secret("session", seed=p), db()], None),
    },
)
def test_the_live_value_is_kept(chart, old_chart):
    result, lost = upgrade(chart, old_chart)
    assert (texts(result), lost) == (texts(content(*chart(LIVE)).objects), [])


def certificate(chance):
    pair = {"crt": f"-----BEGIN CERTIFICATE-----\n{chance}", "key": f"-----BEGIN RSA PRIVATE KEY-----\n{chance}"}
    return [secret("key", **pair), db()]


@table(
    ("chart", "more"),
    {
        "a password that the user changes": (lambda _: plain("chosen-anew"), {"old_chart": plain}),
        "a certificate and its key": (certificate, {}),
        "a release with no data": (plain, {"has_data": False}),
        "a variable that forces a restart": (lambda p: [running(db(), env=[{"name": "ROLL", "value": p}])], {}),
    },
)
def test_what_goes_through_as_it_is_rendered(chart, more):
    result, lost = upgrade(chart, **more)
    assert (texts(result), lost) == (texts(content(*chart(FIRST)).objects), [])


@table(
    ("text",),
    {
        "joined to it": (lambda user, p: f"{user}{p}",),
        "between two": (lambda user, p: f"{p};{user};{p[::-1]}",),
        "within base64": (lambda user, p: "Basic " + base64.b64encode(f"{user}:{p}".encode()).decode(),),
    },
)
def test_a_users_value_inside_a_generated_text_is_not_dropped(text):
    def lost(user):
        charts = (lambda p, name=name: plain(text(name, p)) for name in (user, "alice"))
        return upgrade(*charts, values=({"user": "alice"}, {"user": user}))[1]

    assert (lost("alice"), lost("carol")) == ([], ["password"])


def salted_upgrade(data, new, name="password", *, has_record=True):
    """`data` makes a Secret's data from what is generated, the user's value, a function that salts, and a salt."""

    def chart(calls, values, has_salt=True):
        def salting(*inputs):
            return sha(repr((calls, inputs))) if has_salt else "0a".join(each.encode().hex() for each in inputs)

        return content(secret("key", **data(calls[0], values[name], salting, calls[1])), db(), values=values)

    class TwoCalls(Laboratory):
        def render(self, values, fixed=None, attempt=0):
            markers = map(marker_of, ("password", "salt"))
            calls = [each if fixed is None or each in fixed else sha(f"{each}{attempt}")[:9] for each in markers]
            return chart(calls, values, has_salt=False)

    old, first, second = (
        chart((chance, chance[::-1]), {name: value}) for chance, value in ((LIVE, "first"), (FIRST, new), (SECOND, new))
    )
    records = [replace(record("deployed"), content=old)] * has_record
    live = [*(owned(each.body) for each in old.objects), claim("data-db-0")]
    seen = observed(*records, live=live, rendering=Rendering(first))
    kept, lost = find_generated(seen, second, TwoCalls(None, has_salt=True))
    if lost:
        return "stops"
    result, live, rendered = (
        [line for text in texts(each.objects)[0].values() for line in text.splitlines()]
        for each in (pinned(first, Pins(kept)), old, first)
    )
    origins = [{new: "new", old: "live"}[line] for line, old, new in zip(result, live, rendered, strict=True)]
    return " ".join(origins)


@table(
    ("data", "new", "expected"),
    {
        "the user's value, encrypted": (lambda p, v, salt, _: {"a": p, "b": salt("k", v)}, "other", "live new"),
        "in one file": (lambda p, v, salt, _: {"a": f"password = {p}\ntoken = {salt('k', v)}"}, "other", "live new"),
        "its hash": (lambda p, v, salt, _: {"a": p, "b": f"$2a$10${salt(v)}"}, "other", "live new"),
        "with a generated key": (lambda p, v, salt, _: {"a": p, "b": salt(p, v)}, "first", "live live"),
        "changed, with a generated key": (lambda p, v, salt, _: {"a": p, "b": salt(p, v)}, "other", "stops"),
        "a generated password's": (lambda p, v, salt, _: {"a": p, "b": f"$2a$10${salt(p)}"}, "other", "live live"),
        "under a new user name": (lambda p, v, salt, _: {"a": p, "b": f"{v}:$2a$10${salt(p)}"}, "other", "stops"),
    },
)
def test_a_salt_does_not_hide_a_change_by_the_user(data, new, expected):
    assert salted_upgrade(data, new) == expected


def b64(text):
    return base64.b64encode(text.encode()).decode()


@table(
    ("data", "expected"),
    {
        "with its salt": (lambda p, v, _, s: {"a": p, "b": f"{s}${sha(s + v)}"}, "live new"),
        "in base64": (lambda p, v, _, s: {"a": p, "b": "{SSHA}" + b64(sha(v + s) + s)}, "live new"),
        "in a file": (lambda p, v, _, s: {"a": f"password = {p}\nadmin = {s}:{sha(s + v)}"}, "live new"),
        "the salt has its own key": (lambda p, v, _, s: {"a": p, "salt": s, "b": sha(s + v)}, "live new new"),
        "another thing's salt": (lambda p, v, _, s: {"salt": p, "b": f"{s}${sha(s + v)}"}, "live new"),
        "no salt is on show, so it is a password": (lambda p, v, _, s: {"b": sha(s + v)}, "stops"),
        "the salt is a password": (lambda p, v, _, s: {"a": p, "b": f"{p}${sha(p + v)}"}, "stops"),
        "the salt may be in a password": (lambda p, v, _, s: {"a": sha(p), "b": sha(p + v)}, "stops"),
        "no hash, but a password beside it": (lambda p, v, _, s: {"a": f"db://{p}@db?key={sha(v)}"}, "stops"),
    },
)
def test_a_hash_that_is_salted_by_hand_follows_its_password(data, expected):
    assert salted_upgrade(data, "other") == expected
    assert set(salted_upgrade(data, "first").split()) == {"live"}


def test_a_password_that_is_derived_from_another_value_is_not_replaced():
    assert salted_upgrade(lambda p, v, *_: {"a": sha(p + v)}, "other", "host") == "stops"


def test_without_a_record_only_what_shows_its_salt_is_hashed_again():
    def data(p, v, _, s):
        return {"a": sha(p + v), "b": f"{s}${sha(s + v)}"}

    assert salted_upgrade(data, "first", has_record=False) == "live new"


def bound(name, phase="Bound", **annotations):
    return changed(claim(name), {"status": {"phase": phase}, "metadata": {"annotations": annotations}})


def with_a_client(*secrets):
    web = running(deployment("web"), envFrom=[{"secretRef": {"name": each}} for each in secrets])
    return lambda chance: [*plain("chosen"), secret("web", seed=chance), web]


def on_a_claim(password):
    return [secret("auth", password=password), on_the_old_claim(deployment("web"))]


@table(
    ("chart", "live", "expected"),
    {
        "a StatefulSet's claim": (plain, [bound("data-db-0")], ["password"]),
        "the chart's own claim": (lambda p: [*on_a_claim(p), claim("data-db-0")], [bound("data-db-0")], ["password"]),
        "one that was mounted": (on_a_claim, [bound("data-db-0", **{f"{VOLUME}/selected-node": "a"})], ["password"]),
        "one that was made ready for it": (on_a_claim, [bound("data-db-0")], []),
        "one that was never bound": (plain, [bound("data-db-0", "Pending")], []),
        "the Secret is there": (plain, [bound("data-db-0"), owned(plain(LIVE)[0])], []),
        "the user gives the password": (lambda _: plain("chosen"), [bound("data-db-0")], []),
        "no workload with data takes it": (lambda p: [secret("other", seed=p), db()], [bound("data-db-0")], []),
        "a client of the database does": (with_a_client("web", "key"), [bound("data-db-0")], ["seed"]),
        "its Secret never had it": (with_a_client("web", "key"), [bound("data-db-0"), owned(secret("web", a="b"))], []),
        "a stranger to the database does": (with_a_client("web"), [bound("data-db-0")], []),
        "a certificate": (certificate, [bound("data-db-0")], []),
    },
)
def test_an_install_does_not_give_old_data_a_new_password(chart, live, expected):
    seen = observed(wanted=chart(FIRST), live=live)
    experiments = Laboratory(lambda chance, _: content(*chart(chance)))
    lost = find_generated(seen, content(*chart(SECOND)), experiments).lost if may_replace_a_password(seen) else ()
    assert [each.name for each in lost] == expected


def test_one_finding_names_every_value_that_an_install_needs():
    workload = running(stateful_set("db"), envFrom=[{"secretRef": {"name": each}} for each in ("a", "b")])
    seen = observed(wanted=[secret("a", x=FIRST), secret("b", y=FIRST), workload], live=[bound("data-db-0")])
    a, b, _ = seen.wanted_objects
    [finding] = replaced_passwords(replace(seen, lost_passwords={TextPlace(a, "x"): "a.secret", TextPlace(b, "y"): ""}))
    assert finding.advice.startswith("Set a.secret and the chart's value for y to the old values, or to new ones")
    assert "create Secret b yourself" in finding.advice
    assert finding.message.count("data-db-0") == 1


def only_address(host):
    return lambda password: [secret("key", password=f"pg://db:{password}@{host}/shop"), db()]


@table(
    ("chart", "more"),
    {
        "a hook repeats it": (plain, {"hooks": lambda p: [hook(running(job("a"), args=[p]), "pre-upgrade")]}),
        "the Secret is a hook": (
            lambda _: [db()],
            {"old_chart": plain, "hooks": lambda p: [hook(plain(p)[0], "pre-upgrade")]},
        ),
        "the text around it changes": (only_address("new"), {"old_chart": only_address("old")}),
    },
)
def test_what_cannot_be_kept_is_named(chart, more):
    assert upgrade(chart, **more)[1] == ["password"]


def test_chance_is_never_taken_for_fixed_text():
    chance = random.Random(0)
    for _ in range(200):
        alphabet = chance.choice([string.digits, string.ascii_letters, string.printable[:94]])
        chances = ["".join(chance.choices(alphabet, k=10)) for _ in range(2)]
        result, lost = upgrade(address("new"), address("old"), chances=chances)
        assert (texts(result), lost) == (texts(content(*address("new")(LIVE)).objects), [])


def test_the_values_that_may_set_a_password():
    defaults = {"auth": {"password": "", "existingSecret": "", "token": "set"}, "image": {"tag": ""}}
    template = "{{ .Values.auth }} {{ .Values.rootPassword | default (randAlphaNum 8) }}"
    assert values_to_try(defaults, [template]) == ["auth.password", "rootPassword"]
    defaults["global"] = {"db": {"password": ""}, "apiToken": ""}
    assert values_to_try(defaults, []) == ["auth.password", "global.apiToken"]


def test_a_time_is_no_generated_secret():
    def chart(chance, second):
        return content(
            secret("key", password=chance, changed=f"2026-01-01T10:00:0{second}Z"), config_map("a", id=chance)
        )

    places = generated_secrets(chart(FIRST, 1), chart(SECOND, 2), Laboratory(None))
    assert [each.name for each in places] == ["password"]
