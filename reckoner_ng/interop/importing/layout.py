"""Lay out the folder that `import --all` writes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reckoner_ng import helm_yaml
from reckoner_ng.course.variables import escape
from reckoner_ng.external.files import NewFile
from reckoner_ng.helm_yaml.writer import dump
from reckoner_ng.interop.importing.integers import ValueFiles
from reckoner_ng.interop.importing.rebuilding import RebuiltChart
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.names import Names


def release_as_yaml(name: str, namespace: str, chart: str, version: str, repository: str, values: ValueFiles) -> str:
    release = {
        "name": name,
        "namespace": namespace,
        "chart": chart,
        "version": version,
        "repository": repository,
        "values": values.plain,
        "set-values": _set_values(values),
    }
    filled = {key: value for key, value in release.items() if value}
    return dump([escaped(filled)])


def _set_values(values: ValueFiles) -> dict[str, int]:
    """Escape the paths, which unlike other keys are expanded."""
    return {escape(path): number for path, number in values.integers.items()}


def escaped(value: Any) -> Any:
    """Double each `$`. Keys stay as they are: v2 does not expand them."""
    if isinstance(value, Mapping):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [escaped(item) for item in value]
    return escape(value) if isinstance(value, str) else value


COURSE = "course.yml"
GITIGNORE = ".gitignore"
_SECRETS = "secrets"
_CHARTS = "charts"
_LONGEST_FOLDER = 100


class Repository(NamedTuple):
    name: str  # What a release's `repository` says: a name, an address or a folder.
    url: str = ""  # If there is one, the course declares the name.


@dataclass(frozen=True, slots=True)
class CourseEntry:
    id: ReleaseId
    chart: str
    version: str
    origin: Repository | RebuiltChart
    values: ValueFiles
    depends_on: tuple[ReleaseId, ...] = ()
    disabled_because: str = ""


class Layout:
    def __init__(self, entries: Sequence[CourseEntry], context: str) -> None:
        self._entries = entries
        self._context = context
        self._names = Names(entry.id for entry in entries)
        self._folders: dict[RebuiltChart, str] = {}
        taken: set[str] = set()
        for entry in entries:
            if isinstance(entry.origin, RebuiltChart) and entry.origin not in self._folders:
                self._folders[entry.origin] = _free_folder(entry, taken)

    def folder_of(self, chart: RebuiltChart) -> str:
        return self._folders[chart]

    def files(self, *, has_gitignore: bool = False) -> list[NewFile]:
        """List the files in the order of writing: the rules for git before any secret, and the course last."""
        files = [file for entry in self._entries for file in values_files(entry)]
        for chart, folder in self._folders.items():
            files += [replace(file, path=f"{folder}/{file.path}") for file in chart.files]
        in_charts = [file.path for file in files if file.is_private and not file.path.startswith(f"{_SECRETS}/")]
        return [*_gitignores(in_charts, has_gitignore), *files, NewFile(COURSE, self.course().encode())]

    def course(self) -> str:
        top: dict[str, Any] = {"schema": "v2"}
        if self._context:
            top["context"] = self._context
        origins = (entry.origin for entry in self._entries if isinstance(entry.origin, Repository))
        if declared := {each.name: {"url": each.url} for each in origins if each.url}:
            top["repositories"] = dict(sorted(declared.items()))
        return helm_yaml.dump(escaped(top)) + "\nreleases:\n" + "\n".join(map(self._item, self._entries))

    def _item(self, entry: CourseEntry) -> str:
        fields: dict[str, Any] = {"name": entry.id.name, "namespace": entry.id.namespace}
        if isinstance(entry.origin, Repository):
            fields |= {"repository": entry.origin.name, "chart": entry.chart, "version": entry.version}
        else:
            fields["chart"] = f"./{self._folders[entry.origin]}"
        fields["files"] = [file.path for file in values_files(entry)]
        if entry.values.integers:
            fields["set-values"] = _set_values(entry.values)
        if entry.depends_on:
            fields["depends_on"] = [self._names.shortest(each) for each in entry.depends_on]
        lines = helm_yaml.dump({"releases": [escaped(fields)]}).removeprefix("releases:\n")
        if entry.disabled_because:
            reason = "".join(each if each.isprintable() else " " for each in entry.disabled_because)
            lines += f"    # {reason}\n    enabled: false\n"
        return lines


def values_files(entry: CourseEntry) -> Iterator[NewFile]:
    name = f"{entry.id.namespace}/{entry.id.name}.yaml"
    yield NewFile(f"values/{name}", helm_yaml.dump(entry.values.plain).encode())
    if entry.values.secret:
        yield NewFile(f"{_SECRETS}/{name}", helm_yaml.dump(entry.values.secret).encode(), is_private=True)


def _gitignores(in_charts: Sequence[str], has_gitignore: bool) -> Iterator[NewFile]:
    """Keep the secrets out of git. If the folder has a .gitignore of its own, ours go into the subfolders."""
    rules = [f"/{_for_git(path)}" for path in in_charts]
    if not has_gitignore:
        yield _gitignore(GITIGNORE, [f"/{_SECRETS}/", *rules])
        return
    yield _gitignore(f"{_SECRETS}/{GITIGNORE}", ["*", f"!/{GITIGNORE}"])
    if rules:
        yield _gitignore(f"{_CHARTS}/{GITIGNORE}", [each.removeprefix(f"/{_CHARTS}") for each in rules])


def _gitignore(path: str, rules: Sequence[str]) -> NewFile:
    return NewFile(path, "".join(f"{rule}\n" for rule in ("# These hold secrets.", *rules)).encode())


def _free_folder(entry: CourseEntry, taken: set[str]) -> str:
    """Name a chart's folder. Two charts may share name and version, and a file system may ignore case."""
    stem = re.sub(r"[^A-Za-z0-9.+_-]|\A\.", "_", f"{entry.chart}-{entry.version}")[:_LONGEST_FOLDER]
    name, number = stem, 1
    while name.lower() in taken:
        number += 1
        name = f"{stem}_{number}"
    taken.add(name.lower())
    return f"{_CHARTS}/{name}"


def _for_git(path: str) -> str:
    return re.sub(r"[*?\[\\ ]", r"\\\g<0>", path)
