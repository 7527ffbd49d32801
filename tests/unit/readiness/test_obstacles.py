"""What a pod needs, what keeps it from starting, and what is said of a workload that passes."""

from reckoner_ng.model.objects import DAEMON_SET, SECRET, ObjectRef, kind_of
from reckoner_ng.readiness import obstacles, remarks
from reckoner_ng.readiness.needs import Requirement, foreseen_violations, may_make, needs_of, wants_special_nodes
from reckoner_ng.readiness.pods import Cause
from tests.support.objects import changed, claim, config_map, stateful_set, widget
from tests.support.real_pods import pod_spec, server, task
from tests.unit.builders import document, ref, table
from tests.unit.readiness.recorded import BEGAN, pod_at, pods_at

TOKEN = {"secret": {"secretName": "token"}}


@table(
    "body, lacks",
    {
        "a mounted Secret": (server("a", mounts={"x": TOKEN}), ["Secret token"]),
        "an optional one": (server("a", mounts={"x": changed(TOKEN, {"secret": {"optional": True}})}), []),
        "one that nothing mounts": (server("a", volumes=[{"name": "x", **TOKEN}]), []),
        "a pull secret": (server("a", imagePullSecrets=[{"name": "registry"}]), []),
        "the default account": (server("a", serviceAccountName="default"), []),
        "a priority class": (server("a", priorityClassName="high"), ["PriorityClass high"]),
        "claims that a StatefulSet makes": (stateful_set("db"), []),
        "a claim's class": (changed(claim("a"), {"spec": {"storageClassName": "fast"}}), ["StorageClass fast"]),
        "a bound claim": (changed(claim("a"), {"spec": {"storageClassName": "fast", "volumeName": "v"}}), []),
    },
)
def test_what_is_needed(body, lacks):
    assert [str(each.ref) for each in needs_of(ref(body), body)] == lacks


def role(verb):
    rules = [{"resources": ["secrets"], "verbs": [verb]}]
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "a"}, "rules": rules}


@table(
    "selector, expected",
    {
        "any": ({}, False),
        "Linux": ({"kubernetes.io/os": "linux"}, False),
        "Windows": ({"kubernetes.io/os": "windows"}, True),
    },
)
def test_which_pods_want_special_nodes(selector, expected):
    assert wants_special_nodes(pod_spec(nodeSelector=selector)) is expected


def test_a_key_is_needed_too():
    need = Requirement(ref(config_map("settings")), "mode")
    assert need.lack_in(config_map("settings", mode="")) == ""
    assert need.lack_in(config_map("settings", other="")) == 'the key "mode", which ConfigMap settings does not have'


@table(
    "body, expected",
    {
        "a resource that names it": (widget("example.com", "cert", secretName="db-tls"), True),
        "a resource that it is named after": (widget("example.com", "db"), True),
        "another resource": (widget("example.com", "web", secretName="db-tls-2"), False),
        "a Role that may create Secrets": (role("create"), True),
        "one that may only read them": (role("get"), False),
        "a Job that is told its name": (task("certgen", "create --secret-name=db-tls"), True),
        "a pod that only reads it": (
            server("a", "cat /db-tls/key", mounts={"db-tls": {"secret": {"secretName": "db-tls"}}}),
            False,
        ),
    },
)
def test_what_may_make_a_secret(body, expected):
    assert may_make(document(body), ObjectRef(SECRET, "shop", "db-tls")) is expected


SAFE = {
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    "container": {"securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}},
}


@table(
    "level, spec, broken",
    {
        "a plain pod, baseline": ("baseline", pod_spec(), 0),
        "a plain pod, restricted": ("restricted", pod_spec(), 4),
        "a hardened pod": ("restricted", pod_spec(**SAFE), 0),
        "the host's network": ("baseline", pod_spec(hostNetwork=True), 1),
        "anything goes": ("privileged", pod_spec(hostNetwork=True), 0),
    },
)
def test_pod_security_without_a_dry_run(level, spec, broken):
    assert len(foreseen_violations(level, spec)) == broken


@table(
    "situation, second, expected",
    {
        "it has only just been made": ("no-secret-to-mount", 4, False),
        "it stays ContainerCreating": ("no-secret-to-mount", 10, True),
        "it has no node": ("no-claim", 4, True),
        "its environment is incomplete": ("no-secret-for-env", 5, True),
        "it runs": ("never-ready", 60, False),
    },
)
def test_which_pods_get_a_closer_look(situation, second, expected):
    assert obstacles.is_held_up(pod_at(situation, second), BEGAN + second) is expected


NO_DRIVER = {"reason": "FailedMount", "message": "driver name vault not found in the list of registered CSI drivers"}


@table(
    "events, is_fault",
    {
        "its driver does not exist": ([NO_DRIVER], True),
        "the driver has come": ([NO_DRIVER, {"reason": "Pulling"}], False),
        "a slow mount": ([{"reason": "FailedMount", "message": "timed out waiting for the condition"}], False),
    },
)
def test_a_volume(events, is_fault):
    assert bool(obstacles.unmountable(pod_at("no-secret-to-mount", 30), events)) is is_fault


@table(
    "message, still_holds, cause",
    {
        "Pod Security": ('violates PodSecurity "baseline:latest"', True, Cause.FINAL),
        "the namespace has since been relabelled": ('violates PodSecurity "baseline:latest"', False, None),
        "a policy": ("admission webhook denied the request", True, Cause.NEED),
        "a quota may free up": ("exceeded quota: compute", True, None),
    },
)
def test_a_refusal(message, still_holds, cause):
    assert obstacles.refused(message, still_holds=still_holds).cause is cause


def test_a_refusal_is_void_once_a_pod_has_been_made():
    failure, success = {"reason": "FailedCreate"}, {"reason": "SuccessfulCreate"}
    assert obstacles.refusal_of({}, [success, failure]) == failure
    assert obstacles.refusal_of({}, [failure, success]) == {}


@table(
    "replicas, allowed, old_patch, events, expected",
    {
        "one replica, by default": (1, "25%", {}, [], Cause.DEADLOCK),
        "four replicas may lose one": (4, "25%", {}, [], "none"),
        "maxUnavailable is 1": (1, 1, {}, [], "none"),
        "the old pod is leaving": (1, 0, {"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}, [], "none"),
        "it avoids other pods": (1, 0, {"metadata": {"labels": {"app": "x"}}, "spec": {"affinity": None}}, [], "none"),
        "a node is on its way": (1, 0, {}, [{"reason": "TriggeredScaleUp"}], None),
    },
)
def test_a_deadlock(replicas, allowed, old_patch, events, expected):
    new, old = sorted(pods_at("no-room", 30), key=lambda pod: pod["status"]["phase"])
    body = {"spec": {"replicas": replicas, "strategy": {"rollingUpdate": {"maxUnavailable": allowed}}}}
    trouble = obstacles.deadlock(body, new, [changed(old, old_patch)], events)
    assert (trouble.cause if trouble else "none") == expected


def daemon_set(available, allowed=1, **status):
    status |= {"desiredNumberScheduled": 200, "numberAvailable": available}
    return {"spec": {"updateStrategy": {"rollingUpdate": {"maxUnavailable": allowed}}}, "status": status}


@table(
    "body, dead, passes",
    {
        "199 of 200": (daemon_set(199), 1, True),
        "two are too many": (daemon_set(198), 2, False),
        "a percentage": (daemon_set(198, "1%"), 2, True),
        "a pod is missing on a living node too": (daemon_set(198, 5), 1, False),
        "the dead node is no longer wanted, and another lacks its pod": (
            daemon_set(199, numberMisscheduled=1),
            1,
            False,
        ),
        "no pod is ready": (daemon_set(0, "100%"), 200, False),
    },
)
def test_dead_nodes(body, dead, passes):
    assert (remarks.may_have_lost_nodes(body) and remarks.are_few_enough(body, range(dead))) is passes


BEHIND = {"replicas": 3, "updatedReplicas": 1}


@table(
    "kind, spec, status, words",
    {
        "all is updated": ("StatefulSet", {}, {"replicas": 3, "updatedReplicas": 3}, None),
        "OnDelete": ("StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, BEHIND, "2 pods, because its updateStr"),
        "a partition": (
            "StatefulSet",
            {"updateStrategy": {"rollingUpdate": {"partition": 2}}},
            BEHIND,
            "partition is 2",
        ),
        "a pause": ("Deployment", {"paused": True}, BEHIND, "it is paused"),
        "a ReplicaSet": ("ReplicaSet", server("a", "other")["spec"], {}, "never replaces a pod"),
        "no node": (DAEMON_SET.name, {}, {"desiredNumberScheduled": 0}, "fits no node"),
    },
)
def test_remarks(kind, spec, status, words):
    workload = ObjectRef(kind_of("apps/v1", kind), "shop", "a")
    remark = remarks.remark_on(workload, {"spec": spec, "status": status}, pods_at("healthy", 30), ())
    assert words in remark if words else remark == ""


ALL_READY = {"replicas": 1, "readyReplicas": 1}


@table(
    "kind, status, situation, second, expected",
    {
        "a first crash": ("Deployment", ALL_READY, "exits-after-12s", 15, True),
        "a crash loop": ("StatefulSet", ALL_READY, "no-such-command", 25, True),
        "a server that ends well": ("Deployment", ALL_READY, "ends-after-2s", 10, True),
        "an agent": ("DaemonSet", {"currentNumberScheduled": 2, "numberReady": 2}, "exits-after-12s", 15, True),
        "one that is counted": (
            "DaemonSet",
            {"currentNumberScheduled": 2, "numberReady": 1},
            "exits-at-once",
            9,
            False,
        ),
        "a pod that is back": ("Deployment", ALL_READY, "exits-after-12s", 20, False),
        "a new pod that is starting": ("Deployment", ALL_READY, "never-ready", 20, False),
    },
)
def test_a_status_that_lags_behind_a_crash(kind, status, situation, second, expected):
    pods = pods_at(situation, second)
    assert remarks.hides_a_crash(kind_of("apps/v1", kind), {"status": status}, pods) is expected
    assert not expected or all(map(remarks.is_notable, pods))


def test_a_crash_counts_until_the_pod_is_ready_again():
    restarted = changed(pod_at("exits-after-12s", 20), {"status": {"conditions": []}})
    assert remarks.hides_a_crash(kind_of("apps/v1", "Deployment"), {"status": ALL_READY}, [restarted])
