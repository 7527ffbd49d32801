"""Someone who fetches charts, with a home folder, a cache and a real Helm of their own."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from reckoner_ng.charts.fetch import fetch_charts
from reckoner_ng.helm.program import Helm
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import ChartSource, Release, ReleaseId
from reckoner_ng.model.errors import Location, ReckonerError
from tests.support.programs import helm_folder
from tests.support.repositories import run


class _RecordingHelm(Helm):
    commands: list[Sequence[str]]

    def run(self, args, **options):
        self.commands.append(args)
        return super().run(args, **options)


class ChartUser:
    def __init__(self, folder: Path, helm_major: int) -> None:
        self.folder, self.home, self.cache = folder, folder / "home", folder / "cache"
        self.home.mkdir()
        self.program = helm_folder(helm_major) / "helm"
        self.env = {
            "PATH": f"{self.program.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "RECKONER_NG_CACHE": str(self.cache),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.cancellation = Cancellation()
        self.helm_commands: list[Sequence[str]] = []  # of the last fetch
        self.progress: list[str] = []

    def fetch_all(
        self, *sources: ChartSource, helm_args: tuple[str, ...] = (), update_repos: bool = True
    ) -> list[Chart | ReckonerError]:
        helm = _RecordingHelm(self.env, self.cancellation)
        helm.commands = self.helm_commands = []
        self.progress = []
        course = str(self.folder / "course.yml")
        releases = [
            Release(ReleaseId("", "shop", f"r{line}"), source, Location(course, line, 3), helm_args=helm_args)
            for line, source in enumerate(sources, 1)
        ]
        return list(fetch_charts(releases, helm, update_repos=update_repos, progress=self.progress.append).values())

    def fetch(self, source: ChartSource, *helm_args: str, update_repos: bool = True) -> Chart:
        (result,) = self.fetch_all(source, helm_args=helm_args, update_repos=update_repos)
        assert isinstance(result, Chart), result
        return result

    def failure(self, source: ChartSource, *helm_args: str) -> str:
        (result,) = self.fetch_all(source, helm_args=helm_args)
        assert isinstance(result, ReckonerError), result
        assert str(result).startswith(f"{self.folder}/course.yml:1:3: ")
        return str(result)

    def helm(self, *args: object) -> str:
        return run(self.program, *args, env=self.env)

    def says(self, chart: Chart) -> list[str]:
        """What Helm renders from charts that `write_chart` made."""
        return sorted(re.findall(r"says: (.*)", self.helm("template", chart.path)))


def snapshot(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
