"""YAML text as a flat stream of events. No parser recurses here, so no nesting can overflow a stack."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import ScalarEvent

from reckoner_ng.model.errors import ReckonerError

try:
    from _ruamel_yaml import CParser
except ImportError:
    CParser = None

T = TypeVar("T")

MAX_DEPTH = 128
MAX_NODES = 5_000_000
CHARACTERS_PER_NODE = 32  # a long text counts as several nodes

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
# Valid YAML that the C parser refuses: {image: nginx:1.2}, [a?b], &a.b, and JSON's \/ and surrogate pairs.
_C_PARSER_GAPS = ("unexpected ':'", "expected ',' or", "alphabetic or numeric", "escape", "node content")
_SLIPS = {
    r" *\t": "this line is indented with a tab, which YAML forbids. Use spaces.",
    r"[^:]*:\xa0": "a no-break space (U+00A0) follows this colon. Use an ordinary space.",
    r"`(?=``)": "this is a Markdown code fence, not YAML. Remove it, and the one at the end.",
    r"\s*/(?=/)": "YAML has no // comments. Start a comment with #.",
}
_FIXES = {
    "mapping values are not allowed": 'Check the indentation, and put quotes around a text that holds ": ".',
    "escape": "Write a backslash as \\\\, or use single quotes.",
    "end of stream": "Close the quote or bracket.",
    "expected ',' or": "Close the bracket. Inside [ ] and { }, put quotes around a text such as ${NAME}.",
    "cannot start any token": "Put quotes around a text that starts with @, ` or %.",
}


class YamlError(ReckonerError):
    """Lines and columns count from 1; 0 means the whole text. The reason never quotes a value."""

    def __init__(self, reason: str, line: int = 0, column: int = 0) -> None:
        super().__init__(f"line {line}: {reason}" if line else reason)
        self.reason, self.line, self.column = reason, line, column

    @classmethod
    def at(cls, event: Any, reason: str) -> "YamlError":
        return cls(reason, event.start_mark.line + 1, event.start_mark.column + 1)


def too_deep(event: Any) -> YamlError:
    return YamlError.at(event, f"maps and lists nest more than {MAX_DEPTH} deep, which is the limit. Flatten them.")


def too_large(event: Any) -> YamlError:
    reason = f"with its aliases written out, the file passes the limit of {MAX_NODES:,} nodes. Use fewer aliases."
    return YamlError.at(event, reason)


def unknown_alias(event: Any) -> YamlError:
    reason = "this alias has no finished anchor above it. Define the anchor first, or quote a text that starts with *."
    return YamlError.at(event, reason)


def bad_merge(event: Any) -> YamlError:
    return YamlError.at(event, '"<<" merges a map or a list of maps, and this is neither. Point it at a map.')


def bad_key(event: Any) -> YamlError:
    return YamlError.at(event, "a key must be text, not a map or a list. Put quotes around a text such as {{ name }}.")


def parse(text: str, consume: Callable[[Iterator[Any]], T]) -> T:
    """`consume` is called a second time if the fast parser gives up on what may be valid."""
    if forbidden := _FORBIDDEN.search(text):
        start = forbidden.start()
        reason = f"the control character U+{ord(forbidden[0]):04X} is not allowed in YAML. Remove it."
        raise YamlError(reason, text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start))
    refusal = None
    if CParser is not None:
        try:
            return consume(iter(CParser(text).get_event, None))
        except (YAMLError, UnicodeError) as error:
            refusal = error
        if not any(gap in str(refusal) for gap in _C_PARSER_GAPS):
            raise _explain(refusal, text)
    try:
        return consume(_pure_events(text))
    except YAMLError as error:
        raise _explain(_later(refusal, error), text) from None


def _pure_events(text: str) -> Iterator[Any]:
    if text.lstrip().startswith("{"):
        text = re.sub(r"(?m)^\t+", lambda tabs: " " * len(tabs[0]), text)  # JSON may be indented with tabs
    try:
        for event in YAML(typ="safe", pure=True).parse(text):
            if type(event) is ScalarEvent and not event.value.isascii():
                event.value = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
            yield event
    except (AssertionError, OverflowError, ValueError):  # how it refuses some escapes and directives
        raise YAMLError from None


def _later(first: Exception | None, second: Exception) -> Exception:
    """The parser that got further has found the real mistake."""
    return first if first and _place(first)[0] >= _place(second)[0] else second


def _place(error: Exception) -> tuple[int, int]:
    if not isinstance(error, MarkedYAMLError):
        return 0, 0
    left_open = "end of stream" in str(error.problem) or "simple key" in str(error.context)
    mark = (left_open and error.context_mark) or error.problem_mark
    return (mark.line + 1, mark.column + 1) if mark else (0, 0)


def _explain(error: Exception, text: str) -> YamlError:
    line, column = _place(error)
    problem = str(getattr(error, "problem", "") or "an escape or a directive cannot be read")
    lines = text.split("\n")
    for number in (line, line - 1):  # the parser may notice one line late
        for sign, reason in _SLIPS.items():
            if 0 < number <= len(lines) and (slip := re.match(sign, lines[number - 1])):
                return YamlError(reason, number, slip.end())
    fix = next((fix for sign, fix in _FIXES.items() if sign in problem), "Check the indentation and the quotes here.")
    return YamlError(f"not valid YAML: {problem}. {fix}", line, column)
