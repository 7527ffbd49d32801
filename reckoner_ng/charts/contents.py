"""Hold a chart and its subcharts in memory, and tell what their text shows: hooks, lookups and CRDs."""

import base64
import contextlib
import functools
import hashlib
import os
import re
import string
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from reckoner_ng.charts.files import read_archive, read_folder, write_archive
from reckoner_ng.charts.metadata import Metadata, read_metadata
from reckoner_ng.helm.manifests import read_manifest
from reckoner_ng.helm_yaml import YamlError, decode, to_json
from reckoner_ng.model.catalog import Catalog, domain_of
from reckoner_ng.model.chart import Chart, ManifestsChart, PackedChart
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import CRD, Json

_Chart = TypeVar("_Chart", bound=Chart)
_DEEPEST = 20
_REMEMBERED = 16  # Several steps read a chart, and the releases of a course often share a chart or a library.
_CAPABILITIES = re.compile(rb'Capabilities(?<=[."`]Capabilities)')  # The literal comes first, for speed.
# Any other use may walk through all APIs. Charts turn the whole into a string only to find Helm's version in it.
_EVERY_API = re.compile(_CAPABILITIES.pattern + rb"(?!\.(?:KubeVersion|HelmVersion|APIVersions\.Has)| \| toString)")
_QUESTION = re.compile(rb'APIVersions\.Has\b(?: +"([\w.-]+)[\w/]*")?')
_APART_FROM_NAMES = bytes(
    byte if chr(byte) in f"{string.ascii_letters}{string.digits}.-" else 32 for byte in range(256)
)
_DOMAIN = re.compile(rb"[a-z0-9.-]*[a-z0-9]\.[a-z][a-z0-9-]*")
_LIST = re.compile(rb"kind\W+\w*List\b")
_LOOKUP = re.compile(rb'lookup\s+["`$.(]')
_CLOCK = re.compile(rb"now(?<=[\s({|]now)\s*(?:[|)]|\.[A-Z]|-?}})")
_HOOK = re.compile(rb"helm\.sh/hook")
_DESCRIPTIONS = ("Chart.yaml", "requirements.yaml")
_SWITCHES = (*_DESCRIPTIONS, "values.yaml")  # Conditions and tags are read from these.
_NOTES = """\
{{- define "digests" }}{{ .Files.Get "digest" }} {{ range .Subcharts }}{{ include "digests" . }}{{ end }}{{ end }}
{{- include "digests" . }}
"""


@dataclass(frozen=True, slots=True)
class InspectedChart(Chart):
    obstacle: str = ""  # This says why it cannot be a release of its own. It may still be a dependency.


@dataclass(frozen=True)
class Contents:
    metadata: Metadata
    files: Mapping[str, bytes]  # These do not include the files of subcharts.
    subcharts: tuple["Contents", ...]
    archive: bytes = field(default=b"", repr=False)  # It was read from this, if it was packed.

    @property
    def was_packed(self) -> bool:
        return bool(self.archive)

    @functools.cached_property
    def digest(self) -> str:
        """Hash the chart's files.

        A subchart counts by its files, so it does not matter whether or when it was packed.
        """
        digest = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            if name != "Chart.lock":  # No template can read it, and it holds a time.
                digest.update(b"%b\0%d\0" % (os.fsencode(name), len(content)))
                digest.update(content)
        for subchart in sorted(subchart.digest for subchart in self.subcharts):
            digest.update(b"\0" + subchart.encode())
        return digest.hexdigest()

    @functools.cached_property
    def packed(self) -> bytes:
        return self.archive or write_archive(self.metadata.name, self.all_files())

    def with_descendants(self) -> Iterator["Contents"]:
        yield self
        for subchart in self.subcharts:
            yield from subchart.with_descendants()

    def all_files(self) -> dict[str, bytes]:
        """Return the files, with every subchart as a folder."""
        files = dict(self.files)
        for subchart in self.subcharts:
            folder = f"charts/{subchart.digest[:12]}"
            files.update({f"{folder}/{name}": content for name, content in subchart.all_files().items()})
        return files

    def crd_files(self) -> Iterator[tuple["Contents", str, bytes]]:
        for each in self.with_descendants():
            for name, content in sorted(each.files.items()):
                if _is_crd_file(name):
                    yield each, name, content

    def as_chart(self, path: Path) -> InspectedChart:
        return replace(self._inspected, path=path)

    @functools.cached_property
    def _inspected(self) -> InspectedChart:
        bare = InspectedChart(
            Path(),
            self.metadata.name,
            self.metadata.version,
            self.digest,
            domains=(),
            asked_domains=(),
            has_crds=any(name.startswith("crds/") for chart in self.with_descendants() for name in chart.files),
            crd_names=names_of_crds(content for _, _, content in self.crd_files()),
            size=sum(len(each) for chart in self.with_descendants() for each in chart.files.values()),
            obstacle=self._obstacle(),
        )
        return with_text(
            bare, b"\n".join({text: 0 for each in self.with_descendants() for text in _renderable(each.files)})
        )

    def _obstacle(self) -> str:
        if self.metadata.is_library:
            return "It is a library chart, which cannot be installed. Name a chart that depends on it."
        present = {subchart.metadata.name for subchart in self.subcharts}
        if missing := [each.name for each in self.metadata.dependencies if each.name not in present]:
            return f"It was packed without {', '.join(missing)}. Pack it with `helm package --dependency-update`."
        return ""


def load(path: Path, boundary: Path | None = None) -> Contents:
    """Read a folder or an archive. See `read_folder` for the boundary."""
    try:
        if path.is_dir():
            return _from_folder(tuple(read_folder(path, boundary).items()))
        if not path.is_file():
            raise ReckonerError("There is no such folder or archive. Correct `repository` or `chart`.")
        return _unpacked(path.read_bytes(), 0)
    except OSError as error:
        raise ReckonerError(f"Cannot read {error.filename or path}: {error.strerror}. Make it readable.") from error


def pack(path: Path) -> PackedChart:
    """Read a folder or an archive into memory."""
    found = load(path)
    chart = found.as_chart(path)
    facts = {each.name: getattr(chart, each.name) for each in fields(Chart)}
    return PackedChart(**facts, archive=found.packed)


def with_text(chart: _Chart, text: bytes) -> _Chart:
    """Add to a chart's traits what a text shows.

    Values count too, since charts pass annotations on from them, and render them with `tpl`.
    """
    names = filter(_DOMAIN.fullmatch, set(text.translate(_APART_FROM_NAMES).split()))
    asked = _QUESTION.findall(text)
    return replace(
        chart,
        uses_capabilities=chart.uses_capabilities or bool(_CAPABILITIES.search(text)),
        uses_lookup=chart.uses_lookup or bool(_LOOKUP.search(text)),
        uses_clock=chart.uses_clock or bool(_CLOCK.search(text)),
        has_hooks=chart.has_hooks or bool(_HOOK.search(text)),
        has_lists=chart.has_lists or bool(_LIST.search(text)),
        domains=None if _EVERY_API.search(text) else _with_domains(chart.domains, names),
        asked_domains=_with_domains(chart.asked_domains, asked) if all(asked) else None,
    )


def _with_domains(known: tuple[str, ...] | None, names: Iterable[bytes]) -> tuple[str, ...] | None:
    return None if known is None else tuple(sorted({*known, *(domain_of(each.decode()) for each in names)}))


def _assemble(files: Mapping[str, bytes], depth: int, archive: bytes = b"") -> Contents:
    if depth > _DEEPEST:
        raise ReckonerError(f"Subcharts are nested more than {_DEEPEST} deep. Flatten them.")
    own: dict[str, bytes] = {}
    entries: dict[str, dict[str, bytes]] = {}
    for name, content in files.items():
        if not name.startswith("charts/") or name.endswith(".prov"):
            own[name] = content
        elif not name.startswith(("charts/_", "charts/.")):
            entry, _, inner = name.removeprefix("charts/").partition("/")
            entries.setdefault(entry, {})[inner] = content
    metadata = read_metadata(own)
    subcharts = tuple(_subchart(entry, inner, depth + 1) for entry, inner in sorted(entries.items()))
    return Contents(metadata, own, subcharts, archive)


def _subchart(entry: str, files: Mapping[str, bytes], depth: int) -> Contents:
    try:
        if "" not in files:
            return _assemble(files, depth)
        if not entry.endswith(".tgz"):
            raise ReckonerError("Helm takes it for a chart. Move it, or list it in .helmignore.")
        return _unpacked(files[""], depth)
    except ReckonerError as error:
        raise ReckonerError(f"charts/{entry}: {error}") from error


@functools.lru_cache(_REMEMBERED)
def _from_folder(files: tuple[tuple[str, bytes], ...]) -> Contents:
    return _assemble(dict(files), 0)


@functools.lru_cache(_REMEMBERED)
def _unpacked(archive: bytes, depth: int) -> Contents:
    return _assemble(read_archive(archive), depth, archive)


def _renderable(files: Mapping[str, bytes]) -> Iterator[bytes]:
    """Find the texts that Helm may render.

    `tpl` can render any file, so one that is not a template or documentation counts if it holds an action.
    """
    for name, content in files.items():
        if name.startswith("templates/") or name == "values.yaml" or (not name.endswith(".md") and b"{{" in content):
            yield content


class CrdFile(NamedTuple):
    path: str
    text: str
    subchart: str  # The digest of the subchart that holds it. It is empty for the chart's own.


def crd_files(chart: Chart) -> list[CrdFile]:
    """Return those of subcharts too, whether or not a condition turns them off."""
    if isinstance(chart, ManifestsChart):
        return [CrdFile(str(chart.path), text, "") for text in chart.crds]
    top = contents_of(chart)
    return [
        CrdFile(f"{each.metadata.name}/{name}", _text_of(name, content), "" if each is top else each.digest)
        for each, name, content in top.crd_files()
    ]


def names_of_crds(files: Iterable[bytes]) -> tuple[str, ...]:
    names = set()
    for content in files:
        with contextlib.suppress(YamlError):  # Its subchart may be turned off.
            names |= {each.ref.name for each in read_manifest(decode(content), "", Catalog(())) if each.ref.kind == CRD}
    return tuple(sorted(names))


def names_of_stored_crds(stored: Json) -> tuple[str, ...]:
    """Name the CRDs in the `crds/` folder of a record's chart. A record has no subcharts."""
    files = (each for each in stored.get("files") or () if _is_crd_file(each["name"]))
    return names_of_crds(base64.b64decode(each.get("data") or "") for each in files)


def _is_crd_file(name: str) -> bool:
    return name.startswith("crds/") and name.lower().endswith((".yaml", ".yml", ".json"))


@contextlib.contextmanager
def skeleton_of(chart: Chart) -> Iterator[Chart]:
    """Give the chart without its templates. Its notes list the digests of the subcharts that Helm leaves on."""
    with tempfile.TemporaryDirectory(prefix="reckoner-ng-") as name:
        folder = Path(name)
        _write_skeleton(contents_of(chart), folder)
        (folder / "templates").mkdir()
        (folder / "templates" / "NOTES.txt").write_text(_NOTES)
        yield Chart(folder, chart.name, chart.version, chart.digest)


def as_stored(chart: Chart, stored: Json) -> Chart:
    """Return the chart of a record, to render it again. A record has no subcharts, so those of `chart` stand in."""
    today = contents_of(chart).all_files()
    files = {name: content for name, content in today.items() if name.startswith(("charts/", *_DESCRIPTIONS))}
    for file in (*(stored.get("templates") or ()), *(stored.get("files") or ())):
        files.setdefault(file["name"], base64.b64decode(file.get("data") or ""))
    files["values.yaml"] = to_json(stored.get("values") or {}).encode()
    return PackedChart(chart.path, chart.name, chart.version, "", archive=write_archive("chart", files))


def contents_of(chart: Chart) -> Contents:
    if isinstance(chart, PackedChart):
        return _unpacked(chart.archive, 0)
    return load(chart.path)


def _text_of(name: str, content: bytes) -> str:
    try:
        return decode(content)
    except YamlError as error:
        raise ReckonerError(f"The chart's {name}: {error}") from None


def _write_skeleton(contents: Contents, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "digest").write_text(contents.digest)
    for name in contents.files.keys() & _SWITCHES:
        (folder / name).write_bytes(contents.files[name])
    for index, subchart in enumerate(contents.subcharts):
        _write_skeleton(subchart, folder / "charts" / str(index))
