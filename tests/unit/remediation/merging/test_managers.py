from reckoner_ng.remediation.merging import managers
from tests.support.merges import MAIN, managed
from tests.support.objects import deployment

REPLICAS, PAUSED = ("spec", "replicas"), ("spec", "paused")
APPLIED = managed(deployment("web"), "helm", REPLICAS, PAUSED, operation="Apply")


def entries(body):
    return body["metadata"]["managedFields"]


def test_helm_gives_up_one_field_and_others_keep_theirs():
    released = managers.released_by_helm(managed(APPLIED, "other", PAUSED), [PAUSED])
    rest = managed(deployment("web"), "helm", REPLICAS, operation="Apply")
    assert released == entries(managed(rest, "other", PAUSED))


def test_a_patch_in_helms_name_joins_its_apply():
    united = managers.with_patches_as_applied(managed(APPLIED, "helm", ("spec", "strategy")))
    whole = managed(deployment("web"), "helm", REPLICAS, PAUSED, ("spec", "strategy"), operation="Apply")
    assert united == entries(whole)


def test_the_owner_of_an_atomic_value_owns_what_is_inside():
    live = managed(deployment("web"), "other", ("spec", "selector"))
    assert managers.field_of(live, ("spec", "selector", "matchLabels")).managers == ("other",)
    assert managers.field_of(live, REPLICAS).managers == ()


def test_the_keys_of_lists_are_read_from_the_managed_fields():
    live = managed(deployment("web"), "other", (*MAIN, "image"))
    assert managers.keys_in_use(live) == {("spec", "template", "spec", "containers"): ("name",)}
