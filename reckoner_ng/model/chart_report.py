"""This is what `lock` and `outdated` report. `schemas/chart-report.schema.json` describes it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from reckoner_ng.model.report import Report


@dataclass(frozen=True, slots=True, kw_only=True)
class ChartRow:
    release: str
    environments: tuple[str, ...]
    chart: str
    is_dependency: bool = False
    requested: str = ""
    current: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class LockRow(ChartRow):
    change: Literal["added", "kept", "moved", "removed"]
    previous: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class OutdatedRow(ChartRow):
    allowed: str
    newest: str


@dataclass(frozen=True, slots=True)
class ChartReport:
    report: Report
    lock_file: str = ""  # It is empty if there is none.
    charts: tuple[ChartRow, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {**self.report.to_dict(), "lock_file": self.lock_file, "charts": list(map(asdict, self.charts))}


def merged(rows: Iterable[ChartRow]) -> tuple[ChartRow, ...]:
    """Make one row of those that differ only in their environment."""
    environments: dict[ChartRow, list[str]] = {}
    for row in rows:
        environments.setdefault(replace(row, environments=()), []).extend(row.environments)
    joined = (replace(row, environments=tuple(sorted(names))) for row, names in environments.items())
    return tuple(sorted(joined, key=lambda row: (row.release, row.is_dependency, row.chart, row.environments)))
