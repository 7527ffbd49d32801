"""Hold a Lease on a release while a run changes it."""

import contextlib
import functools
import os
import secrets
import socket
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

from reckoner_ng.kube.cluster import Cluster, ClusterReader
from reckoner_ng.kube.errors import ConflictError, NotFoundError
from reckoner_ng.kube.session import SHORTEST_SILENCE
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json, Kind, ObjectRef, annotation, dig, timestamp

LEASE = Kind("coordination.k8s.io", "Lease")
_REVISION = "reckoner-ng/revision"
_PROCESS = "reckoner-ng/process"
_DURATION = 15
_RENEW_EVERY = 3
_MARGIN = 3  # We stop counting on a Lease this many seconds before others may take it.
_TO_RELEASE = SHORTEST_SILENCE + 1  # After a dead connection, this leaves time for a new one.


class Lease:
    """A Lease that is taken once. It may lapse and be renewed, but once another has had it, it is lost for good."""

    def __init__(self, cluster: Cluster, release: ReleaseId) -> None:
        self._cluster = cluster
        self._ref = lease_of(release)
        self._identity = _this_process() + secrets.token_hex(4)
        self._revision = 0
        self._written: Json | None = None
        self._renewed_at = (0.0, 0.0)
        self._is_lost = False
        self._past_lapses = 0
        self._writing = threading.Lock()
        self._released = threading.Event()

    @property
    def seconds_left(self) -> float:
        """Return for how long we may still count on it. Only the wall clock runs while a laptop sleeps."""
        if self._is_lost or self._released.is_set():
            return 0
        monotonic, wall = self._renewed_at
        age = max(time.monotonic() - monotonic, time.time() - wall)
        return max(_DURATION - _MARGIN - age, 0)

    @property
    def is_out_of_reach(self) -> bool:
        """Tell whether the server has been away for as long as we wait for it."""
        return self._cluster.client.has_given_up

    @property
    def lapses(self) -> int:
        """Count the times that it has run out, even if it was renewed afterwards."""
        return self._past_lapses + (0 if self.seconds_left else 1)

    def try_acquire(self, revision: int) -> str:
        """Take the Lease, or return who has it."""
        self._revision = revision
        try:
            self._write(None)
        except ConflictError:
            current = self._cluster.get(self._ref)
            holder = _holder(self._cluster, current)
            if holder not in ("", self._identity):
                return holder
            try:
                self._write(current)
            except (ConflictError, NotFoundError):
                return "another run"
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        return ""

    def confirm(self, revision: int | None = None) -> bool:
        """Return whether it is still ours, asking the server only if it has lapsed or is to name another revision."""
        if self.seconds_left and revision in (None, self._revision):
            return True
        with self._writing:
            self._revision = revision or self._revision
            self._renew()
        return not self._is_lost

    def release(self) -> None:
        self._released.set()
        with self._writing, contextlib.suppress(ReckonerError):  # It expires anyway.
            while self._written and not self._is_lost:
                preconditions = {key: self._written["metadata"][key] for key in ("uid", "resourceVersion")}
                path = self._cluster.path(*self._ref)
                body = {"preconditions": preconditions}
                try:
                    self._cluster.client.request("DELETE", path, body=body, patience=0, timeout=_TO_RELEASE)
                    return
                except ConflictError:
                    self._read_back()

    def _keep_renewing(self) -> None:
        pause: float = _RENEW_EVERY
        while not self._released.wait(pause) and not self._is_lost:
            try:
                with self._writing:
                    self._renew(patience=0, timeout=_RENEW_EVERY)
                pause = _RENEW_EVERY
            except ReckonerError:
                pause = 0.5

    def _renew(self, **options: float) -> None:
        while not (self._is_lost or self._released.is_set()):
            try:
                self._write(self._written, **options)
                return
            except (ConflictError, NotFoundError):
                self._read_back()

    def _read_back(self) -> None:
        """Learn why a write conflicted: a renewal whose answer was lost causes that, just as a new holder does."""
        self._written = self._cluster.get(self._ref)
        self._is_lost = dig(self._written, "spec", "holderIdentity") != self._identity

    def _write(self, current: Json | None, **options: float) -> None:
        began = (time.monotonic(), time.time())
        now = datetime.fromtimestamp(self._cluster.client.now(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        metadata: Json = {
            "name": self._ref.name,
            "annotations": {_REVISION: str(self._revision), _PROCESS: f"{_process_space()}/{os.getpid()}"},
        }
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": _DURATION, "renewTime": now}
        body = {"apiVersion": f"{LEASE.group}/v1", "kind": LEASE.name, "metadata": metadata, "spec": spec}
        if current:
            metadata |= {key: current["metadata"][key] for key in ("uid", "resourceVersion")}
            self._written = self._cluster.replace(self._ref, body, **options)
        else:
            self._written = self._cluster.create(self._ref, body, **options)
        self._past_lapses = self.lapses
        self._renewed_at = began


def living_holder(cluster: ClusterReader, release: ReleaseId) -> str:
    """Return which living run holds the release's Lease, if any does."""
    return _holder(cluster, cluster.get(lease_of(release)))


def holder_elsewhere(cluster: ClusterReader, release: ReleaseId) -> str:
    """Return the living holder, unless that is a run of this very process."""
    holder = living_holder(cluster, release)
    return "" if holder.startswith(_this_process()) else holder


def _this_process() -> str:
    return f"{socket.gethostname()}/{os.getpid()}/"


def lease_of(release: ReleaseId) -> ObjectRef:
    return ObjectRef(LEASE, release.namespace, f"reckoner-ng.{release.name}")


def _holder(cluster: ClusterReader, lease: Json | None) -> str:
    if lease is None:
        return ""
    expiry = timestamp(dig(lease, "spec", "renewTime")) + dig(lease, "spec", "leaseDurationSeconds", default=0)
    if expiry < cluster.client.now() or _has_exited(annotation(lease, _PROCESS)):
        return ""
    return str(dig(lease, "spec", "holderIdentity", default=""))


@functools.cache
def _process_space() -> str:
    """Return text that is equal for two processes only if they share process ids, or nothing if that is unknown."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}:{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return ""


def _has_exited(process: str) -> bool:
    """Tell whether the holder was a process on this machine that has ended, and so need not be waited out."""
    space, _, pid = process.rpartition("/")
    if not space or space != _process_space() or not pid.isdigit():
        return False
    try:
        os.kill(int(pid), 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
