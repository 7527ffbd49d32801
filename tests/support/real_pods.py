"""Workloads whose containers really run, for the real node."""

from tests.support import objects
from tests.support.real_node import IMAGE

FOR_EVER = "exec sleep 9999999"
MACHINES_PROGRAMS = {"usr": {"hostPath": {"path": "/usr"}}}
SCRATCH = {"scratch": {"emptyDir": {}}}  # It outlives a container's restarts.
UNTIL_RELEASED = "until [ -e /scratch/go-on ]; do sleep 1; done"


def pod_spec(script=FOR_EVER, *, mounts=None, container=None, **spec):
    """`mounts` goes from a folder's name, under /, to its volume. `container` is merged into the only container."""
    mounts = mounts or {}
    main = {"name": "main", "image": IMAGE, "command": ["sh", "-c", script]}
    main["volumeMounts"] = [{"name": name, "mountPath": f"/{name}"} for name in mounts]
    volumes = [{"name": name, **source} for name, source in mounts.items()]
    return {"containers": [main | (container or {})], "volumes": volumes, "terminationGracePeriodSeconds": 1, **spec}


def server(name, script=FOR_EVER, **how):
    return objects.changed(objects.deployment(name), {"spec": {"template": {"spec": pod_spec(script, **how)}}})


def task(name, script, *, retries=0, **how):
    spec = {"backoffLimit": retries, "template": {"spec": pod_spec(script, **how)}}
    return objects.changed(objects.job(name), {"spec": spec})


def probe(script, kind="readinessProbe"):
    return {kind: {"exec": {"command": ["sh", "-c", script]}, "periodSeconds": 2, "timeoutSeconds": 60}}


def alone_on_its_node(name):
    term = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def let_go_on(world, workload):
    """End its UNTIL_RELEASED. The exit code tells nothing, since the container may end before kubectl does."""
    kubectl = ("kubectl", "--kubeconfig", world.sandbox.kubeconfig, "--namespace", world.namespace)  # past any proxy
    world.finish(world.spawn(*kubectl, "exec", workload, "--", "touch", "/scratch/go-on"))
