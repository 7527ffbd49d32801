"""The property test in tests/e2e holds these patches against real Helm."""

import pytest

from reckoner_ng.model.objects import DEPLOYMENT, Kind
from reckoner_ng.remediation.merging.strategic import MissingKeyError, NoPatchError, strategic_patch
from tests.unit.builders import table


def pod(**spec):
    return {"spec": {"template": {"spec": spec}}}


def env(*pairs):
    return pod(containers=[{"name": "main", "env": [{"name": pair[0], "value": pair[1]} for pair in pairs]}])


def env_patch(before, after, live):
    return strategic_patch(DEPLOYMENT, before, after, live)["spec"]["template"]["spec"]["containers"][0]["env"]


@table(
    "before, after, live, patch",
    {
        "nothing differs": ({"a": 1}, {"a": 1}, {"a": 1, "default": 2}, {}),
        "an edit is undone": ({"a": 1}, {"a": 1}, {"a": 2}, {"a": 1}),
        "a dropped map goes whole": ({"a": {"b": 1}}, {}, {"a": {"b": 1, "c": 2}}, {"a": None}),
        "a null is sent": ({}, {"a": None}, {"a": 1}, {"a": None}),
        "a list without keys is replaced": ({"a": [1]}, {"a": [1]}, {"a": [1, 2]}, {"a": [1]}),
        "a strategy keeps only what the manifest names": (
            {"spec": {}},
            {"spec": {"strategy": {"type": "Recreate"}}},
            {"spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {}}}},
            {"spec": {"strategy": {"type": "Recreate", "$retainKeys": ["type"]}}},
        ),
        "so does a volume": (
            pod(volumes=[{"name": "v"}]),
            pod(volumes=[{"name": "v", "secret": {}}]),
            pod(volumes=[{"name": "v", "emptyDir": {}}]),
            pod(
                volumes=[{"name": "v", "secret": {}, "$retainKeys": ["name", "secret"]}],
                **{"$setElementOrder/volumes": [{"name": "v"}]},
            ),
        ),
        "only a dropped finalizer is removed": (
            {"metadata": {"finalizers": ["a", "b"]}},
            {"metadata": {"finalizers": ["a"]}},
            {"metadata": {"finalizers": ["a"]}},
            {"metadata": {"$deleteFromPrimitiveList/finalizers": ["b"]}},
        ),
    },
)
def test_patches(before, after, live, patch):
    assert strategic_patch(DEPLOYMENT, before, after, live) == patch


def test_an_entry_that_someone_added_is_not_mentioned():
    assert env_patch(env("A1"), env("A2"), env("A1", "B1")) == [{"name": "A", "value": "2"}]


def test_dropping_one_of_two_namesakes_deletes_both():
    before = env("A1", "B1", "A2")
    assert env_patch(before, env("B2", "A2"), before) == [
        {"name": "B", "value": "2"},
        {"name": "A", "$patch": "delete"},
    ]


def test_helm_gives_up_on_namesakes_that_stand_apart():
    with pytest.raises(NoPatchError, match=r'spec\.template\.spec\.containers\.env share their "name"'):
        env_patch(env("A1", "B1", "A1", "C1"), env("A2", "B2", "A2"), env("A1", "B1", "A1", "C1"))


def test_helm_gives_up_on_an_entry_without_its_key():
    manifest = pod(imagePullSecrets=[{"name": ""}])
    with pytest.raises(MissingKeyError, match="imagePullSecrets"):
        strategic_patch(DEPLOYMENT, manifest, manifest, pod(imagePullSecrets=[{}]))


def test_a_disruption_budgets_selector_is_sent_whole():
    manifest = {"spec": {"selector": {"matchLabels": {"a": "1"}}}}
    live = {"spec": {"selector": {"matchLabels": {"a": "1", "b": "2"}}}}
    assert strategic_patch(Kind("policy", "PodDisruptionBudget"), manifest, manifest, live) == manifest
