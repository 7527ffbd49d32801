"""Handing a release's values to Helm, with no text on the command line and none in a named file."""

import contextlib
import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.external.process import anonymous_file
from reckoner_ng.helm_yaml import to_json
from reckoner_ng.model.course import Values
from reckoner_ng.model.errors import ReckonerError


class Handover(NamedTuple):
    args: list[str]
    stdin: str
    descriptors: list[int]


@contextlib.contextmanager
def handed_over(values: Values) -> Iterator[Handover]:
    files = [word for file in values.files for word in ("--values", _as_one_item(file.path))]
    inline = ["--values", "-"] if values.inline else []
    args = inline + files if values.files_win else files + inline
    descriptors = []
    with contextlib.ExitStack() as stack:
        for assignment in values.assignments:
            if isinstance(assignment.value, str):
                descriptors.append(stack.enter_context(anonymous_file(assignment.value)))
                args.append(f"--set-file={assignment.path}=/dev/fd/{descriptors[-1]}")
            else:
                # Only --set makes an integer; from JSON it would be a float, and render as 1.234567e+06.
                flag = "--set-json" if isinstance(assignment.value, list | dict) else "--set"
                args.append(f"{flag}={assignment.path}={json.dumps(assignment.value)}")
        yield Handover(args, to_json(values.inline), descriptors)


def read_files(values: Values) -> list[bytes]:
    """For a remote file, its URL."""
    try:
        return [file.path.encode() if file.is_remote else Path(file.path).read_bytes() for file in values.files]
    except OSError as error:
        raise ReckonerError(f"Cannot read the values file {error.filename}: {error.strerror}. Restore it.") from None


def _as_one_item(path: str) -> str:
    """Helm reads the argument of --values as a line of CSV."""
    line = io.StringIO()
    csv.writer(line).writerow([path])
    return line.getvalue().removesuffix("\r\n")
