"""Put into words what a run has done, for the terminal and for notifications alike."""

from collections import Counter
from collections.abc import Callable

from reckoner_ng.model.report import Action, Outcome, ReleaseReport, Report
from reckoner_ng.model.wording import count, format_duration

_DONE = {
    Action.INSTALL: "installed",
    Action.UPGRADE: "upgraded",
    Action.REINSTALL: "reinstalled",
    Action.UNINSTALL: "uninstalled",
    Action.ROLLBACK: "rolled back",
    Action.NONE: "tested",  # Without an action or a restart, only the chart's tests can have run.
}


def what_was_done(release: ReleaseReport) -> str:
    done = "restarted" if release.action is Action.NONE and release.restarts else _DONE[release.action]
    if release.outcome is Outcome.READY:
        return done
    if release.outcome is Outcome.APPLIED:
        return f"{done} without waiting"
    if release.outcome is Outcome.ROLLED_BACK:
        return "rolled back" if release.ok else "failed and rolled back"
    return str(release.outcome)


def tally(report: Report, word_for: Callable[[ReleaseReport], str]) -> str:
    """Count the releases by their word: first those that change, then those that do not, then the failures."""
    releases = sorted(report.releases, key=lambda each: (not each.ok, each.action is Action.NONE))
    counts = Counter(map(word_for, releases))
    return ", ".join(f"{number} {word}" for word, number in counts.items()) or "No releases"


def totals_of_run(report: Report) -> str:
    repairs = sum(len(release.repairs) for release in report.releases)
    text = f"{tally(report, what_was_done)} in {format_duration(report.seconds)}"
    if repairs:
        text += f", with {count(repairs, 'repair')}"
    return closed(text, report)


def closed(totals: str, report: Report) -> str:
    """End the sentence. Good totals must not hide an error of the run as a whole."""
    failure = "there is an error" if report.dry_run else "the run failed"
    return f"{totals}, but {failure}." if report.errors else f"{totals}."
