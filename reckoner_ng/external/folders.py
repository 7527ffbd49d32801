"""This module says where we keep files for the user."""

from collections.abc import Mapping
from pathlib import Path


def cache_folder(env: Mapping[str, str]) -> Path:
    if chosen := env.get("RECKONER_NG_CACHE"):
        return Path(chosen).absolute()
    return Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "reckoner-ng"
