"""A damaged record is one that Helm cannot read, cannot see, or would take for something that it is not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json, ObjectRef


class Mending(Enum):
    RELABEL = auto()
    CORRECT = auto()  # Its manifest is whole, and what is wrong around it is replaced.
    REBUILD = auto()  # Its manifest is lost, and is written anew from the live objects.
    SET_ASIDE = auto()


@dataclass(frozen=True, slots=True)
class Damage:
    """This says what is wrong with one record, and what the record is to become."""

    ref: ObjectRef
    revision: int
    problem: str
    mending: Mending
    is_in_the_way: bool  # Helm would fail on it, or upgrade from the wrong revision.
    resource_version: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    payload: Json | None = field(default=None, repr=False)  # None leaves it as it is.
    has_lost_values: bool = False


class DamagedRecordError(ReckonerError):
    def __init__(self, ref: ObjectRef, problem: str) -> None:
        super().__init__(
            f"The record {ref.with_namespace} is damaged: {problem}. "
            "To repair it, deploy its release with --remediation force."
        )
