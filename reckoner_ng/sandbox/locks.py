"""This module lets runs take turns at a folder."""

import contextlib
import fcntl
from collections.abc import Callable, Iterator
from pathlib import Path

from reckoner_ng.model.errors import ReckonerError


@contextlib.contextmanager
def exclusively(folder: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Be the only process that makes or removes `folder`."""
    with contextlib.ExitStack() as stack:
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(folder.with_name(f"{folder.name}.lock").open("a"))
        except OSError as error:
            raise ReckonerError(
                f"Cannot write to {folder.parent}: {error.strerror}. Set RECKONER_NG_CACHE to a folder of your own."
            ) from error
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
