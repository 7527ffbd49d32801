"""This module lets one thread do the work that many ask for."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class Once(Generic[T]):
    """A Once keeps the result for each key, or the failure."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Future[T]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            result = self._results.setdefault(key, mine)
        if result is mine:
            try:
                mine.set_result(work())
            except BaseException as error:
                mine.set_exception(error)
        return result.result()
