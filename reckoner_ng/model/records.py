"""These types describe Helm's records of a release, and the marks that we leave on them.

Helm copies labels into later revisions, manual ones too, so each of our labels names the revision that it is about.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from reckoner_ng.model.damage import Damage
from reckoner_ng.model.objects import Document, by_ref

STARTED_LABEL = "reckoner-ng/started"
READY_LABEL = "reckoner-ng/ready"
FINISHED_ANNOTATION = "reckoner-ng/finished"
RETIRED_LABEL = "reckoner-ng/retired-by"  # Pods and ReplicaSets with it serve until their successors are ready.

PENDING = frozenset({"pending-install", "pending-upgrade", "pending-rollback"})
RECORD_LIMIT = 1 << 20


class Started(StrEnum):
    APPLY = "apply"
    UNINSTALL = "uninstall"
    UNLEASED = "unleased"  # The run has no Lease, so nobody can tell whether it is alive.

    def at(self, revision: int) -> str:
        return f"{revision}-{self}"


@dataclass(frozen=True, slots=True)
class RecordHead:
    """A head is what a record's metadata tells, which is cheap to list."""

    revision: int
    status: str
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    uid: str = ""  # A release that is installed afresh uses the same revisions again.
    is_suspect: bool = False  # Its labels are off, or something other than Helm has written its data.
    resource_version: str = field(default="", compare=False)

    def is_same_record(self, other: "RecordHead | None") -> bool:
        return other is not None and (self.revision, self.uid) == (other.revision, other.uid)

    @property
    def started(self) -> Started | None:
        operation = self.labels.get(STARTED_LABEL, "").partition(".")[0]  # A run without a Lease signs after a dot.
        return next((each for each in Started if operation == each.at(self.revision)), None)

    @property
    def was_seen_ready(self) -> bool:
        return self.labels.get(READY_LABEL) == str(self.revision)

    @property
    def is_unfinished(self) -> bool:
        return self.status in PENDING or self.status == "uninstalling"


@dataclass(frozen=True, slots=True)
class Hook:
    document: Document
    events: frozenset[str]
    delete_policies: frozenset[str]
    phase: str = ""  # This says how its last run ended.

    @property
    def is_replaced_by_helm(self) -> bool:
        return not self.delete_policies or "before-hook-creation" in self.delete_policies


@dataclass(frozen=True, slots=True)
class Content:
    """This is what a revision holds, whether it is stored or only rendered."""

    revision: int
    objects: tuple[Document, ...] = ()
    hooks: tuple[Hook, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    chart_name: str = ""
    chart_version: str = ""
    server_side: bool = False
    has_objects_aside: bool = False  # Our uninstall hid some from Helm. `objects` still has them.

    def hooks_for(self, *events: str) -> list[Hook]:
        return [hook for hook in self.hooks if not hook.events.isdisjoint(events)]

    @property
    def documents(self) -> tuple[Document, ...]:
        return (*self.objects, *(hook.document for hook in self.hooks))


@dataclass(frozen=True, slots=True)
class Record:
    head: RecordHead
    content: Content
    description: str = ""
    touched_at: float = 0
    resource_version: str = ""
    size: int = 0  # These bytes count against RECORD_LIMIT.
    chart_annotations: Mapping[str, Any] = field(default_factory=dict)
    target_namespace: str = ""  # It is set only if the release is in another namespace than its records.


@dataclass(frozen=True, slots=True)
class Rendering:
    content: Content
    record_size: int = 0
    largest_files: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True, slots=True)
class History:
    heads: tuple[RecordHead, ...] = ()  # The oldest comes first.
    last: Record | None = None
    base: Record | None = None  # Helm upgrades from this: the deployed revision, or else the last.
    abandoned: tuple[Record, ...] = ()  # These failed since the last ready one, and may have left objects.
    writable: bool = True
    before_unfinished: Record | None = None  # If our run that deployed the last revision never ended, it replaced this.
    damaged: tuple[Damage, ...] = ()  # The other fields show the history as it will be once these are mended.

    @property
    def head(self) -> RecordHead | None:
        return self.last.head if self.last else None

    @property
    def next_revision(self) -> int:
        return self.heads[-1].revision + 1 if self.heads else 1

    @property
    def documents(self) -> list[Document]:
        """Return every version of every object that may have been applied."""
        return [each for record in (*self.abandoned, self.last, self.base) if record for each in record.content.objects]

    @property
    def stored(self) -> tuple[Document, ...]:
        """Return every object that the release may have in the cluster, once, as the base has it if it does."""
        return tuple(by_ref(self.documents).values())
