"""The one way to run another program."""

import contextlib
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from reckoner_ng.model.errors import ReckonerError

_TICK = 0.1
_GRACE = 20  # seconds from the first signal to SIGKILL

# Leads the child's process group and reads a pipe that only we hold. If we die, even by SIGKILL, it kills the group.
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM TTIN TTOU; read -r _ || kill -s KILL 0")


@dataclass(frozen=True, slots=True)
class Completed:
    code: int
    stdout: str
    stderr: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out


@contextlib.contextmanager
def anonymous_file(text: str) -> Iterator[int]:
    """A descriptor of a file with no name, so that a secret in it cannot be left behind."""
    with open(os.memfd_create("input"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile() as file:
        file.write(text.encode(errors="surrogateescape"))
        file.seek(0)
        yield file.fileno()


def run(
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    pass_fds: Sequence[int] = (),
    timeout: float | None = None,
    stop: Callable[[], int | None] = lambda: None,
    on_line: Callable[[str], None] | None = None,
    foreground: bool = False,
) -> Completed:
    """Run a program to its end.

    `stop` is asked often, and returns a signal to send. With `on_line`, stderr joins stdout and each line is handed
    over as it comes. A `foreground` program can prompt on the terminal, but is not killed if we are.
    """
    with contextlib.ExitStack() as stack:
        group = None if foreground else stack.enter_context(_guarded_group())
        try:
            child = subprocess.Popen(
                argv,
                env=env,
                cwd=cwd,
                stdin=stack.enter_context(anonymous_file(stdin)),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if on_line else subprocess.PIPE,
                pass_fds=pass_fds,
                process_group=group,
            )
        except (OSError, ValueError) as error:
            raise ReckonerError(f"Cannot run {argv[0]}: {getattr(error, 'strerror', error)}.") from error
        stack.enter_context(child)
        stopper = _Stopper(child, group, timeout, stop)
        try:
            stdout, stderr = _read_until_exit(child, stopper.check, on_line)
        except BaseException:
            stopper.send(signal.SIGKILL)
            raise
        if stopper.has_signalled:
            stopper.send(signal.SIGKILL)  # whatever the program left in its group
        return Completed(child.returncode, stdout, stderr, stopper.timed_out)


@contextlib.contextmanager
def _guarded_group() -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(_GUARD, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}, process_group=0) as guard:
        try:
            yield guard.pid
        finally:
            guard.kill()


class _Stopper:
    def __init__(
        self, child: subprocess.Popen[bytes], group: int | None, timeout: float | None, stop: Callable[[], int | None]
    ) -> None:
        self._child, self._group, self._stop = child, group, stop
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._signalled_at: float | None = None
        self.timed_out = False

    @property
    def has_signalled(self) -> bool:
        return self._signalled_at is not None

    def check(self) -> None:
        now, wanted = time.monotonic(), self._stop()
        if self._signalled_at is not None:
            if wanted == signal.SIGKILL or now - self._signalled_at > _GRACE:
                self.send(signal.SIGKILL)
            return
        self.timed_out = not wanted and self._deadline is not None and now > self._deadline
        if wanted or self.timed_out:
            self._signalled_at = now
            self.send(wanted or signal.SIGTERM)

    def send(self, signal_number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if self._group is None:
                self._child.send_signal(signal_number)
            else:
                os.killpg(self._group, signal_number)


def _read_until_exit(
    child: subprocess.Popen[bytes], tick: Callable[[], None], on_line: Callable[[str], None] | None
) -> tuple[str, str]:
    """Ends when the child does, even if something that it started in the background still holds the pipes."""
    buffers: dict[IO[bytes] | None, bytearray] = {child.stdout: bytearray(), child.stderr: bytearray()}
    output, handed_over = buffers[child.stdout], 0
    with selectors.DefaultSelector() as selector:
        for pipe in filter(None, buffers):
            selector.register(pipe, selectors.EVENT_READ, buffers[pipe])
        exited_at = None
        while selector.get_map() and (exited_at is None or time.monotonic() - exited_at < 2 * _TICK):
            for key, _ in selector.select(_TICK):
                chunk = os.read(key.fd, 1 << 20)
                key.data.extend(chunk)
                if not chunk:
                    selector.unregister(key.fileobj)
            if on_line:
                handed_over = _hand_over(output, handed_over, output.rfind(b"\n") + 1, on_line)
            if exited_at is None and child.poll() is not None:
                exited_at = time.monotonic()
            tick()
    while child.poll() is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_TICK)
        tick()
    if on_line:
        _hand_over(output, handed_over, len(output), on_line)
    return output.decode(errors="replace"), buffers[child.stderr].decode(errors="replace")


def _hand_over(output: bytearray, start: int, end: int, on_line: Callable[[str], None]) -> int:
    for line in output[start:end].decode(errors="replace").splitlines():
        on_line(line)
    return end
