"""A validated tree and its variables to a Course."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from reckoner_ng.course.keys.dependencies import link
from reckoner_ng.course.keys.hooks import read_hooks
from reckoner_ng.course.keys.releases import Defaults, read_release, read_timeout
from reckoner_ng.course.keys.secrets import read_secrets
from reckoner_ng.course.keys.sources import named_repositories
from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.tree.problems import Problems
from reckoner_ng.course.variables import Scope
from reckoner_ng.model.course import Course, Notification, Overrides

_OCCASIONS: tuple[Literal["failure", "repair"], ...] = ("failure", "repair")


@dataclass(frozen=True, slots=True)
class Document:
    """A course with its environment merged in. Its releases have the same shape in both schemas."""

    path: Path
    folder: Path
    environment: str
    v1: bool
    top: Map
    releases: list[Map]


def build_course(document: Document, variables: Mapping[str, str], overrides: Overrides, problems: Problems) -> Course:
    """The result means something only if `problems` has no errors afterwards."""
    top, declared = document.top, document.top.map("vars")
    secret_names = {entry.typed("name") for entry in top.maps("secrets")}
    scope = Scope(problems, variables, secret_names).with_vars(declared)
    defaults = Defaults(top, document.folder, document.v1, overrides, named_repositories(top, document.releases))
    releases = link([read_release(node, defaults, scope.fork()) for node in document.releases], problems)
    context = defaults.context(defaults.helm_args(scope.fork()), scope)
    return Course(
        path=document.path,
        folder=document.folder,
        releases=releases,
        environment=document.environment,
        context=context.value if context else "",
        concurrency=overrides.concurrency or int(scope.known("concurrency", top) or 1),
        timeout=overrides.timeout or read_timeout(scope, top) or 300,
        hooks=read_hooks(top, scope, v1=document.v1),
        secrets=read_secrets(top, scope),
        notifications=tuple(_notification(entry, scope) for entry in top.maps("notifications")),
        minimum_versions=_minimum_versions(top.map("minimum_versions"), scope),
        variables={name: scope.variables[name] for name in declared.entries if name not in scope.incomplete},
        warnings=problems.warnings,
        unset_variables=tuple(dict.fromkeys(scope.unset)),
    )


def _notification(entry: Map, scope: Scope) -> Notification:
    wanted = {scope.text(node).value for node in entry.scalars("on")} if "on" in entry.entries else set(_OCCASIONS)
    return Notification(
        url=scope.string("url", entry),
        format="json" if scope.known("format", entry) == "json" else "slack",
        on=tuple(occasion for occasion in _OCCASIONS if occasion in wanted),
    )


def _minimum_versions(table: Map, scope: Scope) -> dict[str, str]:
    versions = {name: _as_semver(text) for name in table.entries if (text := scope.known(name, table))}
    if former := versions.pop("autohelm", None):
        versions.setdefault("reckoner", former)
    return versions


def _as_semver(text: str) -> str:
    core, dash, prerelease = text.lstrip("vV").partition("+")[0].partition("-")
    numbers = ".".join([*core.split("."), "0", "0"][:3])
    return _without_leading_zeros(numbers) + dash + _without_leading_zeros(prerelease)


def _without_leading_zeros(dotted: str) -> str:
    return ".".join((part.lstrip("0") or "0") if part.isdigit() else part for part in dotted.split("."))
