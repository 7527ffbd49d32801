"""These functions make random valid objects of the common kinds. Few names and values are used, so that they clash."""

import copy

from tests.support.objects import config_map, deployment, secret, service, widget

ABSENT = object()
FROM_POD = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}


def some(random, **choices):
    picked = {name: random.choice(options) for name, options in choices.items()}
    return copy.deepcopy({name: value for name, value in picked.items() if value is not ABSENT and value != []})


def _env(random, may_repeat):
    count = random.randint(0, 4)
    names = random.choices("ABCD", k=count) if may_repeat else random.sample("ABCD", count)
    return [{"name": name, **random.choice([{"value": "1"}, {"value": "2"}, FROM_POD])} for name in names]


def _ports(random, key, least):
    numbers = random.sample([(53, "TCP"), (53, "UDP"), (80, "TCP"), (8080, "TCP")], random.randint(least, 3))
    names = random.sample(["one", "two", "three"], len(numbers))
    return [{"name": name, key: number, "protocol": how} for name, (number, how) in zip(names, numbers, strict=True)]


def _pod(random, may_repeat):
    sources = [{"emptyDir": {}}, {"configMap": {"name": "c", "optional": True}}, {"hostPath": {"path": "/h"}}]
    volumes = [{"name": name, **random.choice(sources)} for name in random.sample("uv", random.randint(0, 2))]
    container = some(
        random,
        name=["main"],
        image=["app:1", "app:2"],
        env=[_env(random, may_repeat)],
        ports=[ABSENT, _ports(random, "containerPort", 0)],
        livenessProbe=[ABSENT, {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}, {"exec": {"command": ["x"]}}],
        resources=[ABSENT, {"requests": {"cpu": 0.5}}, {"requests": {"cpu": "2000m"}}, {"limits": {"cpu": "1"}}],
        volumeMounts=[[{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]],
    )
    return some(
        random,
        containers=[[container]],
        volumes=[volumes],
        serviceAccountName=[ABSENT, ABSENT, "one", "two"],
        tolerations=[ABSENT, [{"key": "a", "operator": "Exists"}]],
    )


def _workload(random, name, may_repeat):
    """It has no replicas, since pods would only cost time."""
    body = deployment(name, replicas=0)
    body["spec"]["template"]["spec"] = _pod(random, may_repeat)
    return body


def random_deployment(random, name, may_repeat, group):
    body = _workload(random, name, may_repeat)
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}}
    body["spec"] |= some(random, strategy=[ABSENT, ABSENT, {"type": "Recreate"}, rolling])
    return body


def random_stateful_set(random, name, may_repeat, group):
    body = _workload(random, name, may_repeat) | {"kind": "StatefulSet"}
    body["spec"] |= some(random, serviceName=[name], updateStrategy=[ABSENT, {"type": "OnDelete"}])
    return body


def random_service(random, name, may_repeat, group):
    body = service(name)
    body["spec"] |= some(
        random,
        ports=[_ports(random, "port", 1)],
        type=[ABSENT, ABSENT, "ClusterIP", "NodePort"],
        sessionAffinity=[ABSENT, "ClientIP", "None"],
    )
    return body


def _data(random):
    return some(random, a=["1", "2"], b=[ABSENT, "1", "2"], c=[ABSENT, "1"])


def random_config_map(random, name, may_repeat, group):
    return config_map(name, **_data(random))


def random_secret(random, name, may_repeat, group):
    return secret(name, **_data(random))


def random_widget(random, name, may_repeat, group):
    return widget(group, name, **some(random, size=[1, 2], tags=[ABSENT, ["a"], ["a", "b"]], more=[_data(random)]))


def hand_edit(random, other):
    """Return a patch that sets one or two fields as another random object of the kind has them."""
    if "spec" not in other:
        return {name: other[name] for name in ("data", "stringData") if name in other}
    spec = other["spec"]
    if other["kind"] not in ("Deployment", "StatefulSet"):
        return {"spec": {name: spec[name] for name in random.sample(sorted(spec), 2)}}
    container = spec["template"]["spec"]["containers"][0]
    names = sorted(container.keys() - {"name", "volumeMounts"})
    containers = [{"name": "main", **{name: container[name] for name in random.sample(names, min(len(names), 2))}}]
    containers += random.choice([[], [{"name": "sidecar", "image": "agent:1"}]])
    return {"spec": {"template": {"spec": {"containers": containers}}}}
