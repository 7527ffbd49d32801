import base64
from dataclasses import replace

from reckoner_ng.model.records import Rendering
from reckoner_ng.planner.changes import list_changes
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.observation import Method, SettingsReader, Trial
from reckoner_ng.remediation.restarts import NOTE, RESTARTED, restart_patch
from tests.support.objects import changed, claim, config_map, daemon_set, deployment, job, pod, secret, stateful_set
from tests.unit.builders import content, document, hook, observed, owned, record, table

OLD, NEW = config_map("settings", colour="blue", size="1"), config_map("settings", colour="green", size="1")
VOLUME = {"name": "files", "configMap": {"name": "settings"}}
WHOLE = {"envFrom": [{"configMapRef": {"name": "settings"}}]}


def taking(container, *, volume=None, init=None, workload=None):
    spec = {"containers": [{"name": "main", "image": "app:1", **container}], "volumes": [volume] if volume else []}
    spec["initContainers"] = [{"name": "prepare", **init}] if init else []
    return changed(workload or deployment("web"), {"spec": {"template": {"spec": spec}}})


def key(name):
    return {"env": [{"name": "X", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": name}}}]}


def mount(**how):
    return {"volumeMounts": [{"name": "files", "mountPath": "/etc/app", **how}]}


def annotated(body, **annotations):
    return changed(body, {"metadata": {"annotations": annotations}})


def live(body, version="7"):
    return changed(owned(body), {"metadata": {"uid": body["metadata"]["name"], "resourceVersion": version}})


WEB = taking(WHOLE)


def upgrade(workload=WEB, before=OLD, after=NEW, *, now=None, wanted=None, **more):
    stored = record("deployed", *filter(None, [before, workload]))
    present = [live(each) for each in (now or before, workload) if each]
    return observed(stored, wanted=filter(None, [after, wanted or workload]), live=present, **more)


def restarted(seen):
    return {str(each.ref): [*map(str, each.sources)] for each in decide(seen).expected_restarts}


@table(
    "workload, is_restarted",
    {
        "envFrom": (WEB, True),
        "the key that changes": (taking(key("colour")), True),
        "another key": (taking(key("size")), False),
        "a subPath of the key that changes": (taking(mount(subPath="colour"), volume=VOLUME), True),
        "a subPath of another key": (taking(mount(subPath="size"), volume=VOLUME), False),
        "a whole volume": (taking(mount(), volume=VOLUME), False),
        "a volume that only an init container reads": (taking({}, volume=VOLUME, init=mount()), True),
        "a volume that the server mounts too": (taking(mount(), volume=VOLUME, init=mount()), False),
        "a volume that nothing mounts": (taking({}, volume=VOLUME), False),
        "an init container's environment": (taking({}, init=WHOLE), True),
        "a StatefulSet": (taking(WHOLE, workload=stateful_set("web")), True),
        "a DaemonSet": (taking(WHOLE, workload=daemon_set("web")), True),
        "a Job": (taking(WHOLE, workload=job("web")), False),
        "no replicas": (taking(WHOLE, workload=deployment("web", replicas=0)), False),
    },
)
def test_how_a_workload_takes_a_change(workload, is_restarted):
    assert restarted(upgrade(workload)) == ({f"{workload['kind']} web": ["ConfigMap settings"]} if is_restarted else {})


@table(
    "on_workload, on_source, is_restarted",
    {
        "auto": ({"reloader.stakater.com/auto": "true"}, {}, False),
        "auto, switched off": ({"reloader.stakater.com/auto": "false"}, {}, True),
        "auto, for Secrets only": ({"secret.reloader.stakater.com/auto": "true"}, {}, True),
        "by name": ({"configmap.reloader.stakater.com/reload": "other, settings"}, {}, False),
        "by pattern": ({"configmap.reloader.stakater.com/reload": "(,set.*"}, {}, False),
        "by another name": ({"configmap.reloader.stakater.com/reload": "set"}, {}, True),
        "a search that matches": (
            {"reloader.stakater.com/search": "true"},
            {"reloader.stakater.com/match": "true"},
            False,
        ),
        "a search that does not": ({"reloader.stakater.com/search": "true"}, {}, True),
        "an ignored source": ({"reloader.stakater.com/auto": "true"}, {"reloader.stakater.com/ignore": "true"}, True),
        "an excluded source": (
            {"reloader.stakater.com/auto": "true", "configmaps.exclude.reloader.stakater.com/reload": "settings"},
            {},
            True,
        ),
        "Wave": ({"wave.pusher.com/update-on-config-change": "true"}, {}, False),
    },
)
def test_a_reloader_is_left_the_sources_that_it_covers(on_workload, on_source, is_restarted):
    assert bool(restarted(upgrade(annotated(WEB, **on_workload), after=annotated(NEW, **on_source)))) is is_restarted


OPTIONAL = taking({"envFrom": [{"configMapRef": {"name": "settings", "optional": True}}]})
CHECKSUM = changed(WEB, {"spec": {"template": {"metadata": {"annotations": {"checksum": "new"}}}}})
FILLED_IN = changed(OLD, {"data": {"colour": "from-a-webhook"}})


@table(
    "seen, is_restarted",
    {
        "only its labels change": (upgrade(after=changed(OLD, {"metadata": {"labels": {"chart": "2"}}})), False),
        "a key is removed": (upgrade(after=config_map("settings", colour="blue")), True),
        "someone has added a key": (upgrade(after=OLD, now=changed(OLD, {"data": {"extra": "1"}})), False),
        "an edit by hand is taken back": (upgrade(after=OLD, now=NEW), True),
        "a webhook fills it in again": (upgrade(after=OLD, now=FILLED_IN, trials=[(OLD, Trial(FILLED_IN))]), False),
        "the chart has a checksum": (upgrade(wanted=CHECKSUM), False),
        "the template is only spelt anew": (upgrade(wanted=CHECKSUM, trials=[(WEB, Trial(WEB))]), True),
        "an optional source appears": (upgrade(OPTIONAL, before=None), True),
        "an optional source goes": (upgrade(OPTIONAL, after=None), True),
        "a required source appears": (upgrade(before=None), False),
        "a required source goes": (upgrade(after=None), False),
        "the source is a hook": (upgrade(before=None, after=None, now=OLD, hooks=[hook(NEW, "pre-upgrade")]), True),
        "a hook of another event": (upgrade(before=None, after=None, now=OLD, hooks=[hook(NEW, "pre-install")]), False),
        "an immutable volume": (upgrade(taking(mount(), volume=VOLUME), {**OLD, "immutable": True}), True),
        "a rollback": (upgrade(method=Method.ROLLBACK), True),
        "it is switched off": (upgrade(settings={"restart_on_change": False}), False),
    },
)
def test_what_counts_as_a_change(seen, is_restarted):
    assert bool(restarted(seen)) is is_restarted


def test_a_secret_is_compared_by_its_contents_and_its_note_holds_none_of_them():
    web = taking({"envFrom": [{"secretRef": {"name": "login"}}]})
    stored = {**secret("login"), "data": {"password": base64.b64encode(b"first").decode()}}
    assert restarted(upgrade(web, stored, secret("login", password="first"))) == {}
    [restart] = decide(upgrade(web, stored, secret("login", password="second"))).restarts
    assert restart.note == '{"Secret/login": "7"}'


@table(
    "old, new, values, has_data, is_restarted",
    {
        "a generated password, and data": ("k3JdP0qLzA", "Wm81xTbe4R", {}, True, False),
        "the same inside an address": ("pg://app:k3JdP0qLzA@db", "pg://app:Wm81xTbe4R@db", {}, True, False),
        "a generated password, and no data": ("k3JdP0qLzA", "Wm81xTbe4R", {}, False, True),
        "the user has chosen it": ("k3JdP0qLzA", "Wm81xTbe4R", {"auth": {"password": "Wm81xTbe4R"}}, True, True),
        "an ordinary setting": ("level=debug", "level=error", {}, True, True),
    },
)
def test_no_restart_hands_out_a_password_that_the_data_does_not_know(old, new, values, has_data, is_restarted):
    db = taking({"envFrom": [{"secretRef": {"name": "login"}}]})
    data, before = [claim("data")] * has_data, secret("login", password=old)
    rendering = Rendering(content(secret("login", password=new), db, *data, values=values))
    seen = observed(record("deployed", before, db, *data), rendering=rendering, live=map(live, [before, db, *data]))
    assert bool(restarted(seen)) is is_restarted
    assert any("makes up a new password" in each for each in decide(seen).warnings) is not is_restarted


@table(
    "note, sources",
    {
        "the source was written since": ('{"ConfigMap/settings": "6"}', ["ConfigMap settings"]),
        "Helm never got to it": ('{"ConfigMap/settings": "7"}', []),
        "the note is no JSON": ("{", []),
        "the note is no map": ("[1]", []),
    },
)
def test_a_note_that_was_left_is_acted_on_or_removed(note, sources):
    [restart] = decide(upgrade(annotated(WEB, **{NOTE: note}), NEW, NEW)).restarts
    assert [*map(str, restart.sources)] == sources


def test_a_source_that_a_failed_revision_wrote_still_calls_for_a_restart():
    records = record("deployed", OLD, WEB, revision=1), record("failed", NEW, WEB, revision=2)
    assert restarted(observed(*records, wanted=[NEW, WEB], live=[live(NEW), live(WEB)]))


@table(
    "workload, why",
    {
        "a bare pod": (changed(pod("web"), {"spec": WEB["spec"]["template"]["spec"]}), "a Pod cannot be rolled"),
        "paused": (changed(WEB, {"spec": {"paused": True}}), "its chart pauses it"),
        "OnDelete": (
            changed(taking(WHOLE, workload=daemon_set("web")), {"spec": {"updateStrategy": {"type": "OnDelete"}}}),
            "its update strategy is OnDelete",
        ),
    },
)
def test_what_cannot_be_rolled_is_named(workload, why):
    decision = decide(upgrade(workload))
    warning = f"{workload['kind']} web keeps the old ConfigMap settings until its pods are replaced: {why}."
    assert (decision.restarts, decision.warnings) == ((), (warning,))


def test_the_plan_lists_a_workload_whose_manifest_is_the_same():
    seen = upgrade()
    changes = {each.object: each.impacts for each in list_changes(seen, decide(seen))}
    assert changes == {"ConfigMap settings": (), "Deployment web": ("restarts-pods",)}


def test_the_stamp_goes_where_helm_leaves_it():
    def stamped(metadata):
        body = changed(WEB, {"spec": {"template": {"metadata": metadata}}})
        return restart_patch(document(body), "1")["spec"]["template"]["metadata"]

    assert stamped({}) == {"annotations": {RESTARTED: "1"}}
    assert stamped({"annotations": None}) == {"labels": {RESTARTED: "1"}}


def beside(workload, before=OLD, after=NEW, *, is_selected=True):
    seen = upgrade(None, before, after)
    other = seen.release.id._replace(name="other")
    return replace(seen, readers={document(workload).ref: SettingsReader(live(workload), other, is_selected)})


@table(
    "seen, is_noted, is_expected, warning",
    {
        "it takes the key": (beside(WEB), True, True, ""),
        "it takes another key": (beside(taking(key("size"))), False, False, ""),
        "its release is not selected": (beside(WEB, is_selected=False), True, False, "until you update"),
        "it is paused": (beside(changed(WEB, {"spec": {"paused": True}})), False, False, "pauses it"),
        "its data may expect the old password": (
            beside(
                taking({"envFrom": [{"secretRef": {"name": "login"}}]}),
                secret("login", password="Zk39dLq0Pa"),
                secret("login", password="b7TmW2xR8c"),
            ),
            False,
            False,
            "makes up a new password",
        ),
    },
)
def test_a_workload_of_another_release(seen, is_noted, is_expected, warning):
    decision = decide(seen)
    assert [each.key != NOTE for each in decision.restarts] == [True] * is_noted
    assert bool(decision.expected_restarts) == is_expected
    assert [warning in each for each in decision.warnings] == [True] * bool(warning)
