"""This module tells a request how much time its release has left.

The clients, the caches and the records of a cluster are shared by all releases. So the deadline goes with the thread
that runs a release, and not with any of them.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_clock: ContextVar[Callable[[], float]] = ContextVar("seconds_left", default=lambda: math.inf)


@contextlib.contextmanager
def limited_by(clock: Callable[[], float]) -> Iterator[None]:
    """In the block, an absent server is not waited for once `clock` gives 0. One that answers is still used."""
    token = _clock.set(clock)
    try:
        yield
    finally:
        _clock.reset(token)


def seconds_left() -> float:
    return _clock.get()()
