from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.merging.experiments import Correction, FixedFields
from reckoner_ng.remediation.merging.losses import Loss
from reckoner_ng.remediation.merging.managers import Field
from reckoner_ng.remediation.observation import Conflict, Method, Trial
from tests.support.objects import claim, config_map, deployment
from tests.unit.builders import observed, owned, record, table

WEB, DATA, SETTINGS = deployment("web"), claim("data"), config_map("settings")
FIELD = Field(("spec", "field"), ("helm",))
DEFAULT = Trial(rejected="no", correction=Correction((FIELD,), (), {}))
EDIT = Trial(rejected="no", correction=Correction((FIELD._replace(managers=("kubectl",)),), (), {}))
DROPPED = Trial(immutable="no", fixed=FixedFields((FIELD,), (), old_stand_in=DATA))
GROWN = Trial(immutable="no", fixed=FixedFields((), (FIELD,), new_stand_in=DATA))
ROLLBACK = {"method": Method.ROLLBACK}


def outcome(body, trial, flag, **more):
    seen = observed(
        record("deployed", body), flag=flag, wanted=[body], live=[owned(body)], trials=[(body, trial)], **more
    )
    decision = decide(seen)
    return [each.code for each in decision.findings], [each.step.action for each in decision.repairs]


@table(
    "body, trial, more, code, notify, force",
    {
        "a default is in the way": (WEB, DEFAULT, {}, "unmergeable", [], ["set-right"]),
        "of a rollback": (WEB, DEFAULT, ROLLBACK, "unmergeable", ["set-right"], ["set-right"]),
        "someone's edit is in the way of a rollback": (WEB, EDIT, ROLLBACK, "unmergeable", [], ["set-right"]),
        "Helm loses a field": (WEB, Trial(loss=Loss((FIELD.path,))), {}, "unmergeable", ["put-back"], ["put-back"]),
        "the chart drops a claim's fixed field": (DATA, DROPPED, {}, "unmergeable", [], ["keep-fields"]),
        "a rollback drops it": (DATA, DROPPED, ROLLBACK, "unmergeable", ["keep-fields"], ["keep-fields"]),
        "a rollback would shrink a claim": (DATA, GROWN, ROLLBACK, "unmergeable", ["keep-fields"], ["keep-fields"]),
        "the sql driver's records stay as they are": (DATA, DROPPED, {"sql": True}, "unmergeable", [], []),
        "what can be recreated is": (WEB, DROPPED, {}, "immutable-field", [], ["recreate"]),
        "a rollback never keeps the new settings": (SETTINGS, GROWN, ROLLBACK, "immutable-field", [], ["recreate"]),
    },
)
def test_what_each_flag_does(body, trial, more, code, notify, force):
    assert outcome(body, trial, "notify", **more) == ([code], notify)
    assert outcome(body, trial, "force", **more) == ([code], force)


def test_a_conflict_in_the_same_object_is_foreseen_too():
    trial = Trial(rejected="no", correction=EDIT.correction, conflicts=(Conflict(".spec.replicas", "kubectl"),))
    assert outcome(WEB, trial, "force") == (["unmergeable", "field-conflict"], ["set-right", "take-fields"])
