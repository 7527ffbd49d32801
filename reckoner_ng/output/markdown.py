"""Write a report as Markdown, for a pull request or a job summary."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from reckoner_ng.model import names
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.report import Action, Aspect, Change, ReleaseReport, Report
from reckoner_ng.model.summary import SharedChange, SummaryItem, distinct_changes, version_label_note
from reckoner_ng.model.wording import count, listing, printable
from reckoner_ng.output import details, phrases, plan, timeline
from reckoner_ng.output.details import orphan_lines
from reckoner_ng.output.graph import as_mermaid
from reckoner_ng.output.lines import plain
from reckoner_ng.output.phrases import ReportKind


def escaped(text: str) -> str:
    return _mentioning_nobody(re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", _one_line(text)))


def fenced(lines: Iterable[str], language: str = "text", most: int | None = None) -> str:
    """Put text in a code block. With `most`, it keeps the lines that fit in so many bytes, and counts the rest."""
    text = printable("\n".join(lines))
    if not text:
        return ""
    if most is not None and size(text) > most:
        kept = text.encode()[: most + 1].decode(errors="ignore").rpartition("\n")[0] or shortened(text, most)
        left_out = text.count("\n", len(kept) + 1) + 1
        text = f"{kept}\n[{count(left_out, 'line')} cut]"
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(longest_run + 1, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def shortened(text: str, most: int | None) -> str:
    """Keep the whole words that fit in so many bytes."""
    if most is None or size(text) <= most:
        return text
    return f"{text.encode()[: most + 1].decode(errors='ignore').rpartition(' ')[0]} …".lstrip()


def folded(summary: str, body: str) -> str:
    """Fold text under a summary. That is HTML, in which Markdown's escapes mean nothing."""
    title = _mentioning_nobody(html.escape(_one_line(summary)))
    return f"<details><summary><code>{title}</code></summary>\n\n{body}\n\n</details>"


def size(text: str) -> int:
    return len(text.encode())


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _mentioning_nobody(text: str) -> str:
    return text.replace("@", "@&#8203;")


_LARGEST_GRAPH = 100  # Beyond this many releases, Mermaid draws nothing useful.
_BAR_WIDTH = 50
_MOST_TITLES = 20
_LARGEST_PLAN = 64_000  # A comment on GitHub holds 65,536 characters, and a job may add a few of its own.
_LARGEST_PART = 8_000
_LONGEST_LISTING = 400
_ROOM_FOR_THE_NOTE = 200 + 2 * 8 * _LONGEST_LISTING  # An escaped character takes up to 8 bytes.


class _Rank(IntEnum):
    """The order in which the parts of a plan that is too long get the room."""

    OVERVIEW = 0
    MARKED = 1
    SUMMARY = 2
    TABLE = 3
    NOTES = 4
    WEIGHTY_DIFF = 5  # The summary names its object.
    DIFF = 6
    NEW_OBJECT = 7
    GRAPH = 8


class _Part(NamedTuple):
    rank: _Rank
    text: str
    name: str  # This says what is missing if the part is left out.
    heading: str = ""  # It is written once, above the first of its parts that is shown.


def as_markdown(report: Report, kind: ReportKind) -> str:
    parts = [part for page in report.pages for part in _parts(page, kind, None)]
    if not kind.is_plan or size(_joined(parts)) <= _LARGEST_PLAN:
        return _joined(parts)
    return _joined(_fitted(parts, _parts(report, kind, _LARGEST_PART)))


def _parts(report: Report, kind: ReportKind, most: int | None) -> list[_Part]:
    """Render the parts, each within about `most` bytes. With any limit, they are the same in number and order."""
    titles = names.titles(release.id for release in report.releases)
    items = phrases.summary_of(report, kind)
    where = f" Cluster: {phrases.clusters(report)}." if report.clusters else ""
    overview = [
        f"## {escaped(phrases.heading(report, kind))}",
        escaped(phrases.totals(report, kind) + where),
        fenced([*report.errors, *(f"warning: {each}" for each in report.warnings)], most=most),
    ]
    parts = [_Part(_Rank.OVERVIEW, text, "a part of the overview") for text in overview]
    parts += (_summary_item(each, most) for each in items)
    parts += _releases(report, kind, items, most)
    if kind.is_forecast:
        parts += _changes(report.by_title, most)
    else:
        for title, release in report.by_title.items():
            lines = plan.plan_details(release, 0, None) if report.dry_run else details.all_lines(release)
            parts.append(_Part(_Rank.NOTES, fenced(map(plain, lines)), "", f"### {escaped(title)}"))
    parts.append(_Part(_Rank.GRAPH, "\n\n".join(filter(None, _timeline(report, titles))), "the timeline"))
    parts.append(_Part(_Rank.GRAPH, "\n\n".join(_graph(report)), "the graph"))
    if report.undo:
        parts.append(_Part(_Rank.OVERVIEW, escaped(phrases.undoing(report.undo)), ""))
        parts += _parts(report.undo, kind, most)
    return [part for part in parts if part.text]


def _summary_item(item: SummaryItem, most: int | None) -> _Part:
    who = listing(item.releases, _MOST_TITLES)
    heading = f"### {phrases.HEADINGS[item.section]}"
    if item.code:
        lines = [item.text, *(f"  {each}" for each in item.evidence), *item.advice]
        lines += (f"Run: {each}" for each in item.commands)
        text = f"**✗ {escaped(who)}: {item.code}**\n\n{fenced(lines, most=most)}"
    else:
        text = f"- {'⚠️ ' if item.marked else ''}**{escaped(who.strip())}**: {escaped(shortened(item.text, most))}"
    return _Part(_Rank.MARKED if item.marked else _Rank.SUMMARY, text, f"a part of the summary of {who}", heading)


def _releases(report: Report, kind: ReportKind, items: Sequence[SummaryItem], most: int | None) -> list[_Part]:
    unchanged = {title: None for title, each in report.by_title.items() if kind.is_plan and _is_unchanged(each)}
    headings, *rows = (cells for title, cells in phrases.table(report, kind, items).items() if title not in unchanged)
    lines = [_row(headings), _row(["---"] * len(headings))] if rows else []
    used = 0
    for number, row in enumerate(map(_row, rows)):
        used += size(row)
        if most is not None and used > most:
            lines.append(_row([f"{len(rows) - number} more", "", "", "", ""]))
            break
        lines.append(row)
    heading = "### Releases" if items else ""
    others = escaped(f"Unchanged: {listing(unchanged, 20)}.") if unchanged else ""
    orphans = fenced((plain(line) for line in orphan_lines(report, None) if line), most=most)
    labels = version_label_note(report.releases) if kind.is_forecast else ""
    return [
        _Part(_Rank.TABLE, "\n".join(lines), "the table of releases", heading),
        *(_Part(_Rank.OVERVIEW, each, "a part of the overview", heading) for each in (others, labels, orphans)),
    ]


def _is_unchanged(release: ReleaseReport) -> bool:
    return (
        release.ok and release.action is Action.NONE and not (release.tests_due or release.restarts or release.changes)
    )


def _changes(releases: Mapping[str, ReleaseReport], most: int | None) -> Iterator[_Part]:
    changes: dict[str, list[SharedChange]] = defaultdict(list)
    for each in distinct_changes(releases):
        changes[each.title].append(each)
    for title, release in releases.items():
        heading = f"### {escaped(title)}"
        lines = [phrases.described(release, each.change) for each in changes[title] if not each.diff]
        lines += map(plain, plan.notes(release, 0, None))
        yield _Part(_Rank.NOTES, fenced(lines, most=most), f"the details of {title}", heading)
        for each in (each for each in changes[title] if each.diff):
            body = [escaped(phrases.also_in(each.others, _MOST_TITLES)), fenced([each.diff], "diff", most)]
            label = phrases.described(release, each.change)
            label += f", and in {count(len(each.others), 'more release')}" if each.others else ""
            name = f"the diff of {release.name_of(each.change)} in {title}"
            yield _Part(_rank(each.change), folded(label, "\n\n".join(filter(None, body))), name, heading)


def _rank(change: Change) -> _Rank:
    if change.change == "add":
        return _Rank.NEW_OBJECT
    is_named = change.impacts or any(each.aspect is not Aspect.CRD for each in change.highlights)
    return _Rank.WEIGHTY_DIFF if is_named else _Rank.DIFF


def _fitted(whole: Sequence[_Part], short: Sequence[_Part]) -> list[_Part]:
    """Take the parts that fit, by rank. Then make whole those for which there is still room."""
    room = _LARGEST_PLAN - _ROOM_FOR_THE_NOTE
    chosen: dict[int, _Part] = {}
    headed = {""}

    def importance(index: int) -> tuple[int, int]:
        """Rank a part for cutting.

        The summary is in its order already. Of the diffs, more fit if the small ones go first.
        """
        part = whole[index]
        return part.rank, index if part.rank <= _Rank.SUMMARY else size(part.text)

    order = sorted(range(len(whole)), key=importance)
    for index in order:
        part = short[index]
        cost = size(part.text) + 2 + (0 if part.heading in headed else size(part.heading) + 2)
        if cost <= room:
            chosen[index] = part
            headed.add(part.heading)
            room -= cost
    for index in chosen:
        cost = size(whole[index].text) - size(chosen[index].text)
        if cost <= room:
            chosen[index] = whole[index]
            room -= cost
    left_out = [whole[index].name for index in order if index not in chosen]
    cut = [whole[index].name for index in chosen if chosen[index] != whole[index]]
    note = ["This plan is too long for a comment. `--report plan.html` has all of it."]
    for label, missing in (("Cut short", cut), ("Left out", left_out)):
        if missing:
            note.append(escaped(shortened(f"{label}: {listing(missing, 6)}.", _LONGEST_LISTING)))
    return [*(chosen[index] for index in sorted(chosen)), _Part(_Rank.OVERVIEW, "> " + " ".join(note), "")]


def _joined(parts: Iterable[_Part]) -> str:
    pieces: list[str] = []
    for heading, group in groupby(parts, lambda each: each.heading):
        pieces += [heading] if heading else []
        for is_list, texts in groupby((each.text for each in group), lambda text: text.startswith("- ")):
            pieces.append(("\n" if is_list else "\n\n").join(texts))
    return "\n\n".join(pieces) + "\n"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(escaped, cells))} |"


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
    return ["### Timeline", fenced([*rows, "", timeline.LEGEND]), escaped(f"Critical path: {path}") if path else ""]


def _graph(report: Report) -> list[str]:
    shown = {each.placed(each.id): each for each in report.releases}
    graph = {key: [one for one in map(each.placed, each.depends_on) if one in shown] for key, each in shown.items()}
    if not graph or len(graph) > _LARGEST_GRAPH:
        return []
    return ["### Dependencies", fenced([as_mermaid(graph)], "mermaid")]
