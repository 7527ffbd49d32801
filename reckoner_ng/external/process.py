"""Run another program. Nothing else starts one."""

import contextlib
import math
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from reckoner_ng.external.output_tail import OutputTail, Shortener, show_nothing
from reckoner_ng.model.errors import ReckonerError

# It reads a pipe that only we hold. Each line sets a timer anew, and the end of the pipe means that we are dead.
_SCRIPT = """
trap '' HUP INT TERM TTIN TTOU
while read -r seconds; do
    [ -z "$timer" ] || kill -s KILL "$timer"
    (sleep "$seconds" && kill -s KILL 0) &
    timer=$!
done
kill -s KILL 0
"""


class Guard:
    def __init__(self, seconds_alone: Callable[[], float] | None) -> None:
        """Start the guard of a process group, with a timer if there are `seconds_alone`."""
        self._seconds_alone = seconds_alone
        self._ends_at = 0.0
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.pathsep.join([os.defpath, os.environ.get("PATH", os.defpath)])},
            process_group=0,
        )
        self.group = self._shell.pid
        self.wind_up()

    def wind_up(self) -> None:
        """Set the timer again, if the child has been given more time."""
        if self._seconds_alone is None or self._shell.stdin is None:
            return
        now = time.monotonic()
        seconds = self._seconds_alone()
        if now + seconds > self._ends_at:
            whole_seconds = math.ceil(seconds)  # A portable `sleep` takes no fractions.
            self._ends_at = now + whole_seconds + 0.1
            with contextlib.suppress(BrokenPipeError):  # The group has been killed already.
                self._shell.stdin.write(b"%d\n" % whole_seconds)

    def close(self) -> None:
        """Kill the group. One with no timer is spared, since a hook may leave a program running on purpose."""
        with self._shell, contextlib.suppress(ProcessLookupError, PermissionError):
            if self._seconds_alone:
                os.killpg(self.group, signal.SIGKILL)
            else:
                self._shell.kill()


_TICK = 0.1
_GRACE = 20  # A program gets this many seconds between the first signal and SIGKILL.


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
def anonymous_file(content: str | bytes) -> Iterator[int]:
    """Give the descriptor of a file with no name, so that a secret in it cannot be left behind."""
    with open(os.memfd_create("input"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile() as file:
        file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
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
    seconds_alone: Callable[[], float] | None = None,
    on_line: Callable[[str], None] | None = None,
    shorten: Shortener = show_nothing,
    foreground: bool = False,
    interactive: bool = False,
) -> Completed:
    """Run a program to its end.

    `stop` is asked often, and returns a signal to send. If it keeps returning one, a program that stays is killed.
    With `on_line`, stderr joins stdout, each line is handed over
    as it comes, and only the last lines are kept. `shorten` then says what may be shown of a line that is too long.
    `seconds_alone` is asked often too, and says for how long the program may go on if we are suspended.
    A `foreground` program can prompt on the terminal, but is not killed if we are. An `interactive` one also gets our
    own stdin and stderr.
    """
    stdout = bytearray()
    stderr = bytearray()
    tail = OutputTail(on_line, shorten) if on_line else None
    errors = subprocess.STDOUT if on_line else subprocess.PIPE
    with contextlib.ExitStack() as stack:
        guard = None if foreground else stack.enter_context(contextlib.closing(Guard(seconds_alone)))
        group = guard.group if guard else None
        try:
            child = subprocess.Popen(
                argv,
                env=env,
                cwd=cwd,
                stdin=None if interactive else stack.enter_context(anonymous_file(stdin)),
                stdout=subprocess.PIPE,
                stderr=None if interactive else errors,
                pass_fds=pass_fds,
                process_group=group,
            )
        except (OSError, ValueError) as error:
            raise ReckonerError(f"Cannot run {argv[0]}: {getattr(error, 'strerror', error)}.") from error
        stack.enter_context(child)
        stopper = _Stopper(child, group, timeout, stop)
        readers = {child.stdout: tail.feed if tail else stdout.extend, child.stderr: stderr.extend}

        def tick() -> None:
            stopper.check()
            if guard:
                guard.wind_up()

        try:
            _read_until_exit(child, readers, tick)
        except BaseException:
            stopper.send(signal.SIGKILL)
            raise
        if stopper.has_signalled:
            stopper.send(signal.SIGKILL)  # This ends whatever the program left in its group.
    output = tail.finish() if tail else stdout.decode(errors="replace")
    return Completed(child.returncode, output, stderr.decode(errors="replace"), stopper.timed_out)


class _Stopper:
    """Signal the child when asked to or when time is up, and kill it if it stays."""

    def __init__(
        self, child: subprocess.Popen[bytes], group: int | None, timeout: float | None, stop: Callable[[], int | None]
    ) -> None:
        self._child = child
        self._group = group
        self._stop = stop
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._signalled_at: float | None = None
        self.timed_out = False

    @property
    def has_signalled(self) -> bool:
        return self._signalled_at is not None

    def check(self) -> None:
        now = time.monotonic()
        wanted = self._stop()
        if self._signalled_at is not None:
            is_overdue = self._deadline is not None and now > self._deadline
            if wanted == signal.SIGKILL or (now - self._signalled_at > _GRACE and (wanted or is_overdue)):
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
    child: subprocess.Popen[bytes],
    readers: Mapping[IO[bytes] | None, Callable[[bytes], None]],
    tick: Callable[[], None],
) -> None:
    """Return when the child ends, even if something that it started in the background still holds the pipes."""
    with selectors.DefaultSelector() as selector:
        for pipe in filter(None, readers):
            selector.register(pipe, selectors.EVENT_READ, readers[pipe])
        exited_at = None
        while selector.get_map() and (exited_at is None or time.monotonic() - exited_at < 2 * _TICK):
            for key, _ in selector.select(_TICK):
                if chunk := os.read(key.fd, 1 << 20):
                    key.data(chunk)
                else:
                    selector.unregister(key.fileobj)
            if exited_at is None and child.poll() is not None:
                exited_at = time.monotonic()
            tick()
    while child.poll() is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_TICK)
        tick()


def shell_command(script: str, env: Mapping[str, str]) -> list[str]:
    path = env.get("PATH")
    return [shutil.which("bash", path=path) or shutil.which("sh", path=path) or "/bin/sh", "-c", "--", script]
