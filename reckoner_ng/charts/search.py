"""This module finds out which of the repositories that Helm knows offer a chart."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.charts.advice import DOWNLOAD_TIMEOUT
from reckoner_ng.helm.program import Helm


class Offers(NamedTuple):
    repositories: dict[tuple[str, str], list[str]]  # These are their names, by a chart's name and version.
    unreachable: list[str]


def search_repositories(helm: Helm, names: list[str]) -> Offers:
    """Read fresh indexes, and leave Helm's own cache as it is."""
    with tempfile.TemporaryDirectory(prefix="reckoner-ng-") as folder:
        env = {"HELM_REPOSITORY_CACHE": folder}
        helm.run(["repo", "update"], env=env, timeout=DOWNLOAD_TIMEOUT)
        unreachable = [name for name in names if not Path(folder, f"{name}-index.yaml").is_file()]
        completed = helm.run(["search", "repo", "--versions", "--devel", "--output=json"], env=env, timeout=300)
    if not completed.ok:
        return Offers({}, names)
    offers: dict[tuple[str, str], list[str]] = {}
    for each in json.loads(completed.stdout):
        repository, _, chart = each["name"].partition("/")
        offers.setdefault((chart, each["version"]), []).append(repository)
    return Offers({chart: [name for name in names if name in found] for chart, found in offers.items()}, unreachable)
