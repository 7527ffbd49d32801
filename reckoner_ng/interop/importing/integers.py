"""Guess how a release's numbers were given, which its record does not say.

Helm reads a number in a file as a float, and one after --set as an integer.
"""

import copy
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from reckoner_ng.helm_yaml.values import Steps, as_set_path, merged

_FIRST_WITH_EXPONENT = 1_000_000  # From here on, a template prints a float as 1e+06.


class ValueFiles(NamedTuple):
    """The places in which a course holds the values of one release."""

    plain: Mapping[str, Any]
    secret: Mapping[str, Any]
    integers: Mapping[str, int]  # They go to `set-values`, by their --set path.

    def merged(self) -> dict[str, Any]:
        """Return what Helm makes of the two files."""
        return merged(self.plain, self.secret)


def guesses(plain: Mapping[str, Any], secret: Mapping[str, Any], rendered: str) -> Iterator[ValueFiles]:
    """Yield the ways in which the numbers may have been given, the plainest first. `rendered` is what they gave."""
    numbers = {**dict(_integers(plain, ())), **dict(_integers(secret, ()))}
    beyond_floats = {path for path, number in numbers.items() if Decimal(repr(float(number))) != number}
    not_as_floats = {path for path, number in numbers.items() if not _shows_as_float(number, rendered)}
    large = {path for path in not_as_floats if abs(numbers[path]) >= _FIRST_WITH_EXPONENT}
    tried = []
    for paths in (beyond_floats, beyond_floats | large, beyond_floats | not_as_floats):
        guess = _with_integers(plain, secret, paths)
        if guess not in tried:
            tried.append(guess)
            yield guess


def likeliest(values: Mapping[str, Any], rendered: str) -> ValueFiles:
    """Make the one guess for values that cannot be tried: a large number is an integer if it was printed as one."""
    large = ((path, number) for path, number in _integers(values, ()) if abs(number) >= _FIRST_WITH_EXPONENT)
    paths = {path for path, number in large if str(number) in rendered and not _shows_as_float(number, rendered)}
    return _with_integers(values, {}, paths)


def _with_integers(plain: Mapping[str, Any], secret: Mapping[str, Any], paths: set[Steps]) -> ValueFiles:
    rest = copy.deepcopy(dict(plain))
    integers = {}
    for path, number in _integers(plain, ()):
        if path in paths and all(isinstance(step, int) or (step and step.isprintable()) for step in path):
            integers[as_set_path(path)] = number
            if isinstance(path[-1], str):  # An item of a list stays, to keep the positions.
                del _parent(rest, path)[path[-1]]
    # A secret must not stand in the course. As text, a long number prints as the integer does.
    private = copy.deepcopy(dict(secret))
    for path, number in _integers(secret, ()):
        if path in paths and abs(number) >= _FIRST_WITH_EXPONENT:
            _parent(private, path)[path[-1]] = str(number)
    return ValueFiles(rest, private, integers)


def _integers(value: Any, path: Steps) -> Iterator[tuple[Steps, int]]:
    if isinstance(value, Mapping):
        for key, child in value.items():
            yield from _integers(child, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _integers(item, (*path, index))
    elif type(value) is int and -(2**63) <= value < 2**63:
        yield path, value


def _shows_as_float(number: int, rendered: str) -> bool:
    if abs(number) < _FIRST_WITH_EXPONENT:
        return False
    digits, _, exponent = f"{Decimal(repr(float(abs(number)))).normalize():e}".partition("e+")
    return f"{digits}e+{exponent:0>2}" in rendered


def _parent(values: Any, path: Steps) -> Any:
    for step in path[:-1]:
        values = values[step]
    return values
