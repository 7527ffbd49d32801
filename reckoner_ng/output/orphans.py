"""This module shows the releases that have left the course, and that the run leaves installed."""

from reckoner_ng.model import names
from reckoner_ng.model.report import Report
from reckoner_ng.output import details
from reckoner_ng.output.lines import Line, paragraph


def orphan_lines(report: Report, width: int | None) -> list[Line]:
    pruned = {release.id for release in report.releases}
    left = [each for each in report.orphans if each.id not in pruned]
    if not left:
        return []
    titles = names.titles(each.id for each in (*report.releases, *left))
    room = max(len(titles[each.id]) for each in left)
    lines: list[Line] = [[], [("No longer in the course, and still installed:", "bold")]]
    for each in left:
        lines.append([(f"? {titles[each.id]:{room}}", "yellow"), (f"  {each.status}, rev {each.revision}", "")])
        lines += details.warning_lines(each, 2, width)
    advice = "To uninstall them, run `update -a --prune`, or `destroy -o NAME` for one. Both keep the data."
    return lines + paragraph(advice, 0, width, "cyan")
