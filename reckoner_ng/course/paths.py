"""Find the files of a course: the course itself, the folder that its paths start at, and what `include` matches.

A course that drops out of a pattern takes its releases along, and `--prune` would uninstall them. `glob` cannot be used
for that reason: it passes over a folder that it may not read. Its `**` also follows links in circles.
"""

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from reckoner_ng.helm_yaml.files import descriptor_of
from reckoner_ng.model.errors import ReckonerError

USUAL_NAMES = ("course.yaml", "course.yml")
_LONGEST_LINK = 256
_WILDCARD = re.compile(r"[*?\[]")
_ENDING = re.compile(r"\.(?:ya?ml|json).*")  # It takes along what is added to a copy, as in .yml.orig.


def find_course(argument: str | None, env: Mapping[str, str]) -> Path:
    """Return the course that the user means. A folder stands for the course in it, and - for standard input."""
    given = Path(argument or env.get("RECKONER_COURSE_FILE") or ".")
    absolute = _absolute(given)
    if descriptor_of(given) is not None or not os.path.isdir(given):
        return given
    if found := course_in(given):
        return found
    fix = "Name the course file after the command, or set RECKONER_COURSE_FILE."
    raise ReckonerError(f"There is no course.yaml or course.yml in {absolute}. {fix}")


def course_in(folder: Path) -> Path | None:
    return next((folder / name for name in USUAL_NAMES if os.path.lexists(folder / name)), None)


def local_path(folder: Path, path: str) -> str:
    if path.startswith("~/"):
        path = os.path.expanduser("~") + path[1:]
    return os.path.normpath(os.path.join(folder, path))


def folder_of(path: Path) -> Path:
    """Return the folder that a course's paths start at. For a course from a pipe, that is the working directory."""
    if descriptor_of(path) is not None:
        return _absolute(Path())
    return _absolute(path).parent.resolve()


def _absolute(path: Path) -> Path:
    try:
        return path.absolute()
    except FileNotFoundError:
        raise ReckonerError("The working directory no longer exists. Change to the course's folder.") from None


def is_pattern(folder: Path, entry: str) -> bool:
    """Tell whether an entry has wildcards. A path that exists as typed has none, whatever characters it holds."""
    return bool(_WILDCARD.search(entry)) and not os.path.lexists(folder / entry)


def is_named_as_a_course(file: Path) -> bool:
    return _stem(file.name) == "course"


class Pattern:
    """A pattern in its folder. A folder that it matches stands for the course in it. Its methods raise OSError."""

    def __init__(self, folder: Path, text: str) -> None:
        self._steps = list(Path(text).parts)
        while len(self._steps) > 1 and not is_pattern(folder, self._steps[0]):
            folder /= self._steps.pop(0)
        self._start = folder  # The first wildcard is matched in here.
        self._only_folders = text.endswith("/")

    def files(self) -> list[Path]:
        """Return the matches, in an order that no file system or locale changes."""
        found = self._walk(loosely=False)[-1]
        found = [path for path in found if path.is_dir() or not (self._only_folders or self._steps[-1] == "**")]
        files = (course_in(path) if path.is_dir() else path for path in found)
        return sorted(filter(None, files), key=lambda path: path.parts)

    def hollows(self, files: list[Path]) -> Iterator[Path]:
        """Yield the broken links and empty folders that stand where a course's folder could."""
        in_use = {file.parent for file in files}
        for path in sorted({path for found in self._walk(loosely=False)[1:] for path in found}.difference(files)):
            if _is_hollow(path):
                above = path.parents[: max(len(path.parts) - len(self._start.parts) - 1, 0)]
                if not any(folder in in_use or (folder / "Chart.yaml").exists() for folder in above):
                    yield path

    def near_misses(self, files: list[Path]) -> Iterator[Path]:
        """Yield the files that could be a match under another name. Their contents must show whether they are."""
        taken = {(file.parent, _stem(file.name)) for file in files}
        in_use = {file.parent for file in files}
        *_, holders, found = self._walk(loosely=True)
        folders = [path for path in found if path.is_dir()]
        candidates = [] if self._only_folders else found
        if is_named_as_a_course(Path(self._steps[-1])):
            folders += [path for path in holders if path.is_dir()]
        for folder in folders:
            any_name = folder not in in_use and "**" not in self._steps
            candidates += [path for path in _visible(folder) if any_name or is_named_as_a_course(path)]
        for path in dict.fromkeys(candidates):
            is_a_copy = (path.parent, _stem(path.name)) in taken and path.name not in USUAL_NAMES
            if path.is_file() and not is_a_copy:
                yield path

    def files_below(self) -> Iterator[Path]:
        """Yield the files that could be a course, at any depth from the first wildcard on, and outside charts."""
        for folder in _folders_from(self._start, with_links=True):
            if folder.is_dir() and not any((each / "Chart.yaml").exists() for each in (folder, folder.parent)):
                yield from (each for each in _visible(folder) if each.suffix.lower() in (".yaml", ".yml", ".json"))

    def _walk(self, *, loosely: bool) -> list[list[Path]]:
        """Return the start, and then what each step leads to. Loosely, letter case and endings do not count."""
        levels = [[self._start]]
        for step in self._steps:
            places = filter(Path.is_dir, levels[-1])
            levels.append(list(dict.fromkeys(match for place in places for match in _follow(place, step, loosely))))
        return levels


def _follow(place: Path, step: str, loosely: bool) -> Iterator[Path]:
    if step == "**":
        yield from _folders_from(place, loosely)
        return
    has_wildcards = is_pattern(place, step)
    spelt = _stem if loosely else str
    for name in ["..", *sorted(os.listdir(place))]:
        if has_wildcards and (name == ".." or (name.startswith(".") and not step.startswith("."))):
            continue
        if fnmatch.fnmatchcase(spelt(name), spelt(step)) if has_wildcards else spelt(name) == spelt(step):
            yield place / name


def _folders_from(top: Path, with_links: bool) -> Iterator[Path]:
    pending = [top]
    while pending:
        folder = pending.pop()
        yield folder
        for path in _visible(folder):
            if path.is_symlink() and (not path.exists() or (with_links and path.is_dir())):
                yield path
            elif path.is_dir() and not path.is_symlink():
                pending.append(path)
            elif _is_flattened_link(path):
                yield path


def _visible(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]


def _is_hollow(path: Path) -> bool:
    return set(os.listdir(path)) <= {".git"} if path.is_dir() else not path.exists() or _is_flattened_link(path)


def _is_flattened_link(path: Path) -> bool:
    """Tell a link to a folder that git has checked out as a file, which then holds the target's path."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size < _LONGEST_LINK:
            target = path.read_text()
            return "/" in target and target.isprintable() and (path.parent / target).is_dir()
    return False


def _stem(name: str) -> str:
    return _ENDING.sub("", name.casefold()) or name
