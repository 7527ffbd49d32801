"""Lines of styled text, and a stream to show them on."""

import contextlib
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TextIO

from reckoner_ng.model.printable import printable

Style = Literal["", "bold", "dim", "red", "green", "yellow", "cyan"]
Line = Sequence[tuple[str, Style]]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def plain(line: Line) -> str:
    return printable("".join(text for text, _ in line)).rstrip()


def paragraph(text: str, indent: int, width: int | None, style: Style = "", label: str = "") -> list[Line]:
    """Folded under its label on a terminal. In a pipe each sentence stays on one line, for grep."""
    room = max(width - indent - len(label), 30) if width else 0
    parts = text.splitlines() or [""]
    if room:
        parts = [
            row for part in parts for row in textwrap.wrap(part, room, break_on_hyphens=False, break_long_words=False)
        ]
    labels = [label, *[" " * len(label)] * len(parts)]
    return [
        [(" " * indent + lead, "bold" if label else ""), (part, style)]
        for lead, part in zip(labels, parts, strict=False)
    ]


class Screen:
    def __init__(self, stream: TextIO, env: Mapping[str, str], no_color: bool = False) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty() and env.get("TERM") != "dumb"
        self.has_color = self.is_terminal and not no_color and not env.get("NO_COLOR")

    @property
    def width(self) -> int | None:
        return shutil.get_terminal_size().columns if self.is_terminal else None

    def show(self, lines: Iterable[Line]) -> None:
        text = "".join(f"{self._styled(line) if self.has_color else plain(line)}\n" for line in lines)
        with contextlib.suppress(OSError):  # a closed pipe must not break off a deployment
            self.stream.write(text)
            self.stream.flush()

    def say(self, text: str, style: Style = "") -> None:
        self.show([[(text, style)]])

    @staticmethod
    def _styled(line: Line) -> str:
        return "".join(
            f"\x1b[{_CODES[style]}m{printable(text)}\x1b[0m" if style else printable(text) for text, style in line
        )
