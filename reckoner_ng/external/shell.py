"""This module chooses the shell that runs a course's hooks and secret scripts."""

import shutil
from collections.abc import Mapping


def shell_command(script: str, env: Mapping[str, str]) -> list[str]:
    path = env.get("PATH")
    return [shutil.which("bash", path=path) or shutil.which("sh", path=path) or "/bin/sh", "-c", "--", script]
