"""This module gets every release's chart on disk and checks it, before anything is deployed."""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from reckoner_ng.charts import contents
from reckoner_ng.charts.cache import Cache
from reckoner_ng.charts.contents import InspectedChart
from reckoner_ng.charts.dependencies import DependencyBuilder
from reckoner_ng.charts.files import check_inside
from reckoner_ng.charts.git import GitRepository, is_full_commit
from reckoner_ng.charts.once import Once
from reckoner_ng.charts.options import PullOptions
from reckoner_ng.charts.pull import Puller
from reckoner_ng.charts.urls import Address, shown
from reckoner_ng.charts.versions import Ranges
from reckoner_ng.helm.program import Helm
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import ChartSource, GitSource, HttpSource, LocalSource, NamedSource, Release, ReleaseId
from reckoner_ng.model.errors import CancelledError, ReckonerError

_WORKERS = 8


def fetch_charts(
    releases: Sequence[Release], helm: Helm, *, update_repos: bool = True, progress: Callable[[str], None]
) -> dict[ReleaseId, Chart | ReckonerError]:
    """Without `update_repos`, a range or a branch means what it last did. `progress` is called from other threads."""
    charts = fetch_each(releases, helm, update_repos=update_repos, progress=progress)
    for release in releases:
        if not isinstance(result := charts[release.id], Chart):
            charts[release.id] = ReckonerError(f"{release.location}: chart {_describe(release.source)}: {result}")
    return charts


def fetch_each(
    releases: Sequence[Release], helm: Helm, *, update_repos: bool = True, progress: Callable[[str], None]
) -> dict[ReleaseId, Chart | ReckonerError]:
    """Do as `fetch_charts`, with errors that give only the cause."""
    wanted = [(release.source, PullOptions.parse(release.helm_args)) for release in releases]
    distinct = list(dict.fromkeys(wanted))
    with contextlib.closing(Cache(helm.env)) as cache, ThreadPoolExecutor(_WORKERS, "charts") as pool:
        fetcher = _Fetcher(helm, cache, update_repos, progress)
        results = dict(zip(distinct, pool.map(lambda request: fetcher.attempt(*request), distinct), strict=True))
    return {release.id: results[request] for release, request in zip(releases, wanted, strict=True)}


class _Fetcher:
    def __init__(self, helm: Helm, cache: Cache, update_repos: bool, progress: Callable[[str], None]) -> None:
        self._helm = helm
        self._cache = cache
        self._update_repos = update_repos
        self._progress = progress
        self._puller = Puller(helm, cache, update_repos, progress)
        self._ranges = Ranges(helm, cache)
        self._repositories: Once[GitRepository] = Once()
        self._reading = threading.Lock()  # Threads that take turns at each small file are far slower than one.

    def attempt(self, source: ChartSource, options: PullOptions) -> Chart | ReckonerError:
        self._helm.cancellation.check()
        try:
            chart = self._fetch(source, options)
        except CancelledError:
            raise
        except ReckonerError as error:
            return error
        except OSError as error:
            return ReckonerError(f"{error}. Check the permissions and the free space there.")
        return ReckonerError(chart.obstacle) if chart.obstacle else chart

    def _fetch(self, source: ChartSource, options: PullOptions) -> InspectedChart:
        if isinstance(source, LocalSource):
            return self._from_disk(source.path, options)
        if isinstance(source, GitSource):
            return self._from_git(source, options)
        return self._puller.pull(source, options)

    def _from_disk(self, path: Path, options: PullOptions) -> InspectedChart:
        with self._reading:
            found = contents.load(path)
            if found.was_packed or not found.metadata.dependencies:
                return found.as_chart(path)
        complete = self._builder(options).complete(found, path)
        return found.as_chart(path) if complete.digest == found.digest else self._cache.add_contents(complete)

    def _from_git(self, source: GitSource, options: PullOptions) -> InspectedChart:
        url = Address.parse(source.url).url
        key = ("git", url, source.ref, source.path, source.chart)
        last_commit = self._cache.read_note(("commit", url, source.ref))
        is_abbreviated = len(source.ref) >= 7 and str(last_commit).startswith(source.ref.lower())
        is_pinned = is_full_commit(source.ref) or is_abbreviated
        if (is_pinned or not self._update_repos) and (chart := self._cache.recall(key)):
            return chart
        repository = self._repositories.get(
            source.url,
            lambda: GitRepository(source.url, self._helm.env, self._helm.cancellation, self._cache, self._progress),
        )
        commit = repository.commit_of(source.ref)
        if chart := self._cache.recall(key, basis=commit):
            return chart
        checkout = repository.checkout(commit)
        path = _find_chart(checkout, source)
        builder = self._builder(options, checkout)
        found = contents.load(path, checkout)
        chart = self._cache.add_contents(found if found.was_packed else builder.complete(found, path))
        self._cache.write_note(("commit", url, source.ref), commit)
        return self._cache.remember(key, chart, basis="" if builder.resolved_a_range else commit)

    def _builder(self, options: PullOptions, boundary: Path | None = None) -> DependencyBuilder:
        return DependencyBuilder(
            lambda source: self._puller.pull(source, options.for_dependencies()), self._ranges, boundary
        )


def _find_chart(checkout: Path, source: GitSource) -> Path:
    base = checkout / source.path.lstrip("/")
    for path in (base / source.chart, base):
        check_inside(path, checkout, "Its path")
        if (path / "Chart.yaml").exists() or (path.suffix == ".tgz" and path.is_file()):
            return path
    raise ReckonerError(
        f"There is no Chart.yaml in {os.path.relpath(base / source.chart, checkout)} or in "
        f"{source.path or 'the root'}. Correct `path`, `chart` or `version`."
    )


def _describe(source: ChartSource) -> str:
    if isinstance(source, LocalSource):
        return str(source.path)
    if isinstance(source, GitSource):
        return f"{source.chart} from {shown(source.url)} at {source.ref or 'HEAD'}"
    if isinstance(source, HttpSource | NamedSource):
        origin = shown(source.url) if isinstance(source, HttpSource) else source.repository
        return f"{source.chart} {source.version}".rstrip() + f" from {origin}"
    return f"{shown(source.reference)} {source.version}".rstrip()
