"""Faults in objects, hooks and stored manifests under each flag."""

import pytest

from reckoner_ng.model.course import Remediation
from reckoner_ng.model.records import Rendering
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.observation import Conflict, Trial
from tests.support.objects import (
    changed,
    claim,
    config_map,
    deployment,
    job,
    mounting,
    secret,
    service,
    stateful_set,
    widget,
)
from tests.unit.builders import content, hook, observed, owned, record, table

EVERY_FLAG = pytest.mark.parametrize("flag", ["notify", "force", "purge"])
MAP, WEB, JOB, DATA = config_map("settings"), deployment("web"), job("migrate"), claim("data")
NEW_WEB = deployment("web", selector={"app": "web", "tier": "front"})
IMMUTABLE = Trial(immutable="spec.selector: field is immutable")
CONFLICT = Trial(conflicts=(Conflict(".spec.replicas", "kubectl"),))


def ended(how):
    return changed(JOB, {"status": {"conditions": [{"type": how, "status": "True"}]}})


def stub(api_version, kind):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "old"}}


def decision_on(stored=(), **more):
    return decide(observed(record("deployed", *stored), **more))


def steps(decision):
    return [each.step.action for each in decision.repairs]


def change(before, after, trial=IMMUTABLE, beside=()):
    """`beside` holds the release's other objects, each before and after."""
    old, new = [before, *(each[0] for each in beside)], [after, *(each[1] for each in beside)]
    return {"stored": old, "live": list(map(owned, old)), "wanted": new, "trials": [(after, trial)]}


LEFTOVER = {"hooks": [hook(JOB, "pre-upgrade", "hook-succeeded")], "live": [ended("Failed")]}


@EVERY_FLAG
@table(
    "situation, code, step",
    {
        "an object of no release": ({"wanted": [MAP], "live": [MAP]}, "unowned-object", "adopt"),
        "a selector has changed": (change(WEB, NEW_WEB), "immutable-field", "recreate"),
        "a failed Job has changed": (change(ended("Failed"), job("migrate", "job:2")), "immutable-field", "recreate"),
        "someone has scaled it": (change(WEB, WEB, CONFLICT), "field-conflict", "take-fields"),
        "a stored version is gone": ({"stored": [stub("batch/v1beta1", "CronJob")]}, "removed-api", "rewrite-manifest"),
        "a stored kind is gone": (
            {"stored": [stub("policy/v1beta1", "PodSecurityPolicy")]},
            "removed-api",
            "rewrite-manifest",
        ),
        "a hook is left": (LEFTOVER, "leftover-hook", "delete-hook"),
        "an unchanged Job has failed": (change(ended("Failed"), JOB, Trial()), "failed-job", "recreate"),
    },
)
def test_faults_that_force_and_purge_repair_alike(flag, situation, code, step):
    decision = decision_on(flag=flag, **situation)
    assert [finding.code for finding in decision.findings] == [code]
    assert steps(decision) == ([] if flag == "notify" else [step])
    assert bool(decision.obstacles) is (flag == "notify")


OTHERS = "owned-by-another-release"
WIDGET = widget("example.com", "w")
LARGE = Rendering(content(), 2 << 20, (("files/dump.sql", 1 << 20),))


@EVERY_FLAG
@table(
    "situation, code, words",
    {
        "another release's object": ({"wanted": [MAP], "live": [owned(MAP, "web")]}, OTHERS, "shop/web"),
        "in our manifest, but another's by now": (
            change(WEB, NEW_WEB) | {"live": [owned(WEB, "web")]},
            OTHERS,
            "shop/web",
        ),
        "another release's hook": (LEFTOVER | {"live": [owned(JOB, "web")]}, OTHERS, "shop/web"),
        "the record is too large": ({"rendering": LARGE}, "record-too-large", "files/dump.sql"),
        "admission refuses": (
            change(WEB, WEB, Trial(rejected="no root")),
            "rejected",
            "refuses Deployment web: no root",
        ),
        "a claim cannot be changed": (change(DATA, claim("data", "1Mi")), "immutable-field", "holds data"),
        "not even with allow_data_loss": (
            change(DATA, claim("data", "1Mi")) | {"settings": {"allow_data_loss": True}},
            "immutable-field",
            "holds data",
        ),
        "a custom resource cannot be changed": (change(WIDGET, WIDGET), "immutable-field", "allow_data_loss"),
        "a volume's password would change": (
            change(secret("s", key="old"), secret("s", key="new"), beside=[(DATA, DATA)]),
            "immutable-field",
            "volume",
        ),
        "Helm would delete a hook that holds data": (
            {"hooks": [hook(DATA, "pre-upgrade")], "live": [DATA]},
            "leftover-hook",
            "holds data",
        ),
        "a removed kind in an sql record": (
            {"stored": [stub("batch/v1beta1", "CronJob")], "sql": True},
            "removed-api",
            "sql",
        ),
    },
)
def test_faults_that_no_flag_repairs(flag, situation, code, words):
    decision = decision_on(flag=flag, **situation)
    [finding] = decision.obstacles
    assert (finding.code, steps(decision)) == (code, [])
    assert words in finding.message + finding.force.text


@table(
    "situation",
    {
        "an object of ours that the manifest lacks": {"wanted": [MAP], "live": [owned(MAP)]},
        "a hook with Helm's default policy": LEFTOVER | {"hooks": [hook(JOB, "pre-upgrade")]},
        "a hook with before-hook-creation": LEFTOVER | {"hooks": [hook(JOB, "pre-upgrade", "before-hook-creation")]},
        "a hook that this operation does not run": LEFTOVER | {"hooks": [hook(JOB, "pre-install", "hook-succeeded")]},
        "a complete Job": change(ended("Complete"), JOB, Trial()),
        "an API that is only down": {"stored": [stub("metrics.example.com/v1", "Meter")]},
        "a large record in sql": {"rendering": LARGE, "sql": True},
        "a dry run that has to wait": change(WEB, NEW_WEB, Trial(deferred="no namespace yet")),
    },
)
def test_what_is_no_fault(situation):
    assert decision_on(**situation).findings == ()


def with_host_port(workload):
    containers = [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 8080}]}]
    return changed(workload, {"spec": {"template": {"spec": {"containers": containers}}}})


@table(
    "situation, cause",
    {
        "a shared volume": (change(mounting(WEB, "data"), mounting(NEW_WEB, "data")), "PersistentVolumeClaim data"),
        "a shared host port": (change(with_host_port(WEB), with_host_port(NEW_WEB)), "host port 8080"),
        "a Service would lose its pods": (
            change(WEB, NEW_WEB, beside=[(service("web"), service("web", {"tier": "front"}))]),
            "Service web",
        ),
        "a Service would lose its address": (change(service("web"), service("web", clusterIP="None")), "address"),
        "a StatefulSet would not know its pods": (
            change(stateful_set("db"), stateful_set("db", selector={"new": "label"})),
            "selector",
        ),
    },
)
def test_force_refuses_a_gap_in_service_and_purge_accepts_it(situation, cause):
    [finding] = decision_on(**situation).obstacles
    assert cause in finding.force.text
    accepted = finding.remedy(Remediation.PURGE)
    assert (accepted.step.action, accepted.step.keeps_pods) == ("recreate", False)


def test_a_recreated_stateful_set_keeps_its_pods_and_says_that_claims_are_not_resized():
    [remedy] = decision_on(**change(stateful_set("db"), stateful_set("db", size="9Gi"))).repairs
    assert remedy.step.keeps_pods
    assert "claims keep their size" in remedy.text


def test_a_hook_that_still_runs_is_waited_for():
    assert [finding.code for finding in decision_on(**LEFTOVER | {"live": [JOB]}).awaited] == ["leftover-hook"]


def test_the_preflight_only_warns_until_pre_upgrade_hooks_have_had_their_chance():
    seen = observed(
        record("deployed", WEB),
        wanted=[NEW_WEB],
        live=[owned(WEB)],
        trials=[(NEW_WEB, IMMUTABLE)],
        hooks=[hook(JOB, "pre-upgrade")],
    )
    assert decide(seen).findings == ()
    assert "immutable-field" in decide(seen).warnings[0]
    assert steps(decide(seen, hooks_have_run=True)) == ["recreate"]


@table(
    "trial, expected",
    {
        "all can be repaired": (CONFLICT, ["mark-failed", "adopt", "take-fields"]),
        "one cannot, so nothing is touched": (Trial(rejected="no"), []),
    },
)
def test_several_faults_at_once(trial, expected):
    seen = observed(record("pending-upgrade", WEB), wanted=[WEB, MAP], live=[owned(WEB), MAP], trials=[(WEB, trial)])
    assert steps(decide(seen)) == expected
