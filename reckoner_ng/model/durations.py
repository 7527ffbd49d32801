"""This module reads and writes durations as Helm's users spell them."""

import itertools
import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]+)?"
_SHOWN_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_PART = re.compile(f"({_NUMBER})(ms|s|m|h)")


def parse_duration(text: str) -> float | None:
    """Return the seconds in "90s", "1h30m" or a bare number, and None for anything else."""
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _PART.sub("", text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))


def format_duration(seconds: float) -> str:
    """Show the two largest units, or tenths of a second for a short time."""
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s".replace(".0s", "s")
    whole = round(seconds)
    for (unit, size), (smaller_unit, smaller) in itertools.pairwise(_SHOWN_UNITS):
        if whole >= size:
            rest = whole % size // smaller
            return f"{whole // size}{unit}" + (f" {rest}{smaller_unit}" if rest else "")
    return f"{whole}s"
