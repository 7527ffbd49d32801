"""Read the events and logs that explain a failure, and write an Event for each repair."""

import contextlib
import secrets
from collections import deque
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from reckoner_ng.kube.cluster import Cluster, ClusterReader
from reckoner_ng.kube.transport import Response
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import MANAGER, POD, Json, Kind, ObjectRef, dig, timestamp

_EVENT = Kind("", "Event")
_LINES = 20
_BYTES = 65536
_NO_LOG = b"unable to retrieve container logs for "  # The kubelet says so with status 200.
_LONGEST_SILENCE = 3600
_JOB_FAILURES = (
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
)


def events_about(cluster: ClusterReader, body: Json) -> list[Json]:
    """Return an object's events, the latest last. They only explain, so it is no fault if they cannot be read."""
    namespace = dig(body, "metadata", "namespace", default="default")
    try:
        events = cluster.find(_EVENT, namespace, fields=f"involvedObject.uid={body['metadata']['uid']}")
    except ReckonerError:
        return []
    # Of two in the same second, the good news counts as the later.
    return sorted(events, key=lambda each: (int(_time_of(each)), each.get("type") != "Warning"))


def _time_of(event: Json) -> float:
    return timestamp(dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime"))


def warnings_about(cluster: ClusterReader, body: Json) -> list[str]:
    events = [each for each in events_about(cluster, body) if each.get("type") == "Warning"]
    return list(dict.fromkeys(f"event: {event.get('reason')}: {event.get('message')}" for event in events))[-3:]


def job_failure_since(cluster: ClusterReader, job: ObjectRef, since: float) -> str:
    """Return why a Job failed, from its events, which outlive it."""
    try:
        events = cluster.find(_EVENT, job.namespace, fields=f"involvedObject.kind=Job,involvedObject.name={job.name}")
    except ReckonerError:
        return ""
    reasons = (event.get("reason") for event in events if timestamp(event.get("lastTimestamp")) >= int(since))
    return next((reason for reason in reasons if reason in _JOB_FAILURES), "")


def last_log_lines(cluster: ClusterReader, pod: Json, container: str, *, previous: bool) -> list[str]:
    try:
        return [f"log: {line}" for line in read_log(cluster, pod, container, previous=previous)]
    except ReckonerError as error:
        return [f"log: not available. {error}"]


def read_log(cluster: ClusterReader, pod: Json, container: str, *, previous: bool) -> list[str]:
    """Return the last lines of a container's log."""
    query = {"limitBytes": str(_BYTES), "previous": str(previous).lower()}
    log = _request_log(cluster, pod, container, query, timeout=10).data
    if log.startswith(_NO_LOG):
        raise ReckonerError("The container has been removed.")
    lines = log.decode(errors="replace").splitlines()
    return (lines[:-1] if len(log) >= _BYTES else lines)[-_LINES:]  # The limit may cut a line inside a secret.


def follow_log(cluster: ClusterReader, pod: Json, container: str) -> list[str]:
    """Return the last lines of a running container's log once it has ended, even if its pod is then deleted."""
    stream = _request_log(cluster, pod, container, {"follow": "true"}, stream=True, timeout=_LONGEST_SILENCE)
    lines = deque(cluster.client.lines(stream), _LINES)
    return [line for line in lines if not line.startswith(_NO_LOG.decode())]


def _request_log(
    cluster: ClusterReader, pod: Json, container: str, query: Mapping[str, str], **options: Any
) -> Response:
    path = cluster.path(POD, pod["metadata"]["namespace"], pod["metadata"]["name"]) + "/log"
    query = {"container": container, "tailLines": str(_LINES), **query}
    return cluster.client.request("GET", path, query=query, accept="*/*", patience=0, **options)


def record_event(cluster: Cluster, about: ObjectRef, reason: str, message: str) -> None:
    now = datetime.fromtimestamp(cluster.client.now(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    involved = {"kind": about.kind.name, "namespace": about.namespace, "name": about.name}
    with contextlib.suppress(KeyError):
        involved["uid"] = (cluster.get(about, metadata_only=True) or {})["metadata"]["uid"]
    ref = ObjectRef(_EVENT, about.namespace, f"reckoner-ng.{secrets.token_hex(8)}")
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": ref.name},
        "involvedObject": involved,
        "type": "Warning",
        "reason": reason,
        "message": message[:1024],
        "source": {"component": MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    cluster.create(ref, event)
