"""Read, back up and repair the records that Helm keeps in Secrets or ConfigMaps."""

import base64
import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from reckoner_ng.helm import payload
from reckoner_ng.helm.manifests import restored, set_aside, write_manifest
from reckoner_ng.helm.payload import read_parts, record_of
from reckoner_ng.helm.rebuilding import rebuild_manifest
from reckoner_ng.helm.record_labels import RecordKey, head_of, key_of, release_in_labels
from reckoner_ng.helm.survey import Survey, survey
from reckoner_ng.kube.cluster import Cluster, ref_of
from reckoner_ng.kube.errors import ConflictError, NotFoundError
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import SECRET, Document, Json, Kind, ObjectRef, annotation, dig
from reckoner_ng.model.records import (
    FINISHED_ANNOTATION,
    Content,
    Damage,
    DamagedRecordError,
    Mending,
    Record,
    RecordHead,
    with_event_aside,
)
from reckoner_ng.model.wording import listing

BACKUP_OF = "reckoner-ng/backup-of"
_FORMAT = "reckoner-ng/backup-format"
_ORIGINAL = "reckoner-ng/original"
_REPLACED = "reckoner-ng/replaced-keys"
_KEPT = 30  # Each series keeps this many, which is more than the ten records that one purge copies.


class Records:
    writable = True

    def __init__(self, cluster: Cluster, kind: Kind) -> None:
        self._cluster = cluster
        self.kind = kind

    def ref(self, release: ReleaseId, revision: int) -> ObjectRef:
        return ObjectRef(self.kind, release.namespace, str(RecordKey(release.name, revision)))

    def heads(self, release: ReleaseId) -> tuple[RecordHead, ...]:
        """Return those that Helm can see, oldest first."""
        found = self._list(release.namespace, f"owner=helm,name={release.name}")
        return tuple(head for key, head in _heads(found) if key.release == release.name)

    def latest_heads(self, namespace: str) -> Mapping[str, RecordHead]:
        """Return them by release name, from one request. It also finds the records that have lost their labels."""
        found = self._list(namespace, f"status!=superseded,!{BACKUP_OF}")
        heads = _heads(found)
        suspects = {key.release for key, head in heads if head.is_suspect}
        suspects |= {release_in_labels(each) for each in found if release_in_labels(each) != _release_in_name(each)}
        return {key.release: replace(head, is_suspect=key.release in suspects) for key, head in heads}

    def all_heads(self, namespace: str) -> dict[ReleaseId, tuple[RecordHead, ...]]:
        """List every release of a namespace, or with none of the cluster, in one request."""
        found: dict[ReleaseId, list[RecordHead]] = {}
        for each in self._list(namespace, "owner=helm"):
            if key := key_of(each):
                release = ReleaseId("", each["metadata"]["namespace"], key.release)
                found.setdefault(release, []).append(head_of(each, key))
        return {release: tuple(sorted(heads, key=lambda head: head.revision)) for release, heads in found.items()}

    def labelled_heads(self, selector: str) -> dict[ReleaseId, RecordHead]:
        """Return the last current record of each release that has these labels, in any namespace."""
        found = self._list("", f"owner=helm,status!=superseded,{selector}")
        heads = [(each["metadata"]["namespace"], key, head_of(each, key)) for each in found if (key := key_of(each))]
        heads.sort(key=lambda entry: entry[1].revision)
        return {ReleaseId("", namespace, key.release): head for namespace, key, head in heads}

    def backed_up_labels(self, namespace: str, name: str) -> list[tuple[str, Mapping[str, str]]]:
        """Return the namespace of each backup of a release of this name, and the labels of its original."""
        backups = self._cluster.find(self.kind, namespace, labels=f"{BACKUP_OF}={name}", metadata_only=True)
        return [(each["metadata"]["namespace"], original_labels(each)) for each in backups]

    def releases_with_backups(self, namespace: str) -> set[str]:
        backups = self._cluster.find(self.kind, namespace, labels=BACKUP_OF, metadata_only=True)
        return {each["metadata"]["labels"][BACKUP_OF] for each in backups}

    def leave_trace(self, release: ReleaseId) -> None:
        """Make an empty backup, to show that a release with no record yet may have objects."""
        nothing = {"metadata": {"uid": "", "resourceVersion": ""}}
        back_up(self._cluster, release, self.ref(release, 0), nothing)

    def exists(self, release: ReleaseId, revision: int) -> bool:
        """Tell whether a record exists, by its name, so that one that Helm cannot see is found too."""
        return self._cluster.get(self.ref(release, revision), metadata_only=True) is not None

    def is_still_last(self, release: ReleaseId, head: RecordHead) -> bool:
        """Tell whether a record is still the last, by asking for two by name.

        A list would make the server read them all.
        """
        refs = (self.ref(release, head.revision), self.ref(release, head.revision + 1))
        own, following = self._cluster.each(lambda ref: self._cluster.get(ref, metadata_only=True), refs)
        if own is None or following is not None:
            return False
        now = head_of(own, RecordKey(release.name, head.revision))
        return head.is_same_record(now) and now.status == head.status and not now.is_suspect

    def read(self, release: ReleaseId, revision: int) -> Record:
        body, stored, content = self._open(release, revision)
        return record_of(body, RecordKey(release.name, revision), stored, content)

    def survey(self, release: ReleaseId) -> Survey:
        """Read every record of the release, whatever its labels. This lists the whole namespace."""
        found = self._list(release.namespace, f"!{BACKUP_OF}")
        own = [each for each in found if release.name in (_release_in_name(each), release_in_labels(each))]
        bodies = filter(None, self._cluster.each(self._cluster.get, [ref_of(self.kind, each) for each in own]))
        catalog = self._cluster.catalog
        return survey(release.name, self.kind, bodies, catalog, lambda: rebuild_manifest(self._cluster, release))

    def chart_defaults(self, release: ReleaseId, revision: int) -> Json:
        defaults: Json = dig(self._open(release, revision)[1], "chart", "values", default={})
        return defaults

    def payload(self, release: ReleaseId, revision: int) -> Json:
        """Return the record as Helm wrote it, with its chart."""
        return self._open(release, revision)[1]

    def mark(
        self, release: ReleaseId, revision: int, labels: Mapping[str, str | None], annotations: Mapping[str, str]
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
        event_aside: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> str:
        """Change a record, if it is still as we saw it, and restore what was set aside. Return where its backup is."""
        ref = self.ref(release, record.head.revision)
        body, stored, _ = self._open(release, record.head.revision)
        if body["metadata"]["resourceVersion"] != record.resource_version:
            raise _changed(ref)
        backup = back_up(self._cluster, release, ref, body)
        if status:
            stored["info"] |= {"status": status, "description": description}
            body["metadata"]["labels"]["status"] = status
        stored["manifest"] = (
            restored(stored.get("manifest", "")) if objects is None else write_manifest(objects) + set_aside(aside)
        )
        for hook in stored.get("hooks") or ():
            hook["events"] = with_event_aside(hook.get("events") or (), event_aside)
        body["metadata"]["labels"] |= labels or {}
        self._replace(ref, body, stored)
        return backup

    def mend(self, release: ReleaseId, damage: Damage) -> str:
        """Mend a record with one write, if it is still as we saw it. Return where its backup is."""
        body = self._cluster.get(damage.ref)
        if body is None or body["metadata"]["resourceVersion"] != damage.resource_version:
            raise _changed(damage.ref)
        backup = back_up(self._cluster, release, damage.ref, body)
        if damage.mending is Mending.SET_ASIDE:
            self._cluster.delete(damage.ref, body)
            return backup
        body["metadata"]["labels"] = dict(damage.labels)
        if damage.payload:  # Without its mark, a run that dies here leaves a release that the next one deploys.
            body["metadata"].get("annotations", {}).pop(FINISHED_ANNOTATION, None)
        self._replace(damage.ref, body, damage.payload)
        return backup

    def delete_all(self, release: ReleaseId) -> list[str]:
        """Delete the records, oldest first, so that the last goes on giving the release's state. Return the backups."""
        backups = []
        for head in self.heads(release):
            ref = self.ref(release, head.revision)
            if body := self._cluster.get(ref):
                backups.append(back_up(self._cluster, release, ref, body))
                self._cluster.delete(ref, body)
        return backups

    def _list(self, namespace: str, labels: str) -> list[Json]:
        return self._cluster.find(self.kind, namespace, labels=labels, metadata_only=True, with_managers=True)

    def _open(self, release: ReleaseId, revision: int) -> tuple[Json, Json, Content]:
        """Return a record's object, its payload and what that holds."""
        ref = self.ref(release, revision)
        body = self._cluster.get(ref)
        if body is None:
            raise _changed(ref)
        parts = read_parts(self.kind, body, RecordKey(release.name, revision), self._cluster.catalog)
        if parts.faults or parts.content is None:
            raise DamagedRecordError(ref, listing(parts.faults))
        return body, parts.sound, parts.content

    def _replace(self, ref: ObjectRef, body: Json, stored: Json | None) -> None:
        if stored:
            encoded = payload.encode(stored)
            body["data"] = {"release": (base64.b64encode(encoded) if self.kind == SECRET else encoded).decode()}
        try:
            self._cluster.replace(ref, body)
        except (ConflictError, NotFoundError):
            raise _changed(ref) from None


def _heads(bodies: Iterable[Json]) -> list[tuple[RecordKey, RecordHead]]:
    heads = [(key, head_of(body, key)) for body in bodies if (key := key_of(body))]
    return sorted(heads, key=lambda entry: entry[0].revision)


def _release_in_name(body: Json) -> str:
    key = key_of(body)
    return key.release if key else ""


def _changed(ref: ObjectRef) -> TransientError:
    return TransientError(f"{ref} was changed by someone else in the meantime.")


def original_labels(backup: Json) -> Json:
    try:
        original = json.loads(annotation(backup, _ORIGINAL))
    except ValueError:
        return {}
    return dict(dig(original, "metadata", "labels", default={}))


def back_up(cluster: Cluster, release: ReleaseId, ref: ObjectRef, body: Json, replaced: Iterable[str] = ()) -> str:
    """Copy a Secret or a ConfigMap. `replaced` are the keys that are about to lose their values, if known.

    Its labels go into an annotation, so that Helm does not take it for a record.
    """
    metadata = body["metadata"]
    original = {key: metadata[key] for key in ("name", "labels", "annotations") if key in metadata}
    described = {"metadata": original}
    if "type" in body:
        described["type"] = body["type"]
    suffix = hashlib.sha256(f"{metadata['uid']}/{metadata['resourceVersion']}".encode()).hexdigest()[:8]
    name = ref.name.removeprefix("sh.helm.release.v1.")[:200].rstrip(".-")
    copy = ref._replace(name=f"reckoner-ng.backup.{name}.{suffix}")
    backup = {
        "apiVersion": "v1",
        "kind": ref.kind.name,
        "metadata": {
            "name": copy.name,
            "labels": {BACKUP_OF: release.name, _FORMAT: "1"},
            "annotations": {_ORIGINAL: json.dumps(described), _REPLACED: ",".join(sorted(replaced))},
        },
        "data": body.get("data") or {},
        **({"type": "reckoner-ng/backup"} if ref.kind == SECRET else {}),
    }
    with contextlib.suppress(ConflictError):  # This very version has been copied before.
        cluster.create(copy, backup)
    others = cluster.find(ref.kind, ref.namespace, labels=f"{BACKUP_OF}={release.name}", metadata_only=True)
    others.sort(key=lambda each: (each["metadata"]["creationTimestamp"], each["metadata"]["name"] == copy.name))
    for old in outdated_backups(others):
        cluster.delete(ref_of(ref.kind, old), old)
    return f"{ref.kind.name} {copy.namespace}/{copy.name}"


def outdated_backups(backups: Iterable[Json]) -> list[Json]:
    """Pick those to delete, from a release's backups in the order of their age.

    Records form one series. A Secret has one for each set of keys that were replaced, so a value that changes with
    every upgrade pushes out no password. Of those, the first stays too, since the data may have begun with it.
    """
    series: dict[tuple[str, str] | None, list[Json]] = {}
    for each in backups:
        is_record = re.fullmatch(r"reckoner-ng\.backup\..+\.v[0-9]+\.[0-9a-f]{8}", name := each["metadata"]["name"])
        series.setdefault(None if is_record else (name[:-8], annotation(each, _REPLACED)), []).append(each)
    return [old for key, copies in series.items() for old in copies[1 if key else 0 : -_KEPT]]
