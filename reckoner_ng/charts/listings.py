"""Ask a repository or a registry, without Helm, which archives it offers. That tells a republished version.

Whatever needs a registry's login, a certificate or a plugin is left to Helm.
"""

import base64
import gzip
import json
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from reckoner_ng.charts.cache import Cache, Once
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.version import VERSION

_SILENCE = 3
_DIGEST = re.compile(rb"digest\W+(?:sha256:)?([0-9a-f]{64})")
_ACCEPTED = "application/vnd.oci.image.manifest.v1+json, */*"


def index_url(repository: str) -> str:
    path, question_mark, query = repository.partition("?")
    return f"{path}/index.yaml{question_mark}{query}"


def manifest_url(reference: str, version: str, *, plain_http: bool) -> str:
    host, _, name = reference.removeprefix("oci://").partition("/")
    host = "registry-1.docker.io" if host == "docker.io" else host
    return f"{'http' if plain_http else 'https'}://{host}/v2/{name}/manifests/{version.replace('+', '_')}"


class Listings:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._digests: Once[frozenset[str]] = Once()

    def digests_at(self, url: str, login: str = "") -> frozenset[str]:
        """Return the digests in an index or a manifest, or none if it is refused. Raise if its host does not answer."""
        return self._digests.get((url, login), lambda: self._read(url, login))

    def _read(self, url: str, login: str) -> frozenset[str]:
        note = self._cache.read_note(("listing", url))
        tag, digests = note if isinstance(note, list) else ("", [])
        asked = {"Accept": _ACCEPTED} | ({"If-None-Match": tag} if tag else {})
        status, headers, body = _get(url, asked, login and f"Basic {base64.b64encode(os.fsencode(login)).decode()}")
        if status == 401 and (token := _anonymous_token(headers.get("WWW-Authenticate", ""))):
            status, headers, body = _get(url, asked, f"Bearer {token}")
        if status == 200:
            digests = [each.decode() for each in _DIGEST.findall(body)]
            self._cache.write_note(("listing", url), [headers.get("ETag", ""), digests])
        return frozenset(digests if status in (200, 304) else ())


def _anonymous_token(challenge: str) -> str:
    """Get the token that most registries want even for a public chart."""
    fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    realm = fields.pop("realm", "")
    try:
        answer = json.loads(_get(f"{realm}?{urlencode(fields)}", {})[2])
        return str(answer.get("token") or answer.get("access_token") or "")
    except (ValueError, AttributeError):
        return ""


def _get(url: str, headers: Mapping[str, str], authorization: str = "") -> tuple[int, Any, bytes]:
    """Return the status, the headers and the body. The status is 0 where only Helm may get an answer."""
    import http.client
    import ssl
    import urllib.error
    import urllib.request
    import zlib

    if not url.startswith(("http://", "https://")):
        return 0, {}, b""
    try:
        usual = {"Accept-Encoding": "gzip", "User-Agent": f"reckoner-ng/{VERSION}"}
        request = urllib.request.Request(url, headers={**usual, **headers})
        if authorization:
            request.add_unredirected_header("Authorization", authorization)
        with urllib.request.urlopen(request, timeout=_SILENCE) as answer:
            body = answer.read()
            is_packed = answer.headers.get("Content-Encoding") == "gzip"
            return answer.status, answer.headers, gzip.decompress(body) if is_packed else body
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.headers, b""
    except urllib.error.URLError as error:  # No connection was made.
        if not isinstance(error.reason, ssl.SSLError):
            raise TransientError("It does not answer.") from None
    except (OSError, ValueError, EOFError, zlib.error, http.client.HTTPException):
        pass
    return 0, {}, b""
