"""This module writes a set of new files into a folder: all of them or none, and never over an existing one."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.wording import listing


@dataclass(frozen=True, slots=True)
class NewFile:
    path: str  # It is relative to the folder, with "/" between its parts.
    content: bytes = field(repr=False)
    is_private: bool = False  # Only its owner may read it.


def stays_inside(path: str) -> bool:
    """Tell whether a path names a file below its folder, in the one plain spelling."""
    return "\0" not in path and all(part not in ("", ".", "..") for part in path.split("/"))


def refuse_existing(folder: Path, paths: Iterable[str]) -> None:
    """Raise if a file could not be created. A command can call this before it does its slow work."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise ReckonerError(f"{folder} is not a folder. Choose another --output-dir.")
    obstacles: dict[Path, None] = {}
    for path in paths:
        if not stays_inside(path):
            raise ReckonerError(f'"{path}" is not the name of a file inside {folder}. Nothing was written.')
        obstacles |= dict.fromkeys(_obstacles(folder, path))
    if obstacles:
        verb = "exists" if len(obstacles) == 1 else "exist"
        raise ReckonerError(
            f"{listing(tuple(obstacles))} already {verb}, and no file is ever overwritten. Nothing was written. "
            "Choose an empty --output-dir."
        )


def write_new_files(folder: Path, files: Sequence[NewFile]) -> None:
    """Create the files in their order. After any error or interruption, all that was created is removed."""
    refuse_existing(folder, (file.path for file in files))
    with contextlib.ExitStack() as undo:
        for file in files:
            target = folder / file.path
            try:
                _create_folders(target.parent, undo)
                _create_file(target, file, undo)
            except OSError as error:
                raise ReckonerError(f"Cannot write {target}: {error.strerror}. Nothing was written.") from None
        undo.pop_all()


def _obstacles(folder: Path, path: str) -> Iterator[Path]:
    """A link to a folder is an obstacle too, since it may lead anywhere."""
    for parent in reversed(PurePosixPath(path).parents[:-1]):
        place = folder / parent
        if os.path.islink(place) or (os.path.exists(place) and not os.path.isdir(place)):
            yield place
            return
    if os.path.lexists(folder / path):
        yield folder / path


def _create_folders(folder: Path, undo: contextlib.ExitStack) -> None:
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir()
            undo.callback(_remove_if_empty, each)


def _create_file(target: Path, file: NewFile, undo: contextlib.ExitStack) -> None:
    descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if file.is_private else 0o666)
    undo.callback(target.unlink, missing_ok=True)
    with open(descriptor, "wb") as stream:
        stream.write(file.content)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
