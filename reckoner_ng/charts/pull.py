"""Have Helm download charts from repositories and registries, under a configuration of our own."""

import base64
import contextlib
import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.charts import contents
from reckoner_ng.charts.cache import Cache, Key, Once
from reckoner_ng.charts.contents import InspectedChart
from reckoner_ng.charts.listings import Listings, index_url, manifest_url
from reckoner_ng.charts.options import PullOptions
from reckoner_ng.charts.remotes import DOWNLOAD_TIMEOUT, Address, Kind, download_error, is_transient, shown
from reckoner_ng.charts.repositories import Entry, Repositories
from reckoner_ng.charts.versions import is_exact
from reckoner_ng.external import process
from reckoner_ng.helm.program import Helm, error_text
from reckoner_ng.model.chart import Pin
from reckoner_ng.model.course import HttpSource, NamedSource, OciSource
from reckoner_ng.model.errors import CancelledError, ReckonerError

_ALIAS = "repository"  # This names the one entry in the configuration that Helm gets.
_PAUSES = (0.5, 2, 5)  # The seconds before each new attempt.
_LARGE_INDEX = 4 << 20  # Helm needs many times an index's size in memory, for each pull.
_DOCKER_HUB = ("docker.io", "registry-1.docker.io")


class _Index(NamedTuple):
    folder: Path
    digest: str
    readers: contextlib.AbstractContextManager[object]


class _HelmSettings(NamedTuple):
    """What Helm needs for one download. Passwords reach it in a file that has no name."""

    env: Mapping[str, str]
    descriptors: tuple[int, ...] = ()
    password: str = ""


class Puller:
    def __init__(self, helm: Helm, cache: Cache, update_repos: bool, progress: Callable[[str], None]) -> None:
        self._helm = helm
        self._cache = cache
        self._update_repos = update_repos
        self._progress = progress
        self._repositories = Repositories(helm.env)
        self._listings = Listings(cache)
        self._indexes: Once[_Index] = Once()
        self._charts: Once[InspectedChart] = Once()

    def cached(self, pin: Pin, options: PullOptions) -> InspectedChart | None:
        """Find a chart by its contents, which needs no network."""
        chart = self._cache.recall(_contents_key(pin.digest, options))
        return chart if chart and pin.version in ("", chart.version) else None

    def pull(
        self, source: HttpSource | NamedSource | OciSource, options: PullOptions, *, afresh: bool = False
    ) -> InspectedChart:
        """Return a chart from the cache, or download it. With `afresh`, download it in any case."""
        options = options._replace(version=source.version or options.version)
        if isinstance(source, OciSource):
            address = Address.parse(source.reference)
            return self._charts.get((address, options, afresh), lambda: self._from_registry(address, options, afresh))
        if isinstance(source, NamedSource):
            entry = self._repositories.named(source.repository, options)
        else:
            entry = self._repositories.at(source.url, options)
        request = (_configuration(entry), source.chart, options, afresh)
        return self._charts.get(request, lambda: self._from_repository(entry, source.chart, options, afresh))

    def _from_repository(self, entry: Entry, name: str, options: PullOptions, afresh: bool) -> InspectedChart:
        key = _key(f"{entry['url']}/{name}", options)
        cached = None if afresh else self._cache.recall(key)
        fetch = partial(self._by_index, entry, name, options, key, trusts_cache=bool(cached))
        if cached and not self._update_repos:
            return cached
        if cached and is_exact(options.version):
            login = f"{entry['username']}:{entry.get('password', '')}" if entry.get("username") else ""
            return self._confirmed(cached, fetch, index_url(entry["url"]), login)
        return fetch()

    def _by_index(
        self, entry: Entry, name: str, options: PullOptions, key: Key, *, trusts_cache: bool
    ) -> InspectedChart:
        index = self._indexes.get(_configuration(entry), lambda: self._download_index(entry))
        if trusts_cache and (chart := self._cache.recall(key, basis=index.digest)):
            return chart
        self._progress(f"Fetching {name} {options.version or '(latest)'} from {shown(entry['url'])}")
        if entry.get("insecure_skip_tls_verify"):
            options = options._replace(insecure_skip_tls_verify=True)  # Helm applies the entry's to the index only.
        with index.readers, _repository_settings(entry, index.folder) as settings:
            chart = self._download(f"{_ALIAS}/{name}", options, settings)
        return self._cache.remember(key, chart, basis=index.digest)

    def _from_registry(self, address: Address, options: PullOptions, afresh: bool) -> InspectedChart:
        key = _key(address.url, options)
        reference, version = _without_tag(address.url, options.version)

        def fetch() -> InspectedChart:
            self._progress(f"Fetching {shown(address.url)} {options.version}".rstrip())
            with _registry_settings(address, options) as settings:
                return self._cache.remember(key, self._download(reference, options._replace(version=version), settings))

        cached = None if afresh else self._cache.recall(key)
        if cached and ("@sha256:" in reference or not self._update_repos):
            return cached
        if cached and is_exact(version):
            return self._confirmed(cached, fetch, manifest_url(reference, version, plain_http=options.plain_http))
        return fetch()

    def _confirmed(
        self, cached: InspectedChart, fetch: Callable[[], InspectedChart], listing: str, login: str = ""
    ) -> InspectedChart:
        """Return an exact version as its source has it now, or as it was if the source cannot tell."""
        try:
            listed = self._listings.digests_at(listing, login)
            return cached if hashlib.sha256(cached.path.read_bytes()).hexdigest() in listed else fetch()
        except CancelledError:
            raise
        except ReckonerError:
            self._progress(f"Using {cached.name} {cached.version} from the cache, since its source cannot be asked")
            return cached

    def _download_index(self, entry: Entry) -> _Index:
        self._progress(f"Reading the index of {shown(entry['url'])}")
        folder = self._cache.new_folder()
        with _repository_settings(entry, folder) as settings:
            completed = self._run(["repo", "update"], settings)
        index = folder / f"{_ALIAS}-index.yaml"
        if not _succeeded(completed) or not index.exists():
            reported = re.search(r"^\t(.+)", completed.stdout, re.MULTILINE)
            cause = reported[1] if reported else error_text(completed)
            raise download_error(cause, "repository", settings.password)
        readers = threading.Semaphore(2) if index.stat().st_size > _LARGE_INDEX else contextlib.nullcontext()
        with index.open("rb") as file:
            return _Index(folder, hashlib.file_digest(file, "sha256").hexdigest(), readers)

    def _download(self, reference: str, options: PullOptions, settings: _HelmSettings) -> InspectedChart:
        folder = self._cache.new_folder()
        completed = self._run(["pull", *options.flags(), f"--destination={folder}", "--", reference], settings)
        archives = [path for path in folder.iterdir() if path.suffix != ".prov"]
        if not completed.ok or not archives:
            cause = re.sub(rf" in {_ALIAS} index\. \(try 'helm repo update'\)", "", error_text(completed))
            cause = cause.replace("matching  not found", "not found")
            kind: Kind = "registry" if reference.startswith("oci://") else "repository"
            raise download_error(cause, kind, settings.password)
        archive = archives[0]
        provenance = Path(f"{archives[0]}.prov")
        loaded = contents.load(archive)
        signature = provenance.read_bytes() if provenance.exists() else b""
        chart = loaded.as_chart(self._cache.add_archive(archive.name, archive.read_bytes(), signature))
        return self._cache.remember(_contents_key(chart.digest, options), chart)

    def _run(self, args: Sequence[str], settings: _HelmSettings) -> process.Completed:
        pauses = iter(_PAUSES)
        while True:
            for descriptor in settings.descriptors:
                os.lseek(descriptor, 0, os.SEEK_SET)  # On macOS, Helm's reading moves our position too.
            completed = self._helm.run(args, env=settings.env, pass_fds=settings.descriptors, timeout=DOWNLOAD_TIMEOUT)
            pause = next(pauses, None)
            if _succeeded(completed) or pause is None or not is_transient(completed.stdout + completed.stderr):
                return completed
            self._helm.cancellation.sleep(pause)


@contextlib.contextmanager
def _repository_settings(entry: Entry, index_folder: Path) -> Iterator[_HelmSettings]:
    with process.anonymous_file(_configuration(entry)) as descriptor:
        env = {"HELM_REPOSITORY_CONFIG": f"/dev/fd/{descriptor}", "HELM_REPOSITORY_CACHE": str(index_folder)}
        yield _HelmSettings(env, (descriptor,), str(entry.get("password", "")))


@contextlib.contextmanager
def _registry_settings(address: Address, options: PullOptions) -> Iterator[_HelmSettings]:
    username = address.username or options.username
    password = address.password or options.password
    if not password:
        yield _HelmSettings({"HELM_REGISTRY_CONFIG": options.registry_config} if options.registry_config else {})
        return
    login = {"auth": base64.b64encode(f"{username}:{password}".encode()).decode()}
    # Docker Hub's logins are filed under the address of its old index.
    hosts = [address.host, *(["https://index.docker.io/v1/"] if address.host in _DOCKER_HUB else [])]
    with process.anonymous_file(json.dumps({"auths": dict.fromkeys(hosts, login)})) as descriptor:
        yield _HelmSettings({"HELM_REGISTRY_CONFIG": f"/dev/fd/{descriptor}"}, (descriptor,), password)


def _without_tag(reference: str, version: str) -> tuple[str, str]:
    """Turn the tag of `oci://host/web:1.0.0` into a version, which is the only form that Helm before 3.17 takes."""
    folder, _, last = reference.rpartition("/")
    name, _, tag = last.partition(":")
    if not tag or "@" in name + tag or folder == "oci:/":
        return reference, version
    tagged = tag.replace("_", "+")  # A tag cannot hold a plus sign.
    if version not in ("", tag, tagged):
        raise ReckonerError("The tag in its address differs from its `version`. Remove one of them.")
    return f"{folder}/{name}", tagged


def _succeeded(completed: process.Completed) -> bool:
    """Tell whether a download worked. Helm 3 exits 0 when it cannot get an index."""
    return completed.ok and "Unable to get an update" not in completed.stdout


def _configuration(entry: Entry) -> str:
    return json.dumps({"repositories": [{**entry, "name": _ALIAS}]}, sort_keys=True)


def _contents_key(digest: str, options: PullOptions) -> Key:
    return ("contents", digest, options.verify, options.keyring)


def _key(location: str, options: PullOptions) -> Key:
    return ("pulled", location, options.version, options.devel, options.verify, options.keyring)
