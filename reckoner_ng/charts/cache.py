"""Keep what has been fetched: on disk between runs, and in memory within one.

The folder needs no locks: archives are named by their bytes, and every file arrives by a rename.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Generic, TypeVar

from reckoner_ng.charts.contents import Contents, InspectedChart, load
from reckoner_ng.charts.files import write_archive
from reckoner_ng.external.files import cache_folder
from reckoner_ng.model.chart import Pin
from reckoner_ng.model.errors import ReckonerError

T = TypeVar("T")
Key = Sequence[str | bool]
_FORMAT = 2  # Raise it when a note changes its shape, or a digest or flag its meaning.
_ABANDONED_AFTER = 24 * 3600


class Once(Generic[T]):
    """Computes each key once, and keeps the result or the failure."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Future[T]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            result = self._results.setdefault(key, mine)
        if result is mine:
            try:
                mine.set_result(work())
            except BaseException as error:
                mine.set_exception(error)
        return result.result()


class Cache:
    """The cache's folder.

    `archives/` holds charts, `notes/` what was learnt about each source, and `scratch/` each run's own files.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self._location = cache_folder(env) / "charts"
        self._folders: Once[Path] = Once()
        self._cleanup = contextlib.ExitStack()

    def close(self) -> None:
        self._cleanup.close()

    def new_folder(self) -> Path:
        """Make an empty folder that lasts until the cache is closed."""
        return Path(tempfile.mkdtemp(dir=self._folders.get("scratch", self._make_scratch)))

    def read_note(self, key: Key) -> Any:
        try:
            return json.loads(self._note_path(key).read_bytes())
        except (OSError, ValueError):
            return None

    def write_note(self, key: Key, note: object) -> None:
        if self.read_note(key) != note:
            self._publish(self._note_path(key), json.dumps(note).encode())

    def recall(self, key: Key, basis: str | None = None) -> InspectedChart | None:
        """Return the chart last remembered for `key`. A `basis` is the commit or index that it must come from."""
        note = self.read_note(key)
        try:
            path = self._root / note["chart"]["path"]
            if basis in (None, note["basis"]) and path.stat().st_size == note["size"]:
                return _chart_of(note["chart"], path)
        except (OSError, AttributeError, KeyError, TypeError):
            pass  # It is absent or damaged, and fetching it again repairs it.
        return None

    def remember(self, key: Key, chart: InspectedChart, basis: str = "") -> InspectedChart:
        facts = {**dataclasses.asdict(chart), "path": str(chart.path.relative_to(self._root))}
        self.write_note(key, {"chart": facts, "size": chart.path.stat().st_size, "basis": basis})
        return chart

    def inspected(self, path: Path) -> InspectedChart:
        """Return the chart in an archive of the user's, which is unpacked only if its bytes are new."""

        def key(archive: bytes) -> Key:
            return "archive", hashlib.sha256(archive).hexdigest()

        with contextlib.suppress(ReckonerError, OSError, AttributeError, KeyError, TypeError):
            return _chart_of(self.read_note(key(path.read_bytes())), path)
        found = load(path)
        chart = found.as_chart(path)
        with contextlib.suppress(ReckonerError, OSError):  # Such a chart needs no cache.
            self.write_note(key(found.archive), {**dataclasses.asdict(chart), "path": ""})
        return chart

    def add_archive(self, name: str, archive: bytes, provenance: bytes = b"") -> Path:
        """Store an archive under its own name, which a provenance file signs."""
        folder = self._root / "archives" / hashlib.sha256(archive + provenance).hexdigest()[:32]
        if provenance:
            self._publish(folder / f"{name}.prov", provenance)
        self._publish(folder / name, archive)
        return folder / name

    def built(self, digest: str) -> InspectedChart | None:
        return self.recall(("built", digest))

    def add_contents(self, contents: Contents) -> InspectedChart:
        if chart := self.built(contents.digest):
            return chart
        name = contents.metadata.name
        version = contents.metadata.version
        path = self.add_archive(f"{name}-{version}.tgz", write_archive(name, contents.all_files()))
        return self.remember(("built", contents.digest), contents.as_chart(path))

    def _note_path(self, key: Key) -> Path:
        return self._root / "notes" / hashlib.sha256(json.dumps([_FORMAT, *key]).encode()).hexdigest()[:32]

    def _publish(self, path: Path, content: bytes) -> None:
        with contextlib.suppress(FileNotFoundError):
            if path.read_bytes() == content:
                return
        draft = self.new_folder() / "draft"
        draft.write_bytes(content)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    @property
    def _root(self) -> Path:
        return self._folders.get("root", self._make_root)

    def _make_root(self) -> Path:
        fix = "Set RECKONER_NG_CACHE to a folder of your own."
        try:
            self._location.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._location.mkdir(mode=0o700, exist_ok=True)
            status = self._location.stat()
            if status.st_uid != os.geteuid():
                raise ReckonerError(f"The chart cache {self._location} belongs to another user. {fix}")
            if status.st_mode & 0o077:
                self._location.chmod(0o700)
        except OSError as error:
            raise ReckonerError(f"Cannot make the chart cache {self._location}: {error.strerror}. {fix}") from error
        return self._location

    def _make_scratch(self) -> Path:
        parent = self._root / "scratch"
        parent.mkdir(exist_ok=True)
        for other in parent.iterdir():
            with contextlib.suppress(OSError):  # Its run may be removing it just now.
                if time.time() - other.stat().st_mtime > _ABANDONED_AFTER:
                    shutil.rmtree(other)
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)))


def _chart_of(facts: Mapping[str, Any], path: Path) -> InspectedChart:
    plain: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in facts.items()}
    plain |= {"path": path, "dependencies": tuple(map(Pin.from_dict, facts["dependencies"]))}
    return InspectedChart(**plain)
