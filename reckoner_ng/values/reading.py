"""List every value that a release gives Helm, with its origin, in the order in which Helm applies them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from reckoner_ng.course.keys.set_flags import SETTERS, assigned_in
from reckoner_ng.helm import arguments
from reckoner_ng.helm.program import Helm
from reckoner_ng.helm.values import documents_of, flag_for, places_of
from reckoner_ng.helm_yaml.values import steps_of
from reckoner_ng.model.course import Release, SetValue, ValuesFile, ValuesSource
from reckoner_ng.model.errors import Location, Places, Problem, ReckonerError
from reckoner_ng.planner.values_from import Found, values_in
from reckoner_ng.values.origins import Setting, ValueOrigin, settings_in


class ValuesRead(NamedTuple):
    settings: list[Setting]
    gaps: list[Problem]  # Each names a source whose values only Helm or a plugin can read.


class _Document(NamedTuple):
    data: Mapping[str, Any]
    origin: ValueOrigin


def read_settings(release: Release, helm: Helm, folder: Path) -> ValuesRead:
    """List a release's settings in Helm's order. `folder` is where Helm runs for the release."""
    reader = _Reader(release, helm, folder)
    documents = [each for data, origin in reader.documents() for each in settings_in(data, origin)]
    return ValuesRead([*documents, *reader.assignments()], reader.gaps)


def shared_places(releases: Iterable[Release]) -> set[Location]:
    """Return the values files, and the keys of the course, that go to more than one chart."""
    charts = defaultdict(set)
    for release in releases:
        values = release.values
        files = [Location(_shown_path(file.path)) for file in (*values.files, *values.secret_files)]
        layers = values.layers()
        keys = [location for layer in layers for location in _locations(layer.places)]
        for place in (*files, *keys, *(location for layer in layers for _, _, location in layer.assignments)):
            charts[place].add(release.source)
    return {place for place, each in charts.items() if len(each) > 1}


def _locations(places: Places) -> Iterator[Location]:
    for location, inner in places.inside.values():
        yield location
        yield from _locations(inner)


def _shown_path(absolute: str) -> str:
    return os.path.normpath(absolute).removeprefix(os.path.join(os.getcwd(), ""))


class _Reader:
    def __init__(self, release: Release, helm: Helm, folder: Path) -> None:
        self.gaps: list[Problem] = []
        self._release, self._values = release, release.values
        self._helm, self._folder = helm, folder
        self._layers = release.values.layers()
        has_values = any(word.startswith(("-f", "--values", "--set")) for word in release.helm_args)
        self._words = helm.arguments_for("upgrade", release.helm_args) if has_values else []

    def documents(self) -> Iterator[_Document]:
        values = self._values
        inline = [
            _Document(each.inline, ValueOrigin("values", self._release.location, each.giver, each.places))
            for each in self._layers
        ]
        files = [self._file(file, "files", self._giver(file.location)) for file in values.files]
        parts: list[Any] = values.in_order(files, [self._decrypted()], [self._from_cluster()])
        for name in arguments.local_files(self._words):
            location, giver = self._argument(os.path.basename(name))
            parts.append(self._file(ValuesFile(str(self._folder.absolute() / name), location), "helm_args", giver))
        if any("://" in each for each in arguments.values_of(self._words, "--values")):
            self._note_address(self._argument("://")[0])
        for part in (*parts, *values.overlays.get("helm_args", ())):
            if part is values.inline:
                yield from inline
            elif isinstance(part, Mapping):
                yield from [each for each in inline if each.data == part][-1:]
            else:
                yield from part

    def assignments(self) -> list[Setting]:
        written = [
            (assignment, ValueOrigin(key, location, layer.giver))
            for layer in self._layers
            for assignment, key, location in layer.assignments
        ]
        last = {assignment.path: (assignment, origin) for assignment, origin in written}
        flagged = []
        for each in self._values.assignments:
            origin = last[each.path][1] if each.path in last and last[each.path][0] == each else self._unwritten(each)
            flag = flag_for(each)
            flagged.append((flag, Setting(steps_of(each.path), each.value, origin)))
        used = {setting.origin for _, setting in flagged}
        flagged += [(flag, each) for flag in SETTERS for each in self._set_by(flag)]
        flagged.sort(key=lambda each: SETTERS.index(each[0]))
        withdrawn = [Setting(steps_of(each.path), each.value, at, True) for each, at in written if at not in used]
        return [*withdrawn, *(setting for _, setting in flagged)]

    def _file(self, file: ValuesFile, key: str, giver: str) -> list[_Document]:
        if file.is_remote:
            self._note_address(file.location)
            return []
        try:
            documents = documents_of(file)
        except ReckonerError:
            if not self._release.plugin:
                raise
            documents = None
        if documents is None or (self._release.plugin and any("sops" in each for each in documents)):
            self.gaps.append(Problem(file.location, "only the plugin can read this file, so its values are left out."))
            return []
        if len(documents) > 1 and self._helm.check_version().major < 4:  # Helm 3 reads only the first.
            del documents[1:]
        return _placed(documents, file, ValueOrigin(key, file.location, giver))

    def _decrypted(self) -> list[_Document]:
        pairs = list(zip(self._values.decrypted_from, self._values.decrypted, strict=True))
        return [
            document
            for file in self._values.secret_files
            for document in _placed(
                [data for owner, data in pairs if owner is file],
                file,
                ValueOrigin("secret_files", file.location, self._giver(file.location), is_secret=True),
            )
        ]

    def _from_cluster(self) -> list[_Document]:
        contents = [(each, self._values.entries.get(each)) for each in self._values.sources if not each.target]
        return [
            _Document(data, self._of_source(source))
            for source, content in contents
            for data in ([] if content is None else values_in(Found(source, content)))
            if isinstance(data, dict)
        ]

    def _unwritten(self, assignment: SetValue) -> ValueOrigin:
        """Find the origin of an assignment that a run has added: a `target`, or a secret out of `helm_args`."""
        for source in reversed(self._values.sources):
            if source.target == assignment.path:
                return self._of_source(source)
        return ValueOrigin("helm_args", *self._argument(f"{assignment.path}="))

    def _of_source(self, source: ValuesSource) -> ValueOrigin:
        is_secret = source.kind == "Secret" and source in self._values.entries
        return ValueOrigin("values_from", source.location, self._giver(source.location), is_secret=is_secret)

    def _set_by(self, flag: str) -> Iterator[Setting]:
        for text in arguments.values_of(self._words, flag):
            for path, value, _ in assigned_in(flag, text):
                # What --set-file brings is mostly a key or a certificate.
                origin = ValueOrigin("helm_args", *self._argument(f"{path}="), is_secret=flag == "--set-file")
                yield Setting(steps_of(path), value, origin)

    def _argument(self, part: str) -> tuple[Location, str]:
        found = [(at, layer.giver) for layer in self._layers for text, at in layer.helm_args.items() if part in text]
        return found[-1] if found else (self._release.location, "")

    def _giver(self, entry: Location) -> str:
        return next((layer.giver for layer in reversed(self._layers) if entry in layer.named), "")

    def _note_address(self, location: Location) -> None:
        self.gaps.append(Problem(location, "Helm fetches this address itself, so its values are left out."))


def _placed(documents: list[Any], file: ValuesFile, origin: ValueOrigin) -> list[_Document]:
    name = _shown_path(file.path)
    places = [*places_of(file, name), *(Places() for _ in documents)]
    return [
        _Document(data, replace(origin, location=Location(name), places=each))
        for data, each in zip(documents, places, strict=False)
    ]
