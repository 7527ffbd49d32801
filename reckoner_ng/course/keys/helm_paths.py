"""Helm runs in the folder of the release's file, so this module respells the paths in another file's `helm_args`.

They stay relative, so that a checkout in another place is no change for `update`.
"""

import csv
import io
import os
import re
from pathlib import Path

_ONE_PATH = frozenset(
    {"--ca-file", "--cert-file", "--key-file", "--keyring", "--kube-ca-file", "--output-dir"}
    | {"--content-cache", "--registry-config", "--repository-cache", "--repository-config"}
)
_WITH_PATHS = _ONE_PATH | {"-f", "--values", "--set-file", "--post-renderer"}
_SET_FILE = re.compile(r"((?:[^=,\\]|\\.)+=)((?:[^,\\]|\\.)*)")


def seen_from(folder: Path, words: tuple[str, ...], written_in: Path) -> tuple[str, ...]:
    if not words or folder == written_in:
        return words
    way = os.path.relpath(written_in, folder)
    respelt = []
    remaining = iter(words)
    for word in remaining:
        flag, equals, attached = word.partition("=")
        value = None
        if flag in _WITH_PATHS:
            value = attached if equals else next(remaining, None)
        respelt.append(word if value is None else f"{flag}={_respell(flag, value, way)}")
    return tuple(respelt)


def _respell(flag: str, value: str, way: str) -> str:
    if flag in _ONE_PATH:
        return _joined(way, value)
    if flag == "--post-renderer":  # A bare name is looked up on PATH, or among the plugins.
        return _joined(way, value) if "/" in value else value
    if flag == "--set-file":
        escaped = re.sub(r"[\\,]", r"\\\g<0>", way)
        return _SET_FILE.sub(lambda found: found[1] + _joined(escaped, found[2]), value)
    line = io.StringIO()
    names = next(csv.reader(value.splitlines()), [])  # Helm reads the argument of --values as a line of CSV.
    csv.writer(line).writerow(_joined(way, name) for name in names)
    return line.getvalue().removesuffix("\r\n")


def _joined(way: str, path: str) -> str:
    return path if path in ("", "-") or "://" in path else os.path.join(way, path)
