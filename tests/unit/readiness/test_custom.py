"""The conventions by which a custom resource of an unknown operator is judged."""

import random

import pytest

from reckoner_ng.readiness import conventions
from reckoner_ng.readiness.verdict import State
from tests.unit.builders import table
from tests.unit.readiness.custom_objects import READY, UNVERIFIED, WAITING, conditions, history, verdict

WIDGET = "example.com/Widget"


@pytest.mark.parametrize("field", ["phase", "state", "status", "health", "currentState"])
@pytest.mark.parametrize(
    ("state", "values"),
    [
        (READY, ["Running", "ready", "HEALTHY", "green", "Succeeded", "HEALTH_OK", "Bound"]),
        (WAITING, ["Failed", "CreateFailed", "error", "red", "NotReady", "Not Ready", "NOT_RUNNING", "Unhealthy"]),
        (WAITING, ["Pending", "InProgress", "Waiting for the pods", "ERROR, the vault did not answer in time"]),
        (UNVERIFIED, ["Polished", "", "yellow", "Unknown", "NoError", "Paused", "ScaledDown", "Ready to be polished"]),
        (UNVERIFIED, ["Ten items were checked and one error was mended"]),
    ],
)
def test_words(field, state, values):
    assert {value: verdict(WIDGET, {field: value}).state for value in values} == dict.fromkeys(values, state)


@table(
    "status, state",
    {
        "a word one level down": ({"health": {"status": "Degraded"}}, WAITING),
        "a word for each controller": ({"statuses": {"a": {"state": "Accepted"}, "b": {"state": "Rejected"}}}, WAITING),
        "the worse of two words": ({"phase": "Ready", "health": "red"}, WAITING),
        "a word against Ready": ({"phase": "Upgrading", **conditions(Ready="True")}, WAITING),
        "an unknown word beside Ready": ({"phase": "Polished", **conditions(Ready="True")}, READY),
        "a failure of the current generation": ({"phase": "Failed", "observedGeneration": 2}, WAITING),
        "a good word of the last generation": ({"phase": "Running", "observedGeneration": 1}, WAITING),
        "a side matter has failed": ({"phase": "Running", "backupStatus": "Failed"}, READY),
        "what is desired is no evidence": ({"desiredState": "Running"}, UNVERIFIED),
        "a flag": ({"ready": True}, READY),
        "a flag that is false": ({"readyToUse": False}, WAITING),
        "a count is no flag": ({"ready": 0}, UNVERIFIED),
        "enough replicas": ({"replicas": 2, "readyReplicas": 2}, READY),
        "too few replicas": ({"phase": "Running", "replicas": 2, "readyReplicas": 1}, WAITING),
        "old replicas": ({"replicas": 2, "readyReplicas": 2, "updatedReplicas": 1}, WAITING),
        "replicas with no count of the ready": ({"replicas": 2}, UNVERIFIED),
    },
)
def test_fields(status, state):
    assert verdict(WIDGET, status).state is state


def test_a_partition_leaves_old_replicas():
    status = {"replicas": 2, "readyReplicas": 2, "updatedReplicas": 1}
    assert verdict(WIDGET, status, {"updateStrategy": {"rollingUpdate": {"partition": 1}}}).state is READY


@pytest.mark.parametrize(("kind", "state"), [("Backup", WAITING), ("PipelineRun", WAITING), ("StreamJob", UNVERIFIED)])
def test_running_is_not_done_for_what_runs_to_an_end(kind, state):
    assert verdict(f"example.com/{kind}", {"phase": "Running"}).state is state


@pytest.mark.parametrize("name", ["Available", "Synced", "Healthy", "Accepted", "Programmed", "DatabaseReady"])
@pytest.mark.parametrize(("status", "state"), [("True", READY), ("False", WAITING), ("Unknown", WAITING)])
def test_conditions_that_must_be_true(name, status, state):
    assert verdict(WIDGET, conditions(**{name: status})).state is state


@pytest.mark.parametrize("name", ["Degraded", "Failed", "NotReady", "Error", "SyncFailed", "FailedCreate"])
@pytest.mark.parametrize(("status", "state"), [("True", WAITING), ("False", UNVERIFIED)])
def test_conditions_that_must_not_be_true(name, status, state):
    assert verdict(WIDGET, conditions(**{name: status})).state is state


@table(
    "status, state",
    {
        "available and progressing": (conditions(Available="True", Progressing="True"), READY),
        "only progressing": (conditions(Progressing="True"), UNVERIFIED),
        "past its deadline": (conditions(Available="True", Progressing="False/ProgressDeadlineExceeded"), WAITING),
        "available but degraded": (conditions(Available="True", Degraded="True"), WAITING),
        "ready but out of sync": (conditions(Ready="True", Synced="False"), WAITING),
        "ready, with a check not made": (conditions(Ready="True", Healthy="Unknown"), READY),
        "Ready outweighs a part": (conditions(Ready="True", MetricsReady="False"), READY),
        "a word does not outweigh a part": ({"phase": "Running", **conditions(PodsHealthy="False")}, WAITING),
        "a part that is switched off": (conditions(PodsReady="True", BackupReady="False/BackupDisabled"), READY),
        "no upgrade is on offer": (conditions(Healthy="True", UpgradeAvailable="False"), READY),
        "the last backup failed": (conditions(Healthy="True", LastBackupSucceeded="False"), READY),
        "an unknown condition with a bad reason": (conditions(Polished="False/PolishFailed"), WAITING),
        "an unknown condition with another reason": (conditions(Polished="False/NoError"), UNVERIFIED),
        "busy": (conditions(Provisioning="True"), WAITING),
        "busy once, and now complete": (conditions(Provisioning="True", Complete="True"), READY),
        "the last of a type counts": (history(conditions(Ready="False"), conditions(Ready="True")), READY),
        "every condition is old": (conditions(at=1, Available="True"), WAITING),
        "one condition was not renewed": (
            history(conditions(at=1, Installed="True"), conditions(at=2, Available="True")),
            READY,
        ),
        "an old Ready beside a new condition": (
            history(conditions(at=1, Ready="True"), conditions(at=2, Synced="True")),
            WAITING,
        ),
    },
)
def test_conditions_together(status, state):
    assert verdict(WIDGET, status).state is state


@table(
    "spec, status, state",
    {
        "suspended before it was ever seen": ({"suspend": True}, {"observedGeneration": -1}, UNVERIFIED),
        "suspended while ready": ({"suspend": True}, conditions(Ready="True"), READY),
        "scaled to zero": ({"replicas": 0}, conditions(Available="False"), UNVERIFIED),
        "stopped": ({}, {"phase": "Stopped", **conditions(Ready="False")}, UNVERIFIED),
        "paused by an annotation": ({}, conditions(Ready="False", Paused="True"), UNVERIFIED),
        "not paused": ({"paused": False}, conditions(Ready="False", Paused="False"), WAITING),
        "the change may resume it": ({}, {"phase": "Paused", "observedGeneration": 1}, WAITING),
    },
)
def test_what_is_paused_is_not_waited_for(spec, status, state):
    assert verdict(WIDGET, status, spec).state is state


def test_the_reason_quotes_the_field_and_the_operators_message():
    assert verdict(WIDGET, {"phase": "Failed", "message": "no disk"}).reason == 'has phase "Failed" (no disk)'


def test_no_word_has_two_meanings():
    tables = [getattr(conventions, f"{name}_WORDS") for name in ("GOOD", "BAD", "BUSY", "PAUSED", "DOUBTFUL")]
    assert len(frozenset().union(*tables)) == sum(map(len, tables))


@pytest.mark.parametrize(
    "kind",
    [
        *(WIDGET, "argoproj.io/Rollout", "postgresql.cnpg.io/Cluster", "kafka.strimzi.io/KafkaConnector"),
        *("ceph.rook.io/CephCluster", "kibana.k8s.elastic.co/Kibana", "cluster.x-k8s.io/Machine"),
        *("external-secrets.io/ClusterExternalSecret", "rabbitmq.com/RabbitmqCluster"),
    ],
)
def test_a_status_of_any_shape_gets_a_verdict(kind):
    keys = "conditions type status reason phase health parents parentRefs parentRef listeners name replicas statuses"
    keys = [*keys.split(), "observedGeneration", "readyReplicas", "connectorStatus", "tasks", "ceph", "instances"]
    chance = random.Random(1)

    def junk(depth):
        if depth == 0 or chance.random() < 0.3:
            return chance.choice([None, True, 1, 1.5, "", "Ready", "True", "²", [], {}])
        if chance.random() < 0.4:
            return [junk(depth - 1) for _ in range(2)]
        return {key: junk(depth - 1) for key in chance.sample(keys, 5)}

    states = {verdict(kind, junk(4), junk(3)).state for _ in range(200)}
    assert {State.UNREPORTED, State.WAITING} <= states
