"""This module writes a report as Markdown, for a pull request or a job summary."""

import re
from collections.abc import Callable, Iterable, Mapping

from reckoner_ng.model import names
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.printable import printable
from reckoner_ng.model.report import ReleaseReport, Report
from reckoner_ng.output import details, phrases, plan, timeline
from reckoner_ng.output.graph import as_mermaid
from reckoner_ng.output.lines import plain
from reckoner_ng.output.orphans import orphan_lines

_LARGEST_GRAPH = 100  # Beyond this many releases, Mermaid draws nothing useful.
_BAR_WIDTH = 50


def as_markdown(report: Report) -> str:
    titles = names.titles(release.id for release in report.releases)
    parts = [
        f"## {_escaped(_heading(report))}",
        _escaped(_totals(report)),
        _fenced([*report.errors, *(f"warning: {each}" for each in report.warnings)]),
        _table(report, titles),
        _fenced(plain(line) for line in orphan_lines(report, None) if line),
    ]
    for release in report.releases:
        if lines := _details(release, report.dry_run):
            parts += [f"### {_escaped(titles[release.id])}", _fenced(lines)]
        parts += [_fenced([f"# {change.object}", change.diff], "diff") for change in release.changes if change.diff]
    parts += _timeline(report, titles)
    parts += _graph(report)
    return "\n\n".join(filter(None, parts)) + "\n"


def _heading(report: Report) -> str:
    symbol = "✓" if report.ok else "✗"
    flag = " --dry-run" if report.dry_run and report.command in ("plot", "update", "destroy") else ""
    environment = f" ({report.environment})" if report.environment else ""
    return f"{symbol} reckoner-ng {report.command}{flag}: {report.course}{environment}"


def _totals(report: Report) -> str:
    where = f" Cluster: {phrases.clusters(report)}." if report.clusters else ""
    return phrases.totals(report) + where


def _table(report: Report, titles: Mapping[ReleaseId, str]) -> str:
    if not report.releases:
        return ""
    last_heading, last_cell = _last_column(report)
    rows = [["Release", "Action", "Result", "Revision", last_heading], ["---"] * 5]
    for each in report.releases:
        cells = [titles[each.id], phrases.intent(each), _result(each), str(each.revision or ""), last_cell(each)]
        rows.append([_escaped(cell) for cell in cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _last_column(report: Report) -> tuple[str, Callable[[ReleaseReport], str]]:
    if report.command == "status":
        return "Health", lambda release: release.health or ""
    if report.dry_run:
        return "Reason", lambda release: release.reason
    return "Time", phrases.duration


def _result(release: ReleaseReport) -> str:
    symbol, _ = phrases.mark(release)
    if release.outcome or release.diagnoses:
        return f"{symbol} {phrases.verdict(release)}"
    return f"{symbol} {'ok' if release.ok else release.reason}"


def _details(release: ReleaseReport, is_plan: bool) -> list[str]:
    if is_plan:
        return [plain(line) for line in plan.plan_details(release, 0, None)]
    return [plain(line) for line in details.all_lines(release)]


def _timeline(report: Report, titles: Mapping[ReleaseId, str]) -> list[str]:
    bars = timeline.bars(report.releases, _BAR_WIDTH)
    if not bars:
        return []
    room = max(len(titles[release]) for release in bars)
    rows = [
        f"{titles[each.id]:{room}}  {phrases.duration(each):>7}  {bars[each.id]}"
        for each in report.releases
        if each.id in bars
    ]
    path = timeline.critical_path_text(report.releases, titles)
    return ["### Timeline", _fenced([*rows, "", timeline.LEGEND]), _escaped(f"Critical path: {path}") if path else ""]


def _graph(report: Report) -> list[str]:
    shown = {release.id for release in report.releases}
    graph = {release.id: [each for each in release.depends_on if each in shown] for release in report.releases}
    if not graph or len(graph) > _LARGEST_GRAPH:
        return []
    return ["### Dependencies", _fenced([as_mermaid(graph)], "mermaid")]


def _escaped(text: str) -> str:
    one_line = printable(text).replace("\n", " ")
    without_markup = re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", one_line)
    return without_markup.replace("@", "@&#8203;")  # With this invisible space, it mentions nobody.


def _fenced(lines: Iterable[str], language: str = "text") -> str:
    text = printable("\n".join(lines))
    if not text:
        return ""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(longest_run + 1, 3)
    return f"{fence}{language}\n{text}\n{fence}"
