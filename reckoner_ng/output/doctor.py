"""The views of `doctor` and `repair`."""

from collections import Counter
from collections.abc import Callable, Iterable

from reckoner_ng.model.report import Action, ReleaseReport, Report
from reckoner_ng.model.totals import what_was_done
from reckoner_ng.model.wording import sentence
from reckoner_ng.output import details, phrases
from reckoner_ng.output.lines import Line, Style, paragraph

_MOST_HEALTHY_ROWS = 20  # More would push the sick ones off a terminal. A pipe gets them all.


def doctor(report: Report, width: int | None) -> list[Line]:
    notable = [each for each in report.releases if not each.ok or each.diagnoses or each.warnings]
    healthy = [each for each in report.releases if each.ok and not each.diagnoses and not each.warnings]
    shown = healthy if not width or not notable else healthy[:_MOST_HEALTHY_ROWS]
    lines = _table(report, [*notable, *shown], width, lambda each: each.health or "unknown", "")
    if len(shown) < len(healthy):
        lines.append([(f"  and {len(healthy) - len(shown)} more; to see them all, pipe the output", "dim")])
    return lines + _totals(report, map(_condition, report.releases))


def repair(report: Report, width: int | None) -> list[Line]:
    verb = "would repair" if report.dry_run else "repaired"
    releases = sorted(report.releases, key=lambda each: (each.ok, not each.repairs))
    lines = _table(report, releases, width, _ending, verb)
    return lines + _totals(report, map(_ending, releases))


def _table(
    report: Report, releases: list[ReleaseReport], width: int | None, state: Callable[[ReleaseReport], str], verb: str
) -> list[Line]:
    rows = [(str(each.id), _record(each), state(each), f"{each.chart} {each.from_version or ''}") for each in releases]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [*paragraph(phrases.clusters(report), 0, width, label="Cluster: "), []]
    for release, (title, *others) in zip(releases, rows, strict=True):
        symbol, style = _mark(release)
        columns = "  ".join(text.ljust(room) for text, room in zip(others, widths[1:], strict=True))
        lines.append([(f"{symbol} {title:{widths[0]}}", style), (f"  {columns.rstrip()}", "")])
        if release.managed_by:
            caution = ", which may undo what you change by hand" if release.diagnoses else ""
            lines += paragraph(f"It is managed by {release.managed_by}{caution}.", 2, width, "dim")
        for diagnosis in (each for each in release.diagnoses if each.resolved):
            lines += paragraph(f"{diagnosis.code}: {diagnosis.message}", 2, width, "yellow")
        lines += details.repair_lines(release, 2, width, verb)
        if release.reason and release.status:
            lines += paragraph(sentence(release.reason[0].upper() + release.reason[1:]), 2, width)
        lines += details.failure_lines(release, 2, width, with_codes=True)
        lines += details.warning_lines(release, 2, width)
    return lines


def _record(release: ReleaseReport) -> str:
    return f"{release.status}, rev {release.revision}" if release.status else "not installed"


def _mark(release: ReleaseReport) -> tuple[str, Style]:
    if not release.ok:
        return "✗", "red"
    if release.warnings or any(not each.resolved for each in release.diagnoses):
        return "!", "yellow"
    return "✓", "green"


def _condition(release: ReleaseReport) -> str:
    if not release.ok:
        return "unhealthy"
    if release.health != "ready":
        return "uninstalled" if release.health == "absent" else "not fully checked"
    return "with warnings" if release.diagnoses or release.warnings else "healthy"


def _ending(release: ReleaseReport) -> str:
    if release.outcome:
        return what_was_done(release)
    if not release.ok:
        return "would fail"
    if release.action is not Action.NONE:
        return "to roll back"
    return "to repair" if release.repairs else "unchanged"


def _totals(report: Report, words: Iterable[str]) -> list[Line]:
    text = ", ".join(f"{number} {word}" for word, number in Counter(words).items()) or "No releases"
    gap: list[Line] = [[]] if report.releases else []
    return [*gap, [(f"{text}.", "green" if report.ok else "red")]]
