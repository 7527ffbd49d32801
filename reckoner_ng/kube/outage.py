"""This module keeps track of how long a server has been away. All requests share that, so their waits do not add up."""

import threading

_GAP = 5  # After this many seconds in which nothing was tried, the next failure begins a new outage.


class Outage:
    """Times are those of the monotonic clock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answered_at = 0.0
        self._failed_at = 0.0
        self._began: float | None = None

    def note_answer(self, now: float) -> None:
        with self._lock:
            self._answered_at = now
            self._began = None

    def note_failure(self, sent_at: float, now: float) -> None:
        with self._lock:
            if self._began is None or sent_at > self._failed_at + _GAP:
                self._began = max(sent_at, self._answered_at)
            self._failed_at = now

    def length(self, sent_at: float, now: float) -> float:
        """Give the outage's length as it concerns an attempt that was sent at that time, or 0 if there is none."""
        with self._lock:
            if self._began is None or sent_at > self._failed_at + _GAP:
                return 0
            return now - self._began
