"""A saved plan holds what must stay the same between a review and its deployment: no values, and no secrets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from reckoner_ng.model.chart import Pin
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.records import RecordHead
from reckoner_ng.model.report import Action
from reckoner_ng.planner.plan import ReleasePlan

FORMAT = 2
PLAN_LABEL = "reckoner-ng/plan"
CURE = "Make a new plan with `reckoner-ng plan --out`, and review it."


class SavedRecord(NamedTuple):
    revision: int
    status: str
    uid: str

    @classmethod
    def of(cls, head: RecordHead | None) -> "SavedRecord | None":
        return cls(head.revision, head.status, head.uid) if head else None


class SavedCluster(NamedTuple):
    server: str
    id: str  # It is empty if the user may not read it.


class SavedRepair(NamedTuple):
    action: str
    object: str


@dataclass(frozen=True, slots=True)
class SavedRelease:
    action: Action
    repairs: tuple[SavedRepair, ...]
    record: SavedRecord | None  # This is the last one, when the plan was made.
    pin: Pin
    inputs: Mapping[str, str]  # These are salted digests, by the name of each input.
    key_from: str = ""  # The uid of this namespace goes into them, so that the file alone confirms no guess.


@dataclass(frozen=True, slots=True)
class SavedPlan:
    path: str  # It is spelt as the user gave it, and is not stored.
    id: str  # It is random. It salts the digests, and its start labels the revisions that the plan makes.
    course: str
    flags: Mapping[str, Any]  # The keys are the names of the command line's parameters.
    inputs: Mapping[str, str]  # These are of the course's top level.
    clusters: Mapping[str, SavedCluster]  # The keys are the contexts as the course names them.
    releases: Mapping[ReleaseId, SavedRelease]
    prunes: Mapping[ReleaseId, SavedRecord]
    format: int = FORMAT

    def label_at(self, revision: int) -> str:
        """Return the plan's label. It names its revision, since Helm copies labels into later ones."""
        return f"{revision}-{self.id[:16]}"

    def made(self, head: RecordHead | None) -> bool:
        return head is not None and head.labels.get(PLAN_LABEL) == self.label_at(head.revision)


def repairs_of(plan: ReleasePlan) -> tuple[SavedRepair, ...]:
    repairs = {SavedRepair(each.step.action, str(each.finding.ref or "")) for each in plan.decision.repairs}
    return tuple(sorted(repairs))
