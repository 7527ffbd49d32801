"""Results, judged against their targets, as Markdown."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Line:
    work: str
    ours: str
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    verdict: str = ""
    note: str = ""


def faster(work: str, ours: float, theirs: float, who: str, *, at_least: float | None = None, note: str = "") -> Line:
    ratio = theirs / ours
    judged = ("", "") if at_least is None else (f"at least {at_least:g}", verdict(ratio >= at_least))
    return Line(work, _time(ours), f"{_time(theirs)} ({who})", f"{ratio:.2f} times as fast", *judged, note)


def within(work: str, ours: float, base: float, what: str, *, at_most: float, note: str = "") -> Line:
    ratio = ours / base
    judged = (f"at most {at_most:g}", verdict(ratio <= at_most))
    return Line(work, _time(ours), f"{_time(base)} ({what})", f"{ratio:.2f} times as long", *judged, note)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def markdown(lines: Sequence[Line]) -> str:
    notes = list(dict.fromkeys(line.note for line in lines if line.note))
    rows = [("Work", "Ours", "Theirs, or the baseline", "Ratio", "Target", "Result"), ("---",) * 6]
    for line in lines:
        work, *cells, note = astuple(line)
        rows.append((f"{work} [{notes.index(note) + 1}]" if note else work, *cells))
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([text, *(f"[{number}] {note}" for number, note in enumerate(notes, 1))])


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"
