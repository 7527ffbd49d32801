"""Get one chart on disk, from any kind of source, and hold it against its pin."""

import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from reckoner_ng.charts import contents, manifests
from reckoner_ng.charts.cache import Cache, Once
from reckoner_ng.charts.contents import Contents, InspectedChart
from reckoner_ng.charts.dependencies import DependencyBuilder, RemoteSource
from reckoner_ng.charts.files import check_inside
from reckoner_ng.charts.git import GitRepository, is_full_commit
from reckoner_ng.charts.options import PullOptions
from reckoner_ng.charts.pull import Puller
from reckoner_ng.charts.remotes import Address
from reckoner_ng.charts.versions import Ranges, is_exact
from reckoner_ng.charts.wanted import address_of
from reckoner_ng.helm.program import Helm
from reckoner_ng.model.chart import ChangedError, Chart, MisfitError, Pin
from reckoner_ng.model.course import ChartSource, GitSource, LocalSource, ManifestsSource, OciSource
from reckoner_ng.model.errors import ReckonerError

_Chart = TypeVar("_Chart", bound=Chart)


class Fetcher:
    def __init__(
        self, helm: Helm, cache: Cache, update_repos: bool, progress: Callable[[str], None], *, is_locking: bool = False
    ) -> None:
        """While locking, no cached chart is trusted, and a dependency that has no pin yet is resolved."""
        self._helm = helm
        self._cache = cache
        self._update_repos = update_repos
        self._progress = progress
        self._is_locking = is_locking
        self._puller = Puller(helm, cache, update_repos, progress)
        self._ranges = Ranges(helm, cache)
        self._repositories: Once[GitRepository] = Once()
        self._reading = threading.Lock()  # Threads that take turns at each small file are far slower than one.
        self._others: Once[Fetcher] = Once()

    def with_variables(self, variables: Mapping[str, str]) -> "Fetcher":
        """Return one whose Helm and git have the `vars` and secrets of an included file."""

        def make() -> Fetcher:
            helm = self._helm.with_variables(variables)
            other = Fetcher(helm, self._cache, self._update_repos, self._progress, is_locking=self._is_locking)
            other._reading = self._reading
            return other

        return self._others.get(frozenset(variables.items()), make) if variables else self

    def fetch(self, source: ChartSource, options: PullOptions, pin: Pin | None = None) -> InspectedChart:
        self._helm.cancellation.check()
        try:
            if isinstance(source, LocalSource):
                return _verified(self._from_disk(source.path, options, pin), pin)
            if isinstance(source, GitSource):
                return self._from_git(source, options, pin)
            return self._pull(source, options, pin)
        except OSError as error:
            raise ReckonerError(f"{error}. Check the permissions and the free space there.") from error

    def pack(self, source: ManifestsSource, pin: Pin | None) -> Chart:
        return _verified(manifests.chart_of(source, self._helm.env, self._helm.cancellation), pin)

    def repository(self, source: GitSource) -> GitRepository:
        helm = self._helm
        return self._repositories.get(
            source.url, lambda: GitRepository(source.url, helm.env, helm.cancellation, self._cache, self._progress)
        )

    def _pull(self, source: RemoteSource, options: PullOptions, pin: Pin | None) -> InspectedChart:
        if pin is None:
            return self._puller.pull(source, options, afresh=self._is_locking)
        requested = source.version or options.version
        if not self._fits(pin, requested):
            raise MisfitError(f'It is pinned at {pin.version}, which "{requested}" does not allow.')
        if not self._is_locking and (chart := self._puller.cached(pin, options)):
            return chart
        if pin.version and not _names_a_tag(source, requested):
            source = replace(source, version=pin.version)
        return _verified(self._puller.pull(source, options, afresh=True), pin)

    def _fits(self, pin: Pin, requested: str) -> bool:
        return not pin.version or requested == pin.requested or self._ranges.allows(requested, pin.version)

    def _from_disk(self, path: Path, options: PullOptions, pin: Pin | None) -> InspectedChart:
        with self._reading:
            if path.is_file():
                return self._cache.inspected(path)
            found = contents.load(path)
            if not found.metadata.dependencies:
                return found.as_chart(path)
        builder = self._builder(options, pin)
        complete = builder.complete(found, path)
        chart = found.as_chart(path) if complete.digest == found.digest else self._cache.add_contents(complete)
        return replace(chart, dependencies=_pins_of([*builder.downloaded, *builder.bundled]))

    def _from_git(self, source: GitSource, options: PullOptions, pin: Pin | None) -> InspectedChart:
        if pin is None:
            return self._check_out(source, options, None) if self._is_locking else self._from_ref(source, options)
        if pin.commit and source.ref != pin.requested and not _is_commit(source.ref, pin.commit):
            raise MisfitError(f'It is pinned for "{pin.requested or "HEAD"}", and not for "{source.ref or "HEAD"}".')
        if not self._is_locking and (chart := self._cache.built(pin.digest)):
            return replace(chart, commit=pin.commit, dependencies=pin.dependencies)
        return _verified(self._check_out(replace(source, ref=pin.commit or source.ref), options, pin), pin)

    def _from_ref(self, source: GitSource, options: PullOptions) -> InspectedChart:
        url = Address.parse(source.url).url
        key = ("git", url, source.ref, source.path, source.chart)
        last_commit = self._cache.read_note(("commit", url, source.ref))
        is_fixed = is_full_commit(source.ref) or _is_commit(source.ref, str(last_commit))
        if (is_fixed or not self._update_repos) and (chart := self._cache.recall(key)):
            return chart
        commit = self.repository(source).commit_of(source.ref)
        if chart := self._cache.recall(key, basis=commit):
            return replace(chart, commit=commit)
        chart = self._check_out(replace(source, ref=commit), options, None)
        self._cache.write_note(("commit", url, source.ref), commit)
        # With a range among its dependencies, the same commit may give another chart tomorrow.
        is_settled = all(is_exact(each.requested) for each in chart.dependencies)
        return self._cache.remember(key, chart, basis=commit if is_settled else "")

    def _check_out(self, source: GitSource, options: PullOptions, pin: Pin | None) -> InspectedChart:
        repository = self.repository(source)
        commit = repository.commit_of(source.ref)
        checkout = repository.checkout(commit)
        path = find_chart(checkout, source)
        builder = self._builder(options, pin, checkout)
        found = contents.load(path, checkout)
        chart = self._cache.add_contents(found if found.was_packed else builder.complete(found, path))
        return replace(chart, commit=commit, dependencies=_pins_of(builder.downloaded))

    def _builder(self, options: PullOptions, parent: Pin | None, boundary: Path | None = None) -> DependencyBuilder:
        def pull(source: RemoteSource) -> InspectedChart:
            return self._pull(source, options.for_dependencies(), self._pin_of_dependency(source, parent))

        return DependencyBuilder(pull, self._ranges, boundary)

    def _pin_of_dependency(self, source: RemoteSource, parent: Pin | None) -> Pin | None:
        if parent is None:
            return None
        namesakes = [each for each in parent.dependencies if each.chart == address_of(source)]
        for pin in sorted(namesakes, key=lambda each: each.requested != source.version):
            if self._fits(pin, source.version):
                return pin
        if self._is_locking or parent.digest:  # The parent's digest covers its dependencies.
            return None
        raise MisfitError(f'It has no pin that fits "{source.version}".' if source.version else "It has no pin.")


def _pins_of(dependencies: list[tuple[RemoteSource, Contents]]) -> tuple[Pin, ...]:
    pins = {
        Pin(address_of(source), source.version, found.metadata.version, digest=found.digest)
        for source, found in dependencies
    }
    return tuple(sorted(pins))


def _verified(chart: _Chart, pin: Pin | None) -> _Chart:
    if pin and pin.digest and chart.digest != pin.digest:
        subject = f"The contents of {pin.resolved}" if pin.chart and pin.version else "Its contents"
        raise ChangedError(f"{subject} have changed: the digest was {pin.digest[:12]}, and is {chart.digest[:12]}.")
    return chart


def _names_a_tag(source: RemoteSource, requested: str) -> bool:
    """Tell whether a registry's address has a tag.

    A registry's tag need not be the version in Chart.yaml, and Helm refuses a version that differs from it.
    """
    return isinstance(source, OciSource) and (is_exact(requested) or ":" in source.reference.rpartition("/")[2])


def _is_commit(ref: str, commit: str) -> bool:
    return len(ref) >= 7 and commit.startswith(ref.lower())


def find_chart(checkout: Path, source: GitSource) -> Path:
    base = checkout / source.path.lstrip("/")
    for path in (base / source.chart, base):
        check_inside(path, checkout, "Its path")
        if (path / "Chart.yaml").exists() or (path.suffix == ".tgz" and path.is_file()):
            return path
    raise ReckonerError(
        f"There is no Chart.yaml in {os.path.relpath(base / source.chart, checkout)} or in "
        f"{source.path or 'the root'}. Correct `path`, `chart` or `version`."
    )
