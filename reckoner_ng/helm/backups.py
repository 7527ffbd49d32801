"""This module keeps a copy in the cluster of what a repair is about to change or delete."""

import contextlib
import hashlib
import json

from reckoner_ng.kube.cluster import Cluster, ref_of
from reckoner_ng.kube.errors import ConflictError
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import SECRET, Json, ObjectRef, annotation, dig

BACKUP_OF = "reckoner-ng/backup-of"
_FORMAT = "reckoner-ng/backup-format"
_ORIGINAL = "reckoner-ng/original"
_KEPT = 30  # Each release keeps this many, which is more than the ten records that one purge copies.


def original_labels(backup: Json) -> Json:
    try:
        original = json.loads(annotation(backup, _ORIGINAL))
    except ValueError:
        return {}
    return dict(dig(original, "metadata", "labels", default={}))


def back_up(cluster: Cluster, release: ReleaseId, ref: ObjectRef, body: Json) -> str:
    """Copy a Secret or a ConfigMap. Its labels go into an annotation, so that Helm does not take it for a record."""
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
            "annotations": {_ORIGINAL: json.dumps(described)},
        },
        "data": body.get("data") or {},
        **({"type": "reckoner-ng/backup"} if ref.kind == SECRET else {}),
    }
    with contextlib.suppress(ConflictError):  # This very version has been copied before.
        cluster.create(copy, backup)
    others = cluster.find(ref.kind, ref.namespace, labels=f"{BACKUP_OF}={release.name}", metadata_only=True)
    others.sort(key=lambda each: (each["metadata"]["creationTimestamp"], each["metadata"]["name"] == copy.name))
    for old in others[:-_KEPT]:
        cluster.delete(ref_of(ref.kind, old), old)
    return f"{ref.kind.name} {copy.namespace}/{copy.name}"
