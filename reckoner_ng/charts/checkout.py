"""This module asks git about the user's own checkout. Nothing here uses the network."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.external import process

_TIMEOUT = 60


class Published(NamedTuple):
    url: str
    branch: str
    path: str  # It starts at the repository's root.


def where_published(path: Path, env: Mapping[str, str]) -> Published | None:
    """Return where `origin` has this folder or file, on its default branch or else on the current one."""
    folder = path if path.is_dir() else path.parent
    url = _ask(folder, env, "config", "--get", "remote.origin.url")
    default = _ask(folder, env, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    branch = default or _ask(folder, env, "symbolic-ref", "--short", "HEAD")
    if not (url and branch) or is_ignored(path, env):
        return None
    inside = _ask(folder, env, "rev-parse", "--show-prefix") + ("" if folder == path else path.name)
    return Published(url, branch, inside.rstrip("/"))


def is_ignored(path: Path, env: Mapping[str, str]) -> bool:
    return bool(_ask(path.parent, env, "check-ignore", "--", f"./{path.name}"))


def _ask(folder: Path, env: Mapping[str, str], *args: str) -> str:
    """The answer is empty outside a checkout, and without git."""
    program = shutil.which("git", path=env.get("PATH"))
    if program is None:
        return ""
    completed = process.run([program, "-C", str(folder), *args], env=env, timeout=_TIMEOUT)
    return completed.stdout.rstrip("\n") if completed.ok else ""
