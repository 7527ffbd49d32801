"""This module is the way in: it reads a course file once, and builds a `Course` from it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from reckoner_ng.course.building import Document, build_course
from reckoner_ng.course.environments import Overlays
from reckoner_ng.course.keys.releases import only_reckoner_accepts
from reckoner_ng.course.paths import folder_of
from reckoner_ng.course.schema.rules import defined_rule
from reckoner_ng.course.schema.validation import Invalid, check_text, validate
from reckoner_ng.course.tree.composing import compose
from reckoner_ng.course.tree.nodes import EMPTY, Map
from reckoner_ng.course.tree.problems import INVALID_COURSE, Problems, quoted
from reckoner_ng.helm_yaml.errors import YamlError
from reckoner_ng.helm_yaml.files import decode, read_bytes
from reckoner_ng.helm_yaml.syntax_errors import refuse_false_indentation
from reckoner_ng.model.course import Course, Overrides
from reckoner_ng.model.errors import CourseError, Location, Problem

MAX_RELEASES = 100_000

_NO_OVERRIDES = Overrides()


class CourseFile:
    """This is a course that is valid as far as that can be known without its variables."""

    def __init__(self, document: Document, base: Document, problems: Problems) -> None:
        """`base` is the document with no environment merged in."""
        self.path = document.path
        self.environment = document.environment
        self.environments = tuple(base.top.map("environments").entries)
        self.is_v1 = document.v1
        self.secret_names = document.secret_names
        self._document = document
        self._base = base
        self._problems = problems

    @classmethod
    def read(cls, path: Path, environment: str = "") -> "CourseFile":
        return cls.parse(read_text(path), path, environment)

    @classmethod
    def parse(cls, text: str, path: Path, environment: str = "") -> "CourseFile":
        """Read `text` as if it stood in the file at `path`."""
        problems = Problems(str(path))
        root = read_tree(text, path, problems)
        top = validate(root, problems)
        _check_schema_version(root, top, problems)
        releases = _map_as_list(_releases_by_name(top), problems) + top.maps("releases")
        base = Document(path, folder_of(path), "", "charts" in root.keys, top, releases)
        return cls._in_environment(base, environment, problems)

    def in_environment(self, environment: str) -> "CourseFile":
        return self._in_environment(self._base, environment, self._problems.copy())

    def build(self, variables: Mapping[str, str], overrides: Overrides = _NO_OVERRIDES) -> Course:
        """A variable that is not set is no error here: see `unset_variables` of the course and its releases."""
        problems = self._problems.copy()
        course = build_course(self._document, variables, overrides, problems)
        if not problems.has_errors:
            return course
        if self._document.environment:
            without_it = self._problems.copy()
            build_course(self._base, variables, overrides, without_it)
            problems.name_environment(self._document.environment, without_it)
        raise problems.failure()

    def build_part(self, variables: Mapping[str, str], overrides: Overrides, part: Callable[[Map], Map]) -> Course:
        """Build only a part of the top level and of each release, to learn which variables that part lacks."""
        releases = [part(release) for release in self._document.releases]
        document = replace(self._document, top=part(self._document.top), releases=releases)
        return build_course(document, variables, overrides, self._problems.copy())

    @classmethod
    def _in_environment(cls, base: Document, environment: str, problems: Problems) -> "CourseFile":
        environments = base.top.map("environments")
        document = base
        if environments.entries:
            overlays = Overlays(base.top, base.releases, problems)
            for name in environments.entries:  # Every run checks the release names of all environments.
                overlays.changes(environments.map(name))
            top, releases = overlays.apply(environments.map(environment))
            document = replace(base, environment=environment, top=top, releases=releases)
        file = cls(document, base, problems)
        if problems.has_errors:
            file.build({})  # This raises them, together with what else is wrong.
        if environment and environment not in environments.entries:
            known = ", ".join(environments.entries)
            fix = f"Choose one of: {known}." if known else 'It has none: add "environments", or leave out -e.'
            message = f"the course has no environment {quoted(environment)}. {fix}"
            raise CourseError([Problem(problems.locate(environments), message)])
        return file


def release_names(path: Path) -> list[str]:
    """List names for shell completion, so a pipe or a course that cannot be read has none."""
    if not os.path.isfile(path):
        return []
    try:
        root = read_tree(read_text(path), path, Problems(str(path)))
    except CourseError:
        return []
    by_name = _releases_by_name(root)
    names = [by_name.map(key).typed("name") or key for key in by_name.entries]
    names += [release.typed("name") for release in root.maps("releases")]
    return [name for name in dict.fromkeys(names) if name and name.isprintable() and "$" not in name]


def read_text(path: Path) -> str:
    try:
        return decode(read_bytes(path))
    except OSError as error:
        message = f"cannot read the course: {error.strerror}. Check the path and its permissions."
        raise CourseError([Problem(Location(str(path)), message)]) from None
    except YamlError as error:
        raise _invalid(error, path) from None


def read_tree(text: str, path: Path, problems: Problems) -> Map:
    """Return the course as typed, not yet validated. Each of its nodes names `path` as its file."""
    try:
        refuse_false_indentation(text)
        root = compose(text, str(path), problems)
        if not isinstance(root, Map):
            found = "is empty" if root is None else "is not a map of keys"
            raise YamlError(f'the file {found}, so it is no course. Give it a "namespace" and a list of "releases".')
        count = len(_releases_by_name(root).entries) + len(root.maps("releases"))
        if count > MAX_RELEASES:
            raise YamlError(f"the course has {count:,} releases, and the limit is {MAX_RELEASES:,}. Split it.")
    except YamlError as error:
        raise _invalid(error, path) from None
    return root


def _invalid(error: YamlError, path: Path) -> CourseError:
    location = Location(str(path), error.line, error.column)
    return CourseError([Problem(location, error.reason)], INVALID_COURSE)


def _check_schema_version(root: Map, top: Map, problems: Problems) -> None:
    """`root` still has the keys that are empty, and `top` has those that were misspelt."""
    charts = root.keys.get("charts")
    releases = root.keys.get("releases")
    schema = top.typed("schema")
    if charts and releases:
        problems.error(releases, 'a course has "charts" (v1) or "releases" (v2), not both. Move them into one.')
    elif charts and schema == "v2":
        problems.error(charts, 'a v2 course has a list of "releases". Remove "schema", then run reckoner-ng convert.')
    elif releases and schema == "v1":
        problems.error(releases, 'a v1 course has a map of "charts". Write "schema: v2".')
    elif key := charts or releases:
        content = top.entries.get(key.text, EMPTY)
        if content.is_empty and not isinstance(content, Invalid):
            problems.warn(key, f"{quoted(key.text)} is empty, so there is nothing to deploy. Add a release.")
    elif "charts" not in top.entries and "releases" not in top.entries:
        problems.error(EMPTY, 'the course has no releases. Add a list of "releases".')


def _releases_by_name(top: Map) -> Map:
    return top.map("charts" if "charts" in top.entries else "releases")


def _map_as_list(by_name: Map, problems: Problems) -> list[Map]:
    """Give each release of a map the shape of a list's item, with its key as the default name."""
    rule = defined_rule("release_name").text
    assert rule is not None
    releases = []
    for name, key in by_name.keys.items():
        release = by_name.map(name).copy_at(key.location)
        if "name" not in release.entries:
            checked = key if only_reckoner_accepts(name) else check_text(key, rule, "name", problems)
            release.put("name", key, checked)
        releases.append(release)
    return releases
