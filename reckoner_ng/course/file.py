"""Read a course file once, and build a `Course` from it for any set of variables."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from reckoner_ng.course.building import build_course
from reckoner_ng.course.document import CourseDocument, read_text
from reckoner_ng.course.environments import environment_names, extended_environments, in_environment
from reckoner_ng.course.includes import IncludeReader, courses_out_of_reach
from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.tree.problems import Problems, quoted
from reckoner_ng.course.variables import ENVIRONMENT, RELEASE_NAME, RELEASE_NAMESPACE, names_in
from reckoner_ng.model.course import Course, Overrides, ReleaseId
from reckoner_ng.model.errors import CourseError, Problem

_NO_OVERRIDES = Overrides()


class CourseFile:
    """A course that is valid as far as that can be known without its variables."""

    def __init__(self, document: CourseDocument, base: CourseDocument, problems: Problems) -> None:
        """`base` is the document with no template or environment merged in."""
        self.path = document.path
        self.environment = document.environment
        self.environments = environment_names(base)
        self.is_v1 = document.v1
        # The course's own secrets stand here by name, and those of included files by `Secret.key`.
        self.secret_names = {key for each in document.walk() for key in each.secret_keys.values()}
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
        reader = IncludeReader(problems)
        base = reader.read(text, path)
        if reader.lacks_files:
            raise problems.failure()
        return cls._in_environment(base, environment, problems)

    def in_environment(self, environment: str) -> "CourseFile":
        return self._in_environment(self._base, environment, self._problems.copy())

    def extended(self, environment: str) -> tuple[str, ...]:
        """List the environments that one extends, the nearest first."""
        return extended_environments(self._base, environment)

    def names_of_vars(self) -> tuple[set[str], set[str]]:
        """Return the names that the course defines, in any of its files, and those that `vars` take from outside."""
        declared = {RELEASE_NAME, RELEASE_NAMESPACE, *([ENVIRONMENT] if self.environments else [])}
        taken = set[str]()

        def note(table: Map, above: set[str]) -> set[str]:
            own = set(table.entries)
            for name in own:
                taken.update(set(names_in(table.typed(name))) - above - (own - {name}))
            declared.update(own)
            return above | own

        def visit(document: CourseDocument, above: set[str]) -> None:
            seen = note(document.top.map("vars"), above)
            for release in document.releases:
                note(release.map("vars"), seen)
            for each in document.included:
                visit(each, seen)

        visit(self._document, set(declared))
        return declared, taken

    def placing_variables(self) -> set[str]:
        """Return the variables from outside on which a release's name or namespace depends."""
        documents = list(self._document.walk())
        releases = [release for each in documents for release in each.releases]
        places = [*releases, *(each.top for each in documents)]
        texts = [*(each.typed("name") for each in releases), *(each.typed("namespace") for each in places)]
        used = set[str]()
        while new := {name for text in texts for name in names_in(text)} - used:
            used |= new
            texts = [each.map("vars").typed(name) for each in places for name in new]
        declared, taken = self.names_of_vars()
        return used - (declared - taken)

    def left_out(self, releases: Collection[ReleaseId]) -> dict[ReleaseId, Path]:
        """Find these releases in the files that a pattern of `include` does not reach. This may raise OSError."""
        found: dict[ReleaseId, Path] = {}
        for document in courses_out_of_reach(self._base):
            for entry in document.releases:
                namespace = entry.typed("namespace") or document.top.typed("namespace") or "$"
                namesakes = (each for each in releases if each.name == entry.typed("name"))
                found |= {each: document.path for each in namesakes if namespace == each.namespace or "$" in namespace}
        return found

    def reduced(self, part: Callable[[Map], Map]) -> "CourseFile":
        return CourseFile(self._document.reduced(part), self._base.reduced(part), self._problems)

    def build(self, variables: Mapping[str, str], overrides: Overrides = _NO_OVERRIDES) -> Course:
        """Build the course for these variables. One that is not set is no error here: see `unset_variables`."""
        problems = self._problems.copy()
        course = build_course(self._document, variables, overrides, problems)
        if not problems.has_errors:
            return course
        if self._document.environment:
            without_it = self._problems.copy()
            build_course(in_environment(self._base, "", without_it), variables, overrides, without_it)
            problems.name_environment(self._document.environment, without_it)
        raise problems.failure()

    def build_each(self, variables: Mapping[str, str]) -> tuple[dict["CourseFile", Course], tuple[Problem, ...]]:
        """Build the course with no environment and in each, and return the warnings too.

        A mistake is reported once, with the environments that have it.
        """
        courses, found = {}, {}
        for name in ("", *self.environments):
            problems = self._problems.copy()
            document = in_environment(self._base, name, problems)
            found[name] = problems.copy()
            courses[CourseFile(document, self._base, problems)] = build_course(
                document, variables, _NO_OVERRIDES, found[name]
            )
        joined = Problems.joined(str(self.path), found)
        if joined.has_errors:
            raise joined.failure()
        return courses, joined.warnings

    def build_part(self, variables: Mapping[str, str], overrides: Overrides, part: Callable[[Map], Map]) -> Course:
        """Build only a part of the top level and of each release, to learn which variables that part lacks."""
        return build_course(self._document.reduced(part), variables, overrides, self._problems.copy())

    @classmethod
    def _in_environment(cls, base: CourseDocument, environment: str, problems: Problems) -> "CourseFile":
        document = in_environment(base, environment, problems)
        file = cls(document, base, problems)
        if problems.has_errors:
            file.build({})  # This raises them, together with what else is wrong.
        if environment and environment not in file.environments:
            known = ", ".join(file.environments)
            fix = f"Choose one of: {known}." if known else 'It has none: add "environments", or leave out -e.'
            message = f"the course has no environment {quoted(environment)}. {fix}"
            raise CourseError([Problem(problems.locate(base.top.map("environments")), message)])
        return file


def release_names(path: Path) -> list[str]:
    """List names for shell completion, so a pipe or a course that cannot be read has none."""
    if not os.path.isfile(path):
        return []
    try:
        course = IncludeReader(Problems(str(path))).read(read_text(path), path)
    except CourseError:
        return []
    names = [release.typed("name") for document in course.walk() for release in document.releases]
    return [name for name in dict.fromkeys(names) if name and name.isprintable() and "$" not in name]
