"""These actions mark and rewrite Helm's records."""

import secrets

from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.helm.manifests import in_served_version
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.records import FINISHED_ANNOTATION, READY_LABEL, Record, RecordHead
from reckoner_ng.planner.fingerprint import Inputs, Mark
from reckoner_ng.readiness.verdict import Tracked
from reckoner_ng.remediation.stuck_records import failure_description

_LARGEST_MARK = 200_000  # Kubernetes allows 256 KiB of annotations.


def mark_finished(
    writer: Writer,
    head: RecordHead,
    inputs: Inputs,
    objects: tuple[Tracked, ...],
    *,
    was_tested: bool,
    was_seen_ready: bool,
) -> None:
    """Leave the mark by which `update` will know that the revision is in place."""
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
        objects=objects,
    ).encode()
    labels = {READY_LABEL: str(head.revision)} if was_seen_ready else {}
    annotations = {FINISHED_ANNOTATION: mark} if len(mark) < _LARGEST_MARK else {}
    try:
        writer.records.mark(writer.release.id, head.revision, labels, annotations)
    except ForbiddenError as error:
        writer.recorder.warn(
            f"Revision {head.revision} could not be marked as finished, so `update` will deploy it again. {error}"
        )


def label(writer: Writer, revision: int, name: str, value: str) -> None:
    if writer.storage.writable:
        writer.records.mark(writer.release.id, revision, {name: value}, {})


def mark_failed(writer: Writer, record: Record) -> str:
    """Return where the record's backup is."""
    release = writer.release.id
    description = failure_description(record, release.name)
    return writer.records.rewrite(release, record, status="failed", description=description)


def restore_objects(writer: Writer, record: Record) -> None:
    """Undo an uninstall that Helm never began. A rollback to such a record would delete what was set aside."""
    if record.content.has_objects_aside:
        writer.records.rewrite(writer.release.id, record)


def rewrite_in_served_versions(writer: Writer, record: Record) -> list[str]:
    """Rewrite all the record's objects at once, so that there is nothing left to do for a second one."""
    current = writer.storage.read(writer.release.id, record.head.revision)
    served = in_served_version(current.content.objects, writer.cluster.catalog)
    if served == list(current.content.objects):
        return []
    return [writer.records.rewrite(writer.release.id, current, objects=served)]
