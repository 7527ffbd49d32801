"""This module reads `minimum_versions`."""

import re

import semver

from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.variables import Scope

_LEADING_ZEROS = re.compile(r"(?<![^.])0+(?=[0-9]+(?![^.]))")  # It matches only in a part that is all digits.


def read_minimum_versions(course: Map, scope: Scope) -> dict[str, str]:
    table = course.map("minimum_versions")
    versions = {}
    for program in table.entries:
        if text := scope.known(program, table):
            versions[program] = _as_semver(text)
    if under_former_name := versions.pop("autohelm", None):
        versions.setdefault("reckoner", under_former_name)
    return versions


def _as_semver(text: str) -> str:
    """The semver library completes a version such as 3.14. It refuses a v and leading zeros, so those go first."""
    without_build = text.lstrip("vV").partition("+")[0]
    core, dash, prerelease = without_build.partition("-")
    strict = _LEADING_ZEROS.sub("", core) + dash + _LEADING_ZEROS.sub("", prerelease)
    return str(semver.Version.parse(strict, optional_minor_and_patch=True))
