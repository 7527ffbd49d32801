"""HTTP to one API server: credentials that renew, and patience with a server that restarts."""

import json
import logging
import re
import threading
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlencode, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import urllib3

from reckoner_ng.kube.credentials import Credentials
from reckoner_ng.kube.errors import api_error
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import ReckonerError, TransientError
from reckoner_ng.model.objects import Json
from reckoner_ng.model.version import VERSION

JSON = "application/json"
PATIENCE = 60.0  # seconds for which a server that has answered before may be away
_PASSING_FAULT = re.compile(r"etcdserver: (?!request is too)|deadline exceeded|connection re(fused|set)|shutting down")
_log = logging.getLogger(__name__)


class Client:
    def __init__(
        self, name: str, load: Callable[[], Credentials], env: Mapping[str, str], cancellation: Cancellation
    ) -> None:
        self._name, self._load, self._env, self._cancellation = name, load, env, cancellation
        self._renewing = threading.Lock()
        self._has_answered = False
        self._clock_offset = 0.0
        self._connect()

    @property
    def server(self) -> str:
        return self._credentials.server

    def now(self) -> float:
        """The server's time, to a second or so. Our own clock may be wrong."""
        return time.time() + self._clock_offset

    def close(self) -> None:
        self._pool.clear()

    def json(self, method: str, path: str, **options: Any) -> Json:
        try:
            answer: Json = json.loads(self.request(method, path, **options).data)
        except ValueError:
            raise ReckonerError(f"{self.server} does not answer as Kubernetes does. Check {self._name}.") from None
        return answer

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
    ) -> urllib3.BaseHTTPResponse:
        url = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else json.dumps(body).encode()
        headers = {"Accept": accept, "Content-Type": content_type, "User-Agent": f"reckoner-ng/{VERSION}"}
        give_up, pause = time.monotonic() + patience, 0.1
        while True:
            try:
                return self._attempt(method, url, payload, headers, timeout, stream)
            except TransientError:
                if not self._has_answered or self._cancellation.requested or time.monotonic() + pause > give_up:
                    raise
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _attempt(
        self, method: str, url: str, payload: bytes | None, headers: dict[str, str], timeout: float, stream: bool
    ) -> urllib3.BaseHTTPResponse:
        for is_renewed in (False, True):
            credentials = self._credentials
            try:
                response = self._pool.urlopen(
                    method,
                    credentials.server + url,
                    body=payload,
                    headers=urllib3.HTTPHeaderDict([*headers.items(), *credentials.headers]),
                    timeout=urllib3.Timeout(connect=min(timeout, 10), read=timeout),
                    retries=False,
                    redirect=False,
                    preload_content=not stream,
                )
            except (urllib3.exceptions.HTTPError, OSError) as error:
                raise self._unreachable(error) from None
            _log.debug("%s %s: %s", method, url, response.status)
            if response.status != 401:
                self._note_answer(response)
                if response.status >= 300:
                    raise _refusal(response)
                return response
            with self._renewing:
                if not is_renewed and credentials is self._credentials:
                    self._connect()
        raise self._not_accepted()

    def _connect(self) -> None:
        self._credentials = credentials = self._load()
        options: dict[str, Any] = {"maxsize": 64}
        if credentials.server.startswith("https"):
            options |= {
                "ssl_context": credentials.tls,
                "cert_reqs": credentials.tls.verify_mode,
                "server_hostname": credentials.server_name,
            }
            if not credentials.tls.check_hostname:  # the kubeconfig asks for it
                urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        self._pool = _pool(_proxy_for(credentials, self._env), options)

    def _note_answer(self, response: urllib3.BaseHTTPResponse) -> None:
        if not self._has_answered and (date := response.headers.get("Date")):
            offset = parsedate_to_datetime(date).timestamp() + 0.5 - time.time()
            self._clock_offset = offset if abs(offset) > 2 else 0
        self._has_answered = True

    def _not_accepted(self) -> ReckonerError:
        return ReckonerError(
            f"{self.server} does not accept the credentials of {self._name}: they are wrong or have expired. "
            "Log in again."
        )

    def _unreachable(self, error: Exception) -> ReckonerError:
        text = str(error)
        if re.search("ALERT_(CERTIFICATE|BAD_CERTIFICATE|UNKNOWN_CA)", text):
            return self._not_accepted()
        if "CERTIFICATE_VERIFY_FAILED" in text:
            return ReckonerError(
                f"The certificate of {self.server} is not one that {self._name} trusts. Fetch the kubeconfig again."
            )
        known = re.search(r"\[Errno -?\d+\] ([\w ]+)|(timed out)", text)
        cause = (known[1] or known[2]).lower() if known else "the connection was lost"
        return TransientError(
            f"Cannot reach the cluster of {self._name} at {self.server}: {cause}. "
            "Check that it is up and that this is the context you mean."
        )


def _refusal(response: urllib3.BaseHTTPResponse) -> ReckonerError:
    try:
        answer = json.loads(response.data)
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        answer = {"message": response.data[:300].decode(errors="replace").strip()}
    error = api_error(response.status, answer)
    if response.status in (429, 502, 503, 504) or (response.status == 500 and _PASSING_FAULT.search(error.message)):
        return TransientError(f"The API server cannot serve a request just now: {error.message}")
    return error


def _proxy_for(credentials: Credentials, env: Mapping[str, str]) -> str | None:
    """As Go chooses it, so that we and Helm take the same route."""
    server = urlsplit(credentials.server)
    settings = {name.lower(): value for name, value in env.items() if name.lower().endswith("_proxy")}
    host = server.hostname or ""
    if host in ("localhost", "::1") or host.startswith("127."):
        return None if credentials.proxy in settings.values() else credentials.proxy
    if proxy_bypass_environment(server.netloc, {"no": settings.get("no_proxy", "")}):
        return None
    return credentials.proxy or settings.get(f"{server.scheme}_proxy")


def _pool(proxy: str | None, options: dict[str, Any]) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(**options)
    if proxy.startswith("socks"):
        try:
            from urllib3.contrib.socks import SOCKSProxyManager
        except ImportError:
            raise ReckonerError("This context uses a SOCKS proxy. Install the PySocks package.") from None
        return SOCKSProxyManager(proxy, **options)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=address.auth) if address.auth else None
    return urllib3.ProxyManager(address.url, proxy_headers=headers, **options)
