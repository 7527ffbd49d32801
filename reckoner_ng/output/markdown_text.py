"""This module puts users' text into Markdown so that it stays text."""

import html
import re
from collections.abc import Iterable

from reckoner_ng.model.printable import printable
from reckoner_ng.model.wording import count


def escaped(text: str) -> str:
    return _mentioning_nobody(re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", _one_line(text)))


def fenced(lines: Iterable[str], language: str = "text", most: int | None = None) -> str:
    """With `most`, text beyond about that many bytes is cut, and a last line says so."""
    text = printable("\n".join(lines))
    if not text:
        return ""
    if most is not None and size(text) > most:
        kept = text.encode()[:most].decode(errors="ignore")
        left_out = text.count("\n", len(kept)) + 1
        text = f"{kept}…\n[{count(left_out, 'line')} cut]"
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(longest_run + 1, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def folded(summary: str, body: str) -> str:
    """A summary is HTML, in which Markdown's escapes mean nothing."""
    title = _mentioning_nobody(html.escape(_one_line(summary)))
    return f"<details><summary><code>{title}</code></summary>\n\n{body}\n\n</details>"


def size(text: str) -> int:
    return len(text.encode())


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _mentioning_nobody(text: str) -> str:
    return text.replace("@", "@&#8203;")
