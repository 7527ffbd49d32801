"""All the threads of a run share the request to stop it."""

import signal
import time

from reckoner_ng.model.errors import CancelledError

_TICK = 0.05


class Cancellation:
    """It has no lock, since a signal handler would deadlock on one that the code which it interrupts holds."""

    def __init__(self) -> None:
        self.first_signal: int | None = None
        self._for_children: int | None = None

    def request(self, signal_number: int) -> None:
        """The first request is passed on to child processes; a second one kills them."""
        self._for_children = signal.SIGKILL if self.first_signal else signal_number
        if self.first_signal is None:
            self.first_signal = signal_number

    @property
    def requested(self) -> bool:
        return self.first_signal is not None

    @property
    def is_urgent(self) -> bool:
        """A second signal has come, so nothing is waited for any more."""
        return self._for_children == signal.SIGKILL

    def signal_for_children(self) -> int | None:
        return self._for_children

    def kill_for_children(self) -> int | None:
        """A child that has nothing to tidy up is killed at the first request."""
        return signal.SIGKILL if self.requested else None

    def check(self) -> None:
        if self.requested:
            raise CancelledError

    def sleep(self, seconds: float) -> None:
        wake_at = time.monotonic() + seconds
        while not self.requested and (left := wake_at - time.monotonic()) > 0:
            time.sleep(min(left, _TICK))
        self.check()
