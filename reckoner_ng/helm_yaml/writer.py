"""Readable block YAML that means the same to Helm, kubectl and any YAML 1.1 or 1.2 parser."""

import functools
import json
import math
import re
from collections.abc import Mapping
from typing import Any

from reckoner_ng.helm_yaml.scalars import HELM_WORDS
from reckoner_ng.helm_yaml.yaml_events import YamlError

LONGEST_SIMPLE_KEY = 160  # parsers look 1,024 characters ahead for the colon, and an escape takes six

_SPECIAL = "\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff"
_UNPRINTABLE = re.compile(f"[{_SPECIAL}]")
_UNFIT_FOR_BLOCK = re.compile(f"[\x00-\x08\x0b-\x1f{_SPECIAL}]|\\A\\s|\\n\\n\\Z")
_UNFIT_FOR_PLAIN = re.compile(
    f"[\x00-\x1f{_SPECIAL}]"
    r"""|\A[\s?:,\[\]{}#&*!|>'"%@`]|\A(?:-\s|-\Z|---|\.\.\.)|:\s|\s#|[\s:]\Z"""
)
_NOT_TEXT_SOMEWHERE = re.compile(
    r"""[-+]?[0-9:]*(?:\.[0-9]*)?(?:(?<=[0-9.])[eE][-+]?[0-9]+)?  # also YAML 1.1's 12:30
      | [-+]?0[xXoObB][-+0-9a-fA-F]*
      | [-+]?\.(?i:inf|nan)
      | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ].*)?
      | = | <<""",
    re.VERBOSE,
)


def dump(data: Any) -> str:
    """Keys keep their order."""
    if isinstance(data, Mapping | list | tuple) and data:
        lines: list[str] = []
        _write_collection(data, "", "", lines)
        return "\n".join(lines) + "\n"
    return _inline(data) + "\n"


def quote(text: str) -> str:
    return escape_unprintable(json.dumps(text, ensure_ascii=False))


def escape_unprintable(quoted: str) -> str:
    return _UNPRINTABLE.sub(_escape, quoted)


def _escape(character: re.Match[str]) -> str:
    if "\ud800" <= character[0] <= "\udfff":
        raise YamlError("a value is not valid Unicode, so Helm cannot read it. Encode it as base64.")
    return f"\\u{ord(character[0]):04x}"


def _write_collection(data: Any, start: str, indent: str, lines: list[str]) -> None:
    """`start` opens the first line, in place of the indentation: it may hold a list's dash."""
    if isinstance(data, list | tuple):
        for item in data:
            if isinstance(item, Mapping | list | tuple) and item:
                _write_collection(item, f"{start}- ", indent + "  ", lines)
            else:
                _write_leaf(item, f"{start}-", indent + "  ", lines)
            start = indent
        return
    for key, item in data.items():
        name = _inline(key)
        head = f"{start}{name}:" if len(name) <= LONGEST_SIMPLE_KEY else f"{start}? {name}\n{indent}:"
        if type(item) is not str and isinstance(item, Mapping | list | tuple) and item:
            lines.append(head)
            _write_collection(item, indent + "  ", indent + "  ", lines)
        else:
            _write_leaf(item, head, indent + "  ", lines)
        start = indent


def _write_leaf(value: Any, head: str, indent: str, lines: list[str]) -> None:
    if isinstance(value, str) and "\n" in value and not _UNFIT_FOR_BLOCK.search(value):
        lines.append(f"{head} |" if value.endswith("\n") else f"{head} |-")
        lines.extend(line and indent + line for line in value.removesuffix("\n").split("\n"))
    else:
        lines.append(f"{head} {_inline(value)}")


def _inline(value: Any) -> str:
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, Mapping):
        return "{}"
    if isinstance(value, int | float) and not abs(value) <= math.nextafter(math.inf, 0):
        raise YamlError("a number is too large for Helm, or is NaN. Give it as text.")
    return re.sub(r"^(-?[0-9]+)e", r"\1.0e", json.dumps(value))  # YAML 1.1 wants the point


@functools.lru_cache(maxsize=4096)
def _text(text: str) -> str:
    if text in HELM_WORDS or _UNFIT_FOR_PLAIN.search(text):
        return quote(text)
    ambiguous = _NOT_TEXT_SOMEWHERE.fullmatch(text.replace("_", "") if text[0] in "+-.0123456789" else text)
    return quote(text) if ambiguous else text
