"""These are the words and marks that all views share."""

from collections import Counter

from reckoner_ng.model.durations import format_duration
from reckoner_ng.model.report import Action, Change, Outcome, ReleaseReport, Report
from reckoner_ng.model.wording import count, listing
from reckoner_ng.output.lines import Style

CHANGE_MARKS: dict[str, tuple[str, Style]] = {
    "add": ("+", "green"),
    "change": ("~", "yellow"),
    "drift": ("≠", "yellow"),
    "remove": ("-", "red"),
    "keep": ("=", "cyan"),
}
_IMPACTS = {
    "restarts-pods": "restarts pods",
    "recreated": "recreated",
    "data": "holds data",
    "deleted-first": "deleted first",
}
_NOTABLE_CHANGES = {"keep": "kept", "drift": "drifted"}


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
    return str(release.outcome or release.action)


def intent(release: ReleaseReport) -> str:
    """Name the action, with the chart's versions."""
    if release.action is Action.NONE and not release.ok:
        return "no action"
    if release.action is Action.NONE:
        return "run its tests" if release.tests_due else "no change"
    versions = dict.fromkeys(filter(None, (release.from_version, release.to_version)))
    return f"{release.action} {release.chart} {' → '.join(versions)}".strip()


def changed_object(release: ReleaseReport, change: Change) -> str:
    return change.object if change.namespace in ("", release.namespace) else f"{change.object} in {change.namespace}"


def remarks(change: Change) -> list[str]:
    words = [_IMPACTS.get(impact, impact) for impact in change.impacts]
    if change.change in _NOTABLE_CHANGES:
        words.append(_NOTABLE_CHANGES[change.change])
    return words


def seconds_taken(release: ReleaseReport) -> float:
    return release.timing.finished - release.timing.started if release.timing else 0


def duration(release: ReleaseReport) -> str:
    return format_duration(seconds_taken(release)) if release.timing else ""


def clusters(report: Report) -> str:
    ids = dict(zip(report.clusters, report.cluster_ids, strict=False))
    return listing((f"{each} with id {ids[each]}" if ids.get(each) else each for each in report.clusters), 20)


def totals(report: Report) -> str:
    if report.command == "status":
        counts = Counter(_health(release) for release in report.releases)
    elif report.dry_run:
        counts = Counter(_planned(release) for release in report.releases)
    else:
        counts = Counter(str(release.outcome) for release in report.releases)
    text = ", ".join(f"{number} {what}" for what, number in counts.items()) or "No releases"
    ending = ", but the run failed." if report.errors else "."
    if report.dry_run:
        return text + ending
    repairs = sum(len(release.repairs) for release in report.releases)
    after = f", after {count(repairs, 'repair')}," if repairs else ""
    return f"{text}{after} in {format_duration(report.seconds)}{ending}"


def undoing(undo: Report) -> str:
    """Say how --undo-on-failure went."""
    if undo.ok:
        return "The run failed, and was undone."
    return "The run failed, and so did undoing it. Correct the cause, and run `undo` to finish that."


def _health(release: ReleaseReport) -> str:
    if release.ok:
        return "healthy"
    return "absent" if release.health == "absent" else "unhealthy"


def _planned(release: ReleaseReport) -> str:
    if not release.ok:
        return "would fail" if release.diagnoses else "would be blocked"
    if release.action is Action.NONE:
        return "to test" if release.tests_due else "unchanged"
    return "to roll back" if release.action is Action.ROLLBACK else f"to {release.action}"
