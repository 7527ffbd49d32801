"""A chart that is ready for Helm, and the pin that fixes which chart a source means."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from reckoner_ng.model.errors import ReckonerError


@dataclass(frozen=True, slots=True, order=True)
class Pin:
    chart: str = ""  # This is its address, without credentials. It is empty for a local chart.
    requested: str = ""  # This is the version, range or git ref that was asked for.
    version: str = ""  # If a secret holds the version, this and `commit` are empty.
    commit: str = ""
    digest: str = ""  # If it is empty, only the dependencies are pinned.
    dependencies: tuple["Pin", ...] = ()

    def to_dict(self) -> dict[str, Any]:
        entries = {
            "chart": self.chart,
            "requested": self.requested,
            "version": self.version,
            "commit": self.commit,
            "digest": self.digest,
            "dependencies": [each.to_dict() for each in self.dependencies],
        }
        return {key: value for key, value in entries.items() if value}

    @classmethod
    def from_dict(cls, entries: Mapping[str, Any]) -> "Pin":
        return cls(**{**entries, "dependencies": tuple(map(cls.from_dict, entries.get("dependencies", ())))})

    @property
    def resolved(self) -> str:
        """Say what is pinned, in a word."""
        return self.commit[:12] or self.version or f"digest {self.digest[:12]}"


class PinError(ReckonerError):
    """A chart is not what its pin says."""


class MisfitError(PinError):
    """The chart that is asked for is not the one that is pinned."""


class ChangedError(PinError):
    """The pinned chart has other contents now."""


class Pinned(NamedTuple):
    """A pin, with the sentences that name its file and the cure."""

    pin: Pin
    if_misfit: str
    if_changed: str

    def advice(self, error: ReckonerError) -> str:
        if isinstance(error, MisfitError):
            return self.if_misfit
        return self.if_changed if isinstance(error, ChangedError) or self.pin.chart else ""


@dataclass(frozen=True, slots=True)
class Chart:
    path: Path  # This is a folder or an archive, with its dependencies in place.
    name: str
    version: str
    digest: str  # It covers the contents that Helm loads, and is the same on every machine.
    # These say what the templates mention, those of subcharts included.
    uses_capabilities: bool = False
    uses_lookup: bool = False
    uses_clock: bool = False
    has_hooks: bool = False
    has_lists: bool = False  # These are objects of a kind such as `List`.
    domains: tuple[str, ...] | None = None  # An API group that it names has one of these. None means any.
    asked_domains: tuple[str, ...] | None = None  # It asks .Capabilities for these, unless it computes a question.
    has_crds: bool = False  # It has a crds/ folder.
    crd_names: tuple[str, ...] = ()  # These are of the CRDs in it.
    commit: str = ""  # Only a chart from git has one.
    dependencies: tuple[Pin, ...] = ()  # These are the ones that come from a repository or registry.
    size: int = field(default=0, compare=False)  # Its files have so many bytes, with those of subcharts.

    @property
    def visible_domains(self) -> tuple[str, ...] | None:
        """Return the domains whose APIs can change what it renders."""
        return self.domains if None in (self.domains, self.asked_domains) else self.asked_domains

    @property
    def looks_at_cluster(self) -> bool:
        return self.uses_capabilities or self.uses_lookup


@dataclass(frozen=True, slots=True)
class PackedChart(Chart):
    """A chart in memory, which no edit can change. `path` only says where it came from."""

    archive: bytes = field(default=b"", repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class ManifestsChart(PackedChart):
    """A chart made of a release's `manifests`. It is only in memory, and `path` is the first of them."""

    crds: tuple[str, ...] = field(default=(), repr=False, compare=False)
