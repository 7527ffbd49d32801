"""When a real pod has proved itself, and when it is given up on."""

from datetime import UTC, datetime

import pytest

from reckoner_ng.model.objects import DEPLOYMENT, JOB, SECRET, SERVICE, ObjectRef
from reckoner_ng.readiness.obstacles import unplaceable
from reckoner_ng.readiness.patience import Outlook, Patience, hopeless_at_a_glance, is_under_way
from reckoner_ng.readiness.pods import Sight, is_ready, is_restarting, troubles_of, without_replaced
from reckoner_ng.readiness.settling import Stability
from tests.support.objects import changed
from tests.unit.builders import table
from tests.unit.readiness.recorded import ASKED, BEGAN, LENGTH, pod_at, pods_at

APP, OTHER = ObjectRef(DEPLOYMENT, "shop", "app"), ObjectRef(DEPLOYMENT, "shop", "other")


def first(is_so, start=0):
    return next((second for second in range(start, LENGTH) if is_so(second)), None)


def ready_at(situation, stable_for=None, start=0, was_unproven=False, patch=()):
    stability = Stability(stable_for, BEGAN + start if start else ASKED, lambda: was_unproven)

    def has_passed(second):
        pods = [changed(pod, dict(patch)) for pod in pods_at(situation, second)]
        return pods and all(map(is_ready, pods)) and not stability.proof_due(pods, BEGAN + second)

    return first(has_passed, start)


def about(second):
    """A pod's times are whole seconds."""
    return None if second is None else pytest.approx(second, abs=2)


SIMULATED = {"spec": {"nodeName": "sandbox"}, "status": {"hostIP": "127.0.0.1"}}


@table(
    "situation, how, second",
    {
        "with no probe, it must stay up": ("healthy", {}, 10),
        "a probe is proof enough": ("probed", {}, 4),
        "stable_for holds for a probed pod too": ("probed", {"stable_for": 30}, 33),
        "0s turns it off": ("exits-after-2s", {"stable_for": 0}, 4),
        "it exits after 2 s": ("exits-after-2s", {}, None),
        "it ends after 2 s, with code 0": ("ends-after-2s", {}, None),
        "its liveness probe kills it while it is Ready": ("killed-by-its-probe", {}, None),
        "it crashes twice, and then runs": ("exits-twice", {}, 29),
        "it runs for 12 s, which is under stable_for": ("exits-after-12s", {"stable_for": 15}, None),
        "it has crashed once after 12 s": ("exits-after-12s", {"start": 17, "was_unproven": True}, None),
        "it is found between two crashes": ("exits-after-12s", {"start": 45}, None),
        "that is not turned off": ("exits-after-12s", {"start": 45, "stable_for": 0}, None),
        "an old pod needs no proof": ("healthy", {"start": 8, "stable_for": 60}, 8),
        "one that a killed run left does": ("healthy", {"start": 8, "stable_for": 60, "was_unproven": True}, 60),
        "the default costs nothing in the sandbox": ("healthy", {"patch": SIMULATED}, 4),
        "the key holds there too": ("healthy", {"patch": SIMULATED, "stable_for": 5}, 7),
    },
)
def test_when_a_pod_has_proved_itself(situation, how, second):
    assert ready_at(situation, **how) == about(second)


@pytest.mark.parametrize(("started", "second"), [("2001-01-01T00:00:00Z", 11), ("2099-01-01T00:00:00Z", 14)])
def test_a_node_with_a_wrong_clock_neither_skips_nor_stretches_the_wait(started, second):
    """The wait then counts from when the pod became Ready, or from our first sight of it."""
    status = {"name": "main", "ready": True, "state": {"running": {"startedAt": started}}}
    assert ready_at("healthy", patch={"status": {"containerStatuses": [status]}}) == about(second)


@table(
    "situation, second, expected",
    {
        "one restart may be chance": ("exits-after-12s", 20, False),
        "early in its third run": ("exits-after-12s", 44, True),
        "late in its third run": ("exits-after-12s", 53, True),
        "it has only just come back": ("exits-twice", 21, True),
        "it has outlived its crashes": ("exits-twice", 31, False),
        "it never restarted": ("healthy", 5, False),
    },
)
def test_recent_repeated_restarts_are_unhealthy(situation, second, expected):
    pod = pod_at(situation, second)
    assert is_ready(pod)
    assert is_restarting(pod, BEGAN + second) is expected


def test_restarts_that_are_weeks_apart_are_not():
    pod = pod_at("exits-after-12s", 44)
    [status] = pod["status"]["containerStatuses"]
    status = changed(status, {"restartCount": 4, "lastState": {"terminated": {"startedAt": "2026-11-01T00:00:00Z"}}})
    assert not is_restarting(changed(pod, {"status": {"containerStatuses": [status]}}), BEGAN + 44)


def sight(situation, second, patch=()):
    pods = [changed(pod, dict(patch)) for pod in pods_at(situation, second)]
    return Sight(tuple(pods), tuple(each for pod in pods for each in troubles_of(pod, BEGAN + second)))


def hopeless_at(situation, start=0, beside=None, until=LENGTH, kind=DEPLOYMENT, others=Outlook.HOPELESS, patch=()):
    """The object `beside` it is outstanding, and the other releases have their outlook, `until` that second."""
    patience = Patience(BEGAN + start if start else ASKED)

    def is_hopeless(second):
        sights = {APP: sight(situation, second, patch)}
        if beside and second < until:
            sights[OTHER._replace(kind=kind)] = sight(beside, second)
        return APP in patience.hopeless(
            sights, BEGAN + second, lambda _: others if second < until else Outlook.HOPELESS
        )

    return first(is_hopeless, start)


OF_A_JOB = {"metadata": {"ownerReferences": [{"kind": "Job", "name": "migrate", "controller": True}]}}


@table(
    "situation, how, second",
    {
        "it exits at once": ("exits-at-once", {}, 45),
        "it ends with code 0": ("ends-after-2s", {}, 45),
        "its command does not exist": ("no-such-command", {}, 42),
        "its init container fails": ("init-fails", {}, 46),
        "its liveness probe kills it": ("killed-by-its-probe", {}, 57),
        "it recovers": ("exits-twice", {}, None),
        "a Job has a limit of its own": ("exits-at-once", {"patch": OF_A_JOB}, None),
        "an old loop gets one more try": ("exits-at-once", {"start": 60}, 102),
        "no image": ("no-image", {}, 64),
        "no image, in a pod that is already old": ("no-image", {"start": 50}, 110),
        "no Secret": ("no-secret-for-env", {}, 64),
        "it is only unready": ("never-ready", {}, None),
        "a node may yet come": ("no-room", {}, None),
        "its database is starting": ("exits-at-once", {"beside": "never-ready"}, None),
        "its database was starting": ("exits-at-once", {"beside": "never-ready", "until": 50}, 102),
        "a try right after that does not count": ("exits-at-once", {"beside": "never-ready", "until": 90}, None),
        "a Service is not waited for": ("exits-at-once", {"beside": "no pods", "kind": SERVICE}, 45),
        "two crash loops do not excuse each other": ("exits-at-once", {"beside": "exits-after-2s"}, 46),
        "a fault beside it may yet pass": ("exits-at-once", {"beside": "no-image"}, 64),
        "a Job may make the Secret": ("no-secret-for-env", {"beside": "healthy", "kind": JOB, "until": 40}, 100),
        "no workload brings an image": ("no-image", {"beside": "never-ready"}, 64),
        "another release is coming up": ("no-secret-for-env", {"others": Outlook.COMING, "until": 30}, 89),
        "another release may yet recover": ("exits-at-once", {"others": Outlook.DOUBTFUL, "until": 70}, 70),
    },
)
def test_when_waiting_is_hopeless(situation, how, second):
    assert hopeless_at(situation, **how) == about(second)


@table(
    "events, why, second",
    {
        "it fits no node": ([], "Insufficient cpu", 102),
        "a node is on its way": ([{"reason": "TriggeredScaleUp"}], "Insufficient cpu", None),
        "its volume is being made": ([], "pod has unbound immediate PersistentVolumeClaims", None),
    },
)
def test_an_unschedulable_pod_excuses_a_crash_for_a_minute(events, why, second):
    since = datetime.fromtimestamp(BEGAN - 10, UTC).isoformat()
    unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since}
    pod = changed(pod_at("no-claim", 30), {"status": {"conditions": [{**unplaced, "message": why}]}})
    patience = Patience(ASKED)

    def hopeless(second):
        trouble = unplaceable(pod, events, BEGAN + second) or troubles_of(pod, BEGAN + second)[0]
        sights = {APP: sight("exits-at-once", second), OTHER: Sight((pod,), (trouble,))}
        return patience.hopeless(sights, BEGAN + second).keys() == {APP}

    assert first(hopeless) == about(second)


def with_container(seen, **fields):
    """Return the sight with these fields in each pod's container."""
    pods = [changed(pod, {"spec": {"containers": [pod["spec"]["containers"][0] | fields]}}) for pod in seen.pods]
    return seen._replace(pods=tuple(pods))


def shell(script, **variables):
    return {"command": ["sh", "-c", script], "env": [{"name": key, "value": each} for key, each in variables.items()]}


LOOP, ADDRESS = shell("until nc -z app 5432; do sleep 1; done"), shell("serve", URL="postgres://me@app.shop:5432/x")
HIDDEN = {"envFrom": [{"configMapRef": {"name": "settings"}}]}


@table(
    "other, crashing, is_waiting",
    {
        "it loops until the crashing one answers": (LOOP, HIDDEN, True),
        "the name is in a variable": (shell("while ! pg_isready -h ${DB}; do :; done", DB="app"), {}, True),
        "it uses the shell's own sockets": (shell("until echo > /dev/tcp/app/80; do :; done"), {}, True),
        "it runs a script that waits": ({"command": ["wait-for-it.sh"], "args": ["app:80"]}, HIDDEN, True),
        "it has the address": (ADDRESS, {}, True),
        "it has the host": (shell("serve", PGHOST="app"), {}, True),
        "its probe calls it": ({"readinessProbe": {"exec": {"command": ["wget", "http://app/"]}}}, {}, True),
        "each has the other's address": (ADDRESS, shell("serve", DB="other"), False),
        "the crashing one may have an address too": (ADDRESS, HIDDEN, False),
        "a database is named after its application": (shell("postgres", POSTGRES_DB="app"), {}, False),
        "a folder has that name": (shell("until test -e /data/app; do :; done"), {}, False),
        "the name comes after the loop": (shell("until pg_isready; do :; done; createdb app"), {}, False),
        "it waits for a longer name": (shell("until nc -z app-db 5432; do :; done"), {}, False),
    },
)
def test_a_pod_that_waits_for_the_crashing_one_does_not_excuse_it(other, crashing, is_waiting):
    def sights(second):
        return {
            APP: with_container(sight("exits-at-once", second), **crashing),
            OTHER: with_container(sight("never-ready", second), **other),
        }

    patience = Patience(ASKED)
    assert first(lambda second: patience.hopeless(sights(second), BEGAN + second)) == about(45 if is_waiting else None)
    assert hopeless_at_a_glance(sights(70)) == [APP] * is_waiting


def test_nor_does_a_job_that_waits_for_that_pod():
    def is_hopeless(second):
        sights = {
            APP: sight("exits-at-once", second),
            OTHER: with_container(sight("never-ready", second), **LOOP),
            ObjectRef(JOB, "shop", "seed"): with_container(sight("healthy", second), **shell("wait-for other")),
        }
        return patience.hopeless(sights, BEGAN + second)

    patience = Patience(ASKED)
    assert first(is_hopeless) == about(45)


@pytest.mark.parametrize(("account", "second"), [("default", 64), ("operator", None)])
def test_only_a_pod_with_rights_may_yet_make_a_missing_secret(account, second):
    def is_hopeless(second):
        lacking = sight("no-secret-for-env", second)
        troubles = tuple(each._replace(missing=ObjectRef(SECRET, "shop", "token")) for each in lacking.troubles)
        other = sight("never-ready", second, {"spec": {"serviceAccountName": account}})
        return patience.hopeless({APP: lacking._replace(troubles=troubles), OTHER: other}, BEGAN + second)

    patience = Patience(ASKED)
    assert first(is_hopeless) == about(second)


def test_an_evicted_pod_is_judged_only_until_it_has_a_successor():
    evicted = changed(pod_at("exits-at-once", 110), {"status": {"phase": "Failed", "reason": "Evicted"}})
    starting = pod_at("never-ready", 10)
    assert evicted["status"]["containerStatuses"][0]["restartCount"] == 4
    assert without_replaced(DEPLOYMENT, [evicted, starting]) == [starting]
    assert without_replaced(JOB, [evicted, starting]) == [evicted, starting]
    assert without_replaced(DEPLOYMENT, [evicted]) == [evicted]
    assert [each.cause for each in troubles_of(evicted, BEGAN + 110)] == [None]


def test_a_release_tells_the_others_how_it_fares():
    patience, told = Patience(ASKED), []
    for second in range(60):
        patience.hopeless({APP: sight("exits-at-once", second)}, BEGAN + second, lambda own: told.append(own) or 0)
    assert list(dict.fromkeys(told)) == [Outlook.COMING, Outlook.DOUBTFUL, Outlook.HOPELESS]


def test_a_plan_does_not_blame_a_crash_while_something_is_starting():
    crashing = {APP: sight("exits-at-once", 70)}
    assert hopeless_at_a_glance(crashing) == [APP]
    assert hopeless_at_a_glance(crashing | {OTHER: sight("never-ready", 70)}) == []


@table(
    "situation, event, expected",
    {
        "a large image": ("no-secret-to-mount", {"reason": "Pulling"}, True),
        "a volume that does not mount": ("no-secret-to-mount", {"reason": "FailedMount"}, False),
        "a probe that fails": ("never-ready", {"reason": "Unhealthy", "message": "Readiness probe failed"}, False),
        "within its startup probe": ("never-ready", {"reason": "Unhealthy", "message": "Startup probe failed"}, True),
        "it runs, as a long Job does": ("healthy", {}, True),
        "an object that has no pods": ("no pods", {}, False),
    },
)
def test_what_counts_as_progress(situation, event, expected):
    assert is_under_way(sight(situation, 30), [event]) is expected
