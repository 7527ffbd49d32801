"""Which custom resources hold data, and what follows from that."""

import pytest

from reckoner_ng.planner.changes import list_changes
from reckoner_ng.remediation.data.data_holders import why_it_holds_data
from reckoner_ng.remediation.data.teardown import purge_remedy
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.observation import Method
from tests.support.objects import changed, secret, widget
from tests.unit.builders import hook, observed, owned, record, ref, table


def custom(kind, annotations=None, finalizers=None, **spec):
    group, _, name = kind.partition("/")
    metadata = {"name": "x", "annotations": annotations, "finalizers": finalizers}
    return {"apiVersion": f"{group}/v1", "kind": name, "metadata": metadata, "spec": spec}


def why(body):
    return why_it_holds_data(ref(body), body)


REQUEST = {"resources": {"requests": {"storage": "1Gi"}}}
ANY = "example.com/Widget"
CLEAN_UP = ["example.com/clean-up"]
ARN = "arn:aws:sqs:eu-west-1:1:mail"


@table(
    "spec, field",
    {
        "a volume's size": ({"instances": 2, "volume": {"size": "10Gi"}}, "spec.volume.size"),
        "an amount": ({"storage": "5Gi"}, "spec.storage"),
        "a size in bytes": ({"size": "10Gi"}, "spec.size"),
        "a capacity": ({"data": {"capacity": "1TB"}}, "spec.data.capacity"),
        "a number": ({"diskSizeGb": 100}, "spec.diskSizeGb"),
        "a name of two words": ({"storage_size": "1G"}, "spec.storage_size"),
        "a class": ({"data": {"storageClassName": "fast"}}, "spec.data.storageClassName"),
        "a template in a list": ({"nodeSets": [{"volumeClaimTemplates": [{}]}]}, "spec.nodeSets.volumeClaimTemplates"),
        "a claim's spec": ({"dataVolumeClaimSpec": REQUEST}, "spec.dataVolumeClaimSpec"),
        "a request": ({"pxc": {"claim": REQUEST}}, "spec.pxc.claim.resources.requests.storage"),
        "a type": ({"storage": {"volumes": [{"type": "persistent-claim"}]}}, "spec.storage.volumes.type"),
        "a switch": ({"persistence": {"enabled": True}}, "spec.persistence.enabled"),
    },
)
def test_a_spec_that_asks_for_storage(spec, field):
    assert why(custom(ANY, **spec)) == f"holds data (it asks for storage in {field})"


@table(
    "body",
    {
        "a ServiceMonitor": custom("monitoring.coreos.com/ServiceMonitor", endpoints=[{"port": "storage"}]),
        "no spec": {**custom(ANY), "spec": None},
        "a size of something else": custom(ANY, size=3, buffer={"size": "1Mi"}),
        "persistence that is off": custom(ANY, persistence={"enabled": False, "size": "1Gi"}),
        "sticky sessions": custom(ANY, sessionPersistence={"enabled": True}, persistentConnections=True),
        "no bytes": custom(ANY, persistence={"storage": "0Gi"}),
        "ephemeral storage": custom(ANY, resources={"limits": {"ephemeral-storage": "1Gi"}}),
        "a pod's own volume": custom(ANY, volumes=[{"ephemeral": {"volumeClaimTemplate": {"spec": REQUEST}}}]),
        "somebody else's claim": custom(ANY, volumes=[{"persistentVolumeClaim": {"claimName": "data"}}]),
        "a template": custom("argoproj.io/WorkflowTemplate", volumeClaimTemplates=[{"spec": REQUEST}]),
        "a source of Flux": custom("source.toolkit.fluxcd.io/Bucket"),
        "the settings of Config Connector": custom("core.cnrm.cloud.google.com/ConfigConnectorContext"),
        "a finalizer alone": custom(ANY, finalizers=CLEAN_UP),
        "a region, with nobody to clean up": {**custom(ANY, region="eu"), "status": {"arn": ARN}},
        "a cloud resource that is only used": {**custom(ANY, finalizers=CLEAN_UP), "status": {"roles": [ARN]}},
        "a template of Cluster API": custom("infrastructure.cluster.x-k8s.io/AWSMachineTemplate"),
    },
)
def test_what_holds_no_data(body):
    assert why(body) == ""


MANAGED = custom("rds.aws.upbound.io/Instance", forProvider={"allocatedStorage": 20})


def annotated(name, value):
    return {"metadata": {"annotations": {name: value}}}


@table(
    "body, spared",
    {
        "Crossplane": (MANAGED, {"spec": {"deletionPolicy": "Orphan"}}),
        "Crossplane's management policies": (
            changed(MANAGED, {"spec": {"deletionPolicy": "Orphan", "managementPolicies": ["Observe", "Delete"]}}),
            {"spec": {"deletionPolicy": "Delete", "managementPolicies": ["Observe"]}},
        ),
        "ACK": (custom("s3.services.k8s.aws/Bucket", {}), annotated("services.k8s.aws/deletion-policy", "retain")),
        "Config Connector": (
            custom("sql.cnrm.cloud.google.com/SQLInstance", {}),
            annotated("cnrm.cloud.google.com/deletion-policy", "abandon"),
        ),
        "Azure": (
            custom("resources.azure.com/ResourceGroup", {}),
            annotated("serviceoperator.azure.com/reconcile-policy", "detach-on-delete"),
        ),
        "Strimzi": (custom("kafka.strimzi.io/KafkaTopic", {}), annotated("strimzi.io/managed", "false")),
        "CloudNativePG": (
            custom("postgresql.cnpg.io/Database", databaseReclaimPolicy="delete"),
            {"spec": {"databaseReclaimPolicy": None}},
        ),
        "an unknown database": (custom("example.com/MysqlDatabase"), {"spec": {"reclaimPolicy": "Retain"}}),
        "an unknown cloud": (custom(ANY, finalizers=CLEAN_UP, region="eu"), {"spec": {"deletionPolicy": "Orphan"}}),
        "an unknown kind": (custom(ANY, deletionPolicy="Delete"), {"spec": {"deletionPolicy": "Retain"}}),
    },
)
def test_something_outside_the_cluster_and_the_policy_that_spares_it(body, spared):
    assert "it stands for" in why(body)
    assert why(changed(body, spared)) == ""


@table(
    "body",
    {
        "a claim of Crossplane": custom(ANY, compositeDeletePolicy="Background"),
        "a composite": custom(ANY, finalizers=["composite.apiextensions.crossplane.io"]),
        "a cloud's id in the status": {**custom(ANY, finalizers=CLEAN_UP), "status": {"queue": {"arn": ARN}}},
        "a finalizer that deletes a backup": custom(ANY, finalizers=["percona.com/delete-backup"]),
        "a cluster": custom("cluster.x-k8s.io/Cluster"),
        "a claim for a bucket": custom("objectbucket.io/ObjectBucketClaim"),
    },
)
def test_something_outside_the_cluster(body):
    assert "it stands for" in why(body)


STORE = widget("example.com", "db", volume={"size": "10Gi"})
PLAIN = widget("example.com", "db")


@pytest.mark.parametrize("method", [Method.UPGRADE, Method.ROLLBACK, Method.UNINSTALL])
@table(
    "body, more, change, impacts",
    {
        "it asks for storage": (STORE, {}, "keep", ("data",)),
        "it owns a claim": (PLAIN, {"owned_data": {ref(PLAIN): "PersistentVolumeClaim a"}}, "keep", ("data",)),
        "data may be lost": (STORE, {"settings": {"allow_data_loss": True}}, "remove", ("data",)),
        "it holds none": (PLAIN, {}, "remove", ()),
    },
)
def test_the_plan_for_a_resource_that_is_dropped(method, body, more, change, impacts):
    seen = observed(record("deployed", body), live=[owned(body)], method=method, **more)
    assert [(each.change, each.impacts) for each in list_changes(seen, decide(seen))] == [(change, impacts)]


def test_a_hook_that_holds_data_is_not_left_for_helm_to_replace():
    decision = decide(observed(record("deployed"), hooks=[hook(STORE, "pre-upgrade")], live=[STORE]))
    assert [each.code for each in decision.obstacles] == ["leftover-hook"]


def test_purge_does_not_change_the_password_of_a_database_that_it_keeps():
    stored = [STORE, changed(secret("s"), {"data": {"key": "b2xk"}})]
    seen = observed(record("uninstalling", *stored), live=map(owned, stored), wanted=[STORE, secret("s", key="new")])
    assert purge_remedy(seen, seen.history.last).step is None
