"""Mark and rewrite Helm's records."""

import secrets

from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.progress import Revision
from reckoner_ng.helm.manifests import in_served_version, original, stand_in
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.objects import Json, ObjectRef, dig
from reckoner_ng.model.records import FINISHED_ANNOTATION, READY_LABEL, Record, rollback_label
from reckoner_ng.planner.fingerprint import Inputs, Mark
from reckoner_ng.readiness.verdict import inventory
from reckoner_ng.remediation.faults.stuck_records import failure_description

_LARGEST_MARK = 200_000  # Kubernetes allows 256 KiB of annotations.


def mark_finished(
    writer: Writer, revision: Revision, inputs: Inputs, *, was_tested: bool, was_seen_ready: bool
) -> None:
    """Leave the mark by which `update` will know that the revision is in place."""
    head = revision.head
    writer.confirm(head)
    if not writer.storage.writable:
        return
    salt = secrets.token_hex(16)
    mark = Mark(
        revision=head.revision,
        salt=salt,
        chart_digest=inputs.chart_digest,
        settings_digest=inputs.digest(salt),
        cluster_digest=inputs.cluster_digest,
        chart_version=inputs.chart_version,
        tested=was_tested,
        crds=inputs.crds,
        hooks_digest=inputs.hooks_digest(salt),
        objects=revision.objects,
    ).encode()
    labels = {READY_LABEL: str(head.revision)} if was_seen_ready else {}
    annotations = {FINISHED_ANNOTATION: mark} if len(mark) < _LARGEST_MARK else {}
    try:
        writer.records.mark(writer.release.id, head.revision, labels, annotations)
    except ForbiddenError as error:
        writer.recorder.warn(
            f"Revision {head.revision} could not be marked as finished, so `update` will deploy it again. {error}"
        )


def void_mark(writer: Writer, last: Record | None) -> None:
    """Make sure that the release is deployed even if this run dies first. No chart has an empty digest."""
    if last is None or last.head.status != "deployed" or not writer.storage.writable:
        return
    content = last.content
    mark = Mark(last.head.revision, "", "", "", "", content.chart_version, False, inventory(content.objects)).encode()
    if len(mark) < _LARGEST_MARK:
        writer.records.mark(writer.release.id, last.head.revision, {}, {FINISHED_ANNOTATION: mark})


def label(writer: Writer, revision: int, name: str, value: str) -> None:
    if writer.storage.writable:
        writer.records.mark(writer.release.id, revision, {name: value}, {})


def mark_failed(writer: Writer, record: Record) -> str:
    """Return where the record's backup is."""
    release = writer.release.id
    description = failure_description(record, release.name)
    labels = rollback_label(record.head.revision, record.rolls_back_to) if record.rolls_back_to else {}
    return writer.records.rewrite(release, record, status="failed", description=description, labels=labels)


def restore_objects(writer: Writer, record: Record) -> None:
    """Undo an uninstall that Helm never began. A rollback to such a record would delete what was set aside."""
    if record.content.aside:
        writer.records.rewrite(writer.release.id, record)


def rewrite_in_served_versions(writer: Writer, record: Record) -> list[str]:
    """Rewrite all the record's objects at once, so that there is nothing left to do for a second one."""
    current = writer.storage.read(writer.release.id, record.head.revision)
    served = in_served_version(current.content.objects, writer.cluster.catalog)
    if served == list(current.content.objects):
        return []
    return [writer.records.rewrite(writer.release.id, current, objects=served)]


def put_stand_in(writer: Writer, revision: int, ref: ObjectRef, body: Json) -> str:
    """Make Helm read one object of a stored manifest as this body. Return where the record's backup is."""
    record = writer.storage.read(writer.release.id, revision)
    documents = list(record.content.objects)
    for index, each in enumerate(documents):
        if each.ref == ref:
            place = {"namespace": ref.namespace} if dig(each.body, "metadata", "namespace") else {}
            documents[index] = stand_in(each, {**body, "metadata": {**body["metadata"], **place}})
    return writer.records.rewrite(writer.release.id, record, objects=documents)


def remove_stand_ins(writer: Writer, record: Record, *, is_stale: bool = False) -> None:
    """Give the record its own manifest back, so that a rollback to it gets what it once deployed.

    A record that `is_stale` may have got stand-ins since it was read.
    """
    if not (is_stale or any(each.is_stand_in for each in record.content.objects)):
        return
    heads = writer.storage.heads(writer.release.id)
    if any(head.revision == record.head.revision for head in heads):  # Helm may have dropped it from the history.
        current = writer.storage.read(writer.release.id, record.head.revision)
        if any(each.is_stand_in for each in current.content.objects):
            writer.records.rewrite(writer.release.id, current, objects=map(original, current.content.objects))
