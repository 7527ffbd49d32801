"""What the cluster remembers of a run: names and revisions, and nothing of the values."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import Kind, ObjectRef
from reckoner_ng.pruning.membership import Owner, owner_in

RUN_LABEL = "reckoner-ng/run"
RUNS_KEPT = 20


def run_label(revision: int, run: str) -> str:
    return f"{revision}-{run}"


class Ending(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    UNFINISHED = "unfinished"  # It was killed, or is still running.


class RecordState(NamedTuple):
    """One record of a release, as it was at some moment."""

    revision: int
    status: str
    uid: str = ""
    version: str = ""


class Adoption(NamedTuple):
    """An object that was there before the run made it a release's."""

    group: str
    kind: str
    namespace: str
    name: str
    owner: str  # This is the namespace/name of the release that had it, if any did.

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(Kind(self.group, self.kind), self.namespace, self.name)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunEntry:
    """What a run did to one release. It is stored before the release is changed."""

    release: ReleaseId
    number: int = 0  # The run began to change its releases in this order.
    follows: tuple[int, ...] = ()  # It had to wait for the entries with these numbers.
    chart: str = ""
    before: RecordState | None = None  # This was the last record.
    target: RecordState | None = None  # An undo returns to this. With None, it uninstalls.
    target_was_ready: bool = True  # It is False only if the target is known to have never been ready.
    labels: tuple[tuple[str, str], ...] = ()  # These said which course it belonged to,
    owner: Owner | None = None  # and the run gave it to this one. With None, neither is known.
    begun: int = 0  # Helm was last started on this revision,
    version: str = ""  # with this version of the chart,
    returned_to: int = 0  # and as a rollback to this revision.
    uninstalls: bool = False
    purges: bool = False
    recreates: bool = False  # A repair deleted an object, so the release may differ even with no new revision.
    adds_objects: bool = False
    adopted: tuple[Adoption, ...] = ()
    hooks: tuple[str, ...] = ()
    writes_crds: bool = False
    has_ended: bool = False  # Only then is `after` known.
    has_succeeded: bool = False
    after: RecordState | None = None

    @property
    def is_change(self) -> bool:
        return not self.has_ended or self.after != self.before or self.recreates or self.writes_crds or self.moves

    @property
    def former_owner(self) -> Owner:
        return owner_in(dict(self.labels))

    @property
    def moves(self) -> bool:
        """Tell whether the run takes an installed release into its course, or out of one."""
        return self.target is not None and self.owner not in (None, self.former_owner)

    @property
    def removes(self) -> bool:
        """Tell whether the run deletes the revision that an undo would return to."""
        return self.target is not None and (self.uninstalls or self.purges)

    @property
    def has_returned(self) -> bool:
        """Tell whether the last that Helm was started on is a rollback to the target."""
        return self.target is not None and self.returned_to == self.target.revision


class CourseMark(NamedTuple):
    """The digests that tell whose run it is."""

    key: str  # This stands for the name, or else the file's name, with the environment.
    place: str = ""  # This stands for the machine and the folder.
    releases: tuple[str, ...] = ()


class Origin(NamedTuple):
    """Who started a run, and from what. Whatever is not known is empty."""

    user: str = ""
    commit: str = ""
    uncommitted: bool = False
    job: str = ""


class CourseVersion(NamedTuple):
    """What tells, beside the commit, whether a later course is an edit of this one. Whatever is not known is empty."""

    file: str = ""  # This is a digest of the file's name.
    committed_at: int = 0
    variables: tuple[tuple[str, str], ...] = ()  # The releases are named by these. Each has a digest of its value.


class Part(NamedTuple):
    """Where a run is stored: once in each cluster that it changes, with the entries of that cluster."""

    number: int
    context: str
    namespace: str


@dataclass(frozen=True, slots=True, kw_only=True)
class PastRun:
    id: str
    command: str
    course: CourseMark
    began: float = 0  # This is by the runner's clock, and only orders runs that were stored in the same second.
    stored_at: float = 0  # This is by the server's clock.
    ending: Ending = Ending.UNFINISHED
    followed_by: Ending | None = None  # A later run has changed nothing, and ended so.
    undoes: str = ""
    origin: Origin = field(default_factory=Origin)
    version: CourseVersion = field(default_factory=CourseVersion)
    all_or_nothing: str = ""  # Under --undo-on-failure, this is a digest of the selected releases.
    hooks: tuple[str, ...] = ()  # These are the course's own.
    contexts: tuple[str, ...] = ()  # Each part has one, as the runner's kubeconfig named it.
    parts: tuple[Part, ...] = ()  # These have been found.
    entries: tuple[RunEntry, ...] = ()

    @property
    def changes(self) -> tuple[RunEntry, ...]:
        return tuple(each for each in self.entries if each.is_change)

    @property
    def missing_contexts(self) -> list[str]:
        found = {part.number for part in self.parts}
        return [context for number, context in enumerate(self.contexts) if number not in found]

    def entry_of(self, release: ReleaseId) -> RunEntry | None:
        return next((each for each in self.entries if each.release == release), None)
