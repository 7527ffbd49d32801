"""Posting to a webhook."""

import http.client
import json
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from reckoner_ng.model.version import VERSION

TIME_LIMIT = 5


def post_all(deliveries: Sequence[tuple[str, Any]]) -> list[str]:
    """Post each document to its URL, all within one time limit. Returns a warning for each that failed."""
    faults = [f"no answer within {TIME_LIMIT}s"] * len(deliveries)

    def deliver(index: int) -> None:
        faults[index] = _post(*deliveries[index])

    threads = [threading.Thread(target=deliver, args=(index,), daemon=True) for index in range(len(deliveries))]
    deadline = time.monotonic() + TIME_LIMIT
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    # Only the host is named: the rest of a webhook's URL is its credential.
    hosts = [urlsplit(url).hostname for url, _ in deliveries]
    return [
        f"The notification to {host} was not delivered: {fault}."
        for host, fault in zip(hosts, faults, strict=True)
        if fault
    ]


def _post(url: str, document: Any) -> str:
    headers = {"Content-Type": "application/json", "User-Agent": f"reckoner-ng/{VERSION}"}
    try:
        request = urllib.request.Request(url, json.dumps(document).encode(), headers)
        with urllib.request.urlopen(request, timeout=TIME_LIMIT):
            return ""
    except urllib.error.HTTPError as error:
        return f"it answered with status {error.code}"
    except OSError as error:
        cause = getattr(error, "reason", error)
        return str(getattr(cause, "strerror", None) or cause).lower()
    except (ValueError, http.client.HTTPException):
        return "its URL or its answer is not valid"
