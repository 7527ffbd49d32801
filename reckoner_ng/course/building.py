"""This module makes a `Course` from a validated tree and its variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reckoner_ng.course.keys import settings
from reckoner_ng.course.keys.dependencies import link
from reckoner_ng.course.keys.hooks import read_hooks
from reckoner_ng.course.keys.minimum_versions import read_minimum_versions
from reckoner_ng.course.keys.notifications import read_notifications
from reckoner_ng.course.keys.releases import Defaults, read_defaults, read_release
from reckoner_ng.course.keys.repositories import check_repositories, named_repositories
from reckoner_ng.course.keys.secrets import read_secrets
from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.tree.problems import Problems
from reckoner_ng.course.variables import Scope
from reckoner_ng.model.course import Course, Overrides


@dataclass(frozen=True, slots=True)
class Document:
    """This is a course with its environment merged in. Its releases have the same shape in both schemas."""

    path: Path
    folder: Path
    environment: str
    v1: bool
    top: Map
    releases: list[Map]

    @property
    def secret_names(self) -> set[str]:
        return {entry.typed("name") for entry in self.top.maps("secrets")}


def build_course(document: Document, variables: Mapping[str, str], overrides: Overrides, problems: Problems) -> Course:
    """The result means something only if `problems` has no errors afterwards."""
    top = document.top
    declared = top.map("vars")
    scope = Scope(problems, variables, document.secret_names).with_vars(declared)
    repositories = named_repositories(top, document.releases)
    defaults = Defaults(top, document.folder, document.v1, overrides, repositories)
    drafts = [read_release(node, defaults, scope.fork()) for node in document.releases]
    check_repositories(top, repositories, scope, document.folder)
    helm_args = defaults.helm_args(scope.fork())
    fields = {
        "path": document.path,
        "folder": document.folder,
        "releases": link(drafts, problems),
        "environment": document.environment,
        "context": defaults.context(helm_args, scope).value,
        "release_defaults": read_defaults(defaults, scope.fork(problems.copy())),
        "hooks": read_hooks(top, scope, v1=document.v1),
        "secrets": read_secrets(top, scope),
        "notifications": read_notifications(top, scope),
        "minimum_versions": read_minimum_versions(top, scope),
        "variables": {name: scope.variables[name] for name in declared.entries if name not in scope.incomplete},
        "incomplete_variables": scope.incomplete,
    }
    all_fields = settings.read_course(fields, top, overrides, scope)
    return Course(**all_fields, warnings=problems.warnings, unset_variables=scope.unset_variables)
