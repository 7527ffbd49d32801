"""Run each release in a thread of its own, as the schedule and the free slots allow."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from reckoner_ng.executor.context.budget import NotStartedError, Slot
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.planner.order import Graph
from reckoner_ng.planner.schedule import Schedule
from reckoner_ng.readiness.patience import Outlook

_TICK = 0.2


class Scheduler:
    def __init__(
        self,
        graph: Graph,
        concurrency: int,
        keep_going: bool,
        cancellation: Cancellation,
        sizes: Mapping[ReleaseId, int] | None = None,
    ) -> None:
        self.schedule = Schedule(graph, in_order=concurrency == 1, keep_going=keep_going, sizes=sizes)
        self.changed = threading.Condition()
        self.free_slots = concurrency
        self.returning = 0  # These are under way and want a slot back. They go before new ones.
        self.outlooks: dict[ReleaseId, Outlook] = {}  # These are under way.
        self.successes = 0
        self._concurrency = concurrency
        self._cancellation = cancellation
        self._crashes: list[BaseException] = []

    def run(
        self,
        work: Callable[[ReleaseId, Slot], bool],
        on_blocked: Callable[[ReleaseId, ReleaseId], None],
        already_failed: Iterable[ReleaseId] = (),
        starts_early: Callable[[], bool] = lambda: False,
    ) -> list[ReleaseId]:
        """Do the `work`, which says whether a release succeeded. Return those neither started nor blocked.

        While `starts_early`, the work on the next releases begins before their turn, which it must then await.
        """
        early: dict[ReleaseId, _CountedSlot] = {}

        def begin(release: ReleaseId) -> _CountedSlot:
            slot = _CountedSlot(self, release)
            threads.submit(self._serve, slot, work, on_blocked)
            return slot

        with ThreadPoolExecutor(sys.maxsize, "release") as threads, self.changed:  # The slots are the only limit.
            failed = dict.fromkeys(already_failed)
            for blocked, cause in [each for release in failed for each in self.schedule.fail(release)]:
                if blocked not in failed:
                    on_blocked(blocked, cause)
            try:
                while True:
                    if self._cancellation.requested or self._crashes:
                        self.schedule.stop()
                    if self.free_slots > self.returning and (release := self.schedule.take_next()):
                        (early.pop(release, None) or begin(release)).give_turn()
                    elif starts_early() and (release := self._take_upcoming()):
                        early[release] = begin(release)
                    elif self.outlooks:
                        self.changed.wait(_TICK)
                    else:
                        break
            finally:
                self.schedule.stop()
        if self._crashes:
            raise self._crashes[0]
        return self.schedule.unstarted

    def _take_upcoming(self) -> ReleaseId | None:
        """Pick one to prepare. With a slot to spare only dependents are left, which must not slow a running Helm."""
        return self.schedule.take_upcoming(self._concurrency) if self.free_slots in (0, self._concurrency) else None

    def _serve(
        self,
        slot: "_CountedSlot",
        work: Callable[[ReleaseId, Slot], bool],
        on_blocked: Callable[[ReleaseId, ReleaseId], None],
    ) -> None:
        with self.changed:  # One that is not early has its turn by now.
            release, succeeded = slot.release, False
        try:
            succeeded = work(release, slot)
        except NotStartedError:
            pass
        except BaseException as error:
            self._crashes.append(error)
        with self.changed:
            if slot.turn_at is None:
                return
            del self.outlooks[release]
            self.successes += succeeded
            slot.step_aside()
            self.changed.notify_all()
            if succeeded:
                self.schedule.succeed(release)
            else:
                for blocked, cause in self.schedule.fail(release):
                    on_blocked(blocked, cause)


class _CountedSlot(Slot):
    def __init__(self, scheduler: Scheduler, release: ReleaseId) -> None:
        self._scheduler, self.release = scheduler, release
        self.turn_at: float | None = None
        self._is_held, self._is_starting = False, True
        self._depth = 0
        self._successes = 0
        self._turn = threading.Event()

    @property
    def is_next(self) -> bool:
        return self._scheduler.schedule.is_free(self.release)

    @property
    def is_called_off(self) -> bool:
        with self._scheduler.changed:
            return self.turn_at is None and not self._scheduler.schedule.may_start(self.release)

    def give_turn(self) -> None:
        scheduler = self._scheduler
        scheduler.free_slots -= 1
        scheduler.outlooks[self.release] = Outlook.COMING
        self._successes = scheduler.successes
        self._is_held = True
        self.turn_at = time.monotonic()
        self._turn.set()

    def await_turn(self) -> None:
        while not self._turn.wait(_TICK):
            if self.is_called_off:
                raise NotStartedError

    def __enter__(self) -> None:
        if self.turn_at is not None:
            self._take()
        self._depth += 1

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if not self._is_starting:
            self.step_aside()

    def step_aside(self) -> None:
        self._is_starting = False
        if not self._depth:
            self._give_back()

    @contextlib.contextmanager
    def idle(self) -> Iterator[None]:
        self._is_starting = False
        self._give_back()
        yield
        if self._depth:
            self._take()

    def pass_turn(self) -> None:
        with self._scheduler.changed:
            self.step_aside()
            self._scheduler.schedule.pass_turn(self.release)
            self._scheduler.changed.notify_all()

    def expect_failure(self) -> None:
        self.await_turn()
        with self._scheduler.changed:
            self._scheduler.schedule.expect_failure()
            self._scheduler.outlooks[self.release] = Outlook.HOPELESS

    def compare(self, own: Outlook) -> Outlook:
        scheduler = self._scheduler
        with scheduler.changed:
            scheduler.outlooks[self.release] = own
            others = [outlook for release, outlook in scheduler.outlooks.items() if release != self.release]
            has_one_come, self._successes = scheduler.successes > self._successes, scheduler.successes
        return Outlook.COMING if has_one_come else max(others, default=Outlook.HOPELESS)

    def _take(self) -> None:
        scheduler = self._scheduler
        with scheduler.changed:
            if not self._is_held:
                scheduler.returning += 1
                scheduler.changed.wait_for(lambda: scheduler.free_slots > 0)
                scheduler.returning -= 1
                scheduler.free_slots -= 1
                self._is_held = True

    def _give_back(self) -> None:
        with self._scheduler.changed:
            if self._is_held:
                self._is_held = False
                self._scheduler.free_slots += 1
                self._scheduler.changed.notify_all()
