"""The words and marks that all views share."""

from collections.abc import Sequence
from enum import Enum, auto

from reckoner_ng.model.report import (
    Action,
    Change,
    Outcome,
    ReleaseReport,
    Report,
)
from reckoner_ng.model.summary import Section, SummaryItem, summarize
from reckoner_ng.model.totals import closed, tally, totals_of_run, what_was_done
from reckoner_ng.model.wording import format_duration, listing
from reckoner_ng.output.lines import Style


class ReportKind(Enum):
    RUN = auto()  # It says what was done.
    DRY_RUN = auto()  # It is the plan of a command that would have written.
    PLAN = auto()
    DIFF = auto()
    STATUS = auto()  # It says how the releases are now.

    @property
    def is_plan(self) -> bool:
        return self in (ReportKind.DRY_RUN, ReportKind.PLAN)

    @property
    def is_forecast(self) -> bool:
        return self.is_plan or self is ReportKind.DIFF


HEADINGS = {
    Section.RISKS: "Failures and risks to data",
    Section.VERSIONS: "Versions and images",
    Section.DISRUPTIONS: "Deletions, restarts and hooks",
    Section.REACH: "Rights, exposure, CRDs and size",
    Section.WARNINGS: "Warnings",
}
CHANGE_MARKS: dict[str, tuple[str, Style]] = {
    "add": ("+", "green"),
    "change": ("~", "yellow"),
    "drift": ("≠", "yellow"),
    "remove": ("-", "red"),
    "keep": ("=", "cyan"),
    "move": ("→", "cyan"),
}
_IMPACTS = {
    "restarts-pods": "restarts pods",
    "recreated": "recreated",
    "data": "holds data",
    "hook": "hook",
    "deleted-first": "deleted before the rest",
}
_NOTABLE_CHANGES = {"keep": "kept", "drift": "changed outside Helm"}


def mark(release: ReleaseReport) -> tuple[str, Style]:
    if release.outcome in (Outcome.BLOCKED, Outcome.SKIPPED) or (not release.ok and not release.diagnoses):
        return "–", "yellow"
    if not release.ok:
        return "✗", "red"
    if release.action is Action.NONE and release.outcome in (None, Outcome.UNCHANGED):
        return "=", "dim"
    return "✓", "green"


def verdict(release: ReleaseReport) -> str:
    """Say how it ended, in a few words."""
    if release.outcome is Outcome.BLOCKED:
        return release.reason
    if release.outcome is Outcome.SKIPPED:
        return f"skipped: {release.reason}"
    codes = ", ".join(dict.fromkeys(each.code for each in release.diagnoses if not each.resolved))
    if codes:
        return f"{codes}; {release.reason}" if release.outcome is Outcome.ROLLED_BACK else codes
    return result(release) if release.outcome else str(release.action)


def result(release: ReleaseReport) -> str:
    """Say what was done and, if that was seen, that the release is ready."""
    done = what_was_done(release)
    return f"{done}, ready" if release.outcome is Outcome.READY else done


def intent(release: ReleaseReport) -> str:
    """Name the action, with the chart's versions."""
    if release.action is Action.NONE and not release.ok:
        return "no action"
    if release.action is Action.NONE:
        return "restart pods" if release.restarts else "run its tests" if release.tests_due else "no change"
    versions = dict.fromkeys(filter(None, (release.from_version, release.to_version)))
    return f"{release.action} {release.chart} {' → '.join(versions)}".strip()


def remarks(change: Change) -> list[str]:
    words = [_IMPACTS.get(impact, impact) for impact in change.impacts]
    if change.change == "move":
        words.insert(0, f"moves from {change.moves_from} to {change.moves_to}")
    if change.only_version_labels:
        words.append("only version labels")
    if change.change in _NOTABLE_CHANGES:
        words.append(_NOTABLE_CHANGES[change.change])
    return words


def described(release: ReleaseReport, change: Change) -> str:
    """Name a change in one plain line."""
    words = ", ".join(remarks(change))
    return f"{CHANGE_MARKS[change.change][0]} {release.name_of(change)}" + (f"  [{words}]" if words else "")


def also_in(titles: Sequence[str], most: int) -> str:
    return f"The same, apart from the release's name, in {listing(titles, most)}." if titles else ""


def seconds_taken(release: ReleaseReport) -> float:
    return release.timing.finished - release.timing.started if release.timing else 0


def duration(release: ReleaseReport) -> str:
    return format_duration(seconds_taken(release)) if release.timing else ""


def clusters(report: Report) -> str:
    ids = dict(zip(report.clusters, report.cluster_ids, strict=False))
    return listing((f"{each} with id {ids[each]}" if ids.get(each) else each for each in report.clusters), 20)


def totals(report: Report, kind: ReportKind) -> str:
    if report.skipped:
        return "Nothing was changed."
    if kind is ReportKind.RUN:
        return totals_of_run(report)
    return closed(tally(report, _health if kind is ReportKind.STATUS else _planned), report)


def heading(report: Report, kind: ReportKind) -> str:
    symbol = "✓" if report.ok else "–" if report.skipped else "✗"
    flag = " --dry-run" if kind is ReportKind.DRY_RUN else ""
    names = ", ".join(each.environment for each in report.environments) or report.environment
    environment = f" ({names})" if names else ""
    return f"{symbol} reckoner-ng {report.command}{flag}: {report.course}{environment}"


def table(report: Report, kind: ReportKind, items: Sequence[SummaryItem]) -> dict[str, list[str]]:
    """Return the cells of a table of releases under their titles, after the row of headings, whose key is empty."""
    marked = {title for each in items if each.marked for title in each.releases}
    last = {ReportKind.STATUS: "Health", ReportKind.RUN: "Time"}.get(kind, "Reason")
    rows = {"": ["Release", "Action", "Result", "Revision", last]}
    for title, each in report.by_title.items():
        symbol, _ = mark(each)
        outcome = f"{symbol} {verdict(each) if each.outcome or each.diagnoses else 'ok' if each.ok else each.reason}"
        rows[title] = [
            title,
            intent(each),
            "! read the summary" if each.ok and title in marked else outcome,
            str(each.revision or ""),
            {"Health": each.health or "", "Time": duration(each), "Reason": each.reason}[last],
        ]
    return rows


def summary_of(report: Report, kind: ReportKind, *, names_all: bool = False) -> tuple[SummaryItem, ...]:
    return summarize(report.by_title, names_all=names_all) if kind.is_forecast else ()


def undoing(undo: Report) -> str:
    """Say how --undo-on-failure went."""
    if undo.ok:
        return "The run failed, and its changes were undone."
    return "The run failed, and so did undoing it. Correct the cause, and run `reckoner-ng undo` to finish the undo."


def _health(release: ReleaseReport) -> str:
    if release.ok:
        return "healthy"
    return "not installed" if release.health == "absent" else "unhealthy"


def _planned(release: ReleaseReport) -> str:
    if not release.ok:
        return "would fail" if release.diagnoses else "would be blocked"
    if release.action is Action.NONE:
        return "to restart" if release.restarts else "to test" if release.tests_due else "unchanged"
    return "to roll back" if release.action is Action.ROLLBACK else f"to {release.action}"
