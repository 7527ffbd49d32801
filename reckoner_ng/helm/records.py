"""Reading and repairing the records that Helm keeps in Secrets or ConfigMaps."""

import base64
import zlib
from collections.abc import Iterable, Mapping

from reckoner_ng.helm import payload
from reckoner_ng.helm.backups import BACKUP_OF, back_up
from reckoner_ng.helm.manifests import read_content, restored, set_aside, write_manifest
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.kube.errors import ConflictError, NotFoundError
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError, TransientError
from reckoner_ng.model.objects import SECRET, Document, Json, Kind, ObjectRef, dig, timestamp
from reckoner_ng.model.records import Record, RecordHead


class Records:
    writable = True

    def __init__(self, cluster: Cluster, kind: Kind) -> None:
        self._cluster = cluster
        self.kind = kind

    def ref(self, release: ReleaseId, revision: int) -> ObjectRef:
        return ObjectRef(self.kind, release.namespace, f"sh.helm.release.v1.{release.name}.v{revision}")

    def heads(self, release: ReleaseId) -> tuple[RecordHead, ...]:
        return tuple(head for _, head in self._list(release.namespace, f"name={release.name}"))

    def latest_heads(self, namespace: str) -> Mapping[str, RecordHead]:
        """By release name, in one request."""
        return dict(self._list(namespace, "status!=superseded"))

    def all_heads(self, namespace: str) -> dict[ReleaseId, tuple[RecordHead, ...]]:
        """List every release of a namespace, or with none of the cluster, in one request."""
        found: dict[ReleaseId, list[RecordHead]] = {}
        for each in self._find(namespace, "name"):
            release = ReleaseId("", each["metadata"]["namespace"], each["metadata"]["labels"]["name"])
            found.setdefault(release, []).append(_head(each))
        return {release: tuple(heads) for release, heads in found.items()}

    def releases_with_backups(self, namespace: str) -> set[str]:
        backups = self._cluster.find(self.kind, namespace, labels=BACKUP_OF, metadata_only=True)
        return {each["metadata"]["labels"][BACKUP_OF] for each in backups}

    def read(self, release: ReleaseId, revision: int) -> Record:
        body, stored = self._open(self.ref(release, revision))
        labels = body["metadata"]["labels"]
        times = [timestamp(dig(stored, "info", key)) for key in ("deleted", "last_deployed")]
        times += [int(labels[key]) for key in ("modifiedAt",) if labels.get(key, "").isdigit()]
        return Record(
            _head(body, dig(stored, "info", "status")),  # Helm goes by the payload
            read_content(stored, self._cluster.catalog),
            dig(stored, "info", "description", default=""),
            max(times),
            body["metadata"]["resourceVersion"],
        )

    def chart_defaults(self, release: ReleaseId, revision: int) -> Json:
        defaults: Json = dig(self._open(self.ref(release, revision))[1], "chart", "values", default={})
        return defaults

    def payload(self, release: ReleaseId, revision: int) -> Json:
        """Return the record as Helm wrote it, with its chart."""
        return self._open(self.ref(release, revision))[1]

    def mark(
        self, release: ReleaseId, revision: int, labels: Mapping[str, str], annotations: Mapping[str, str]
    ) -> None:
        """Add our own metadata. The record itself stays as it is."""
        metadata = {"labels": dict(labels), "annotations": dict(annotations)}
        self._cluster.patch(self.ref(release, revision), {"metadata": metadata})

    def rewrite(
        self,
        release: ReleaseId,
        record: Record,
        *,
        status: str = "",
        description: str = "",
        objects: Iterable[Document] | None = None,
        aside: Iterable[Document] = (),
        labels: Mapping[str, str] | None = None,
    ) -> str:
        """Change a record, if it is still as we saw it, and restore what was set aside. Returns where its backup is."""
        ref = self.ref(release, record.head.revision)
        body, stored = self._open(ref)
        if body["metadata"]["resourceVersion"] != record.resource_version:
            raise _changed(ref)
        backup = back_up(self._cluster, release, ref, body)
        if status:
            stored["info"] |= {"status": status, "description": description}
            body["metadata"]["labels"]["status"] = status
        stored["manifest"] = (
            restored(stored.get("manifest", "")) if objects is None else write_manifest(objects) + set_aside(aside)
        )
        body["metadata"]["labels"] |= labels or {}
        encoded = payload.encode(stored)
        body["data"] = {"release": (base64.b64encode(encoded) if self.kind == SECRET else encoded).decode()}
        try:
            self._cluster.replace(ref, body)
        except (ConflictError, NotFoundError):
            raise _changed(ref) from None
        return backup

    def delete_all(self, release: ReleaseId) -> list[str]:
        """Oldest first, so that the last one goes on saying what the release's state is. Returns the backups."""
        backups = []
        for head in self.heads(release):
            ref = self.ref(release, head.revision)
            if body := self._cluster.get(ref):
                backups.append(back_up(self._cluster, release, ref, body))
                self._cluster.delete(ref, body)
        return backups

    def _list(self, namespace: str, labels: str) -> list[tuple[str, RecordHead]]:
        return [(each["metadata"]["labels"].get("name", ""), _head(each)) for each in self._find(namespace, labels)]

    def _find(self, namespace: str, labels: str) -> list[Json]:
        """Return the metadata of records, the oldest revision first."""
        found = self._cluster.find(self.kind, namespace, labels=f"owner=helm,{labels}", metadata_only=True)
        valid = [each for each in found if each["metadata"]["labels"].get("version", "").isdigit()]
        return sorted(valid, key=lambda each: int(each["metadata"]["labels"]["version"]))

    def _open(self, ref: ObjectRef) -> tuple[Json, Json]:
        body = self._cluster.get(ref)
        if body is None:
            raise _changed(ref)
        try:
            text = body["data"]["release"]
            return body, payload.decode(base64.b64decode(text) if self.kind == SECRET else text)
        except (KeyError, ValueError, OSError, EOFError, zlib.error):
            raise ReckonerError(
                f"{ref} in namespace {ref.namespace} is not a readable Helm record. Restore it or delete it."
            ) from None


def _head(body: Json, status: str | None = None) -> RecordHead:
    labels, annotations = body["metadata"]["labels"], body["metadata"].get("annotations") or {}
    status = status or labels.get("status", "unknown")
    return RecordHead(int(labels["version"]), status, labels, annotations, body["metadata"]["uid"])


def _changed(ref: ObjectRef) -> TransientError:
    return TransientError(f"{ref} was changed by someone else in the meantime.")
