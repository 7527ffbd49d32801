"""Hold all that is known of a release before a decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.course import ReleaseId, Target
from reckoner_ng.model.objects import CLAIM, Document, Json, ObjectRef, by_ref
from reckoner_ng.model.pins import Pins, TextPlace
from reckoner_ng.model.records import Content, History, Hook, Record, Rendering
from reckoner_ng.model.report import Action
from reckoner_ng.remediation.crds.state import CrdState
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.merging.additions import Additions
from reckoner_ng.remediation.merging.experiments import Correction, FixedFields
from reckoner_ng.remediation.merging.losses import Loss
from reckoner_ng.remediation.merging.trees import Path


class Method(Enum):
    INSTALL = auto()
    INSTALL_AGAIN = auto()  # It has records, of which none is live.
    UPGRADE = auto()
    REINSTALL = auto()
    ROLLBACK = auto()
    UNINSTALL = auto()

    @property
    def action(self) -> Action:
        return _ACTIONS.get(self, Action.INSTALL)

    @property
    def hook_events(self) -> tuple[str, str]:
        verb = _HOOK_VERBS.get(self, "install")
        return f"pre-{verb}", f"post-{verb}"

    @property
    def starts_from_a_manifest(self) -> bool:
        return self in (Method.UPGRADE, Method.ROLLBACK)


_ACTIONS = {Method.UPGRADE: Action.UPGRADE, Method.REINSTALL: Action.REINSTALL, Method.UNINSTALL: Action.UNINSTALL}
_HOOK_VERBS = {Method.UPGRADE: "upgrade", Method.ROLLBACK: "rollback", Method.UNINSTALL: "delete"}


class Conflict(NamedTuple):
    field: str
    manager: str

    def __str__(self) -> str:
        return f"{self.field} (from {self.manager})"


@dataclass(frozen=True, slots=True)
class Trial:
    """The API server's answer to a dry run of one object. With no fault set, the dry run passed."""

    result: Json | None = field(default=None, repr=False)  # This is the object that the write would leave.
    rejected: str = ""
    is_by_admission: bool = False  # The rejection is not by validation or RBAC.
    is_over_quota: bool = False
    lacks_key: bool = False  # Helm can make no patch, because an entry of a list has no key.
    immutable: str = ""
    conflicts: tuple[Conflict, ...] = ()
    unserved: bool = False  # Its kind is unknown, perhaps only for now.
    deferred: str = ""  # This says why there is no answer yet.
    lacks_namespace: bool = False
    is_unanswered: bool = False  # The server, or a webhook that it calls, is away.
    warnings: tuple[str, ...] = ()  # These are the server's words.
    # Further dry runs tell these.
    correction: Correction | None = None
    fixed: FixedFields | None = None
    loss: Loss | None = None
    loses_nothing: bool = False

    @property
    def is_refusal(self) -> bool:
        return bool(self.rejected or self.immutable)


@dataclass(frozen=True, slots=True)
class ObjectMove:
    """One object's move from a release to another."""

    giver: ReleaseId
    taker: ReleaseId
    before: Document | None  # This is the giver's manifest of it, if a record still has that.
    is_due: bool = False  # The observed release is to change the owner,
    written: Document | None = None  # and to write this manifest along with that.
    spared: tuple[Path, ...] = ()  # These fields of it keep their live values.
    is_put_off: bool = False  # The taker is not selected.
    has_owner: bool = True  # Otherwise it is missing, or has lost Helm's annotations.


class SettingsReader(NamedTuple):
    """A workload of another release of the course that uses a ConfigMap or Secret which may change."""

    body: Json
    release: ReleaseId
    is_selected: bool


@dataclass(frozen=True)
class Observation:
    release: Target
    now: float
    catalog: Catalog
    history: History
    method: Method = Method.INSTALL
    leases_work: bool = True
    lease_holder: str = ""  # This names another run that is alive.
    own_revision: int | None = None  # An earlier attempt in this very run made it.
    hook_seen_at: float = 0  # This run last saw a hook of the unfinished operation running then.
    rendering: Rendering | None = None
    render_error: str = ""
    live: Mapping[ObjectRef, Json] = field(default_factory=dict)  # What does not exist has no entry.
    owned_data: Mapping[ObjectRef, str] = field(default_factory=dict)  # A resource that may go owns this data.
    unseen_claims: frozenset[ObjectRef] = frozenset()  # This user may not read them, so they count as being there.
    neighbours: Mapping[ObjectRef, Json] = field(
        default_factory=dict
    )  # These are others' workloads, where that matters.
    readers: Mapping[ObjectRef, SettingsReader] = field(default_factory=dict)
    has_unseen_neighbours: bool = False  # This user may not list them all.
    pins: Pins = field(default_factory=Pins)  # `rendering` has them already, and Helm's post-renderer is to set them.
    lost_passwords: Mapping[TextPlace, str] = field(
        default_factory=dict
    )  # Each has the value to set, if that is known.
    left_to_controllers: Mapping[ObjectRef, tuple[Path, ...]] = field(
        default_factory=dict
    )  # Helm must not unset these.
    namespace_labels: Mapping[str, Json | None] = field(default_factory=dict)  # They are read with the dry runs.
    former_owners: Mapping[ObjectRef, str] = field(default_factory=dict)  # They are gone; `live` omits them.
    leaving: Mapping[ObjectRef, ObjectMove] = field(default_factory=dict)  # `live` omits these,
    arriving: Mapping[ObjectRef, ObjectMove] = field(default_factory=dict)  # and shows these as the release's.
    undecided_moves: tuple[Finding, ...] = ()
    trials: Mapping[ObjectRef, Trial] = field(default_factory=dict)
    additions: Mapping[ObjectRef, Additions] = field(default_factory=dict)  # Only --drift looks for these.
    pods: Mapping[ObjectRef, list[Json]] = field(default_factory=dict)  # Only workloads that may be stuck are here.
    scaled_by_hand: tuple[Finding, ...] = ()
    bundled_crds: tuple[Document, ...] = ()  # These are about to be written, from the chart's `crds/`.
    crds: tuple[CrdState, ...] = ()  # These are all that it has there, unless the release skips them.
    may_render_later: bool = False  # The chart refuses to render, perhaps only because its CRDs are missing.
    takes_ownership: bool = False  # The user's helm_args say --take-ownership.
    takes_fields: bool = False  # They say --force-conflicts.
    replaces_objects: bool = False  # They say Helm's own --force.

    def name_of(self, ref: ObjectRef) -> str:
        return ref.seen_from(self.release.id.namespace)

    @property
    def wanted(self) -> Content:
        return self.rendering.content if self.rendering else Content(0)

    @property
    def base(self) -> Record | None:
        """Return the record whose manifest Helm will compare with the new one."""
        if self.method is Method.UPGRADE:
            return self.history.base
        return self.history.last if self.method in (Method.ROLLBACK, Method.UNINSTALL) else None

    @property
    def due_hooks(self) -> Sequence[Hook]:
        """Return the chart's hooks that this method runs."""
        return self.wanted.hooks_for(*self.method.hook_events)

    @property
    def predecessor(self) -> Record | None:
        """Return the record that the chart is rendered to follow. An install follows none."""
        return self.history.last if self.method is Method.UPGRADE else None

    @cached_property
    def existing_claims(self) -> Sequence[ObjectRef]:
        return [*(ref for ref in self.live if ref.kind == CLAIM), *sorted(self.unseen_claims)]

    @cached_property
    def base_objects(self) -> Mapping[ObjectRef, Document]:
        return by_ref(self.base.content.objects if self.base else ())

    @cached_property
    def wanted_objects(self) -> Mapping[ObjectRef, Document]:
        return by_ref(self.wanted.objects)
