"""Helm's records of a release, and the marks that we leave on them.

Helm copies labels into later revisions, manual ones too, so each of our labels names the revision that it is about.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import Any

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Notice
from reckoner_ng.model.objects import Document, Json, Kind, ObjectRef, by_ref, dig


class Mending(Enum):
    RELABEL = auto()
    CORRECT = auto()  # Its manifest is whole, and what is wrong around it is replaced.
    REBUILD = auto()  # Its manifest is lost, and is written anew from the live objects.
    SET_ASIDE = auto()


@dataclass(frozen=True, slots=True)
class Damage:
    """What is wrong with one record, and what the record is to become."""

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


STARTED_LABEL = "reckoner-ng/started"
READY_LABEL = "reckoner-ng/ready"
ROLLBACK_LABEL = "reckoner-ng/rollback"  # Helm names the target only in a description, which a failure replaces.
FINISHED_ANNOTATION = "reckoner-ng/finished"
RETIRED_LABEL = "reckoner-ng/retired-by"  # Pods and ReplicaSets with it serve until their successors are ready.

PENDING = frozenset({"pending-install", "pending-upgrade", "pending-rollback"})
RECORD_LIMIT = 1 << 20

# Helm also calls a failed revision superseded, after a rollback from it has failed.
_FAILURE = re.compile(r'(Upgrade|Release|Rollback) ".*?" failed|Marked failed')
_ROLLBACK = re.compile(r"Rollback to ([0-9]{1,9})")


class Started(StrEnum):
    APPLY = "apply"
    UNINSTALL = "uninstall"
    UNLEASED = "unleased"  # The run has no Lease, so nobody can tell whether it is alive.

    def at(self, revision: int) -> str:
        return f"{revision}-{self}"


@dataclass(frozen=True, slots=True)
class RecordHead:
    """What a record's metadata tells, which is cheap to list."""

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
    """What a revision holds, whether it is stored or only rendered."""

    revision: int
    objects: tuple[Document, ...] = ()
    hooks: tuple[Hook, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    chart_name: str = ""
    chart_version: str = ""
    app_version: str = ""
    is_deprecated: bool = False
    server_side: bool = False
    aside: frozenset[ObjectRef] = frozenset()  # We have hidden these from Helm. `objects` still has them.

    def hooks_for(self, *events: str) -> list[Hook]:
        return [hook for hook in self.hooks if not hook.events.isdisjoint(events)]

    @property
    def documents(self) -> tuple[Document, ...]:
        return (*self.objects, *(hook.document for hook in self.hooks))

    @property
    def lasting_documents(self) -> tuple[Document, ...]:
        """Return its objects, and the hooks that may run once it is installed."""
        hooks = (hook.document for hook in self.hooks if hook.events - {"pre-install", "post-install"})
        return (*self.objects, *hooks)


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

    @property
    def has_failed(self) -> bool:
        """Tell whether Helm did not get to the end of making this revision."""
        return self.head.status in ("failed", *PENDING) or bool(_FAILURE.match(self.description))

    @property
    def rolls_back_to(self) -> int:
        """Return the revision of which a rollback has made this one a copy, or 0."""
        labelled = re.fullmatch(rf"{self.head.revision}-([0-9]{{1,9}})", self.head.labels.get(ROLLBACK_LABEL, ""))
        found = (labelled if self.has_failed else None) or _ROLLBACK.fullmatch(self.description)
        return int(found[1]) if found else 0


def rollback_label(revision: int, target: int) -> dict[str, str]:
    return {ROLLBACK_LABEL: f"{revision}-{target}"}


@dataclass(frozen=True, slots=True)
class Rendering:
    content: Content
    record_size: int = 0
    largest_files: tuple[tuple[str, int], ...] = ()
    notices: tuple[Notice, ...] = ()  # Helm gave these warnings as it rendered.
    skips_hooks: bool = False  # Helm is told to run none, so `content` leaves them out.


@dataclass(frozen=True, slots=True)
class History:
    heads: tuple[RecordHead, ...] = ()  # The oldest comes first.
    last: Record | None = None
    base: Record | None = None  # Helm upgrades from this: the deployed revision, or else the last.
    abandoned: tuple[Record, ...] = ()  # Helm compares with none of these, though they may have left objects.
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


PRE_DELETE = "pre-delete"
POST_DELETE = "post-delete"
PRE_DELETED_LABEL = "reckoner-ng/pre-deleted"
_ASIDE = "reckoner-ng/"


def with_event_aside(events: Iterable[str], aside: str = "") -> list[str]:
    """Set one event aside, and restore any other."""
    restored = (each.removeprefix(_ASIDE) for each in events)
    return [_ASIDE + each if each == aside else each for each in restored]


def has_run_pre_delete(record: Record) -> bool:
    head = record.head
    return head.status == "uninstalled" or head.labels.get(PRE_DELETED_LABEL) == str(head.revision)


def due_delete_hooks(record: Record) -> tuple[Hook, ...]:
    """Return the hooks that an uninstall has yet to run, each with only those events."""
    due = set() if has_run_pre_delete(record) else {PRE_DELETE}
    if record.head.status != "uninstalled" or record.content.hooks_for(_ASIDE + POST_DELETE):
        due.add(POST_DELETE)
    hooks = (
        replace(each, events=frozenset(due.intersection(with_event_aside(each.events))))
        for each in record.content.hooks
    )
    return tuple(each for each in hooks if each.events)


FLUX_NAME = "helm.toolkit.fluxcd.io/name"
_FLUX_NAMESPACE = "helm.toolkit.fluxcd.io/namespace"
_FLEET_BUNDLE = "fleet.cattle.io/bundle-id"
_RANCHER_REPOSITORY = "catalog.cattle.io/ui-source-repo"
HELM_CHART = Kind("helm.cattle.io", "HelmChart")
_UNMANAGED = "helmcharts.helm.cattle.io/unmanaged"


def controller_in(record: Record) -> str:
    """Name the controller of a revision. Flux labels each object, and Fleet and Rancher annotate the chart."""
    for document in record.content.objects:
        labels = dig(document.body, "metadata", "labels") if FLUX_NAME in document.text else None
        if name := dig(labels, FLUX_NAME):
            return f"Flux (HelmRelease {dig(labels, _FLUX_NAMESPACE, default='')}/{name})"
    if bundle := record.chart_annotations.get(_FLEET_BUNDLE):
        return f"Fleet (bundle {bundle})"
    if repository := record.chart_annotations.get(_RANCHER_REPOSITORY):
        return f"Rancher Apps (repository {repository})"
    return ""


def controlled_by_helm_charts(helm_charts: Iterable[Json], context: str) -> dict[ReleaseId, str]:
    """Find the releases of the controller of k3s and RKE2, which only names them after its HelmCharts."""
    found = {}
    for each in helm_charts:
        name, namespace = each["metadata"]["name"], each["metadata"]["namespace"]
        if _UNMANAGED not in dig(each, "metadata", "annotations", default={}):
            release = ReleaseId(context, dig(each, "spec", "targetNamespace") or namespace, name)
            found[release] = f"the helm-controller of k3s or RKE2 (HelmChart {namespace}/{name})"
    return found
