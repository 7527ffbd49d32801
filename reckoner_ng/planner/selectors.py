"""This module reads label selectors, which are written as for kubectl."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

_KEY = r"[^\s=!(),<>]+"
_SET = rf"\s*({_KEY})\s+(in|notin)\s*\(([^()]*)\)\s*"
_TERM = re.compile(rf"{_SET}(?=,|\Z)|[^,]+")
_COMPARISON = re.compile(r"([^=!]+)(!=|==|=)(.*)", re.DOTALL)
_EXISTENCE = re.compile(rf"(!?)\s*({_KEY})")
_FORMS = "Write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY."


class Requirement(NamedTuple):
    """This is one term of a selector. A negated one also holds where the label is missing."""

    typed: str
    key: str
    values: tuple[str, ...] | None  # With None, any value will do.
    is_negated: bool = False

    @classmethod
    def equal(cls, key: str, value: str) -> "Requirement":
        return cls(f"{key}={value}", key, (value,))

    def holds_for(self, labels: Mapping[str, str]) -> bool:
        is_met = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return is_met != self.is_negated

    def among(self, labels: Collection[tuple[str, str]]) -> "Requirement":
        """Our labels may hold any text, so `a==b` means the value `=b` if the course has that one."""
        key, equals, value = self.typed.partition("=")
        return self.equal(key, value) if equals and (key, value) in labels else self


def parse_selectors(selectors: Collection[str]) -> tuple[Requirement, ...]:
    """Raise ValueError, whose text continues a sentence that starts with the name of the option."""
    terms = [found[0].strip() for selector in selectors for found in _TERM.finditer(selector)]
    if selectors and not any(terms):
        raise ValueError(f"is empty. {_FORMS}")
    return tuple(_requirement(term) for term in terms if term)


def _requirement(term: str) -> Requirement:
    if found := re.fullmatch(_SET, term):
        return _with_values(term, found[1], found[3].split(","), is_negated=found[2] == "notin")
    if found := _COMPARISON.fullmatch(term):
        return _with_values(term, found[1], [found[3]], is_negated=found[2] == "!=")
    if found := _EXISTENCE.fullmatch(term):
        return Requirement(term, found[2], None, is_negated=bool(found[1]))
    raise ValueError(f'cannot be "{term}". {_FORMS}')


def _with_values(term: str, key: str, typed: Iterable[str], *, is_negated: bool) -> Requirement:
    values = tuple(value.strip() for value in typed)
    if is_negated and not any(values):  # An unset shell variable must not come to mean "all".
        raise ValueError(f'"{term}" names no value to leave out. Give one.')
    return Requirement(term, key.strip(), values, is_negated)
