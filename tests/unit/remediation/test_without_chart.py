from dataclasses import replace

from reckoner_ng.model.records import RECORD_LIMIT, Damage, Mending, Rendering
from reckoner_ng.remediation.findings import RepairCommandLine
from reckoner_ng.remediation.without_chart import assess, remarks, with_recurring_hooks
from tests.support.objects import changed, claim, config_map, deployment, job, secret, stateful_set
from tests.unit.builders import content, hook, named, observed, owned, record, ref, table

WEB = deployment("web")
DONE = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
FAILED = {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}
PAUSED = {"spec": {"paused": True}, "status": {"replicas": 2, "updatedReplicas": 1}}
OLD_INGRESS = {"apiVersion": "extensions/v1beta1", "kind": "Ingress", "metadata": {"name": "web"}}


def stored(*records, live=(), **more):
    return observed(*records, live=live, rendering=Rendering(records[-1].content), **more)


def with_hook(status, body, *policies):
    return stored(record(status, hooks=[hook(body, "pre-upgrade", *policies)]), live=[changed(body, DONE)])


def with_damage(is_in_the_way):
    seen = stored(record("deployed"))
    damage = Damage(ref(secret("v1")), 1, "it is cut short", Mending.SET_ASIDE, is_in_the_way)
    return replace(seen, history=replace(seen.history, damaged=(damage,)))


def in_namespace(body, namespace):
    return changed(owned(body), {"metadata": {"annotations": {"meta.helm.sh/release-namespace": namespace}}})


@table(
    "seen, to_repair, failures, risks, is_stuck",
    {
        "sound": (stored(record("deployed", WEB), live=[owned(WEB)]), [], [], [], False),
        "merely failed": (stored(record("failed")), [], [], [], False),
        "dead": (stored(record("pending-upgrade")), ["stale-pending"], [], [], True),
        "perhaps alive": (stored(record("pending-upgrade", age=5)), ["operation-in-progress"], [], [], True),
        "a removed API": (stored(record("deployed", OLD_INGRESS)), ["removed-api"], [], [], True),
        "damage that Helm meets": (with_damage(True), ["damaged-record"], [], [], True),
        "damage that Helm passes": (with_damage(False), ["damaged-record"], [], [], False),
        "another's object does not hold up the repair of a record": (
            stored(record("uninstalling", WEB), live=[owned(WEB, "other")]),
            ["no-deployed-releases"],
            ["owned-by-another-release"],
            [],
            True,
        ),
        "Flux keeps its records in another namespace": (
            stored(replace(record("deployed", WEB), target_namespace="apps"), live=[in_namespace(WEB, "apps")]),
            [],
            [],
            [],
            False,
        ),
        "a leftover Job": (with_hook("deployed", job("j"), "hook-failed"), ["leftover-hook"], [], [], True),
        "a hook that Helm replaces": (with_hook("deployed", job("j")), [], [], [], False),
        "a claim that Helm replaces": (with_hook("deployed", claim("c")), [], [], [], False),
        "a hook that pods may read": (
            with_hook("deployed", config_map("c"), "hook-failed"),
            [],
            [],
            ["leftover-hook"],
            False,
        ),
        "the same, of a failed first install": (
            with_hook("failed", config_map("c"), "hook-failed"),
            ["leftover-hook"],
            [],
            [],
            True,
        ),
        "a password that a hook made": (
            with_hook("failed", secret("s"), "hook-failed"),
            [],
            [],
            ["leftover-hook"],
            False,
        ),
        "nearly full": (
            stored(replace(record("deployed"), size=RECORD_LIMIT - 1)),
            [],
            [],
            ["record-too-large"],
            False,
        ),
        "half full": (stored(replace(record("deployed"), size=RECORD_LIMIT // 2)), [], [], [], False),
    },
)
def test_what_repair_cures_and_what_it_leaves(seen, to_repair, failures, risks, is_stuck):
    found = assess(seen, "prod")
    codes = [[each.code for each in group] for group in (found.decision.findings, found.failures, found.risks)]
    assert (*codes, found.is_stuck) == (to_repair, failures, risks, is_stuck)


BY_HAND = {"manager": "kubectl-patch", "fieldsV1": {"f:spec": {"f:updateStrategy": {"f:type": {}}}}}
ON_DELETE = {
    "metadata": {"generation": 2, "managedFields": [BY_HAND]},
    "spec": {"updateStrategy": {"type": "OnDelete"}},
    "status": {"observedGeneration": 2, "replicas": 1},
}


@table(
    "body, change, words",
    {
        "a paused rollout": (WEB, PAUSED, "rollout resume deployment/web"),
        "a strategy set by hand": (
            stateful_set("db"),
            ON_DELETE,
            """patch statefulset/db --type=merge -p '{"spec": {"updateStrategy": """
            """{"type": null, "rollingUpdate": {"partition": null}}}}'""",
        ),
        "a failed Job": (job("seed"), FAILED, "delete job/seed"),
    },
)
def test_a_workload_is_left_to_a_command(body, change, words):
    found = assess(stored(record("deployed", body), live=[owned(changed(body, change))]), "it's prod")
    (failure,) = found.failures
    assert failure.command == f"kubectl {words} -n shop --context 'it'\"'\"'s prod'"
    assert (failure.force.step, found.decision.findings) == (None, ())


def test_no_repair_promises_an_upgrade_and_no_advice_names_a_flag_of_a_course():
    (dead,) = assess(stored(record("uninstalling")), "").decision.findings
    (alive,) = assess(stored(record("uninstalling", age=5)), "").decision.findings
    assert (dead.force.text, dead.purge) == ("marks revision 3 failed; nothing restarts", None)
    assert alive.advice == "If you know that no Helm is working on it, run `repair` with --stale-after 0s."


def test_the_suggested_repair_names_one_release_and_its_place():
    command = RepairCommandLine("a b", 0).repair(named("db"), "--rollback")
    assert command == "reckoner-ng repair db -n shop --context 'a b' --stale-after 0s --rollback"
    assert RepairCommandLine("").repair(named("db")) == "reckoner-ng repair db -n shop"


@table(
    "seen, words",
    {
        "failed": (stored(record("failed", description="timed out")), "Revision 3 failed, which does not keep Helm"),
        "uninstalled": (stored(record("uninstalled")), "only its history is kept"),
        "paused by hand": (stored(record("deployed", WEB), live=[changed(WEB, PAUSED)]), "paused outside Helm"),
        "paused by its chart": (
            stored(record("deployed", changed(WEB, PAUSED)), live=[changed(WEB, PAUSED)]),
            "paused by its chart",
        ),
        "install hooks that never ran": (
            stored(record("pending-install", hooks=[hook(job("seed"), "post-install")])),
            "Job seed will not run",
        ),
    },
)
def test_what_is_unusual_gets_a_line(seen, words):
    (remark,) = remarks(seen, ())
    assert words in remark


def test_a_pause_that_is_a_fault_is_named_once():
    seen = stored(record("deployed", WEB), live=[changed(owned(WEB), PAUSED)])
    (fault,) = assess(seen, "").failures
    assert ("is paused" in fault.message, list(remarks(seen, [fault]))) == (True, [])


@table(
    "name, earlier, recurs",
    {
        "the same name": ("migrate", ["migrate"], True),
        "a new hook": ("migrate", [], True),
        "the only revision": ("migrate", None, True),
        "named by the only revision": ("migrate-3", None, False),
        "named by its revision": ("migrate-3", ["migrate-2"], False),
        "a number that stays": ("migrate-3", ["migrate-3"], True),
        "a random name": ("migrate-x7k", ["migrate-q2p"], False),
    },
)
def test_only_a_hook_whose_name_recurs_is_in_the_way(name, earlier, recurs):
    def having(names):
        return content(hooks=[hook(job(each), "pre-upgrade") for each in names])

    before = None if earlier is None else having(earlier)
    assert bool(with_recurring_hooks(having([name]), before).hooks) is recurs
