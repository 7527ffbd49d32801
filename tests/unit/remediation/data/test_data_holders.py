"""What a purge, a destroy and an upgrade keep."""

from reckoner_ng.remediation.data.teardown import plan_teardown, purge_remedy
from reckoner_ng.remediation.decision import decide
from tests.support.objects import changed, claim, config_map, crd, deployment, secret, service, stateful_set, widget
from tests.unit.builders import observed, owned, record, ref, table

DATA, MAP = claim("data"), config_map("settings")
LOSS = {"allow_data_loss": True}
KEEP = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}


def is_kept(body, purge, settings=None):
    teardown = plan_teardown(observed(record("uninstalling", body), live=[owned(body)], settings=settings), purge=purge)
    assert len(teardown.kept) + len(teardown.deleted) == 1
    return bool(teardown.kept)


@table(
    "body, by_purge, by_destroy",
    {
        "a claim": (DATA, True, True),
        "a volume": ({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "v"}}, True, True),
        "a namespace": ({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}}, True, True),
        "a CRD": (crd("example.com"), True, True),
        "a Secret": (secret("s"), True, True),
        "a custom resource": (widget("example.com", "w"), True, False),
        "a LoadBalancer": (service("lb", type="LoadBalancer"), True, False),
        "a plain Service": (service("web"), False, False),
        "a Deployment": (deployment("web"), False, False),
    },
)
def test_what_is_kept_unless_data_may_be_lost(body, by_purge, by_destroy):
    assert (is_kept(body, purge=True), is_kept(body, purge=False)) == (by_purge, by_destroy)
    assert not is_kept(body, purge=True, settings=LOSS)
    assert is_kept(changed(body, KEEP), purge=False, settings=LOSS)


@table(
    "status, live",
    {"it is another release's now": ("deployed", owned(MAP, "web")), "a failed install never got it": ("failed", MAP)},
)
def test_what_is_not_ours_is_never_deleted(status, live):
    assert plan_teardown(observed(record(status, MAP), live=[live], settings=LOSS), purge=False).deleted == ()


def test_the_claims_of_a_stateful_set_are_kept_though_they_would_go_along():
    db = changed(stateful_set("db"), {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}})
    seen = observed(record("uninstalling", db), live=[owned(db), claim("data-db-0"), claim("data-db-other-0")])
    assert purge_remedy(seen, seen.history.last).text.endswith(
        "1 workload restarts; PersistentVolumeClaim data-db-0 is kept"
    )


@table(
    "others, password, settings, step",
    {
        "a volume and a new password": ([DATA], "new", {}, None),
        "a volume and the same password": ([DATA], "old", {}, "purge"),
        "a new password and no volume": ([], "new", {}, "purge"),
        "data may be lost": ([DATA], "new", LOSS, "purge"),
    },
)
def test_purge_does_not_lock_a_kept_volume(others, password, settings, step):
    stored = [*others, changed(secret("s"), {"data": {"key": "b2xk"}})]
    wanted = [*others, secret("s", key=password)]
    seen = observed(record("uninstalling", *stored), live=map(owned, stored), wanted=wanted, settings=settings)
    assert getattr(purge_remedy(seen, seen.history.last).step, "action", None) == step


@table(
    "live, settings, fate",
    {
        "a claim": (owned(DATA), {}, "kept"),
        "a claim that may be lost": (owned(DATA), LOSS, "removed"),
        "a ConfigMap": (owned(MAP), {}, "removed"),
        "another release's by now": (owned(MAP, "web"), LOSS, "disowned"),
    },
)
def test_an_upgrade_that_drops_an_object(live, settings, fate):
    decision = decide(observed(record("deployed", live), live=[live], settings=settings))
    assert getattr(decision.protection, fate) == (ref(live),)
    assert bool(decision.protection.removed) is (fate == "removed")
    assert bool(decision.warnings) is (fate != "removed")


def test_a_claim_that_an_earlier_attempt_annotated_is_still_reported_as_kept():
    live = [owned(changed(DATA, KEEP))]
    assert decide(observed(record("deployed", DATA), live=live)).kept == (ref(DATA),)
    assert decide(observed(record("deployed", changed(DATA, KEEP)), live=live)).kept == ()
