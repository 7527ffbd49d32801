"""This module writes a report to a file, in the format that its extension names."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Report
from reckoner_ng.output.junit import as_junit
from reckoner_ng.output.markdown import as_markdown
from reckoner_ng.output.report_kinds import ReportKind


def as_json(report: Report) -> str:
    return json.dumps(report.to_dict(), indent=2) + "\n"


_FORMATS: dict[str, Callable[[Report, ReportKind], str]] = {
    ".json": lambda report, _: as_json(report),
    ".xml": as_junit,
    ".md": as_markdown,
    ".markdown": as_markdown,
}


def is_markdown(path: Path) -> bool:
    return _FORMATS.get(path.suffix.lower()) is as_markdown


def check_report_path(path: Path) -> None:
    """Check this before the run, so that the run does not end with nowhere to put its report."""
    if path.suffix.lower() not in _FORMATS:
        raise ReckonerError(f"--report {path}: the format is not known. End the name in .json, .xml (JUnit) or .md.")
    existing = next(each for each in (path, *path.absolute().parents) if os.path.exists(each))
    is_right_kind = not existing.is_dir() if existing == path else existing.is_dir()
    if not is_right_kind or not os.access(existing, os.W_OK):
        raise ReckonerError(f"--report {path}: cannot write there. Name a file in a folder of yours.")


def write_report(report: Report, kind: ReportKind, path: Path) -> None:
    render = _FORMATS[path.suffix.lower()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(render(report, kind), encoding="utf-8")
    except OSError as error:
        raise ReckonerError(f"--report {path}: {error.strerror}. Name another file.") from None
