from dataclasses import replace

from reckoner_ng.remediation.data.in_use import namespaces_to_search, neighbours_among
from reckoner_ng.remediation.decision import decide
from tests.support.objects import changed, claim, config_map, deployment, job, pod, secret, stateful_set, widget
from tests.unit.builders import hook, observed, owned, record, ref, table

KEY, SETTINGS = secret("key", password="old"), config_map("settings")
ACCOUNT = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "runner"}}
CERTIFICATE = {"tls.crt": "-----BEGIN CERTIFICATE-----\n{}", "tls.key": "-----BEGIN RSA PRIVATE KEY-----\n{}"}


def using(workload, **spec):
    spec = spec or {"volumes": [{"name": "a", "secret": {"secretName": "key"}}]}
    return changed(workload, {"spec": spec if workload["kind"] == "Pod" else {"template": {"spec": spec}}})


def optional(workload):
    return using(workload, volumes=[{"name": "a", "secret": {"secretName": "key", "optional": True}}])


def seen_with(before, after, others=(), live=(), **more):
    seen = observed(record("deployed", *before), wanted=after, live=[*map(owned, before), *live], **more)
    others = [changed(each, {"metadata": {"uid": each["metadata"]["name"]}}) for each in others]
    return replace(seen, neighbours=neighbours_among(seen, {ref(each): each for each in others}))


def kept(*args, **more):
    return [str(each) for each in decide(seen_with([KEY, SETTINGS, ACCOUNT], *args, **more)).protection.kept]


@table(
    ("after", "expected"),
    {
        "nothing uses them": ([deployment("a")], []),
        "a Secret": ([using(deployment("a"))], ["Secret key"]),
        "a ConfigMap": ([using(job("a"), volumes=[{"configMap": {"name": "settings"}}])], ["ConfigMap settings"]),
        "an account": ([using(pod("a"), serviceAccountName="runner")], ["ServiceAccount runner"]),
        "an optional Secret": ([optional(deployment("a"))], []),
        "an optional Secret beside data": ([optional(stateful_set("db"))], ["Secret key"]),
        "a resource names it": ([widget("example.com", "w", auth={"secret": {"name": "key"}})], ["Secret key"]),
    },
)
def test_what_the_chart_still_uses_is_kept(after, expected):
    assert kept(after, live=[claim("data-db-0")]) == expected


@table(("event", "expected"), {"runs again": ("pre-delete", ["Secret key"]), "has run": ("pre-install", [])})
def test_hooks_count(event, expected):
    assert kept([], hooks=[hook(using(job("a")), event)]) == expected


REPLICA = changed(using(pod("a")), {"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "uid": "x"}]}})


@table(
    ("other", "expected"),
    {
        "someone's Deployment": (using(deployment("other")), ["Secret key"]),
        "a bare pod": (using(pod("other")), ["Secret key"]),
        "a pod that has ended": (changed(using(pod("other")), {"status": {"phase": "Succeeded"}}), []),
        "a pod that is being replaced": (REPLICA, []),
        "the release's own, as it was": (using(deployment("own")), []),
    },
)
def test_other_workloads_count(other, expected):
    assert kept([deployment("own")], [other]) == expected


def test_a_secret_is_kept_if_its_users_may_not_be_listed():
    assert kept([], has_unseen_neighbours=True) == ["Secret key"]


def certificate(serial):
    return secret("key", **{name: text.format(serial) for name, text in CERTIFICATE.items()})


@table(
    ("old", "new", "beside", "is_backed_up"),
    {
        "a new password": (KEY, [secret("key", password="new")], [claim("data")], True),
        "a key that goes": (KEY, [secret("key", other="x")], [claim("data")], True),
        "a Secret that goes": (KEY, [], [claim("data")], True),
        "a key that comes": (KEY, [secret("key", password="old", other="x")], [claim("data")], False),
        "no data": (KEY, [secret("key", password="new")], [], False),
        "a new certificate": (certificate(1), [certificate(2)], [claim("data")], False),
    },
)
def test_a_secret_beside_a_claim_is_backed_up(old, new, beside, is_backed_up):
    decision = decide(seen_with([old, *beside], [*new, *beside]))
    assert (bool(decision.protection.replaced_secrets), decision.obstacles) == (is_backed_up, [])


def in_a_file(line):
    return f"[main]\n{line}\nport = 1"


@table(
    ("key", "old", "new", "is_a_risk"),
    {
        "a new salt": ("users", f"me:$2a$10${'a' * 53}", f"me:$2a$10${'b' * 53}", False),
        "a setting": ("app.conf", in_a_file("locator = min-masters"), in_a_file("locator = balanced"), False),
        "a number": ("app.yaml", in_a_file("timeout: 30s"), in_a_file("timeout: 1m"), False),
        "a comment": ("app.conf", in_a_file("## The master's port"), in_a_file("## The port"), False),
        "a line that comes": ("app.conf", in_a_file(""), in_a_file("password = new"), False),
        "a password in a file": ("app.conf", in_a_file("default_pass = old"), in_a_file("default_pass = new"), True),
        "a random text in a file": ("app.conf", in_a_file("seed = x7Kq9ZtR"), in_a_file("seed = new"), True),
        "a login": ("app.conf", in_a_file("url = pg://me:old@db"), in_a_file("url = pg://me:new@db"), True),
        "a nested key": ("app.yaml", "encryption:\n  key: old", "encryption:\n  key: new", True),
        "a list of passwords": ("users", "me:old\nyou:old", "me:new\nyou:old", True),
        "a file of passwords": ("passwords", "me = old\nyou = old", "me = new\nyou = old", True),
        "a single value": ("login", "me = old", "me = new", True),
        "a file that is emptied": ("app.conf", "a = b\nc = d", "", True),
    },
)
def test_only_what_data_may_need_is_called_a_risk(key, old, new, is_a_risk):
    before, after = ([secret("key", **{key: each}), claim("data")] for each in (old, new))
    decision = decide(seen_with(before, after))
    assert (len(decision.protection.replaced_secrets), bool(decision.data_risks)) == (1, is_a_risk)


def test_the_claim_may_be_a_neighbours():
    seen = seen_with([KEY], [secret("key", password="new")], [using(stateful_set("db"))])
    assert decide(seen).protection.replaced_secrets == (ref(KEY),)


def test_an_ordinary_upgrade_lists_no_workloads():
    assert namespaces_to_search(seen_with([KEY, deployment("a")], [KEY, deployment("a", "app:2")])) == set()
    assert namespaces_to_search(seen_with([KEY], [])) == {"shop"}


@table(
    ("after", "others", "policy", "is_stopped"),
    {
        "a workload needs it": ([using(deployment("a"))], [], "hook-succeeded", True),
        "a neighbour needs it": ([], [using(deployment("other"))], "hook-succeeded", True),
        "the hook stays": ([using(deployment("a"))], [], "before-hook-creation", False),
        "only another hook needs it": ([deployment("a")], [], "hook-succeeded", False),
    },
)
def test_what_is_in_use_may_not_become_a_hook_that_helm_deletes(after, others, policy, is_stopped):
    for event in ("pre-upgrade", "post-upgrade"):
        hooks = [hook(KEY, event, policy, "before-hook-creation"), hook(using(job("migrate")), event)]
        decision = decide(seen_with([KEY], after, others, hooks=hooks))
        assert [(each.code, each.ref) for each in decision.obstacles] == [("still-in-use", ref(KEY))] * is_stopped


def test_with_the_sql_driver_helm_deletes_any_hook_that_the_old_manifest_lists():
    seen = seen_with([KEY], [using(deployment("a"))], hooks=[hook(KEY, "pre-upgrade")], sql=True)
    assert [each.code for each in decide(seen).obstacles] == ["still-in-use"]


def test_the_secret_of_data_that_is_left_behind_may_not_become_such_a_hook():
    hooks = [hook(KEY, "pre-upgrade", "hook-succeeded", "before-hook-creation")]
    (finding,) = decide(seen_with([KEY, claim("data")], [], hooks=hooks)).obstacles
    assert "The data of PersistentVolumeClaim data may be useless without it" in finding.message
