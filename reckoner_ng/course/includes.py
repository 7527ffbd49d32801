"""Read a course and all that it includes, and say what an included file may set and what it inherits."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.course.document import CourseDocument, read_document, read_text
from reckoner_ng.course.paths import USUAL_NAMES, Pattern, course_in, folder_of, is_named_as_a_course, is_pattern
from reckoner_ng.course.schema.rules import course_keys, release_keys
from reckoner_ng.course.tree.composing import Size
from reckoner_ng.course.tree.nodes import Map, Scalar, merge
from reckoner_ng.course.tree.problems import Problems, quoted
from reckoner_ng.helm_yaml.errors import MAX_DEPTH
from reckoner_ng.helm_yaml.files import descriptor_of
from reckoner_ng.model.errors import CourseError

_MAY_BE_A_COURSE = re.compile(r'(?m)(?:^|")(?:releases|charts|include)"?:')  # It spares parsing large manifests.
# These say which releases a file has. They are no settings.
STRUCTURE_KEYS = frozenset({"schema", "include", "releases", "charts", "_references"})
_FOR_ITS_RELEASES = frozenset({"repositories", "vars", "secrets", "templates", "environments", "values_precedence"})
_OTHER_MEANING_IN_A_RELEASE = frozenset({"name", "hooks"})
# Each file's own are read in turn, so these are not merged.
_READ_FILE_BY_FILE = frozenset({"helm_args", "context", "repositories", "vars", "secrets", "templates", "environments"})
# With another value of one of these, Helm would act somewhere other than where we look.
_CLUSTER_VARIABLE = re.compile(
    r"HOME|KUBECONFIG|KUBERNETES_SERVICE_(HOST|PORT)|HELM_(KUBE|DRIVER)\w*|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)"
)

_Chain = tuple[CourseDocument, ...]  # It leads from the course down to one of its files.


def run_wide_keys() -> frozenset[str]:
    """Return the keys that only the top file may set: all that no release takes too."""
    return (course_keys() - release_keys() - STRUCTURE_KEYS - _FOR_ITS_RELEASES) | _OTHER_MEANING_IN_A_RELEASE


def refuse_run_wide(top: Map, course: str, problems: Problems) -> None:
    """Check the top level and the environments of a file that `course` includes."""
    environments = top.map("environments")
    for place in (top, *map(environments.map, environments.entries)):
        for name in run_wide_keys() & place.keys.keys():
            fix = f"Move it to {course}, or into a release." if name == "hooks" else f"Move it to {course}."
            cause = f"{quoted(name)} applies to the whole run, so an included file cannot set it"
            problems.error(place.keys[name], f"{cause}. {fix}")
        for variable in _variables(place):
            if _CLUSTER_VARIABLE.fullmatch(variable.text):
                cause = f"{variable.text} says how the whole run reaches its clusters"
                problems.error(variable, f"{cause}, so an included file cannot set it. Move it to {course}.")


def _check_release_keys(course: CourseDocument, problems: Problems) -> None:
    places = [place for each in course.walk() for place in each.places]
    extends = any("extends" in place.entries for place in places)
    for found in filter(None, (each.template_problems for each in course.walk())):
        (problems.take if extends else problems.warn_of)(found)
    for variable in (key for place in places for key in place.map("vars").keys.values()):
        if _CLUSTER_VARIABLE.fullmatch(variable.text):
            cause = f"{variable.text} says how the whole run reaches its clusters, so a release cannot set it"
            problems.error(variable, f"{cause}. Move it to the top level of {course.path}.")


def inherit(above: Map, own: Map) -> Map:
    """Return the top level that an included file's releases see."""
    inherited = Map(own.location)
    for name in above.entries.keys() - STRUCTURE_KEYS - _READ_FILE_BY_FILE - run_wide_keys():
        if name != "repository" or name not in own.entries:  # Parts of two files' repositories would name a third.
            inherited.put(name, above.keys[name], above.entries[name])
    return merge(inherited, own)


def _variables(place: Map) -> list[Scalar]:
    secrets = (entry.scalar("name") for entry in place.maps("secrets"))
    return [*place.map("vars").keys.values(), *filter(None, secrets)]


class _Inclusion(NamedTuple):
    entry: Scalar
    above: _Chain
    document: CourseDocument


class IncludeReader:
    """Reads a course and its included files, each once."""

    def __init__(self, problems: Problems) -> None:
        self.lacks_files = False  # Other checks would then only report the releases that these files hold.
        self._problems = problems
        self._size = Size()
        self._included: dict[str, _Inclusion] = {}
        self._open: dict[str, Path] = {}  # These files include each other in this order. The keys are real paths.
        self._near_misses: dict[Path, Scalar] = {}  # Another entry may yet include one of these.

    def read(self, text: str, path: Path) -> CourseDocument:
        document = read_document(text, path, folder_of(path), self._problems, self._size)
        descriptor = descriptor_of(path)  # It may be a file that one of its own patterns matches.
        real = os.path.realpath(path if descriptor is None else f"/dev/fd/{descriptor}")
        course = self._with_included((document,), real)
        for file, entry in self._near_misses.items():
            found = os.path.realpath(file)
            if found != real and found not in self._included and (is_named_as_a_course(file) or _as_course(file)):
                cause = f"{quoted(entry.text)} misses the course {file}, so its releases would count as removed"
                self._refuse(entry, f'{cause}. Rename it or include it. To leave it out, start its name with ".".')
        _check_release_keys(course, self._problems)
        return replace(course, nodes=self._size.nodes)

    def _with_included(self, chain: _Chain, real: str) -> CourseDocument:
        document = chain[-1]
        self._open[real] = document.path
        included = []
        for entry in document.top.scalars("include"):
            for file in self._files(entry, document, real):
                if found := self._include(entry, file, chain):
                    included.append(found)
        del self._open[real]
        return replace(document, included=tuple(included))

    def _files(self, entry: Scalar, holder: CourseDocument, own: str) -> list[str]:
        """Return real paths, so that each file has one name and one folder however it is reached."""
        if not entry.text:
            return []
        typed = os.path.expanduser(entry.text) if entry.text.startswith("~/") else entry.text
        try:
            if not is_pattern(holder.folder, typed):
                return self._named(entry, holder.folder / typed)
            files = [file for file in self._matched(entry, Pattern(holder.folder, typed)) if file != own]
        except OSError as error:
            self._refuse(entry, f"cannot read {error.filename}: {error.strerror}. Check the path and its permissions.")
            return []
        if not files:
            self._refuse(entry, f"{quoted(entry.text)} matches no other file in {holder.folder}. {_advice(entry)}")
        return files

    def _matched(self, entry: Scalar, pattern: Pattern) -> list[str]:
        files = pattern.files()
        self._near_misses |= dict.fromkeys(pattern.near_misses(files), entry)
        for path in pattern.hollows(files):
            cause = f"{quoted(entry.text)} finds no course in {path}"
            if path.is_dir():
                fix = "If it is a submodule, run `git submodule update --init`. Otherwise fill it or remove it."
                self._refuse(entry, f"{cause}, which is empty. {fix}")
            elif path.is_file():
                self._refuse(entry, f"{cause}, which is a link checked out as a file. Set git's core.symlinks.")
            else:
                self._refuse(entry, f"{cause}, which is a link that leads nowhere. Repair it or remove it.")
        return [os.path.realpath(file) for file in files]

    def _named(self, entry: Scalar, path: Path) -> list[str]:
        file: Path | None = path
        if path.is_dir():
            file = course_in(path)
            self._near_misses |= {path / name: entry for name in os.listdir(path) if name in USUAL_NAMES}
        if file is None:
            self._refuse(entry, f"the folder {path} has no course.yaml or course.yml. Name the file in it.")
        elif not file.exists():
            self._refuse(entry, f"there is no file {file} to include. {_advice(entry)}")
        else:
            return [os.path.realpath(file)]
        return []

    def _include(self, entry: Scalar, real: str, above: _Chain) -> CourseDocument | None:
        path = _as_shown(real, above[0])
        if real in self._open:
            cycle = list(self._open.values())[list(self._open).index(real) :]
            shown = " -> ".join(map(str, [*cycle, cycle[0]]))
            self._refuse(entry, f'include cycle: {shown}. Remove one of these from "include".')
        elif real in self._included:
            self._check_repeated(entry, above, self._included[real])
        elif len(above) > MAX_DEPTH:
            self._refuse(entry, f"includes nest more than {MAX_DEPTH} deep, which is the limit. Flatten them.")
        elif not os.path.isfile(real):
            self._refuse(entry, f"{path} is missing, or is not a regular file. Correct it, or leave it out.")
        else:
            document = read_document(read_text(path), path, Path(real).parent, self._problems, self._size)
            document = replace(document, depth=len(above), from_course=os.path.relpath(real, above[0].folder))
            refuse_run_wide(document.top, str(above[0].path), self._problems)
            self._included[real] = _Inclusion(entry, above, document)
            return self._with_included((*above, document), real)
        return None

    def _check_repeated(self, entry: Scalar, above: _Chain, first: _Inclusion) -> None:
        """Refuse a file that is included twice, if it matters which of the two files it inherits from."""
        if _settings_from(above, first.document) != _settings_from(first.above, first.document):
            where = first.entry.location.seen_from(entry.location)
            cause = f"{first.document.path} is already included on {where}, where it inherits other settings"
            self._problems.error(entry, f"{cause}. Include it from one file only.")

    def _refuse(self, entry: Scalar, message: str) -> None:
        self.lacks_files = True
        self._problems.error(entry, message)


def courses_out_of_reach(course: CourseDocument) -> Iterator[CourseDocument]:
    """Yield the files that a pattern could have included under another name, or at another depth."""
    known = {os.path.realpath(each.path) for each in course.walk()}
    for holder in course.walk():
        for typed in (os.path.expanduser(entry.text) for entry in holder.top.scalars("include")):
            for file in Pattern(holder.folder, typed).files_below() if is_pattern(holder.folder, typed) else ():
                found = os.path.realpath(file) not in known and _as_course(file)
                if found and run_wide_keys().isdisjoint(found.top.entries):  # Otherwise it is a course of its own.
                    yield found


def _as_course(file: Path) -> CourseDocument | None:
    """Tell a course from the other files that lie beside one. A simple helmfile would pass for one by its contents."""
    problems = Problems(str(file))
    try:
        text = read_text(file) if file.is_file() else ""
        if file.name.startswith("helmfile") or not _MAY_BE_A_COURSE.search(text):
            return None
        document = read_document(text, file, file.parent, problems, Size())
    except CourseError:
        return None
    return document if not problems.has_errors and (document.releases or document.top.items("include")) else None


def _settings_from(above: _Chain, document: CourseDocument) -> set[tuple[Path, str]]:
    replaced = {name for name in document.top.entries if document.top.scalar(name)}
    return {(each.path, name) for each in above for name in each.top.entries.keys() - STRUCTURE_KEYS - replaced}


def _as_shown(real: str, course: CourseDocument) -> Path:
    """Spell a file as the user would, who gave the course's path."""
    beside = os.path.normpath(course.path.parent / os.path.relpath(real, course.folder))
    return Path(beside if os.path.realpath(beside) == real and beside != "-" else real)


def _advice(entry: Scalar) -> str:
    if "$" in entry.text:
        return 'Variables are not expanded in "include". Write the path itself.'
    if "://" in entry.text:
        return "Only local files can be included. Download it first."
    return "Correct the path, which is relative to this file's folder."
