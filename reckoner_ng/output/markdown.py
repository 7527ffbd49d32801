"""A report for a pull request or a job summary."""

import re
from collections.abc import Iterable, Mapping

from reckoner_ng.model import names
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.printable import printable
from reckoner_ng.model.report import ReleaseReport, Report
from reckoner_ng.model.wording import listing
from reckoner_ng.output import details, forecasts, phrases, timeline
from reckoner_ng.output.graph import as_mermaid
from reckoner_ng.output.lines import plain

_LARGEST_GRAPH = 100  # beyond this, Mermaid draws nothing useful
_BAR = 50


def as_markdown(report: Report) -> str:
    titles = names.titles(release.id for release in report.releases)
    command = report.command + (
        " --dry-run" if report.dry_run and report.command in ("plot", "update", "destroy") else ""
    )
    environment = f" ({report.environment})" if report.environment else ""
    where = f" Cluster: {listing(report.clusters, 20)}." if report.clusters else ""
    parts = [
        _escaped(f"{'✓' if report.ok else '✗'} reckoner-ng {command}: {report.course}{environment}", "## "),
        _escaped(phrases.totals(report) + where),
        _fenced([*report.errors, *(f"warning: {each}" for each in report.warnings)]),
        _table(report, titles),
    ]
    for release in report.releases:
        if lines := _details(release, report.dry_run):
            parts += [_escaped(titles[release.id], "### "), _fenced(lines)]
        parts += [_fenced([f"# {change.object}", change.diff], "diff") for change in release.changes if change.diff]
    return "\n\n".join(filter(None, [*parts, *_timeline(report, titles), *_graph(report)])) + "\n"


def _table(report: Report, titles: Mapping[ReleaseId, str]) -> str:
    last = "Health" if report.command == "status" else "Reason" if report.dry_run else "Time"
    rows = [["Release", "Action", "Result", "Revision", last], ["---"] * 5]
    for each in report.releases:
        result = phrases.verdict(each) if each.outcome or each.diagnoses else "ok" if each.ok else each.reason
        extra = {"Health": each.health or "", "Reason": each.reason, "Time": phrases.duration(each)}[last]
        cells = [
            titles[each.id],
            phrases.intent(each),
            f"{phrases.mark(each)[0]} {result}",
            str(each.revision or ""),
            extra,
        ]
        rows.append([_escaped(cell) for cell in cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) if report.releases else ""


def _details(release: ReleaseReport, is_plan: bool) -> list[str]:
    if is_plan:
        return [plain(line) for line in forecasts.plan_details(release, 0, None)]
    return [plain(line) for line in details.all_lines(release)]


def _timeline(report: Report, titles: Mapping[ReleaseId, str]) -> list[str]:
    bars = timeline.bars(report.releases, _BAR)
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
    return ["### Dependencies", _fenced([as_mermaid(graph)], "mermaid")] if 0 < len(graph) <= _LARGEST_GRAPH else []


def _escaped(text: str, markup: str = "") -> str:
    text = re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", printable(text).replace("\n", " "))
    return markup + text.replace("@", "@&#8203;")  # so that it mentions nobody


def _fenced(lines: Iterable[str], language: str = "text") -> str:
    text = printable("\n".join(lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""
