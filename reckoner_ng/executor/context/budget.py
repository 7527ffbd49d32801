"""Limit how long a release may take, how often it may try, and how many may run Helm at once."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

from reckoner_ng.executor.context.events import Recorder
from reckoner_ng.executor.context.failures import MayPassError, ReleaseError
from reckoner_ng.helm.commands import Limits
from reckoner_ng.kube.client import limited_by
from reckoner_ng.kube.errors import ConflictError
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import format_duration
from reckoner_ng.readiness.patience import Outlook
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.helm_calls import outlasting

_Result = TypeVar("_Result")
_LONGEST_PAUSE = 30


class NotStartedError(Exception):
    """The turn for which a release has prepared will not come."""


class Slot:
    """A release's right to run Helm or a hook, which it holds inside `with`. This one is always granted."""

    turn_at: float | None = 0  # Until its turn has come, a release may read and render, and change nothing.

    @property
    def is_next(self) -> bool:
        """Tell whether its turn waits for nothing but a free slot."""
        return True

    @property
    def is_called_off(self) -> bool:
        return False

    def await_turn(self) -> None:
        """Return once the release may change things, or raise NotStartedError."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass

    def step_aside(self) -> None:
        """Give up the slot that the release started with, which it keeps between commands until then."""

    @contextlib.contextmanager
    def idle(self) -> Iterator[None]:
        """Leave the slot to others for a wait, even inside `with`."""
        yield

    def pass_turn(self) -> None:
        """Let the next release in order start, while this one becomes ready."""

    def expect_failure(self) -> None:
        """Keep new releases from starting, without waiting for this one's result."""

    def compare(self, own: Outlook) -> Outlook:
        """Let the run know how the release is faring, and return how the best of the others under way is."""
        return Outlook.HOPELESS


class Budget:
    """A release's time, its slot and its retries. Every wait and every command draws on it."""

    def __init__(
        self, timeout: Callable[[], float], retries: int, slot: Slot, cancellation: Cancellation, recorder: Recorder
    ) -> None:
        self.slot = slot
        self.cancellation = cancellation
        self._read_timeout = timeout  # It is called only when needed, since reading `helm_args` starts Helm.
        self._most_retries = retries
        self._recorder = recorder
        self._waited_for_others = 0.0
        self.restart()

    def restart(self) -> None:
        """Give a new stage, such as a rollback, the whole timeout and all the retries."""
        self._began = time.monotonic()
        self._retries = 0

    @cached_property
    def timeout(self) -> float:
        return self._read_timeout()

    @property
    def time_left(self) -> float:
        return self._began + self.timeout - time.monotonic()

    def extend(self, seconds: float) -> None:
        """Give back time that is not to count as the release's."""
        self._began += seconds

    @property
    def is_early(self) -> bool:
        return self.slot.turn_at is None

    def await_turn(self) -> None:
        if self.is_early:
            with self._clock_stopped():
                self.slot.await_turn()

    def limiting_requests(self) -> contextlib.AbstractContextManager[None]:
        """Wait, in the block, for a cluster that does not answer only while there is time left."""
        return limited_by(lambda: self.time_left)

    @contextlib.contextmanager
    def working(self) -> Iterator[Limits]:
        """Hold a slot, and give the limits of a command that is about to run. Queuing costs the release no time."""
        with contextlib.ExitStack() as stack:
            with self._clock_stopped():
                stack.enter_context(self.slot)
            self.cancellation.check()
            yield Limits(max(self.time_left, 1))

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Leave the slot to others. The wait counts as the release's time, and queuing afterwards does not."""
        self.await_turn()
        with contextlib.ExitStack() as queuing, self.slot.idle():
            yield
            queuing.enter_context(self._clock_stopped())

    def say_waiting(self, what: str, *brief: str) -> None:
        self._recorder.say(Topic.WAITING, what, *brief)

    def wait_until(self, is_done: Callable[[], object], what: str) -> bool:
        """Wait on the release's own time. Return False if that runs out."""
        return self._poll(is_done, self.time_left, what)

    def wait_for_others(self, is_done: Callable[[], object], what: str, *brief: str) -> bool:
        """Wait for another operation, which gets the timeout a second time. Return False if that runs out."""
        since = time.monotonic()
        try:
            with self._clock_stopped():
                return self._poll(is_done, self.timeout - self._waited_for_others, what, *brief)
        finally:
            self._waited_for_others += time.monotonic() - since

    def with_retries(self, step: Callable[[], _Result], before_retry: Callable[[], None] = lambda: None) -> _Result:
        """Run a step again for as long as its fault may pass. Deploys, tests, rollbacks and uninstalls all use this."""
        while True:
            try:
                return step()
            except MayPassError as error:
                self._back_off(error.cause, *error.findings)
            except (TransientError, ConflictError) as error:
                self._back_off(str(error), outlasting(str(error), self._retries + 1))
                self._recorder.fault(Finding(Code.TRANSIENT, str(error)), is_resolved=True)
            before_retry()

    def _back_off(self, cause: str, *otherwise: Finding) -> None:
        pause = min(3**self._retries, _LONGEST_PAUSE)
        if self._retries >= self._most_retries or pause > self.time_left:
            raise ReleaseError(*otherwise)
        self._retries += 1
        self.say_waiting(f"{format_duration(pause)} before retry {self._retries} of {self._most_retries}: {cause}")
        with self.waiting():
            self.cancellation.sleep(pause)

    def _poll(self, is_done: Callable[[], object], seconds: float, what: str, *brief: str) -> bool:
        began = time.monotonic()
        while not is_done():
            if (waited := time.monotonic() - began) >= seconds:
                return False
            self.say_waiting(what, *brief)
            with self.waiting():
                self.cancellation.sleep(min(0.05 + waited / 10, 1))  # A look comes at most a tenth too late.
        return True

    @contextlib.contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        since = time.monotonic()
        try:
            yield
        finally:
            self.extend(time.monotonic() - since)
