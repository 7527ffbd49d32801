"""The way in: find a course file, read it once, and build a Course from it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from reckoner_ng.course.building import Document, build_course
from reckoner_ng.course.environments import Overlays
from reckoner_ng.course.keys.releases import is_only_reckoners
from reckoner_ng.course.schema.rules import defined_rule
from reckoner_ng.course.schema.validation import check_text, validate
from reckoner_ng.course.tree.composing import compose
from reckoner_ng.course.tree.nodes import EMPTY, Map, Node, Scalar, Sequence
from reckoner_ng.course.tree.problems import INVALID_COURSE, Problems, quoted
from reckoner_ng.helm_yaml.errors import YamlError
from reckoner_ng.helm_yaml.files import decode, descriptor_of, read_bytes
from reckoner_ng.helm_yaml.syntax_errors import refuse_false_indentation
from reckoner_ng.model.course import Course, Overrides
from reckoner_ng.model.errors import CourseError, Location, Problem, ReckonerError

MAX_RELEASES = 100_000

_USUAL_NAMES = ("course.yaml", "course.yml")
_NO_OVERRIDES = Overrides()


class CourseFile:
    """A course that is valid as far as that can be known without its variables."""

    def __init__(self, document: Document, environments: tuple[str, ...], problems: Problems, base: Document) -> None:
        self.path = document.path
        self.environments = environments
        self.is_v1 = document.v1
        self._document = document
        self._base = base  # with no environment merged in
        self._problems = problems

    @classmethod
    def read(cls, path: Path, environment: str = "") -> "CourseFile":
        return cls.parse(read_text(path), path, environment)

    @classmethod
    def parse(cls, text: str, path: Path, environment: str = "") -> "CourseFile":
        """`text` as if it stood in the file at `path`."""
        problems = Problems(str(path))
        root = read_tree(text, problems)
        top = validate(root, problems)
        v1 = _is_v1(root, top, problems)
        releases = _named_releases(_by_name(top), problems) + top.maps("releases")
        environments = top.map("environments")
        document = base = Document(path, _folder(path), "", v1, top, releases)
        if environments.entries:
            overlays = Overlays(top, releases, problems)
            for name in environments.entries:
                overlays.changes(environments.map(name))
            top, releases = overlays.apply(environments.map(environment))
            document = replace(base, environment=environment, top=top, releases=releases)
        file = cls(document, tuple(environments.entries), problems, base)
        if problems.has_errors:
            file.build({})  # raises them, with what else is wrong
        if environment and environment not in environments.entries:
            known = ", ".join(environments.entries)
            fix = f"Choose one of: {known}." if known else 'It has none: add "environments", or leave out -e.'
            message = f"the course has no environment {quoted(environment)}. {fix}"
            raise CourseError([Problem(problems.locate(environments), message)])
        return file

    def in_environment(self, environment: str) -> "CourseFile":
        return self.read(self.path, environment)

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


def find_course(argument: str | None, env: Mapping[str, str]) -> Path:
    """A folder stands for the course in it, and - for standard input."""
    given = Path(argument or env.get("RECKONER_COURSE_FILE") or ".")
    if not given.is_absolute():
        _working_directory()
    if descriptor_of(given) is not None or not os.path.isdir(given):
        return given
    for name in _USUAL_NAMES:
        if os.path.lexists(given / name):
            return given / name
    fix = "Name the course file after the command, or set RECKONER_COURSE_FILE."
    raise ReckonerError(f"There is no course.yaml or course.yml in {given.absolute()}. {fix}")


def _folder(path: Path) -> Path:
    if descriptor_of(path) is not None:
        return _working_directory()
    return (path if path.is_absolute() else _working_directory() / path).parent.resolve()


def _working_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise ReckonerError("The working directory no longer exists. Change to the course's folder.") from None


def release_names(path: Path) -> list[str]:
    """For shell completion, so a course that cannot be read has none."""
    try:
        root = read_tree(read_text(path), Problems(str(path))) if os.path.isfile(path) else EMPTY
    except CourseError:
        return []
    charts = _by_name(root)
    names = [charts.map(key).typed("name") or key for key in charts.entries]
    names += [release.typed("name") for release in root.maps("releases")]
    return [name for name in dict.fromkeys(names) if name and name.isprintable() and "$" not in name]


def read_text(path: Path) -> str:
    try:
        return decode(read_bytes(path))
    except OSError as error:
        message = f"cannot read the course: {error.strerror}. Check the path and its permissions."
        raise CourseError([Problem(Location(str(path)), message)]) from None
    except YamlError as error:
        raise _invalid(error, str(path)) from None


def read_tree(text: str, problems: Problems) -> Map:
    """The course as typed, not yet validated."""
    try:
        refuse_false_indentation(text)
        root = compose(text, problems)
        if not isinstance(root, Map):
            found = "is empty" if root is None else "is not a map of keys"
            raise YamlError(f'the file {found}, so it is no course. Give it a "namespace" and a list of "releases".')
        if (count := len(_by_name(root).entries) + len(root.maps("releases"))) > MAX_RELEASES:
            raise YamlError(f"the course has {count:,} releases, and the limit is {MAX_RELEASES:,}. Split it.")
    except YamlError as error:
        raise _invalid(error, problems.file) from None
    return root


def _invalid(error: YamlError, file: str) -> CourseError:
    return CourseError([Problem(Location(file, error.line, error.column), error.reason)], INVALID_COURSE)


def _is_v1(root: Map, top: Map, problems: Problems) -> bool:
    charts, releases, schema = root.keys.get("charts"), root.keys.get("releases"), top.typed("schema")
    if charts and releases:
        problems.error(releases, 'a course has "charts" (v1) or "releases" (v2), not both. Move them into one.')
    elif charts and schema == "v2":
        problems.error(charts, 'a v2 course has a list of "releases". Remove "schema", then run reckoner-ng convert.')
    elif releases and schema == "v1":
        problems.error(releases, 'a v1 course has a map of "charts". Write "schema: v2".')
    elif not (charts or releases or "charts" in top.entries or "releases" in top.entries):
        problems.error(Scalar(0, 0, ""), 'the course has no releases. Add a list of "releases".')
    elif (key := charts or releases) and _is_empty(top.entries.get(key.text)):
        problems.warn(key, f"{quoted(key.text)} is empty, so there is nothing to deploy. Add a release.")
    return charts is not None


def _is_empty(node: Node | None) -> bool:
    return not (node.entries if isinstance(node, Map) else node.items if isinstance(node, Sequence) else node)


def _by_name(top: Map) -> Map:
    return top.map("charts" if "charts" in top.entries else "releases")


def _named_releases(charts: Map, problems: Problems) -> list[Map]:
    rule = defined_rule("release_name").text
    assert rule is not None
    releases = []
    for name, key in charts.keys.items():
        body = charts.map(name)
        release = Map(key.line, key.column, dict(body.entries), dict(body.keys))
        if "name" not in release.entries:
            release.put("name", key, key if is_only_reckoners(name) else check_text(key, rule, "name", problems))
        releases.append(release)
    return releases
