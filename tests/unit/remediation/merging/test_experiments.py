from reckoner_ng.model.objects import dig
from reckoner_ng.remediation.merging.experiments import find_correction, find_fixed_fields, without_keyless_entries
from reckoner_ng.remediation.merging.update import Update
from tests.support.merges import MAIN, dry_run_of, managed, patched, with_container
from tests.support.objects import changed, claim, deployment, service

SIDECAR = {"name": "agent", "image": "agent:1"}
BOUND = changed(claim("data"), {"spec": {"volumeName": "pv-1"}})


def main_of(body):
    return body["spec"]["template"]["spec"]["containers"][0]


def test_only_the_field_in_the_way_is_written_and_its_manager_is_named():
    token = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
    other = {"name": "OTHER", "value": "y"}
    live = with_container(SIDECAR, env=[{"name": "TOKEN", "value": "x"}, other])
    live = managed(live, "kubectl-set", (*MAIN, "env", {"name": "TOKEN"}, "value"))
    dry_run = dry_run_of(
        live,
        refuses=lambda body: any({"value", "valueFrom"} <= each.keys() for each in main_of(body)["env"]),
        field="spec.template.spec.containers[0].env[0].valueFrom",
    )
    correction = find_correction(Update(with_container(), with_container(image="app:2", env=[token]), live), dry_run)
    assert list(map(str, correction.in_the_way)) == [
        "spec.template.spec.containers[main].env[TOKEN].value (set by kubectl-set)"
    ]
    assert patched(live, correction.patch)["spec"] == with_container(SIDECAR, env=[token, other])["spec"]


def test_a_default_that_would_come_back_is_written_with_its_neighbours():
    def with_defaults(body):
        is_rolling = body["spec"]["strategy"]["type"] == "RollingUpdate"
        return changed(body, {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 1}}}}) if is_rolling else body

    def is_mixed(body):
        return body["spec"]["strategy"]["type"] == "Recreate" and "rollingUpdate" in body["spec"]["strategy"]

    live = with_defaults(changed(deployment("web"), {"spec": {"strategy": {"type": "RollingUpdate"}}}))
    after = changed(deployment("web", "app:2"), {"spec": {"strategy": {"type": "Recreate"}}})
    dry_run = dry_run_of(live, refuses=is_mixed, admits=with_defaults)
    correction = find_correction(Update(deployment("web"), after, live, server_side=True), dry_run)
    assert list(map(str, correction.in_the_way)) == ["spec.strategy.rollingUpdate (set by the API server)"]
    assert correction.patch["spec"] == {"strategy": {"type": "Recreate", "rollingUpdate": None}}


def test_of_someones_map_only_the_entry_in_the_way_goes():
    live = with_container(resources={"limits": {"cpu": 1, "memory": 1}})

    def asks_too_much(body):
        resources = main_of(body)["resources"]
        return dig(resources, "requests", "cpu", default=0) > dig(resources, "limits", "cpu", default=9)

    update = Update(with_container(), with_container(resources={"requests": {"cpu": 2}}), live)
    correction = find_correction(update, dry_run_of(live, refuses=asks_too_much))
    assert main_of(patched(live, correction.patch))["resources"] == {"limits": {"memory": 1}}


def test_there_is_no_correction_for_what_the_manifest_itself_gets_wrong():
    live = with_container(SIDECAR)
    update = Update(with_container(), with_container(image="bad"), live)
    assert find_correction(update, dry_run_of(live, refuses=lambda body: main_of(body)["image"] == "bad")) is None


def test_helm_is_kept_from_deleting_both_ports_of_one_number():
    def with_ports(*protocols):
        return changed(service("dns"), {"spec": {"ports": [{"port": 53, "protocol": each} for each in protocols]}})

    both = with_ports("TCP", "UDP")
    correction = find_correction(Update(both, with_ports("UDP"), both), dry_run_of(both))
    assert patched(both, correction.patch) == correction.stand_in == with_ports("UDP")


def test_an_entry_without_its_key_is_removed():
    def pulling(*entries):
        return changed(deployment("web"), {"spec": {"template": {"spec": {"imagePullSecrets": list(entries)}}}})

    live, manifest = pulling({}, {"name": "a"}), pulling({"name": ""}, {"name": "a"})
    correction = without_keyless_entries(Update(manifest, manifest, live), dry_run_of(live))
    assert (patched(live, correction.patch), correction.stand_in) == (pulling({"name": "a"}), None)


def test_only_the_dropped_field_that_is_fixed_is_kept():
    before = changed(BOUND, {"metadata": {"labels": {"a": "b"}}})
    dry_run = dry_run_of(before, refuses=lambda body: body["spec"] != BOUND["spec"])
    fixed = find_fixed_fields(Update(before, claim("data"), before), dry_run, may_keep_values=False)
    assert [each.name for each in fixed.dropped] == ["spec.volumeName"]
    assert fixed.old_stand_in == changed(claim("data"), {"metadata": {"labels": {"a": "b"}}})


def test_an_apply_drops_what_helm_alone_owns():
    live = managed(BOUND, "helm", ("spec", "volumeName"), operation="Apply")
    dry_run = dry_run_of(live, refuses=lambda body: body["spec"] != BOUND["spec"])
    update = Update(claim("data"), claim("data"), live, server_side=True)
    fixed = find_fixed_fields(update, dry_run, may_keep_values=False)
    assert ([each.name for each in fixed.dropped], fixed.old_stand_in) == (["spec.volumeName"], None)


def test_a_value_that_the_manifest_names_is_kept_only_on_request():
    grown = claim("data", "2Gi")
    update, dry_run = Update(grown, claim("data"), grown), dry_run_of(grown, refuses=lambda body: body != grown)
    assert find_fixed_fields(update, dry_run, may_keep_values=False) is None
    assert find_fixed_fields(update, dry_run, may_keep_values=True).new_stand_in == grown
