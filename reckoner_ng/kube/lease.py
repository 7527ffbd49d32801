"""The Lease that a run holds on a release while it changes it."""

import contextlib
import functools
import os
import secrets
import socket
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.kube.errors import ConflictError, NotFoundError
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError, TransientError
from reckoner_ng.model.objects import Json, Kind, ObjectRef, annotation, dig, timestamp

_KIND = Kind("coordination.k8s.io", "Lease")
_REVISION = "reckoner-ng/revision"
_PROCESS = "reckoner-ng/process"
_DURATION = 15
_RENEW_EVERY = 3
_MARGIN = 3  # we stop counting on a Lease this long before others may take it


class Lease:
    def __init__(self, cluster: Cluster, release: ReleaseId) -> None:
        self._cluster = cluster
        self.ref = ObjectRef(_KIND, release.namespace, f"reckoner-ng.{release.name}")
        self._identity = f"{socket.gethostname()}/{os.getpid()}/{secrets.token_hex(4)}"
        self._revision = 0
        self._written: Json | None = None
        self._safe_until = 0.0
        self._writing = threading.RLock()
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._safe_until

    def living_holder(self) -> str:
        """Who else holds it, if anyone. Writes nothing."""
        current = self._cluster.get(self.ref)
        return self._holder(current) if current else ""

    def try_acquire(self, revision: int) -> str:
        """Take the Lease, or return who has it."""
        with self._writing:
            self._revision = revision
            current = self._cluster.get(self.ref) if self._written else None
            try:
                holder = self._take(current)
            except ConflictError:
                try:
                    holder = self._take(self._cluster.get(self.ref))
                except ConflictError:
                    holder = "another run"
        if not holder and self._renewer is None:
            self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
            self._renewer.start()
        return holder

    def name_revision(self, revision: int) -> None:
        if revision != self._revision and self.try_acquire(revision):
            raise TransientError(f"{self.ref} was lost to another run.")

    def release(self) -> None:
        self._released.set()
        with self._writing, contextlib.suppress(ReckonerError):  # it expires anyway
            self._safe_until = 0
            if self._written:
                preconditions = {key: self._written["metadata"][key] for key in ("uid", "resourceVersion")}
                path = self._cluster.path(*self.ref)
                self._cluster.client.request("DELETE", path, body={"preconditions": preconditions}, patience=0)

    def _take(self, current: Json | None) -> str:
        if current and (holder := self._holder(current)):
            self._safe_until = 0
            return holder
        self._write(current)
        return ""

    def _holder(self, lease: Json) -> str:
        holder = str(dig(lease, "spec", "holderIdentity", default=""))
        expiry = timestamp(dig(lease, "spec", "renewTime")) + dig(lease, "spec", "leaseDurationSeconds", default=0)
        is_dead = expiry < self._cluster.client.now() or _has_exited(annotation(lease, _PROCESS))
        return "" if is_dead or holder == self._identity else holder

    def _write(self, current: Json | None, **options: float) -> None:
        began = time.monotonic()
        now = datetime.fromtimestamp(self._cluster.client.now(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        metadata: Json = {
            "name": self.ref.name,
            "annotations": {_REVISION: str(self._revision), _PROCESS: f"{_process_space()}/{os.getpid()}"},
        }
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": _DURATION, "renewTime": now}
        body = {"apiVersion": f"{_KIND.group}/v1", "kind": _KIND.name, "metadata": metadata, "spec": spec}
        if current:
            metadata |= {key: current["metadata"][key] for key in ("uid", "resourceVersion")}
            self._written = self._cluster.replace(self.ref, body, **options)
        else:
            self._written = self._cluster.create(self.ref, body, dry_run=False, **options)
        self._safe_until = began + _DURATION - _MARGIN

    def _keep_renewing(self) -> None:
        pause: float = _RENEW_EVERY
        while not self._released.wait(pause):
            with self._writing:
                if self._released.is_set():
                    return
                try:
                    self._write(self._written, patience=0, timeout=_RENEW_EVERY)
                    pause = _RENEW_EVERY
                except (ConflictError, NotFoundError):
                    self._recover()
                except ReckonerError:
                    pause = 0.5

    def _recover(self) -> None:
        """A renewal whose answer was lost conflicts with the next one, just as a new holder does."""
        with contextlib.suppress(ReckonerError):
            current = self._cluster.get(self.ref)
            if dig(current, "spec", "holderIdentity") == self._identity:
                self._written = current
            else:
                self._safe_until = 0


@functools.cache
def _process_space() -> str:
    """Equal for two processes only if they share process ids. Empty where that cannot be told."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}:{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return ""


def _has_exited(process: str) -> bool:
    """A holder on this machine need not be waited out."""
    space, _, pid = process.rpartition("/")
    if not space or space != _process_space() or not pid.isdigit():
        return False
    try:
        os.kill(int(pid), 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
