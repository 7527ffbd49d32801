"""A guard is a shell that kills a child's process group when we cannot: after SIGKILL, or while we are suspended."""

import contextlib
import math
import os
import signal
import subprocess
import time
from collections.abc import Callable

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
        """Without `seconds_alone` there is no timer."""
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
        """Without a timer the group is spared, since a hook may leave a program in the background on purpose."""
        with self._shell, contextlib.suppress(ProcessLookupError, PermissionError):
            if self._seconds_alone:
                os.killpg(self.group, signal.SIGKILL)
            else:
                self._shell.kill()
