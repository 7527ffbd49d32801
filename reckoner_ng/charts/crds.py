"""This module finds the manifests in the `crds/` folders of a chart and its subcharts."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.charts.contents import Contents, load
from reckoner_ng.model.chart import Chart, ManifestsChart

_SWITCHES = ("Chart.yaml", "requirements.yaml", "values.yaml")  # Conditions and tags are read from these.
_NOTES = """\
{{- define "digests" }}{{ .Files.Get "digest" }} {{ range .Subcharts }}{{ include "digests" . }}{{ end }}{{ end }}
{{- include "digests" . }}
"""


class CrdFile(NamedTuple):
    path: str
    text: str
    subchart: str  # This is the digest of the subchart that holds it. It is empty for the chart's own.


def crd_files(chart: Chart) -> list[CrdFile]:
    """Return those of subcharts too, whether or not a condition turns them off."""
    if isinstance(chart, ManifestsChart):
        return [CrdFile(str(chart.path), text, "") for text in chart.crds]
    top = load(chart.path)
    return [
        CrdFile(f"{each.metadata.name}/{name}", content.decode(errors="replace"), "" if each is top else each.digest)
        for each in top.with_descendants()
        for name, content in sorted(each.files.items())
        if name.startswith("crds/") and name.lower().endswith((".yaml", ".yml", ".json"))
    ]


@contextlib.contextmanager
def skeleton_of(chart: Chart) -> Iterator[Chart]:
    """Give the chart without its templates. Its notes list the digests of the subcharts that Helm leaves on."""
    with tempfile.TemporaryDirectory(prefix="reckoner-ng-") as name:
        folder = Path(name)
        _write_skeleton(load(chart.path), folder)
        (folder / "templates").mkdir()
        (folder / "templates" / "NOTES.txt").write_text(_NOTES)
        yield replace(chart, path=folder)


def _write_skeleton(contents: Contents, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "digest").write_text(contents.digest)
    for name in contents.files.keys() & _SWITCHES:
        (folder / name).write_bytes(contents.files[name])
    for index, subchart in enumerate(contents.subcharts):
        _write_skeleton(subchart, folder / "charts" / str(index))
