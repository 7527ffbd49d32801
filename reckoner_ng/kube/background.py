"""Nothing can interrupt a name lookup or a read. So a request runs in a thread that its caller can leave behind.

A ThreadPoolExecutor will not do, since Python waits for its threads at exit.
"""

import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

_T = TypeVar("_T")

# Each idle thread waits at one of these inboxes. Starting a new thread costs about as much as a request.
_idle: queue.SimpleQueue[queue.SimpleQueue[Callable[[], None]]] = queue.SimpleQueue()


class Task(Generic[_T]):
    def __init__(self, work: Callable[[], _T]) -> None:
        self._work = work
        self._error: Exception | None = None
        self._running = threading.Lock()
        self._running.acquire()
        try:
            inbox = _idle.get_nowait()
        except queue.Empty:
            inbox = queue.SimpleQueue()
            threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
        inbox.put(self._run)

    def ends_within(self, seconds: float) -> bool:
        """Once this has returned True, ask for the result, and do not call it again."""
        return self._running.acquire(timeout=seconds)

    def result(self) -> _T:
        if self._error:
            raise self._error
        return self._result

    def _run(self) -> None:
        try:
            self._result = self._work()
        except Exception as error:
            self._error = error
        self._running.release()


def _serve(inbox: queue.SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()
        _idle.put(inbox)
