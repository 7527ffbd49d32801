"""Say where a text stops being YAML or exceeds a limit, and how to mend it."""

import re
from collections.abc import Iterable
from typing import Any

from ruamel.yaml.error import MarkedYAMLError, YAMLError

from reckoner_ng.model.errors import ReckonerError

MAX_DEPTH = 128
MAX_NODES = 5_000_000
CHARACTERS_PER_NODE = 32  # A long text counts as several nodes.
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_PRINTABLE = b"\t\n\r" + bytes(range(0x20, 0x7F))
# Each pattern matches the start of a line that holds a common slip.
_SLIPS = {
    r" *\t": "this line is indented with a tab, which YAML forbids. Use spaces.",
    r"[^:]*:\xa0": "a no-break space (U+00A0) follows this colon. Use an ordinary space.",
    r"`(?=``)": "this is a Markdown code fence, not YAML. Remove it, and the one at the end.",
    r"\s*/(?=/)": "YAML has no // comments. Start a comment with #.",
}
# The library's errors have no codes, so their words choose the advice.
_FIXES = {
    "mapping values are not allowed": 'Check the indentation, and put quotes around a text that holds ": ".',
    "escape": "Write a backslash as \\\\, or use single quotes.",
    "end of stream": "Close the quote or bracket.",
    "expected ',' or": "Close the bracket. Inside [ ] and { }, put quotes around a text such as ${NAME}.",
    "cannot start any token": "Put quotes around a text that starts with @, ` or %.",
}
_USUAL_FIX = "Check the indentation and the quotes here."
_COLON_IN_BRACKETS = "found unexpected ':'"  # That is valid, and only the parser in C refuses it.


class YamlError(ReckonerError):
    """A fault in a text, with its place.

    Lines and columns count from 1, and 0 means the whole text. The reason never quotes a value.
    """

    def __init__(self, reason: str, line: int = 0, column: int = 0) -> None:
        super().__init__(f"line {line}: {reason}" if line else reason)
        self.reason = reason
        self.line = line
        self.column = column

    @classmethod
    def at(cls, event: Any, reason: str) -> "YamlError":
        """Place the error where a parser's event starts."""
        return cls(reason, event.start_mark.line + 1, event.start_mark.column + 1)

    @classmethod
    def after(cls, text: str, reason: str) -> "YamlError":
        """Place the error at the character that follows `text`."""
        return cls(reason, text.count("\n") + 1, len(text) - text.rfind("\n"))


class EncodingError(YamlError):
    """The bytes are not text."""


def too_deep(event: Any) -> YamlError:
    return YamlError.at(event, f"maps and lists nest more than {MAX_DEPTH} deep, which is the limit. Flatten them.")


def too_large(event: Any, subject: str = "the file") -> YamlError:
    reason = f"with its aliases written out, {subject} exceeds the limit of {MAX_NODES:,} nodes. Use fewer aliases."
    return YamlError.at(event, reason)


def unknown_alias(event: Any) -> YamlError:
    reason = "this alias has no finished anchor above it. Define the anchor first, or quote a text that starts with *."
    return YamlError.at(event, reason)


def bad_merge(event: Any) -> YamlError:
    return YamlError.at(event, '"<<" merges a map or a list of maps, and this is neither. Point it at a map.')


def bad_key(event: Any) -> YamlError:
    return YamlError.at(event, "a key must be text, not a map or a list. Put quotes around a text such as {{ name }}.")


def refuse_control_characters(text: str) -> None:
    """Refuse them with a line and a column, which the library's own check does not give."""
    if text.isascii() and not text.encode().translate(None, _PRINTABLE):  # For a large CRD, this is much quicker.
        return
    if found := _CONTROL_CHARACTER.search(text):
        reason = f"the control character U+{ord(found[0]):04X} is not allowed in YAML. Remove it."
        raise YamlError.after(text[: found.start()], reason)


def refuse_false_indentation(text: str) -> None:
    """Refuse no-break spaces pasted from a web page, which YAML would take as the start of a top-level key."""
    if found := re.search("(?m)^\xa0", text):
        reason = "this line is indented with a no-break space (U+00A0). Use ordinary spaces."
        raise YamlError.after(text[: found.start()], reason)


def explain(refusals: Iterable[YAMLError], text: str) -> YamlError:
    """Explain the refusal of the parser that got furthest, since that one has found the real mistake."""
    refusal = max(refusals, key=lambda each: (_place(each)[0], _COLON_IN_BRACKETS not in str(each)))
    line, column = _place(refusal)
    lines = text.split("\n")
    for number in (line, line - 1):  # The parser may notice one line late.
        for pattern, reason in _SLIPS.items():
            if 0 < number <= len(lines) and (slip := re.match(pattern, lines[number - 1])):
                return YamlError(reason, number, slip.end())
    problem = str(getattr(refusal, "problem", "") or "an escape or a directive cannot be read")
    fix = next((fix for words, fix in _FIXES.items() if words in problem), _USUAL_FIX)
    return YamlError(f"not valid YAML: {problem}. {fix}", line, column)


def _place(refusal: YAMLError) -> tuple[int, int]:
    if not isinstance(refusal, MarkedYAMLError):
        return 0, 0
    is_left_open = "end of stream" in str(refusal.problem) or "simple key" in str(refusal.context)
    mark = (is_left_open and refusal.context_mark) or refusal.problem_mark
    return (mark.line + 1, mark.column + 1) if mark else (0, 0)
