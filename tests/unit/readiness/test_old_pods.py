"""Which broken pods no controller will replace."""

from reckoner_ng.model.objects import DAEMON_SET, DEPLOYMENT, REPLICA_SET, STATEFUL_SET
from reckoner_ng.readiness.old_pods import can_be_stuck, old_unready_pods
from tests.support.objects import changed
from tests.unit.builders import table

TEMPLATE = {"spec": {"containers": [{"name": "main", "image": "db:2", "env": [{"name": "A", "value": "1"}]}]}}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}


def workload(spec=None, **status):
    return {
        "metadata": {"uid": "w", "generation": 2, "annotations": {"deprecated.daemonset.template.generation": "new"}},
        "spec": {"replicas": 3, "template": TEMPLATE, **(spec or {})},
        "status": {"observedGeneration": 2, "updateRevision": "new", "desiredNumberScheduled": 3, **status},
    }


def pod(ordinal, revision="old", ready="False", owner="w", **metadata):
    labels = {"controller-revision-hash": revision, "pod-template-generation": revision}
    owners = [{"uid": owner, "controller": True}]
    return {
        "metadata": {"name": f"db-{ordinal}", "labels": labels, "ownerReferences": owners, **metadata},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }


@table(
    "kind, body, expected",
    {
        "a StatefulSet": (STATEFUL_SET, workload(), True),
        "one that is ready": (STATEFUL_SET, workload(updatedReplicas=3, readyReplicas=3), False),
        "one whose pods are managed in parallel": (STATEFUL_SET, workload({"podManagementPolicy": "Parallel"}), False),
        "in parallel, but OnDelete": (STATEFUL_SET, workload({"podManagementPolicy": "Parallel", **ON_DELETE}), True),
        "a DaemonSet": (DAEMON_SET, workload(), False),
        "a DaemonSet with OnDelete": (DAEMON_SET, workload(ON_DELETE), True),
        "a ReplicaSet": (REPLICA_SET, workload(), True),
        "a Deployment": (DEPLOYMENT, workload(), False),
    },
)
def test_which_workloads_can_be_stuck(kind, body, expected):
    assert can_be_stuck(kind, body) is expected


@table(
    "kind, body, pods, ordinals",
    {
        "old and unready": (STATEFUL_SET, workload(), [pod(0, ready="True"), pod(1), pod(2, "new")], [1]),
        "already being deleted": (STATEFUL_SET, workload(), [pod(0, deletionTimestamp="now")], []),
        "of another workload": (STATEFUL_SET, workload(), [pod(0, owner="other")], []),
        "the controller has not seen the change": (STATEFUL_SET, workload(observedGeneration=1), [pod(0)], []),
        "below the partition, or beyond the replicas": (
            STATEFUL_SET,
            workload({"updateStrategy": {"rollingUpdate": {"partition": 2}}}),
            [pod(1), pod(2), pod(3)],
            [2],
        ),
        "ordinals that start later": (STATEFUL_SET, workload({"ordinals": {"start": 5}}), [pod(0), pod(7)], [7]),
        "a DaemonSet": (DAEMON_SET, workload(ON_DELETE), [pod(0), pod(1, "new")], [0]),
    },
)
def test_old_pods_by_their_revision(kind, body, pods, ordinals):
    assert [each["metadata"]["name"] for each in old_unready_pods(kind, body, pods)] == [f"db-{n}" for n in ordinals]


@table(
    "difference, is_old",
    {
        "nothing differs": ({}, False),
        "the image": ({"image": "db:1"}, True),
        "a command that the template has lost": ({"command": ["false"]}, True),
        "a variable": ({"env": [{"name": "A", "value": "0"}]}, True),
        "admission has chosen a mirror": ({"image": "mirror.example.com/db:2@sha256:00"}, False),
        "admission has added a variable": ({"env": [{"name": "B"}, {"name": "A", "value": "1"}]}, False),
    },
)
def test_old_pods_of_a_replica_set_by_their_spec(difference, is_old):
    containers = [{"name": "sidecar"}, TEMPLATE["spec"]["containers"][0] | difference]
    body = changed(pod(0), {"spec": {"containers": containers}})
    assert bool(old_unready_pods(REPLICA_SET, workload(), [body])) is is_old
