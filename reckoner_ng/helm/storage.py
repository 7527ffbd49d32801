"""Choosing the store of records that Helm uses, and reading a release's history from it."""

from reckoner_ng.helm.program import Helm
from reckoner_ng.helm.records import Records
from reckoner_ng.helm.sql_records import SqlRecords
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import CONFIG_MAP, SECRET
from reckoner_ng.model.records import History, RecordHead

Storage = Records | SqlRecords


def open_storage(cluster: Cluster, helm: Helm) -> Storage:
    match driver := helm.env.get("HELM_DRIVER", ""):
        case "" | "secret" | "secrets":
            return Records(cluster, SECRET)
        case "configmap" | "configmaps":
            return Records(cluster, CONFIG_MAP)
        case "sql":
            return SqlRecords(cluster, helm)
    raise ReckonerError(f'HELM_DRIVER is "{driver}". Set it to secret, configmap or sql.')


def last_head(storage: Storage, release: ReleaseId) -> RecordHead | None:
    return next(reversed(storage.heads(release)), None)


def read_history(storage: Storage, release: ReleaseId) -> History:
    heads = storage.heads(release)
    if not heads:
        return History(writable=storage.writable)
    last = storage.read(release, heads[-1].revision)
    deployed = [head for head in heads[:-1] if head.status == "deployed" and last.head.status != "deployed"]
    base = storage.read(release, deployed[-1].revision) if deployed else last
    since = max((head.revision for head in heads if head.was_seen_ready), default=0)
    failed = [head for head in heads[:-1] if head.revision > since and head.status == "failed"]
    abandoned = tuple(storage.read(release, head.revision) for head in failed)
    return History((*heads[:-1], last.head), last, base, abandoned, storage.writable)
