"""This is a client for the few API calls that the supervisor and its node make."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import urllib3

Object = dict[str, Any]

_TIMEOUT = urllib3.Timeout(connect=5, read=60)
_WATCH_TIMEOUT = urllib3.Timeout(connect=5, read=None)


class ApiError(Exception):
    """`status` is 0 if no answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_transient(self) -> bool:
        # A server that is starting answers 401 and 403 until it has read its credentials and roles.
        return self.status in (0, 401, 403, 429) or self.status >= 500


class Client:
    def __init__(self, port: int, authority: Path, token: str) -> None:
        self._pool = urllib3.HTTPSConnectionPool("127.0.0.1", port, ca_certs=str(authority), maxsize=16, retries=False)
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": "sandbox-node"}

    def get(self, path: str) -> bytes:
        return self._request("GET", path).data

    def create(self, path: str, body: Mapping[str, Any]) -> None:
        self._request("POST", path, body)

    def patch(self, path: str, body: Mapping[str, Any]) -> None:
        self._request("PATCH", path, body)

    def delete(self, path: str, options: Mapping[str, Any]) -> None:
        self._request("DELETE", path, options)

    def watch(self, path: str, resource_version: str) -> Iterator[Object]:
        response = self._request("GET", f"{path}?watch=true&resourceVersion={resource_version}", stream=True)
        try:
            for line in response:
                yield json.loads(line)
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise ApiError(0, f"watching {path}: {error}") from error
        finally:
            response.close()
            response.release_conn()

    def _request(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, *, stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        try:
            response = self._pool.urlopen(
                method,
                path,
                body=None if body is None else json.dumps(body).encode(),
                headers={**self._headers, "Content-Type": content_type},
                timeout=_WATCH_TIMEOUT if stream else _TIMEOUT,
                preload_content=not stream,
            )
            if response.status >= 300:
                raise ApiError(response.status, f"{method} {path}: {response.data.decode(errors='replace')}")
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"{method} {path}: {error}") from error
        return response
