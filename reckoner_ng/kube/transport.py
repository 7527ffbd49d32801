"""Send one request through the `kubernetes` package's ApiClient, or say why it got no answer.

No other module imports that package. This one does so only inside its functions, because the import takes 0.4 s,
which a command that needs no cluster must not pay.
"""

import contextlib
import itertools
import json
import re
import ssl
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote_to_bytes, urlsplit

import urllib3
from urllib3.exceptions import HTTPError, InsecureRequestWarning, NewConnectionError

from reckoner_ng.kube import proxies
from reckoner_ng.kube.credentials import Credentials
from reckoner_ng.kube.endpoint import basic_header
from reckoner_ng.kube.errors import LoginError, SilenceError
from reckoner_ng.model.errors import ReckonerError, TransientError
from reckoner_ng.model.objects import Json

if TYPE_CHECKING:
    from kubernetes.client import ApiClient

Response = urllib3.BaseHTTPResponse

_IDLE_CONNECTIONS = 64
_CERTIFICATE_REFUSED = re.compile("ALERT_(CERTIFICATE|BAD_CERTIFICATE|UNKNOWN_CA)")
_PROXY_REFUSED = re.compile("Tunnel connection failed: (40[137])|SOCKS5 authentication")


@dataclass(frozen=True, slots=True)
class ApiRequest:
    method: str
    url: str  # The path and the query.
    body: Any = field(repr=False)  # It is sent as JSON, unless it is bytes of another content type.
    headers: Mapping[str, str]
    stream_silence: float | None = None  # Only a stream has this: how long it may be silent once it is open.


class Transport:
    """The connections to one server, with one set of credentials."""

    def __init__(self, name: str, credentials: Credentials, env: Mapping[str, str]) -> None:
        self.credentials = credentials
        self._name = name
        self._proxy = proxies.choose(credentials.server, credentials.proxy, env)
        self._api = _api_client(credentials, self._proxy)

    def send(self, request: ApiRequest, silence: float) -> Response:
        """Return the answer, whatever its status. Give up when nothing has come for `silence` seconds."""
        from kubernetes.client import ApiException

        url = self.credentials.server + request.url
        headers = urllib3.HTTPHeaderDict([*request.headers.items(), *self.credentials.headers])
        try:
            answer = self._api.call_api(request.method, url, headers, request.body, _request_timeout=(silence, silence))
            response: Response = answer.response
            if request.stream_silence is None or response.status >= 300:
                response.read(cache_content=True)
            elif open_socket := getattr(response.connection, "sock", None):
                open_socket.settimeout(request.stream_silence)
        except (ApiException, HTTPError, OSError) as error:
            raise self._failure(error) from None
        return response

    def events(self, stream: Response) -> Iterator[Json]:
        """Yield a watch's events until the server ends it or reports an error, and then close it."""
        with contextlib.closing(self.lines(stream)) as lines:
            try:
                yield from itertools.takewhile(lambda event: event["type"] != "ERROR", map(json.loads, lines))
            except ValueError as error:
                raise self._failure(error) from None

    def lines(self, stream: Response) -> Generator[str, None, None]:
        """Yield a stream's whole lines that are not empty, and then close it."""
        from kubernetes.watch.watch import iter_resp_lines

        try:
            yield from filter(None, iter_resp_lines(stream))
        except (HTTPError, OSError, ValueError) as error:
            raise self._failure(error) from None
        finally:
            stream.close()
            stream.release_conn()

    def drop_connections(self) -> None:
        """Close the idle connections. Requests that are under way go on, and theirs are not used again."""
        self._api.close()

    def unreachable(self, cause: str) -> str:
        route = f" through the proxy {proxies.without_login(self._proxy)}" if self._proxy else ""
        return (
            f"Cannot reach the cluster of {self._name} at {self.credentials.server}{route}: {cause}. "
            "Check that it is up and that this is the context you mean."
        )

    def _failure(self, error: Exception) -> ReckonerError:
        """Name the cause in our own words. The libraries wrap it in several ways, by route, but keep its text."""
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


def _api_client(credentials: Credentials, proxy: str) -> "ApiClient":
    from kubernetes.client import ApiClient, Configuration

    # With None for either proxy setting, the package would read the environment by its own rules.
    configuration = Configuration(
        credentials.server, proxy="", no_proxy="", retries=False, connection_pool_maxsize=_IDLE_CONNECTIONS
    )
    is_https = credentials.server.startswith("https:")
    if is_https:
        configuration.tls_server_name = credentials.server_name
        configuration.verify_ssl = credentials.tls.verify_mode != ssl.CERT_NONE
        configuration.proxy_ssl_context = credentials.tls  # Go checks a proxy against the cluster's authority too.
    if not configuration.verify_ssl:  # The kubeconfig asks for it.
        urllib3.disable_warnings(InsecureRequestWarning)
    if proxy:
        configuration.proxy, configuration.proxy_headers = _proxy_settings(proxy)
    try:
        api = ApiClient(configuration)
    except ImportError:
        raise ReckonerError("This context uses a SOCKS proxy. Install the PySocks package.") from None
    except HTTPError:
        raise ReckonerError(f"The proxy {proxies.without_login(proxy)} has no valid host name. Correct it.") from None
    pools = api.rest_client.pool_manager
    if is_https:  # The package takes a client's key only from a named file, and we keep none.
        pools.connection_pool_kw["ssl_context"] = credentials.tls
    # A proxy manager's own urlopen would join repeated headers, such as the groups to act as, into one.
    pools.urlopen = partial(urllib3.PoolManager.urlopen, pools, redirect=False)
    return api


def _proxy_settings(proxy: str) -> tuple[str, dict[str, str]]:
    """Return a proxy's address and headers, as the package takes them."""
    url = urlsplit(proxy)
    user, password = unquote_to_bytes(url.username or ""), unquote_to_bytes(url.password or "")
    if url.scheme.startswith("socks"):
        # urllib3 would quote a login that it cannot parse, so it is encoded anew. Go lets the proxy look up names.
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
        return f"socks5h://{login}{url.netloc.rpartition('@')[2]}", {}
    headers = {} if url.username is None else {"Proxy-Authorization": basic_header(user, password)}
    return proxies.without_login(proxy), headers
