from dataclasses import replace

from reckoner_ng.model.course import Remediation
from reckoner_ng.model.records import Rendering
from reckoner_ng.model.report import Code
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.observation import Method
from tests.support.objects import changed, claim, config_map, daemon_set, deployment, job, secret, stateful_set, widget
from tests.unit.builders import content, observed, owned, record, table


def at(workload, source=None, path="/data", **mount):
    """Mount a claim, an emptyDir for "", or the StatefulSet's own template for None."""
    spec = workload["spec"]["template"]["spec"]
    main = {**spec["containers"][0], "volumeMounts": [{"name": "data", "mountPath": path, **mount}]}
    volume = {"persistentVolumeClaim": {"claimName": source}} if source else {"emptyDir": {}}
    pod = {"containers": [main], "volumes": [] if source is None else [{"name": "data", **volume}]}
    return changed(workload, {"spec": {"template": {"spec": pod}}})


def db(name="db", **spec):
    return changed(at(stateful_set(name)), {"spec": spec})


def app(source, name="app", **mount):
    return at(deployment(name), source, **mount)


def on(path, workload=None, server="", **mount):
    """Mount a folder of the node, or of an NFS server."""
    volume = {"nfs": {"server": server, "path": path}} if server else {"hostPath": {"path": path}}
    mounted = at(workload or deployment("app"), **mount)
    return changed(mounted, {"spec": {"template": {"spec": {"volumes": [{"name": "data", **volume}]}}}})


def with_sidecar(workload):
    containers = [{"name": "web", "image": "web"}, *workload["spec"]["template"]["spec"]["containers"]]
    return changed(workload, {"spec": {"template": {"spec": {"containers": containers}}}})


def sharing(main, other, **mount):
    """The first container mounts `main` at /data, and `other` elsewhere. A second one mounts the claim `old`."""
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in ("old", "restored")]
    mounts = [{"name": main, "mountPath": "/data"}, {"name": other, "mountPath": "/other"}]
    helper = {"name": "helper", "volumeMounts": [{"name": "old", "mountPath": "/data", **mount}]}
    pod = {"containers": [{"name": "main", "volumeMounts": mounts}, helper], "volumes": [*volumes, {"name": "empty"}]}
    return [changed(deployment("app"), {"spec": {"template": {"spec": pod}}})]


WEB_ALONE = changed(deployment("app"), {"spec": {"template": {"spec": {"containers": [{"name": "web"}]}}}})
PENDING = changed(claim("pending"), {"status": {"phase": "Pending"}})
CLAIMS = [*map(claim, ("data-db-0", "data-db-1", "old", "restored")), PENDING]
CACHE = at(deployment("cache", "redis"), "new", path="/cache")


def cluster(name):
    return widget("example.com", name, storage={"size": "1Gi"})


def decision(before, after, status="deployed", **more):
    return decide(observed(record(status, *before), wanted=after, live=[*map(owned, before), *CLAIMS], **more))


def stops(*args, **more):
    return [each for each in decision(*args, **more).obstacles if each.code is Code.DATA_AT_RISK]


@table(
    ("before", "after", "words"),
    {
        "a renamed StatefulSet": ([db()], [db("db-main")], "PersistentVolumeClaim data-db-main-0, which is new"),
        "one that is scaled to 0": ([db(replicas=0)], [db("db-main", replicas=0)], "data-db-0"),
        "one that mounts nothing": ([stateful_set("db")], [stateful_set("pg", "pg")], "data-pg-0"),
        "shifted ordinals": ([db()], [db(ordinals={"start": 5})], "data-db-5"),
        "a renamed claim": ([app("old")], [app("new")], "but would start on PersistentVolumeClaim new"),
        "another existing claim": ([app("old")], [app("restored")], "PersistentVolumeClaim restored."),
        "persistence turned off": ([app("old")], [app("")], "would start without it"),
        "a mount that is dropped": ([app("old")], [deployment("app")], "would start without it"),
        "another folder": ([app("old")], [app("old", subPath="v2")], "another folder of it at /data"),
        "two claims that swap": (sharing("old", "restored"), sharing("restored", "old"), "another volume at /data"),
        "only a reader keeps it": (sharing("old", "restored"), sharing("empty", "restored", readOnly=True), "/data"),
        "a Deployment turned StatefulSet": ([app("old")], [at(stateful_set("app", "other"))], "data-app-0"),
        "a renamed workload with no claim": ([app("old")], [app("", "web")], "Deployment web, which replaces it"),
        "another hostPath": ([on("/srv/a")], [on("/srv/b")], "hostPath /srv/a, but would start on hostPath /srv/b."),
        "a subPath of a hostPath": ([on("/srv/a")], [on("/srv/a", subPath="v2")], "hostPath /srv/a/v2"),
        "a hostPath turned claim": ([on("/srv/a")], [app("new")], "which is new and empty"),
        "another NFS server": ([on("/a", server="x")], [on("/a", server="y")], "NFS folder y:/a"),
        "NFS turned emptyDir": ([on("/a", server="x")], [app("")], "would start without it"),
        "a renamed database resource": ([cluster("a")], [cluster("b")], "Widget b, which replaces it"),
    },
)
def test_changes_that_cost_a_workload_its_data(before, after, words):
    for flag in ("notify", "force", "purge"):
        [finding] = stops(before, after, flag=flag)
        assert words in finding.message
    assert stops(before, after, settings={"allow_data_loss": True}) == []


@table(
    ("before", "after"),
    {
        "fewer replicas": ([db(replicas=2)], [db()]),
        "no replicas": ([db(replicas=2)], [db(replicas=0)]),
        "more replicas": ([db()], [db(replicas=3)]),
        "the first replica leaves": ([db(replicas=2)], [db(ordinals={"start": 1})]),
        "a renamed workload that keeps its claim": ([app("old")], [app("old", "web")]),
        "a StatefulSet that hands its claim on": ([db()], [at(deployment("pg", "db"), "data-db-0")]),
        "another container goes on writing": (sharing("old", "restored"), sharing("empty", "restored")),
        "another path": ([app("old")], [app("old", path="/var/lib")]),
        "persistence turned on": ([app("")], [app("new")]),
        "a component that is removed": ([db(), app("")], [app("")]),
        "and an unrelated one added": ([db()], [CACHE]),
        "a container that is removed": ([with_sidecar(app("old"))], [WEB_ALONE]),
        "a job that moves out with its claim": ([app("old")], [deployment("app"), app("old", "worker")]),
        "a claim that was never bound": ([app("pending")], [app("new")]),
        "a claim that was only read": ([app("old", readOnly=True)], [app("new")]),
        "the same folder, spelt otherwise": ([on("/srv/a/b/")], [on("/srv/a", subPath="b")]),
        "a folder that was only read": ([on("/a", server="x", readOnly=True)], [app("")]),
        "a node's own files": ([on("/var/run/docker.sock")], [on("/run/containerd")]),
        "an agent on every node": ([on("/var/lib/a", daemon_set("a"))], [on("/var/lib/b", daemon_set("a"))]),
        "a Job": ([at(job("a"), "old")], [at(job("b"), "new")]),
        "a second database resource": ([cluster("a")], [cluster("a"), cluster("b")]),
    },
)
def test_changes_that_go_through(before, after):
    assert stops(before, after) == []


@table(
    ("status", "target", "is_stopped"),
    {
        "to before the claim": ("deployed", app(""), False),
        "to a claim that is gone": ("failed", app("gone"), True),
        "to an older claim": ("deployed", app("restored"), True),
        "to an older claim, from a revision that failed": ("failed", app("restored"), False),
    },
)
def test_rollbacks(status, target, is_stopped):
    assert bool(stops([app("old")], [target], status, method=Method.ROLLBACK)) is is_stopped


def test_the_claims_of_a_stateful_set_that_goes_are_mentioned():
    decided = decision([db()], [config_map("x")])
    assert decided.data_risks == decided.warnings
    assert [each.partition(".")[0] for each in decided.warnings] == [
        f"StatefulSet db no longer uses PersistentVolumeClaim data-db-{number}" for number in (0, 1)
    ]


@table(
    ("before", "after", "name", "is_different"),
    {
        "no workload in common": ([deployment("a"), config_map("c")], [deployment("b"), config_map("c")], "new", True),
        "a fork with the same workload": ([deployment("a")], [deployment("a")], "new", False),
        "the same chart": ([deployment("a")], [deployment("b")], "ledger", False),
        "no workloads, and nothing in common": ([config_map("a")], [config_map("b")], "new", True),
        "no workloads, and the same objects": ([config_map("a")], [config_map("a")], "new", False),
        "nothing to lose": ([], [deployment("b")], "new", False),
    },
)
def test_a_different_chart_stops_only_notify(before, after, name, is_different):
    base = replace(record("deployed"), content=content(*before, chart_name="ledger"))
    more = {"live": map(owned, before), "rendering": Rendering(content(*after, chart_name=name))}
    seen = observed(base, flag="notify", **more)
    assert [each.code for each in decide(seen).obstacles] == [Code.DIFFERENT_CHART] * is_different
    assert decide(replace(seen, release=replace(seen.release, remediation=Remediation.FORCE))).obstacles == []


def test_a_folder_needs_its_secrets_as_a_claim_does():
    before = [on("/srv/db"), secret("login", password="old")]
    assert [str(each) for each in decision(before, []).protection.kept] == ["Secret login"]
    changed_password = decision(before, [before[0], secret("login", password="new")])
    assert [str(each) for each in changed_password.protection.replaced_secrets] == ["Secret login"]
