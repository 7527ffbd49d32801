"""This module maps a release's `secrets` to `secret_files`. It opens none of them."""

import glob
import os
from pathlib import Path
from typing import Any

from reckoner_ng.course.variables import escape
from reckoner_ng.helmfile.charts import shown
from reckoner_ng.helmfile.draft import ReleaseDraft


def secret_files(release: ReleaseDraft, entries: list[Any]) -> None:
    """They win over all of `values` and lose to `set`, in helmfile as in a course."""
    paths = [path for entry in entries for path in _paths(release, entry)]
    if paths:
        release.entry["secret_files"] = [escape(release.course.relative(path)) for path in paths]
        release.course.secrets.programs["sops"] = None


def _paths(release: ReleaseDraft, entry: Any) -> list[Path]:
    if not isinstance(entry, str):
        release.note("secrets: an inline entry is left out. Save it as a file, and add that to secret_files.")
        return []
    name = release.spec.get("valuesPathPrefix", "") + entry
    if "://" in name or "::" in name or release.folder.is_relative_to(release.course.downloads):
        release.note(f"secrets: the remote file {shown(name)} is left out. Download it, and add it to secret_files.")
        return []
    pattern = os.path.normpath(os.path.join(glob.escape(str(release.folder)), name))
    matches = sorted(map(Path, glob.glob(pattern, include_hidden=True)))
    handler = release.spec.get("missingFileHandler") or release.state.spec.get("missingFileHandler") or "Error"
    if not matches and handler != "Error":  # Many helmfiles list files that may be absent, and those change nothing.
        return []
    if name.endswith(".gotmpl"):
        release.note(f"secrets: {name} is left out, since it is a template. Render it, and add it to secret_files.")
        return []
    if not matches:
        release.note(f"secrets: {name} does not exist. The release needs it to run.")
    return matches or [Path(os.path.normpath(release.folder / name))]
