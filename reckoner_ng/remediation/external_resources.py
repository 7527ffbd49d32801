"""Custom resources that stand for something outside the cluster, which their operator destroys along with them."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

from reckoner_ng.model.objects import Json, Kind, annotation, dig

_Test = Callable[[Json], bool]
_POLICY_FIELDS = ("deletionPolicy", "reclaimPolicy", "cleanupPolicy", "databaseReclaimPolicy")
_SPARING_POLICIES = ("orphan", "retain", "abandon", "keep", "skip")


class External(NamedTuple):
    what: str
    is_destroyed: bool  # It is not if the resource's deletion policy spares it.


def _policies(body: Json) -> list[str]:
    values = (dig(body, "spec", field) for field in _POLICY_FIELDS)
    return [value.lower() for value in values if isinstance(value, str)]


def _spared_by_policy(body: Json) -> bool:
    return any(policy in _SPARING_POLICIES for policy in _policies(body))


def _spared_by_default(body: Json) -> bool:
    return "delete" not in _policies(body)


def _annotated(name: str, *values: str) -> _Test:
    return lambda body: annotation(body, name) in values


def _unless_set(field: str) -> _Test:
    return lambda body: not dig(body, "spec", field)


def _never(_body: Json) -> bool:
    return False


class _Row(NamedTuple):
    groups: str  # These and the kinds are patterns, with spaces between them.
    kinds: str
    what: str  # It is empty for the kinds that only set up their operator.
    is_spared: _Test = _never


# The first row that matches counts.
_ROWS = (
    _Row("apiextensions.crossplane.io", "CompositeResourceDefinition", "all the composite resources of its kind"),
    _Row("*.services.k8s.aws", "*", "an AWS resource", _annotated("services.k8s.aws/deletion-policy", "retain")),
    _Row("core.cnrm.cloud.google.com *.core.cnrm.cloud.google.com", "*", ""),
    _Row(
        "*.cnrm.cloud.google.com",
        "*",
        "a Google Cloud resource",
        _annotated("cnrm.cloud.google.com/deletion-policy", "abandon"),
    ),
    _Row("*acn.azure.com *kubernetes.azure.com", "*", ""),
    _Row(
        "*.azure.com azure.microsoft.com",
        "*",
        "an Azure resource",
        _annotated("serviceoperator.azure.com/reconcile-policy", "detach-on-delete", "skip"),
    ),
    _Row("*cluster.x-k8s.io", "*Cluster *ControlPlane *Machine MachineDeployment MachineSet *MachinePool", "machines"),
    _Row("hive.openshift.io hypershift.openshift.io", "ClusterDeployment HostedCluster NodePool", "machines"),
    _Row("infra.contrib.fluxcd.io", "Terraform", "what Terraform made", _unless_set("destroyResourcesOnDeletion")),
    _Row("pulumi.com", "Stack", "what Pulumi made", _unless_set("destroyOnFinalize")),
    _Row(
        "atlas.mongodb.com",
        "AtlasDeployment AtlasProject",
        "a database in Atlas",
        _annotated("mongodb.com/atlas-resource-policy", "keep"),
    ),
    _Row("kafka.strimzi.io", "KafkaTopic", "a topic", _annotated("strimzi.io/managed", "false")),
    _Row("rabbitmq.com", "Queue Vhost SuperStream", "queued messages", _spared_by_policy),
    _Row(
        "jetstream.nats.io",
        "Stream KeyValue ObjectStore",
        "a stream",
        lambda body: bool(dig(body, "spec", "preventDelete")),
    ),
    _Row("postgresql.cnpg.io", "Database", "a database", _spared_by_default),
    _Row(
        "ceph.rook.io", "CephCluster Ceph*Pool CephFilesystem CephFilesystemSubVolumeGroup CephObjectStore", "storage"
    ),
    _Row("longhorn.io", "Volume Backup BackupVolume Snapshot", "storage"),
    _Row("snapshot.storage.k8s.io", "VolumeSnapshot VolumeSnapshotContent", "a snapshot", _spared_by_policy),
    _Row("source.toolkit.fluxcd.io", "Bucket", ""),  # Flux only reads it.
    # Operators that we do not know mostly call things by these names.
    _Row("*", "*Database *Keyspace", "a database", _spared_by_policy),
    _Row("*", "*Bucket *BucketClaim", "a bucket", _spared_by_policy),
    _Row("*", "*Topic", "a topic", _spared_by_policy),
)


def external_resource(kind: Kind, body: Json) -> External | None:
    """Return what a custom resource stands for, if anything."""
    # Crossplane's kinds are in any group, so they are known by their fields.
    if isinstance(dig(body, "spec", "forProvider"), dict):
        return External("a resource that Crossplane manages", _crossplane_deletes(body))
    if _is_composite(body):
        return External("the resources that Crossplane composes for it", is_destroyed=True)
    for row in _ROWS:
        if _matches(kind.group, row.groups) and _matches(kind.name, row.kinds):
            return External(row.what, not row.is_spared(body)) if row.what else None
    if "delete" in _policies(body):
        return External("what its deletion policy says to delete", is_destroyed=True)
    return None


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def _crossplane_deletes(body: Json) -> bool:
    """Management policies that are spelt out win over the deletion policy."""
    actions = dig(body, "spec", "managementPolicies")
    if isinstance(actions, list) and "*" not in actions:
        return "Delete" in actions
    return bool(dig(body, "spec", "deletionPolicy") != "Orphan")


def _is_composite(body: Json) -> bool:
    """Tell a claim or a composite resource."""
    fields = ("compositionRef", "compositionSelector", "compositeDeletePolicy", "compositionUpdatePolicy", "crossplane")
    finalizers = dig(body, "metadata", "finalizers", default=[])
    return any(dig(body, "spec", field) for field in fields) or any(
        each in ("finalizer.apiextensions.crossplane.io", "composite.apiextensions.crossplane.io")
        for each in finalizers
    )
