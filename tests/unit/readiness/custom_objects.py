"""Custom resources at generation 2, and their verdicts."""

from reckoner_ng.model.objects import Kind, ObjectRef
from reckoner_ng.readiness.rules import judge
from reckoner_ng.readiness.verdict import State, Surroundings, Tracked

READY, UNVERIFIED, WAITING, FAILED = State.READY, State.UNREPORTED, State.WAITING, State.FAILED


def verdict(kind, status, spec=None, annotations=None):
    """`kind` is GROUP/KIND."""
    kind = Kind(*kind.split("/"))
    metadata = {"namespace": "shop", "generation": 2, "annotations": annotations}
    body = {"kind": kind.name, "metadata": metadata, "spec": spec, "status": status}
    return judge(Tracked(ObjectRef(kind, "shop", "x")), body, Surroundings(has_status=True))


def conditions(at=None, **statuses):
    """Each status is `True` or `False/Reason`. `at` is the generation that they are about."""
    listed = []
    for name, text in statuses.items():
        status, _, reason = text.partition("/")
        listed.append({"type": name, "status": status, "reason": reason} | ({"observedGeneration": at} if at else {}))
    return {"conditions": listed}


def history(*parts):
    return {"conditions": [each for part in parts for each in part["conditions"]]}
