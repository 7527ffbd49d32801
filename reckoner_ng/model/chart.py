"""A Chart is on disk and ready for Helm."""

from dataclasses import dataclass, field
from pathlib import Path

from reckoner_ng.model.pins import Pin


@dataclass(frozen=True, slots=True)
class Chart:
    path: Path  # This is a folder or an archive, with its dependencies in place.
    name: str
    version: str
    digest: str  # It covers the contents that Helm loads, and is the same on every machine.
    # These say what the templates mention, those of subcharts included.
    uses_capabilities: bool = False
    uses_lookup: bool = False
    has_hooks: bool = False
    has_crds: bool = False  # It has a crds/ folder.
    commit: str = ""  # Only a chart from git has one.
    dependencies: tuple[Pin, ...] = ()  # These are the ones that come from a repository or registry.


@dataclass(frozen=True, slots=True)
class ManifestsChart(Chart):
    """This chart is made of a release's `manifests`. It is only in memory, and `path` is the first of them."""

    archive: bytes = field(default=b"", repr=False, compare=False)
    crds: tuple[str, ...] = field(default=(), repr=False, compare=False)
