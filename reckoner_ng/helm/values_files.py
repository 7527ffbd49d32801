"""Checks the values files of releases before anything is written. Helm itself reads them again, by path."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from reckoner_ng import helm_yaml
from reckoner_ng.course.tree.problems import quoted
from reckoner_ng.helm_yaml.errors import YamlError
from reckoner_ng.helm_yaml.files import decode, read_bytes
from reckoner_ng.model.course import Release, ValuesFile
from reckoner_ng.model.errors import CourseError, Problem

_MOST_KEYS = 5

Contents = Mapping[str, Any] | OSError | YamlError


def check_values_files(releases: Iterable[Release]) -> tuple[Problem, ...]:
    """Raises CourseError for files that Helm could not read. Returns warnings about precedence."""
    contents: dict[str, Contents] = {}
    errors: list[Problem] = []
    warnings: list[Problem] = []
    for release in releases:
        readable = []
        for file in release.values.files:
            if file.is_remote:
                continue
            if file.path not in contents:
                contents[file.path] = _load(file.path)
            content = contents[file.path]
            if isinstance(content, Mapping):
                readable.append((file, content))
            elif isinstance(content, OSError) or not release.plugin:  # a plugin may decrypt it first
                errors.append(_explain(file, content))
        if not (release.values.precedence_is_explicit or release.plugin):
            warnings += _precedence_warnings(release, readable)
    if errors:
        raise CourseError(errors)
    return tuple(warnings)


def _load(path: str) -> Contents:
    try:
        if stat.S_ISFIFO(os.stat(path).st_mode):
            return {}  # reading a pipe would leave nothing for Helm
        values = helm_yaml.load(decode(read_bytes(Path(path))))
    except (OSError, YamlError) as error:
        return error
    if values is None or isinstance(values, dict):
        return values or {}
    return YamlError('it is not a map of keys. Write "key: value" lines.')


def _explain(file: ValuesFile, error: OSError | YamlError) -> Problem:
    if isinstance(error, OSError):
        fix = "Check the path, which starts at the course's folder."
        return Problem(file.location, f"cannot read the values file {file.path}: {error.strerror}. {fix}")
    place = f"{file.path}:{error.line}:{error.column}" if error.line else file.path
    return Problem(file.location, f"in the values file {place}: {error.reason}")


def _precedence_warnings(release: Release, files: list[tuple[ValuesFile, Mapping[str, Any]]]) -> Iterator[Problem]:
    for position, (file, content) in enumerate(files):
        later = [other for _, other in files[position + 1 :]]
        keys = [".".join(path) for path in _disagreements(release.values.inline, content, later, ())]
        if keys:
            listed = ", ".join(map(quoted, keys[:_MOST_KEYS]))
            more = f" and {len(keys) - _MOST_KEYS} more" if len(keys) > _MOST_KEYS else ""
            winner = "The file wins" if release.values.files_win else '"values" wins'
            cause = f'release {release.id} sets {listed}{more} differently in "values" and in {Path(file.path).name}'
            yield Problem(file.location, f'{cause}. {winner}. Set "values_precedence" to values or files to choose.')


def _disagreements(
    inline: Mapping[str, Any], content: Mapping[str, Any], later: list[Mapping[str, Any]], path: tuple[str, ...]
) -> Iterator[tuple[str, ...]]:
    """Leaves out what a later file replaces."""
    for key, own in inline.items():
        if key not in content:
            continue
        theirs, above = content[key], [other[key] for other in later if key in other]
        if isinstance(own, dict) and isinstance(theirs, dict) and all(isinstance(other, dict) for other in above):
            yield from _disagreements(own, theirs, above, (*path, key))
        elif not above and (own != theirs or isinstance(own, bool) != isinstance(theirs, bool)):
            yield (*path, key)
