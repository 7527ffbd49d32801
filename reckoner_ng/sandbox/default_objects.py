"""This module creates the objects that a new sandbox starts with."""

from reckoner_ng.sandbox import node
from reckoner_ng.sandbox.client import Client, Object
from reckoner_ng.sandbox.programs import KUBERNETES_VERSION

_ADMISSION = "/apis/admissionregistration.k8s.io/v1beta1"
_POLICY = "sandbox-local-api-services"


def create_default_objects(client: Client, log_port: int) -> None:
    client.create(f"{_ADMISSION}/mutatingadmissionpolicies", _local_api_services())
    client.create(
        f"{_ADMISSION}/mutatingadmissionpolicybindings",
        {"metadata": {"name": _POLICY}, "spec": {"policyName": _POLICY}},
    )
    client.create("/api/v1/nodes", _node(log_port))
    client.create("/apis/storage.k8s.io/v1/storageclasses", _default_storage_class())


def _node(log_port: int) -> Object:
    labels = {"kubernetes.io/hostname": node.NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    return {
        "metadata": {"name": node.NAME, "labels": labels},
        "status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": log_port}},
            "capacity": {"cpu": "1k", "memory": "1Ti", "pods": "100k"},
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
            "nodeInfo": {"kubeletVersion": f"v{KUBERNETES_VERSION}", "operatingSystem": "linux"},
        },
    }


def _default_storage_class() -> Object:
    return {
        "metadata": {"name": "sandbox", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": "sandbox.reckoner-ng/simulated",
        "allowVolumeExpansion": True,
    }


def _local_api_services() -> Object:
    """An APIService whose backend never answers would break discovery, and so hang every namespace's deletion."""
    rule = {
        "apiGroups": ["apiregistration.k8s.io"],
        "apiVersions": ["v1"],
        "resources": ["apiservices"],
        "operations": ["CREATE", "UPDATE"],
    }
    removals = [
        f'has(object.spec.{field}) ? [JSONPatch{{op: "remove", path: "/spec/{field}"}}] : []'
        for field in ("service", "caBundle", "insecureSkipTLSVerify")
    ]
    return {
        "metadata": {"name": _POLICY},
        "spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "matchConditions": [{"name": "has-a-backend", "expression": "has(object.spec.service)"}],
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": removal}} for removal in removals],
            "reinvocationPolicy": "Never",
        },
    }
