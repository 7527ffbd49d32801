"""This module finds the files that an entry of `include` means.

`glob` would pass over a folder that it may not read, and so drop releases in silence. Its `**` also follows links in
circles.
"""

import fnmatch
import os
import re
from collections.abc import Iterator
from pathlib import Path

from reckoner_ng.course.paths import course_in

_WILDCARD = re.compile(r"[*?\[]")


def is_pattern(folder: Path, entry: str) -> bool:
    """A path that exists as typed is no pattern, whatever characters it holds."""
    return bool(_WILDCARD.search(entry)) and not os.path.lexists(folder / entry)


def matches(folder: Path, pattern: str) -> list[Path]:
    """Return the files in an order that no file system or locale changes. A folder stands for the course in it."""
    found = [folder]
    for step in Path(pattern).parts:
        found = list(dict.fromkeys(match for place in found for match in _follow(place, step)))
    if pattern.endswith("/"):
        found = [path for path in found if path.is_dir()]
    files = (course_in(path) if path.is_dir() else path for path in found)
    return sorted(filter(None, files), key=lambda path: path.parts)


def _follow(place: Path, step: str) -> Iterator[Path]:
    if not place.is_dir():
        return
    if step == "**":
        yield from _folders_from(place)
    elif is_pattern(place, step):
        names = (name for name in os.listdir(place) if step.startswith(".") or not name.startswith("."))
        yield from (place / name for name in names if fnmatch.fnmatchcase(name, step))
    elif (place / step).is_symlink() or (place / step).exists():
        yield place / step


def _folders_from(top: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for folder, below, _ in os.walk(top, onerror=fail):
        below[:] = [name for name in below if not name.startswith(".")]
        yield Path(folder)
