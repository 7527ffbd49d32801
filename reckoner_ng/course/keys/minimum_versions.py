"""This module reads `minimum_versions`."""

from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.variables import Scope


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
    """Complete a version such as v3.014, since the semver library refuses a v and leading zeros."""
    without_build = text.lstrip("vV").partition("+")[0]
    core, dash, prerelease = without_build.partition("-")
    major, minor, patch, *_ = [*core.split("."), "0", "0"]
    return _without_leading_zeros(f"{major}.{minor}.{patch}") + dash + _without_leading_zeros(prerelease)


def _without_leading_zeros(dotted: str) -> str:
    parts = [(part.lstrip("0") or "0") if part.isdigit() else part for part in dotted.split(".")]
    return ".".join(parts)
