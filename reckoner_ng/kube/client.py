"""Make requests of one API server, and decide how long to wait and when to try again."""

import contextlib
import json
import math
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from reckoner_ng import helm_yaml
from reckoner_ng.kube.credentials import Credentials
from reckoner_ng.kube.errors import BusyError, LoginError, SilenceError, refusal
from reckoner_ng.kube.session import SHORTEST_SILENCE, ServerSession
from reckoner_ng.kube.transport import ApiRequest, Response, Transport
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import ReckonerError, TransientError
from reckoner_ng.model.objects import Json
from reckoner_ng.model.version import VERSION

# The clients, caches and records of a cluster are shared by all releases, so the deadline goes with a release's thread.
_clock: ContextVar[Callable[[], float]] = ContextVar("seconds_left", default=lambda: math.inf)
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)+)"')  # Kubernetes uses no other code.
JSON = "application/json"
PATIENCE = 60.0  # A server that has answered before may be away for this many seconds.

_FIRST_CONTACT = 10.0  # One that has never answered gets this long, which is also the least patience.
_WINDING_UP = SHORTEST_SILENCE + 1  # After a signal or a deadline there is still time to try a new connection.
_LAST_CHANCE = 0.5  # Every request gets this long, since the server may be back.
_TICK = 0.05
_T = TypeVar("_T")

# Each idle thread waits at one of these inboxes. Starting a new thread costs about as much as a request.
_idle: queue.SimpleQueue[queue.SimpleQueue[Callable[[], None]]] = queue.SimpleQueue()


@contextlib.contextmanager
def limited_by(clock: Callable[[], float]) -> Iterator[None]:
    """Give the block's requests a deadline: once `clock` gives 0, an absent server is not waited for.

    One that answers is still used.
    """
    token = _clock.set(clock)
    try:
        yield
    finally:
        _clock.reset(token)


@contextlib.contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Collect the warnings that come with the answers to the block's requests, refusals included."""
    found: list[str] = []
    token = _warnings.set(found)
    try:
        yield found
    finally:
        _warnings.reset(token)


def seconds_left() -> float:
    return _clock.get()()


class Client:
    def __init__(
        self,
        name: str,
        load: Callable[[], Credentials],
        env: Mapping[str, str],
        cancellation: Cancellation,
        patience: float = PATIENCE,
    ) -> None:
        self._session = ServerSession(name, load, env)
        self._cancellation = cancellation
        self._patience = min(max(patience, _FIRST_CONTACT), PATIENCE)

    @property
    def server(self) -> str:
        return self._session.transport.credentials.server

    @property
    def has_given_up(self) -> bool:
        """Return whether the server has been away for as long as we wait for it."""
        now = time.monotonic()
        return self._is_too_long(self._session.outage.length(now, now))

    def now(self) -> float:
        """Return the server's time, to a second or so. Our own clock may be wrong."""
        return time.time() + self._session.clock_offset

    def close(self) -> None:
        self._session.drop_connections()

    def json(self, method: str, path: str, **options: Any) -> Json:
        data = self.request(method, path, **options).data
        with contextlib.suppress(ValueError):
            if isinstance(answer := json.loads(data), dict):
                return answer
        raise ReckonerError(f"{self.server} does not answer like a Kubernetes API server. Check {self._session.name}.")

    def watch(self, path: str, query: Mapping[str, str], seconds: int) -> Iterator[Json]:
        """Yield the events of a watch that the server ends after so many seconds."""
        query = {"watch": "true", "timeoutSeconds": str(seconds), **query}
        stream = self.request("GET", path, query=query, stream=True, patience=0, timeout=seconds + 5)
        return self._session.transport.events(stream)

    def lines(self, stream: Response) -> Iterator[str]:
        return self._session.transport.lines(stream)

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        content_type: str = JSON,
        accept: str = JSON,
        patience: float = PATIENCE,
        timeout: float = 60,
        stream: bool = False,
        before_attempt: Callable[[], None] = lambda: None,
    ) -> Response:
        """Make a request, and try again after a passing fault. `before_attempt` may raise to prevent an attempt.

        `patience` is how long to wait for a server that is away or failing. Whatever it is, a silent connection is
        replaced and Retry-After is obeyed until `timeout` is up. A stream may be silent for `timeout` once it is open.
        """
        url = f"{path}?{urlencode(query)}" if query else path
        if content_type.endswith("+yaml"):  # YAML refuses the pair of escapes that JSON has for an emoji.
            body = helm_yaml.to_json(body).encode()
        headers = {"Accept": accept, "Content-Type": content_type, "User-Agent": f"reckoner-ng/{VERSION}"}
        request = ApiRequest(method, url, body, headers, timeout if stream else None)
        began = time.monotonic()
        silence = self._session.silence
        pause = 0.1
        while True:
            try:
                time_left = max(began + timeout - time.monotonic(), _LAST_CHANCE)
                return self._attempt(request, min(silence, time_left), before_attempt)
            except SilenceError:
                if time.monotonic() > began + timeout or self.has_given_up:
                    raise
                silence *= 4  # The server may only be slow, as with a slow webhook.
            except TransientError as error:
                asked = error.retry_after if isinstance(error, BusyError) else None
                seconds = max(pause, asked or 0)
                limit = min(patience if asked is None else timeout, self._patience)
                if time.monotonic() + seconds > began + limit or not self._may_pause(seconds):
                    raise
                self._cancellation.sleep(seconds)
                pause = min(pause * 2, 1)

    def _attempt(self, request: ApiRequest, silence: float, before: Callable[[], None]) -> Response:
        transport = self._session.transport
        if transport.credentials.expires_at < time.time():
            transport = self._renewed(transport)
        response = self._send(transport, request, silence, before)
        if response.status == 401:
            response = self._send(self._renewed(transport), request, silence, before)
        if response.status == 401:
            raise LoginError(self.server, self._session.name)
        if (found := _warnings.get()) is not None:
            found += (re.sub(r"\\(.)", r"\1", each) for each in _WARNING.findall(_warning_header(response)))
        if 300 <= response.status < 400:
            raise ReckonerError(f"{self.server} answers with a redirect. Put the final address in the kubeconfig.")
        if response.status >= 400:
            raise refusal(response.status, response.data, response.headers.get("Retry-After", ""))
        return response

    def _send(self, transport: Transport, request: ApiRequest, silence: float, before: Callable[[], None]) -> Response:
        before()
        sent_at = time.monotonic()
        answer = _Task(lambda: self._session.send(transport, request, silence))
        while not answer.ends_within(_TICK):
            now = time.monotonic()
            waited = now - sent_at
            outage = self._session.outage.length(sent_at, now)
            if self._cancellation.requested:  # A server that is only slow is now given up too.
                outage = max(outage, waited)
            if waited > _LAST_CHANCE and self._is_too_long(outage):
                self._session.outage.note_failure(sent_at, now)
                self._cancellation.check()
                raise SilenceError(transport.unreachable("it does not answer"))
        return answer.result()

    def _renewed(self, stale: Transport) -> Transport:
        """Log in again. A signal kills the plugin, so only the deadline needs watching here."""
        began = time.monotonic()
        renewal = _Task(lambda: self._session.renew(stale))
        while not renewal.ends_within(_TICK):
            if time.monotonic() - began > _WINDING_UP and seconds_left() <= 0:
                raise ReckonerError(f"The login of {self._session.name} did not end within the timeout. Log in again.")
        return renewal.result()

    def _is_too_long(self, outage: float) -> bool:
        if self._cancellation.is_urgent:
            return outage > _LAST_CHANCE
        if outage > _WINDING_UP and (self._cancellation.requested or seconds_left() <= 0):
            return True
        return outage > (self._patience if self._session.has_answered else _FIRST_CONTACT)

    def _may_pause(self, seconds: float) -> bool:
        is_stopping = self._cancellation.requested or seconds > seconds_left() + _WINDING_UP
        return self._session.has_answered and not is_stopping and not self.has_given_up


def _warning_header(response: Response) -> str:
    """Return it as UTF-8, which Kubernetes sends and Python takes for Latin-1."""
    return response.headers.get("Warning", "").encode("latin-1", "replace").decode(errors="replace")


class _Task(Generic[_T]):
    """Work in a thread that its caller can leave behind, since nothing can interrupt a name lookup or a read.

    A ThreadPoolExecutor will not do: Python waits for its threads at exit.
    """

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
        """Wait for the work to end. Once this has returned True, ask for the result, and do not call it again."""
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
