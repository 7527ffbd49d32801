"""This module says where a text stops being YAML, and how to mend it."""

import re
from collections.abc import Iterable

from ruamel.yaml.error import MarkedYAMLError, YAMLError

from reckoner_ng.helm_yaml.errors import YamlError

_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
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


def refuse_control_characters(text: str) -> None:
    """Refuse them with a line and a column, which the library's own check does not give."""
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
    refusal = max(refusals, key=lambda each: _place(each)[0])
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
