"""What each value of `crds` does with a CRD that is missing, differs, or cannot be changed."""

from reckoner_ng.model.course import CrdPolicy
from reckoner_ng.remediation.crds.needs import need_of
from reckoner_ng.remediation.crds.rules import due_crds
from reckoner_ng.remediation.crds.state import CrdState
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.observation import Method, Trial
from tests.support.objects import changed, widget
from tests.support.schemas import TEXT, fields, strict_crd
from tests.unit.builders import document, observed, owned, record, table

GROUP = "example.com"
OLD, NEW = strict_crd(GROUP, size=TEXT), strict_crd(GROUP, size=TEXT, colour=TEXT)
STORES_BETA = changed(strict_crd(GROUP, ("v1", "v1beta1"), size=TEXT), {"status": {"storedVersions": ["v1beta1"]}})
BLUE = widget(GROUP, "w", colour="blue")
FORBIDDEN = 'User "ci" cannot patch'


def seen_with(policy, live, refusal="", **more):
    state = CrdState(document(NEW), live, refusal=refusal)
    return observed(record("deployed"), settings={"crds": CrdPolicy(policy)}, crds=(state,), **more)


@table(
    "seen, is_due, faults, warning",
    {
        "a missing one is created": (seen_with("create", None), True, [], ""),
        "the same one is left": (seen_with("upgrade", NEW), False, [], ""),
        "create warns": (seen_with("create", OLD), False, [], "Set `crds: upgrade`"),
        "upgrade applies": (seen_with("upgrade", OLD, wanted=[BLUE]), True, [], ""),
        "an object needs it": (seen_with("create", OLD, wanted=[BLUE]), False, [("outdated-crd", True)], ""),
        "another release's is left": (seen_with("upgrade", owned(OLD, by="web")), False, [], "release shop/web"),
        "even if it is needed": (
            seen_with("upgrade", owned(OLD, by="web"), wanted=[BLUE]),
            False,
            [("outdated-crd", False)],
            "",
        ),
        "a stored version stays": (seen_with("upgrade", STORES_BETA), False, [("outdated-crd", False)], ""),
        "also under force": (seen_with("create", STORES_BETA, wanted=[BLUE]), False, [("outdated-crd", False)], ""),
        "upgrade needs the right": (seen_with("upgrade", OLD, FORBIDDEN), False, [("rejected", False)], ""),
        "the default does not": (seen_with("create", None, FORBIDDEN), False, [], "cannot be created"),
        "except to install": (
            seen_with("create", None, FORBIDDEN, method=Method.INSTALL),
            False,
            [("rejected", False)],
            "",
        ),
        "the old CRD's refusal is not the chart's fault": (
            seen_with("create", OLD, wanted=[BLUE], trials=[(BLUE, Trial(rejected="not declared in schema"))]),
            False,
            [("outdated-crd", True)],
            "",
        ),
    },
)
def test_what_is_written_refused_and_said(seen, is_due, faults, warning):
    decision = decide(seen)
    assert bool(due_crds(seen)) == is_due
    assert [(each.code, each.force.step is not None) for each in decision.findings] == faults
    assert [warning in each for each in decision.warnings] == [True] * bool(warning)


def test_a_crd_that_moves_out_of_the_templates_is_kept_even_where_data_may_be_lost():
    state = CrdState(document(NEW), owned(NEW))
    seen = observed(record("deployed", NEW), live=[owned(NEW)], crds=(state,), settings={"allow_data_loss": True})
    assert (decide(seen).kept, decide(seen).warnings) == ((state.ref,), ())


def listing_of(item):
    return {"type": "array", "items": item}


def map_of(value):
    return {"type": "object", "additionalProperties": value}


A, AB = fields(a=TEXT), fields(a=TEXT, b=TEXT)
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
BAD_ENUM = 'spec.x: Unsupported value: "b"'


@table(
    "old, new, value, refusal, need",
    {
        "a new field": (A, AB, {"b": "1"}, "", "would drop spec.x.b"),
        "in a list": (listing_of(A), listing_of(AB), [{"a": "1"}, {"b": "1"}], "", "would drop spec.x[1].b"),
        "in a map": (map_of(A), map_of(AB), {"k": {"b": "1"}}, "", "would drop spec.x.k.b"),
        "newly open": (A, OPEN, {"b": "1"}, "", "would drop spec.x.b"),
        "not in use": (A, AB, {"a": "1", "b": None}, "", ""),
        "kept anyway": (OPEN, AB, {"b": "1"}, "", ""),
        "dropped by both": (A, AB, {"c": "1"}, "", ""),
        "a new value": (TEXT | {"enum": ["a"]}, TEXT, "b", BAD_ENUM, f"refuses it ({BAD_ENUM})"),
        "refused by both": (TEXT | {"enum": ["a"]}, TEXT | {"enum": ["a"], "description": "New"}, "b", BAD_ENUM, ""),
    },
)
def test_what_an_object_needs(old, new, value, refusal, need):
    live, wanted = strict_crd(GROUP, x=old), strict_crd(GROUP, x=new)
    assert need_of(document(widget(GROUP, "w", x=value)), live, wanted, refusal) == need


def test_a_version_that_is_not_served_yet_is_a_need():
    newer = strict_crd(GROUP, ("v1", "v2"))
    assert need_of(document(widget(GROUP, "w", "v2")), OLD, newer, "") == "does not serve v2"


def with_webhook(body, bundle):
    webhook = {"clientConfig": {"service": {"name": "s"}, "caBundle": bundle}}
    return changed(body, {"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})


@table(
    "live, wanted",
    {
        "defaults": (changed(NEW, {"spec": {"names": {"listKind": "L"}, "conversion": {"strategy": "None"}}}), NEW),
        "what is not stored": (OLD, strict_crd(GROUP, size=TEXT | {"nullable": False, "description": ""})),
        "an injected certificate": (with_webhook(NEW, "real"), with_webhook(NEW, "Cg==")),
        "an operator's webhook": (with_webhook(NEW, "real"), NEW),
    },
)
def test_what_is_no_difference(live, wanted):
    assert not CrdState(document(wanted), live).differs


@table(
    "spec, path, more, is_stopped",
    {
        "a field is dropped": ({"a": [{"b": False}]}, "spec.a[0].b", {}, True),
        "its key has a dot": ({"a.b": 1}, "spec.a.b", {}, True),
        "it is empty": ({"a": None}, "spec.a", {}, False),
        "it is no part of the CRD": ({}, "metadata.label", {}, False),
        "a rollback goes through": ({"a": 1}, "spec.a", {"method": Method.ROLLBACK}, False),
    },
)
def test_a_field_that_a_crd_from_elsewhere_drops(spec, path, more, is_stopped):
    body = widget(GROUP, "w", **spec)
    trial = Trial(warnings=(f'unknown field "{path}"',))
    seen = observed(record("deployed"), wanted=[body], trials=[(body, trial)], **more)
    assert [each.code for each in decide(seen).obstacles] == ["outdated-crd"] * is_stopped


@table(
    "live, is_plain",
    {
        "a field is new": (OLD, True),
        "a version is gone": (strict_crd(GROUP, ("v1", "v1beta1"), size=TEXT, colour=TEXT), True),
        "a description is another": (strict_crd(GROUP, size=TEXT, colour={**TEXT, "description": "A hue."}), True),
        "only a rule is another": (strict_crd(GROUP, size=TEXT, colour={**TEXT, "maxLength": 9}), False),
        "the server has filled in defaults": (changed(NEW, {"spec": {"conversion": {"strategy": "None"}}}), False),
    },
)
def test_which_difference_needs_no_dry_run(live, is_plain):
    assert CrdState(document(NEW), live).plainly_differs == is_plain
