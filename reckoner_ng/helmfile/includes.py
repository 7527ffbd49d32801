"""This module gives each helmfile a course file of its own, which the top file includes.

All of them lie in one folder, so a path means the same in each. The top file includes even the deeply nested ones
itself, since a helmfile inherits no defaults from the one that lists it.
"""

import os
import re
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.helmfile.draft import CourseDraft
from reckoner_ng.helmfile.mapping import take_shared
from reckoner_ng.helmfile.state import Spec, State

_ENDING = re.compile(r"(?:\.ya?ml)?(?:\.gotmpl)?$")
_SAYS_NOTHING = ("..", "helmfile", "helmfile.d", "helmfiles")
_LONGEST_STEM = 100


class Included(NamedTuple):
    origin: str
    data: Spec


def split(course: CourseDraft, whole: Spec, helmfile: Path) -> tuple[Spec, dict[str, Included]]:
    """Return the top file, and the others by name. `helmfile` is the file or folder that the user gave."""
    groups = _entries_by_file(course)
    # A file's own releases follow those that it includes, in helmfile as in a course.
    own = groups.pop()[1] if groups[-1][0].path == helmfile else []
    included: dict[str, Included] = {}
    for state, entries in groups:
        is_remote = state.path.is_relative_to(course.downloads)
        # The folder of a download is named after its address, which may hold a login.
        path = state.path.name if is_remote else os.path.relpath(state.path, helmfile.parent)
        origin = f"the remote {path}" if is_remote else course.relative(state.path)
        shared = take_shared(entries)
        included[_free_name(path, included)] = Included(origin, {"schema": "v2", **shared, "releases": entries})
    top = {key: value for key, value in whole.items() if key != "releases"}
    parts = {"include": list(included), "releases": own}
    return top | {key: part for key, part in parts.items() if part}, included


def _entries_by_file(course: CourseDraft) -> list[tuple[State, list[Spec]]]:
    """A helmfile that is listed twice, with different values, counts twice."""
    groups: list[tuple[State, list[Spec]]] = []
    for release in course.releases:
        if release.is_left_out:
            continue
        if not groups or groups[-1][0] is not release.state:
            groups.append((release.state, []))
        groups[-1][1].append(release.entry)
    return groups


def _free_name(path: str, taken: Container[str]) -> str:
    """Names are in lower case, since a file system may not tell the cases apart."""
    steps = [step for step in _ENDING.sub("", path.lower()).split("/") if step not in _SAYS_NOTHING]
    words = re.findall(r"[a-z0-9_]+", " ".join(steps))
    stem = "-".join(words)[-_LONGEST_STEM:].lstrip("-") or "helmfile"
    name, number = f"{stem}.course.yml", 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}.course.yml"
    return name
