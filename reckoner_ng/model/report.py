"""What a run did, or would do. These types are public: fields may be added, but none changes."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from enum import StrEnum
from typing import Any, Literal

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.names import titles
from reckoner_ng.model.wording import sentence


class Action(StrEnum):
    INSTALL = "install"
    UPGRADE = "upgrade"
    REINSTALL = "reinstall"
    UNINSTALL = "uninstall"
    ROLLBACK = "rollback"
    NONE = "none"


class Outcome(StrEnum):
    READY = "ready"
    APPLIED = "applied"
    UNCHANGED = "unchanged"
    UNINSTALLED = "uninstalled"
    ROLLED_BACK = "rolled-back"
    REPAIRED = "repaired"
    FAILED = "failed"
    BLOCKED = "blocked"
    SKIPPED = "skipped"


class Code(StrEnum):
    NO_DEPLOYED_RELEASES = "no-deployed-releases"
    STALE_PENDING = "stale-pending"
    OPERATION_IN_PROGRESS = "operation-in-progress"
    UNOWNED_OBJECT = "unowned-object"
    OWNED_BY_ANOTHER_RELEASE = "owned-by-another-release"
    IMMUTABLE_FIELD = "immutable-field"
    FIELD_CONFLICT = "field-conflict"
    ADDED_FIELD = "added-field"
    UNMERGEABLE = "unmergeable"
    STUCK_ROLLOUT = "stuck-rollout"
    DAMAGED_RECORD = "damaged-record"
    OUTDATED_CRD = "outdated-crd"
    REMOVED_API = "removed-api"
    LEFTOVER_HOOK = "leftover-hook"
    FAILED_JOB = "failed-job"
    STILL_IN_USE = "still-in-use"
    DATA_AT_RISK = "data-at-risk"
    DIFFERENT_CHART = "different-chart"
    RECORD_TOO_LARGE = "record-too-large"
    TRANSIENT = "transient"
    REJECTED = "rejected"
    NOT_READY = "not-ready"
    TEST_FAILED = "test-failed"
    HOOK_FAILED = "hook-failed"
    ROLLBACK_FAILED = "rollback-failed"
    OVERTAKEN = "overtaken"
    INTERRUPTED = "interrupted"
    ERROR = "error"


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    code: Code
    message: str
    fix: str = ""
    command: str = ""  # If the fix is to run a command, this is that command alone.
    object: str = ""
    force: str = ""  # This and `purge` say what each flag would do, and at what cost.
    purge: str = ""
    evidence: tuple[str, ...] = ()  # These are events and log lines.
    resolved: bool = False  # The run got past it, or the plan expects to.

    @property
    def options(self) -> tuple[str, ...]:
        """Word each repair on offer as a condition, so that nobody takes it for something that has happened."""
        force, purge = sentence(self.force), sentence(self.purge)
        if not force:
            return ()
        if not purge:  # There is no course, and so no flag to choose.
            return (f"If you run `repair`, it {force}",)
        if force == purge:
            return (f"With --remediation force or purge, a run {force}",)
        return f"With --remediation force, a run {force}", f"With --remediation purge, a run {purge}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Repair:
    code: Code
    action: str
    message: str
    object: str = ""
    backups: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class RestartReport:
    """A workload that is rolled, because its processes cannot otherwise see a change to these sources."""

    object: str
    namespace: str
    sources: tuple[str, ...]


class Aspect(StrEnum):
    IMAGE = "image"
    RULE = "rule"
    BINDING = "binding"
    PRIVILEGE = "privilege"
    EXPOSURE = "exposure"
    CRD = "crd"
    REPLICAS = "replicas"
    STORAGE = "storage"


@dataclass(frozen=True, slots=True, kw_only=True)
class Highlight:
    """One thing in an object's change that a reviewer must see. For rights and exposure, `after` is what is gained."""

    aspect: Aspect
    subject: str = ""
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    holds_data: bool = False  # What runs this image keeps data.


@dataclass(frozen=True, slots=True, kw_only=True)
class PlannedHook:
    event: str
    object: str = ""  # A chart's hook is an object, and the course's is a command.
    command: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    object: str
    namespace: str
    change: str  # This is add, change, remove, keep, move or drift.
    impacts: tuple[str, ...] = ()  # Each is restarts-pods, recreated, data, deleted-first or hook.
    deferred: str = ""  # This says why it can only be checked at deploy time.
    diff: str = ""  # The contents of Secrets are masked in it.
    moves_from: str = ""  # A move names both releases, as namespace/name.
    moves_to: str = ""
    short_diff: str = ""  # If version labels change beside something else, this is the diff without them.
    only_version_labels: bool = False
    highlights: tuple[Highlight, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Timing:
    """Seconds since the run began."""

    started: float
    applied: float
    finished: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ReleaseReport:
    name: str
    namespace: str
    context: str = ""
    ok: bool = False
    action: Action = Action.NONE
    outcome: Outcome | None = None  # A plan has none.
    reason: str = ""
    status: str | None = None  # This is Helm's status, or None if there is no record.
    revision: int | None = None
    health: str | None = None  # `status` and `doctor` set it to ready, not-ready or absent.
    chart: str = ""
    from_version: str | None = None
    to_version: str | None = None
    from_app_version: str | None = None
    to_app_version: str | None = None
    deprecated: bool = False  # The chart that is deployed says so of itself.
    depends_on: tuple[ReleaseId, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    repairs: tuple[Repair, ...] = ()
    changes: tuple[Change, ...] = ()
    restarts: tuple[RestartReport, ...] = ()
    hooks: tuple[PlannedHook, ...] = ()  # In a plan: these will run.
    kept: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    data_risks: tuple[str, ...] = ()  # These are among the warnings.
    tests_due: bool = False  # In a plan: it is in place, but its tests are still to run.
    timing: Timing | None = None
    managed_by: str = ""  # `doctor` and `repair` name the controller that deploys it.
    environment: str = ""  # Only a report of several environments sets it.

    @property
    def id(self) -> ReleaseId:
        return ReleaseId(self.context, self.namespace, self.name)

    def placed(self, release: ReleaseId) -> ReleaseId:
        """Tell this release, or one that it depends on, from its namesakes in other environments."""
        return release._replace(context="/".join(filter(None, (self.environment, release.context))))

    def name_of(self, change: Change) -> str:
        return change.object if change.namespace in ("", self.namespace) else f"{change.object} in {change.namespace}"


@dataclass(frozen=True, slots=True, kw_only=True)
class RunChange:
    """A release before and after a past run. Where it was not installed, the three fields are None."""

    name: str
    namespace: str
    context: str = ""
    chart: str = ""
    from_revision: int | None = None
    from_status: str | None = None
    from_version: str | None = None
    to_revision: int | None = None
    to_status: str | None = None  # It is "unknown" if the run was killed, and its record is gone.
    to_version: str | None = None

    @property
    def id(self) -> ReleaseId:
        return ReleaseId(self.context, self.namespace, self.name)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunReport:
    id: str
    command: str
    started: str  # The run made its first change at this time, in UTC.
    ending: str  # It is succeeded, failed, interrupted or unfinished.
    undoes: str = ""
    undone_by: str = ""
    releases: tuple[RunChange, ...] = ()
    user: str = ""
    commit: str = ""
    uncommitted: bool = False
    job: str = ""  # This is the address of the CI job.


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    command: str
    dry_run: bool = False
    course: str = ""
    environment: str = ""
    clusters: tuple[str, ...] = ()
    releases: tuple[ReleaseReport, ...] = ()
    errors: tuple[str, ...] = ()  # These concern the run as a whole.
    warnings: tuple[str, ...] = ()
    seconds: float = 0
    run: str = ""  # This is its id in the history, if it has changed something.
    undoes: str = ""  # An undo is about the run with this id.
    undo: "Report | None" = None  # This is what --undo-on-failure did.
    runs: tuple[RunReport, ...] = ()  # `history` lists these, with the newest first.
    cluster_ids: tuple[str, ...] = ()  # Each of `clusters` has one, which is empty if it was not read.
    orphans: tuple[ReleaseReport, ...] = ()  # These had left the course when the run began.
    environments: tuple["Report", ...] = ()  # With several, each has its own report, and this one sums them up.
    skipped: bool = False  # The command ended before this environment's turn.

    @property
    def ok(self) -> bool:
        return not self.errors and all(release.ok for release in self.releases)

    @property
    def has_begun(self) -> bool:
        """Tell whether there is more to show than errors."""
        return not self.errors or any(each.timing or each.diagnoses or self.dry_run for each in self.releases)

    @property
    def pages(self) -> tuple["Report", ...]:
        """Split it as views do. Runs that wrote have timelines of their own, whereas a forecast is read as one."""
        return self.environments if self.environments and not self.dry_run else (self,)

    @property
    def aftermath(self) -> tuple[str, ...]:
        """Say what has become of a failed run's changes, if anything has."""
        if self.undo is None:
            return ()
        return ("Its changes were undone." if self.undo.ok else "Undoing it failed too.",)

    def to_dict(self) -> dict[str, Any]:
        """Return the document that --json prints, which report.schema.json describes."""
        from reckoner_ng.model.summary import summarize  # It is made of the types above.

        is_plan = self.dry_run and self.command in ("plan", "diff", "plot", "update", "destroy", "undo")
        summary = _plain(summarize(self.by_title, names_all=True)) if is_plan else []
        return {
            "format": 1,
            "ok": self.ok,
            "summary": summary,
            **_plain(replace(self, environments=())),
            "environments": [
                {name: _plain(getattr(each, name)) for name in _OF_AN_ENVIRONMENT} for each in self.environments
            ],
            "undo": self.undo and self.undo.to_dict(),
        }

    @property
    def by_title(self) -> dict[str, ReleaseReport]:
        """Return the releases in order, under the names that the views give them."""
        return titled(self.releases)

    @property
    def has_changes(self) -> bool:
        return any(each.action is not Action.NONE or each.tests_due or each.restarts for each in self.releases)


_OF_AN_ENVIRONMENT = ("environment", "ok", "skipped", "clusters", "cluster_ids", "errors", "warnings", "seconds", "run")


def titled(releases: Sequence[ReleaseReport]) -> dict[str, ReleaseReport]:
    names = {
        environment: titles(each.id for each in releases if each.environment == environment)
        for environment in {each.environment for each in releases}
    }
    found: dict[str, ReleaseReport] = {}
    for each in releases:
        title = (f"{each.environment}: " if each.environment else "") + names[each.environment][each.id]
        found[title + (f" ({len(found) + 1})" if title in found else "")] = each  # Secret names are masked alike.
    return found


def _plain(value: Any) -> Any:
    if value is None or type(value) in (str, bool, int):  # Most are, and a report may have thousands of releases.
        return value
    if is_dataclass(value):
        entries = {field.name: getattr(value, field.name) for field in fields(value)}
        return {name: _plain(entry) for name, entry in entries.items() if name != "outcome" or entry}
    if isinstance(value, ReleaseId):
        return value._asdict()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return round(value, 3)
    return value.value if isinstance(value, StrEnum) else value


@dataclass(frozen=True, slots=True, kw_only=True)
class ChartRow:
    release: str
    environments: tuple[str, ...]
    chart: str
    is_dependency: bool = False
    requested: str = ""
    current: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class LockRow(ChartRow):
    change: Literal["added", "kept", "moved", "removed"]
    previous: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class OutdatedRow(ChartRow):
    allowed: str
    newest: str


@dataclass(frozen=True, slots=True)
class ChartReport:
    report: Report
    lock_file: str = ""  # It is empty if there is none.
    charts: tuple[ChartRow, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {**self.report.to_dict(), "lock_file": self.lock_file, "charts": list(map(asdict, self.charts))}


def merged(rows: Iterable[ChartRow]) -> tuple[ChartRow, ...]:
    """Make one row of those that differ only in their environment."""
    environments: dict[ChartRow, list[str]] = {}
    for row in rows:
        environments.setdefault(replace(row, environments=()), []).extend(row.environments)
    joined = (replace(row, environments=tuple(sorted(names))) for row, names in environments.items())
    return tuple(sorted(joined, key=lambda row: (row.release, row.is_dependency, row.chart, row.environments)))
