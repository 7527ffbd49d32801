"""This module shows events on a terminal, in a view that keeps itself up to date."""

import re
import time

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.durations import format_duration
from reckoner_ng.model.events import Event, Finished, Message, Scheduled, Topic
from reckoner_ng.model.printable import printable
from reckoner_ng.output.lines import Screen
from reckoner_ng.output.progress import Progress

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MOST_ROWS = 12
_BAR = 20
_ABRIDGEMENTS = (
    (r"^.*?; pod \S+ (?=is |cannot |ended)", "a pod "),
    (r"^([A-Z]\w*) \S+(?=: )", r"\1"),  # a kind and a name
    (r"^(another operation: ).*(?:, and|;) ", r"\1"),
    (r"^another operation: (?=it)", ""),
)


class LiveProgress(Progress):
    """Only what is under way is redrawn, so the view fits however many releases there are."""

    def __init__(self, screen: Screen, *, shows_results: bool) -> None:
        super().__init__(screen, shows_results=shows_results)
        self._console = Console(
            file=screen.stream, color_system="standard" if screen.has_color else None, highlight=False
        )
        self._active: dict[ReleaseId, tuple[float, str]] = {}
        self._done: set[ReleaseId] = set()  # one that relapses finishes twice
        self._failed = 0
        self._live: Live | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, Scheduled):  # not before: a hook or a secret's script may prompt
            super().__call__(event)
            self._live = Live(
                console=self._console,
                get_renderable=self._view,
                transient=True,
                refresh_per_second=8,
                redirect_stdout=False,
            )
            self._live.start()
        elif isinstance(event, Finished):
            self._active.pop(event.report.id, None)
            self._done.add(event.report.id)
            if not event.report.ok and event.report.diagnoses:  # the rest are in the summary
                self._failed += 1
                if self._active:  # the summary is some way off
                    self._print(event)
        elif event.release and event.topic not in (Topic.NOTE, Topic.OUTPUT):  # warnings and repairs come again there
            since, _ = self._active.get(event.release, (time.monotonic(), ""))
            self._active[event.release] = (since, event.text)
        else:
            self._print(event)

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _print(self, event: Message | Finished) -> None:
        if line := self._line(event):
            self._console.print(Text.assemble(*((printable(text), style) for text, style in line)), soft_wrap=True)

    def _view(self) -> Group:
        now, total, active = time.monotonic(), len(self._titles), list(self._active.items())
        shown = active[: max(min(_MOST_ROWS, self._console.height - 4), 1)]
        room = min(max((len(self._title(release)) for release, _ in shown), default=0), self._console.width // 3)
        rows = [
            Text.assemble(
                (f"{_SPINNER[int(now * 8) % len(_SPINNER)]} ", "cyan"),
                (_fitted(self._title(release), room), "bold"),
                (f" {format_duration(int(now - since)):>4}  ", "dim"),
                _abridged(printable(text).replace("\n", " "), self._console.width - room - 10),
            )
            for release, (since, text) in shown
        ]
        if len(active) > len(shown):
            rows.append(Text(f"  and {len(active) - len(shown)} more under way", "dim"))
        done = len(self._done - {release for release, _ in active})
        filled = _BAR * done // max(total, 1)
        rows.append(
            Text.assemble(
                ("━" * filled, "green"),
                ("─" * (_BAR - filled), "dim"),
                f" {done} of {total} done",
                (f", {self._failed} failed" if self._failed else "", "red"),
                (f"  {format_duration(int(now - self._began))}", "dim"),
            )
        )
        for row in rows:
            row.no_wrap, row.overflow = True, "ellipsis"
        return Group(*rows)


def _fitted(title: str, room: int) -> str:
    """The end of a title tells more than its start."""
    return title.ljust(room) if len(title) <= room else f"…{title[len(title) - room + 1 :]}"


def _abridged(text: str, room: int) -> str:
    """The reason for a wait comes last, so what stands before it gives way."""
    for pattern, shorter in _ABRIDGEMENTS:
        if len(text) > room:
            text = re.sub(pattern, shorter, text)
    return text
