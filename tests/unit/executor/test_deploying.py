"""What a deployment does in each situation, from its observation to the call of Helm, with no cluster."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.model.chart import Chart
from reckoner_ng.model.records import FINISHED_ANNOTATION, READY_LABEL, RecordHead
from reckoner_ng.model.report import Code
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.faults.stuck_records import choose_method
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.helm_calls import explains, helm_call, is_as_finished, is_worth_another_try
from reckoner_ng.remediation.observation import Trial
from tests.support.objects import claim, config_map, deployment, widget
from tests.unit.builders import observed, owned, record, table

CHART = Chart(Path("/charts/app"), "app", "1.0.0", "digest")
WEB, SETTINGS, DATA = deployment("web"), config_map("settings"), claim("data")
IMMUTABLE = Trial(immutable="spec.selector: field is immutable")


class Does(NamedTuple):
    helm: str = ""  # It is empty if the deployment stops before Helm.
    repairs: tuple[str, ...] = ()
    keeps: tuple[str, ...] = ()
    stops_for: tuple[str, ...] = ()
    waits: bool = False
    guards_data: bool = False


def does(seen):
    seen = replace(seen, method=choose_method(seen))
    decision = decide(seen)
    if decision.obstacles:
        return Does(stops_for=tuple(each.code for each in decision.obstacles))
    if decision.awaited:
        return Does(waits=True)
    call = helm_call(seen, CHART, None, manages_crds=False, validates=True)
    repairs = tuple(each.step.action for each in decision.repairs)
    kept = tuple(ref.name for ref in decision.kept)
    return Does(call.method.name.lower(), repairs, kept, guards_data=call.guards_data)


def running(status, *bodies, flag, age=7200, **more):
    """A release whose objects exist, and whose chart has only the Deployment."""
    last = record(status, *bodies, age=age)
    return observed(last, **{"flag": flag, "wanted": [WEB], "live": list(map(owned, bodies)), **more})


@table(
    ("seen", "expected"),
    {
        "a new release is installed": (observed(wanted=[WEB]), Does("install")),
        "a deployed release is upgraded": (running("deployed", WEB, flag="notify"), Does("upgrade")),
        "a failed release is upgraded": (running("failed", WEB, flag="notify"), Does("upgrade")),
        "a history that was kept is continued": (observed(record("uninstalled"), wanted=[WEB]), Does("install_again")),
        "a fresh operation of someone else is waited for": (
            running("pending-upgrade", WEB, flag="purge", age=5),
            Does(waits=True),
        ),
        "notify stops at a dead operation": (
            running("pending-upgrade", WEB, flag="notify"),
            Does(stops_for=("stale-pending",)),
        ),
        "force gets past a dead operation in place": (
            running("pending-upgrade", WEB, flag="force"),
            Does("upgrade", repairs=("mark-failed",)),
        ),
        "purge reinstalls a stuck release, and keeps its claim": (
            running("uninstalling", WEB, DATA, flag="purge"),
            Does("reinstall", repairs=("purge",), keeps=("data",), guards_data=True),
        ),
        "purge leaves a healthy release installed": (running("deployed", WEB, flag="purge"), Does("upgrade")),
        "a claim that leaves the chart is kept": (
            running("deployed", WEB, DATA, flag="force"),
            Does("upgrade", keeps=("data",)),
        ),
        "a claim goes where data may be lost": (
            running("deployed", WEB, DATA, flag="force", settings={"allow_data_loss": True}),
            Does("upgrade"),
        ),
        "an install that finds its claim again must not be undone by Helm": (
            observed(wanted=[WEB, DATA], live=[owned(DATA)]),
            Does("install", guards_data=True),
        ),
        "notify stops at an object without an owner": (
            observed(flag="notify", wanted=[SETTINGS], live=[SETTINGS]),
            Does(stops_for=("unowned-object",)),
        ),
        "force adopts it": (observed(wanted=[SETTINGS], live=[SETTINGS]), Does("install", repairs=("adopt",))),
        "no flag takes another release's object": (
            observed(flag="purge", wanted=[SETTINGS], live=[owned(SETTINGS, by="other")]),
            Does(stops_for=("owned-by-another-release",)),
        ),
        "force makes anew what cannot change": (
            running("deployed", WEB, flag="force", trials=[(WEB, IMMUTABLE)]),
            Does("upgrade", repairs=("recreate",)),
        ),
        "nothing is repaired if the server would refuse the result": (
            running("pending-upgrade", WEB, flag="force", trials=[(WEB, Trial(rejected="it is invalid"))]),
            Does(stops_for=("rejected",)),
        ),
    },
)
def test_a_deployment(seen, expected):
    assert does(seen) == expected


@table(
    ("is_inspected", "manages_crds", "validates", "flags"),
    {
        "we have written the CRDs": (True, True, True, ("--skip-crds",)),
        "a first install leaves them to Helm": (False, True, True, ()),
        "the release skips them": (False, False, True, ("--skip-crds",)),
        "the server validates": (False, True, False, ("--disable-openapi-validation",)),
    },
)
def test_helms_flags(is_inspected, manages_crds, validates, flags):
    seen = observed() if is_inspected else observed(rendering=None)
    chart = replace(CHART, has_crds=True)
    assert helm_call(seen, chart, None, manages_crds=manages_crds, validates=validates).flags == flags


@table("limit, is_lifted", {"far off": (10, True), "just room": (4, True), "near": (3, False), "none": (0, False)})
def test_helm_counts_the_records_only_if_it_may_have_to_drop_one(limit, is_lifted):
    seen = observed(record("superseded", revision=2), record("deployed"))
    flags = helm_call(seen, CHART, None, limit, manages_crds=False, validates=True).flags
    assert ("--history-max=0" in flags) == is_lifted


@table(
    "labels, annotations, live, is_finished",
    {
        "finished": ({READY_LABEL: "3"}, {FINISHED_ANNOTATION: "{}"}, [deployment("web")], True),
        "its run was killed": ({}, {}, [deployment("web")], False),
        "never seen ready": ({}, {FINISHED_ANNOTATION: "{}"}, [deployment("web")], False),
        "a later run has deleted the workload": ({READY_LABEL: "3"}, {FINISHED_ANNOTATION: "{}"}, [], False),
    },
)
def test_when_no_pod_can_be_left_from_a_repair(labels, annotations, live, is_finished):
    last = record("deployed", deployment("web"), labels=labels)
    last = replace(last, head=replace(last.head, annotations=annotations))
    assert is_as_finished(observed(last, live=live)) == is_finished


def test_the_history_has_room_for_the_good_revision_the_new_one_and_a_rollback():
    seen = observed(record("superseded", revision=2), record("deployed", revision=4))
    assert helm_call(seen, CHART, RecordHead(2, "superseded"), manages_crds=False, validates=True).history == 5


@table(
    ("error", "found", "is_explained"),
    {
        "Helm names the fault": ("spec.selector: field is immutable", Code.IMMUTABLE_FIELD, True),
        "Helm names another": ("post-upgrade hooks failed", Code.IMMUTABLE_FIELD, False),
        "a damaged record fails in any words": ("illegal base64 data", Code.DAMAGED_RECORD, True),
    },
)
def test_after_a_failure_only_its_cause_is_repaired(error, found, is_explained):
    assert explains(error, [Finding(found, "")]) is is_explained


@table(
    ("error", "group", "expected"),
    {
        "the kind is listed by now": ('no matches for kind "Widget"', "example.com", True),
        "nothing defines the kind": ('no matches for kind "Widget"', "other.example.com", False),
        "another failure": ("post-install hooks failed", "example.com", False),
    },
)
def test_helm_runs_again_if_it_was_only_too_early_for_a_kind(error, group, expected):
    assert is_worth_another_try(error, observed(wanted=[widget(group, "w")])) is expected
