"""This module holds a chart and its subcharts in memory, and says what can be told from their text."""

import functools
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from reckoner_ng.charts.files import read_archive, read_folder
from reckoner_ng.charts.metadata import Metadata, read_metadata
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.errors import ReckonerError

_DEEPEST = 20
_CAPABILITIES = re.compile(rb'Capabilities(?<=[."`]Capabilities)')  # The literal comes first, for speed.
_LOOKUP = re.compile(rb'lookup\s+["`$.(]')
_HOOK = re.compile(rb"helm\.sh/hook")


@dataclass(frozen=True, slots=True)
class InspectedChart(Chart):
    obstacle: str = ""  # This says why it cannot be a release of its own. It may still be a dependency.


@dataclass(frozen=True)
class Contents:
    metadata: Metadata
    files: Mapping[str, bytes]  # These do not include the files of subcharts.
    subcharts: tuple["Contents", ...]
    was_packed: bool

    @functools.cached_property
    def digest(self) -> str:
        """A subchart counts by its files, so it does not matter whether or when it was packed."""
        digest = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            if name != "Chart.lock":  # No template can read it, and it holds a time.
                digest.update(b"%b\0%d\0" % (os.fsencode(name), len(content)))
                digest.update(content)
        for subchart in sorted(subchart.digest for subchart in self.subcharts):
            digest.update(b"\0" + subchart.encode())
        return digest.hexdigest()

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

    def as_chart(self, path: Path) -> InspectedChart:
        texts = [text for chart in self.with_descendants() for text in _renderable(chart.files)]
        return InspectedChart(
            path,
            self.metadata.name,
            self.metadata.version,
            self.digest,
            uses_capabilities=any(map(_CAPABILITIES.search, texts)),
            uses_lookup=any(map(_LOOKUP.search, texts)),
            has_hooks=any(map(_HOOK.search, texts)),
            has_crds=any(name.startswith("crds/") for chart in self.with_descendants() for name in chart.files),
            obstacle=self._obstacle(),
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
            return _assemble(read_folder(path, boundary), was_packed=False, depth=0)
        if not path.is_file():
            raise ReckonerError("There is no such folder or archive. Correct `repository` or `chart`.")
        return _assemble(read_archive(path.read_bytes()), was_packed=True, depth=0)
    except OSError as error:
        raise ReckonerError(f"Cannot read {error.filename or path}: {error.strerror}. Make it readable.") from error


def with_values(chart: Chart, values: bytes) -> Chart:
    """Charts pass annotations on from their values, and render them with `tpl`."""
    return replace(
        chart,
        uses_capabilities=chart.uses_capabilities or bool(_CAPABILITIES.search(values)),
        uses_lookup=chart.uses_lookup or bool(_LOOKUP.search(values)),
        has_hooks=chart.has_hooks or bool(_HOOK.search(values)),
    )


def _assemble(files: Mapping[str, bytes], *, was_packed: bool, depth: int) -> Contents:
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
    return Contents(metadata, own, subcharts, was_packed)


def _subchart(entry: str, files: Mapping[str, bytes], depth: int) -> Contents:
    try:
        if "" not in files:
            return _assemble(files, was_packed=False, depth=depth)
        if not entry.endswith(".tgz"):
            raise ReckonerError("Helm takes it for a chart. Move it, or list it in .helmignore.")
        return _packed_subchart(files[""], depth)
    except ReckonerError as error:
        raise ReckonerError(f"charts/{entry}: {error}") from error


@functools.lru_cache(maxsize=8)  # The charts of one course often carry the same library.
def _packed_subchart(archive: bytes, depth: int) -> Contents:
    return _assemble(read_archive(archive), was_packed=True, depth=depth)


def _renderable(files: Mapping[str, bytes]) -> Iterator[bytes]:
    """`tpl` can render any file, so one that is not a template or documentation counts if it holds an action."""
    for name, content in files.items():
        if name.startswith("templates/") or name == "values.yaml" or (not name.endswith(".md") and b"{{" in content):
            yield content
