"""This module chooses the store of records that Helm uses, and reads a release's history from it."""

from collections.abc import Mapping
from typing import Protocol

from reckoner_ng.helm.program import Helm
from reckoner_ng.helm.records import Records
from reckoner_ng.helm.sql_records import SqlRecords
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import CONFIG_MAP, SECRET, Json
from reckoner_ng.model.records import FINISHED_ANNOTATION, History, Record, RecordHead

Storage = Records | SqlRecords


class RecordReader(Protocol):
    """Every store can do this much, and none of it changes anything."""

    writable: bool

    def heads(self, release: ReleaseId) -> tuple[RecordHead, ...]: ...

    def latest_heads(self, namespace: str) -> Mapping[str, RecordHead] | None: ...

    def all_heads(self, namespace: str) -> dict[ReleaseId, tuple[RecordHead, ...]]: ...

    def releases_with_backups(self, namespace: str) -> set[str]: ...

    def read(self, release: ReleaseId, revision: int) -> Record: ...

    def payload(self, release: ReleaseId, revision: int) -> Json: ...

    def chart_defaults(self, release: ReleaseId, revision: int) -> Json: ...


def open_storage(cluster: Cluster, helm: Helm) -> Storage:
    match driver := helm.env.get("HELM_DRIVER", ""):
        case "" | "secret" | "secrets":
            return Records(cluster, SECRET)
        case "configmap" | "configmaps":
            return Records(cluster, CONFIG_MAP)
        case "sql":
            return SqlRecords(cluster, helm)
    raise ReckonerError(f'HELM_DRIVER is "{driver}". Set it to secret, configmap or sql.')


def last_head(records: RecordReader, release: ReleaseId) -> RecordHead | None:
    return next(reversed(records.heads(release)), None)


def read_history(records: RecordReader, release: ReleaseId) -> History:
    heads = records.heads(release)
    if not heads:
        return History(writable=records.writable)
    last = records.read(release, heads[-1].revision)
    deployed = [head for head in heads[:-1] if head.status == "deployed" and last.head.status != "deployed"]
    base = records.read(release, deployed[-1].revision) if deployed else last
    since = max((head.revision for head in heads if head.was_seen_ready), default=0)
    failed = [head for head in heads[:-1] if head.revision > since and head.status == "failed"]
    abandoned = tuple(records.read(release, head.revision) for head in failed)
    superseded = [head for head in heads if head.status == "superseded"]
    replaced = records.read(release, superseded[-1].revision) if superseded and _is_unchecked(last.head) else None
    return History((*heads[:-1], last.head), last, base, abandoned, records.writable, replaced)


def _is_unchecked(head: RecordHead) -> bool:
    is_finished = head.was_seen_ready or FINISHED_ANNOTATION in head.annotations
    return head.status == "deployed" and head.started is not None and not is_finished
