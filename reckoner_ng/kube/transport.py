"""This module sends one request with one set of credentials, and says why it got no answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import urllib3
from urllib3.exceptions import HTTPError, InsecureRequestWarning, NewConnectionError

from reckoner_ng.kube import proxies
from reckoner_ng.kube.credentials import Credentials
from reckoner_ng.kube.endpoint import basic_header
from reckoner_ng.kube.errors import LoginError, SilenceError
from reckoner_ng.model.errors import ReckonerError, TransientError

_CERTIFICATE_REFUSED = re.compile("ALERT_(CERTIFICATE|BAD_CERTIFICATE|UNKNOWN_CA)")
_PROXY_REFUSED = re.compile("Tunnel connection failed: (40[137])|SOCKS5 authentication")


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: str
    payload: bytes | None
    headers: Mapping[str, str]
    stream_silence: float | None  # Only a stream has this: how long it may be silent once it is open.


class Transport:
    def __init__(self, name: str, credentials: Credentials, env: Mapping[str, str]) -> None:
        self.credentials = credentials
        self._name = name
        self._proxy = proxies.choose(credentials.server, credentials.proxy, env)
        self._manager = _manager(credentials, self._proxy)
        self._pool = self._manager.connection_from_url(credentials.server)

    def send(self, request: Request, silence: float) -> urllib3.BaseHTTPResponse:
        """Give up, and close the connection, when nothing has come for `silence` seconds."""
        server = self.credentials.server
        # A proxy is told the whole address of a plain HTTP request.
        is_forwarded = isinstance(self._manager, urllib3.ProxyManager) and server.startswith("http:")
        try:
            # The manager's own urlopen would join repeated headers, such as groups, on the way to a proxy.
            response = self._pool.urlopen(
                request.method,
                (server if is_forwarded else urlsplit(server).path) + request.url,
                assert_same_host=False,
                body=request.payload,
                headers=urllib3.HTTPHeaderDict([*request.headers.items(), *self.credentials.headers]),
                timeout=silence,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            if request.stream_silence is None or response.status >= 300:
                response.read(cache_content=True)
            elif open_socket := getattr(response.connection, "sock", None):
                open_socket.settimeout(request.stream_silence)
        except (HTTPError, OSError) as error:
            raise self._failure(error) from None
        return response

    def drop_connections(self) -> None:
        """Requests that are under way go on, and their connections are not used again."""
        self._manager.clear()
        self._pool = self._manager.connection_from_url(self.credentials.server)

    def unreachable(self, cause: str) -> str:
        route = f" through the proxy {proxies.without_login(self._proxy)}" if self._proxy else ""
        return (
            f"Cannot reach the cluster of {self._name} at {self.credentials.server}{route}: {cause}. "
            "Check that it is up and that this is the context you mean."
        )

    def _failure(self, error: Exception) -> ReckonerError:
        """urllib3 wraps the cause in several ways, by route, but always keeps its words."""
        text = str(error)
        server = self.credentials.server
        if _CERTIFICATE_REFUSED.search(text):
            return LoginError(server, self._name)
        if "CERTIFICATE_VERIFY_FAILED" in text:
            return ReckonerError(
                f"The certificate of {server} is not one that {self._name} trusts. Fetch the kubeconfig again."
            )
        if _PROXY_REFUSED.search(text):
            return ReckonerError(
                f"The proxy {proxies.without_login(self._proxy)} does not let us through to {server}. "
                "Check the user and password in its address."
            )
        is_timeout = isinstance(error, urllib3.exceptions.TimeoutError) and not isinstance(error, NewConnectionError)
        if is_timeout or "timed out" in text:
            return SilenceError(self.unreachable("it does not answer"))
        known = re.search(r"\[Errno -?\d+\] ([\w ]+)", text)
        return TransientError(self.unreachable(known[1].lower() if known else "the connection was lost"))


def _manager(credentials: Credentials, proxy: str) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": 64}
    if credentials.server.startswith("https:"):
        options["ssl_context"] = credentials.tls
        options["cert_reqs"] = credentials.tls.verify_mode
        options["server_hostname"] = credentials.server_name or None
        if not credentials.tls.check_hostname:  # The kubeconfig asks for it.
            urllib3.disable_warnings(InsecureRequestWarning)
    if not proxy:
        return urllib3.PoolManager(**options)
    url = urlsplit(proxy)
    user = unquote_to_bytes(url.username or "")
    password = unquote_to_bytes(url.password or "")
    address = proxies.without_login(proxy)
    if url.scheme.startswith("socks"):
        return _socks_manager(address, user, password, options)
    headers = {"Proxy-Authorization": basic_header(user, password)} if url.username is not None else None
    # Go checks a proxy's certificate against the cluster's authority too.
    tls = credentials.tls if url.scheme == "https" and "ssl_context" in options else None
    return urllib3.ProxyManager(address, proxy_headers=headers, proxy_ssl_context=tls, **options)


def _socks_manager(address: str, user: bytes, password: bytes, options: dict[str, Any]) -> urllib3.PoolManager:
    try:
        from urllib3.contrib.socks import SOCKSProxyManager
    except ImportError:
        raise ReckonerError("This context uses a SOCKS proxy. Install the PySocks package.") from None
    address = address.replace("socks5:", "socks5h:", 1)  # Go lets the proxy look up the server's name.
    login = [part.decode(errors="replace") or None for part in (user, password)]
    return SOCKSProxyManager(address, login[0], login[1], **options)
