from dataclasses import replace

from reckoner_ng.remediation import patches
from reckoner_ng.remediation.merging.update import Update
from tests.support.merges import patched, with_container
from tests.support.objects import changed, config_map, deployment, service, widget
from tests.unit.builders import document, named, observed, owned, record, table


def sized(**spec):
    return widget("example.com", "w", **spec)


def test_helm_adds_its_ownership_and_keeps_the_charts_labels():
    labelled = changed(config_map("a"), {"metadata": {"labels": {"a": "b"}, "annotations": None, "namespace": "shop"}})
    expected = owned(changed(config_map("a"), {"metadata": {"labels": {"a": "b"}}}))
    assert patches.as_helm_sends(document(labelled), named("db")) == expected


@table(
    "spec, live, twin",
    {
        "it asks for no address that is taken": ({"clusterIP": "10.0.0.1"}, {"clusterIP": "10.0.0.1"}, {}),
        "it asks for a new address": ({"clusterIP": "10.0.0.2"}, {"clusterIP": "10.0.0.1"}, {"clusterIP": "10.0.0.2"}),
        "it stays headless": ({"clusterIP": "None"}, {"clusterIP": "None"}, {"clusterIP": "None"}),
        "it asks only for a node port that is new": (
            {"ports": [{"nodePort": 1}, {"nodePort": 2}]},
            {"ports": [{"nodePort": 1}]},
            {"ports": [{}, {"nodePort": 2}]},
        ),
    },
)
def test_the_twin_of_a_service(spec, live, twin):
    found = patches.under_another_name(service("web") | {"spec": spec}, {"spec": live})
    assert (found["metadata"]["name"], found["spec"]) == ("xweb-trial", twin)


def test_a_twins_name_is_valid_however_long_the_objects_is():
    twin = patches.under_another_name(config_map("a" * 39 + "-" + "b" * 200), {})
    assert twin["metadata"]["name"] == "x" + "a" * 39 + "-trial"


@table(
    "before, after, live, patch",
    {
        "a built-in kind is compared with the live object": (
            deployment("web"),
            deployment("web"),
            deployment("web", replicas=5),
            {"spec": {"replicas": 1}},
        ),
        "a custom resource is not": (sized(a=1, b=1, c=1), sized(a=1, b=2), sized(a=5), {"spec": {"b": 2, "c": None}}),
        "nothing is dropped from an adopted object": (None, config_map("a", x="1"), config_map("a", x="1", y="1"), {}),
        "an adopted custom resource gets all of the manifest": (
            None,
            sized(a=1),
            sized(a=2, b=2),
            {"apiVersion": "example.com/v1", "spec": {"a": 1}},
        ),
    },
)
def test_client_side_patches(before, after, live, patch):
    assert patches.client_side_patch(Update(before, after, live)) == patch


def test_what_a_failed_revision_added_goes_and_what_others_set_stays():
    sidecar = {"name": "agent", "image": "agent:1"}
    scaled = {"spec": {"replicas": 5}}
    live = changed(with_container(sidecar, command=["bad"]), scaled)
    patch = patches.completing_patch(Update(with_container(command=["bad"]), with_container(), live))
    assert patched(live, patch) == changed(with_container(sidecar), scaled)


def test_others_labels_outlive_the_charts():
    def labelled(**labels):
        return changed(sized(), {"metadata": {"labels": labels}})

    patch = patches.completing_patch(Update(labelled(ours="1"), sized(), labelled(ours="1", theirs="1")))
    assert patch["metadata"] == {"labels": {"ours": None}}


def test_there_is_nothing_to_complete_where_only_defaults_differ():
    live = sized(rules=[{"a": 1, "default": 2}])
    assert patches.completing_patch(Update(None, sized(rules=[{"a": 1}]), live)) == {}


def test_after_a_killed_run_the_check_starts_from_the_revision_before():
    old, new = config_map("a", x="1"), config_map("a", y="1")
    seen = observed(record("deployed", new), wanted=[new], live=[owned(new)])
    resumed = replace(seen, history=replace(seen.history, before_unfinished=record("superseded", old, revision=2)))
    assert patches.update_to_check(seen, document(new), patches.update_of(seen, document(new))).before == new
    assert patches.update_to_check(resumed, document(new), patches.update_of(resumed, document(new))).before == old
