"""Carrying out repairs, and telling of each."""

from collections.abc import Sequence

from reckoner_ng.executor import removal
from reckoner_ng.executor.uninstall import uninstall
from reckoner_ng.executor.work import Work
from reckoner_ng.helm.backups import back_up
from reckoner_ng.helm.manifests import in_served_version
from reckoner_ng.helm.records import Records
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.evidence import record_event
from reckoner_ng.model import objects
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import ObjectRef, other_owner, ownership
from reckoner_ng.model.records import Record
from reckoner_ng.model.report import Code, Repair
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.findings import Finding, Remedy, Step
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.patches import as_helm_sends
from reckoner_ng.remediation.stuck_records import failure_description


def carry_out(work: Work, seen: Observation, finding: Finding, remedy: Remedy) -> None:
    ref, last = finding.ref, seen.history.last
    backups: Sequence[str] = ()
    match remedy.step:
        case Step.MARK_FAILED if last:
            backups = [_mark_failed(work, last)]
        case Step.PURGE if last:
            backups = uninstall(work, seen, last, purge=True)
        case Step.REWRITE_MANIFEST if seen.base and ref:
            _forget_removed_versions(work, ref)
            backups = _rewrite_manifest(work, seen.base)
        case Step.ADOPT if ref:
            as_seen = {"resourceVersion": seen.live[ref]["metadata"]["resourceVersion"]}  # not if it has found an owner
            work.cluster.patch(ref, {"metadata": {**ownership(work.id), **as_seen}})
        case Step.RECREATE if ref:
            backups = _recreate(work, seen, ref, remedy.keeps_pods)
        case Step.DELETE_HOOK if ref:
            removal.detach_data(work, {ref: seen.live[ref]})
            removal.delete(work, {ref: seen.live[ref]})
        case Step.TAKE_FIELDS:
            pass  # Helm does it, with --force-conflicts
    _announce(work, describe(finding, remedy, backups), ref)


def describe(finding: Finding, remedy: Remedy, backups: Sequence[str] = ()) -> Repair:
    return Repair(
        code=finding.code,
        action=str(remedy.step),
        message=remedy.text,
        object=str(finding.ref or ""),
        backups=tuple(backups),
    )


def close_own_record(work: Work) -> None:
    """Helm does not always mark its record when it is stopped. We know that it has ended, so we can."""
    if work.started_revision is None or not work.storage.writable or (work.lease and not work.lease.is_held):
        return
    head = last_head(work.storage, work.id)
    if head is None or not head.started or head.revision != work.started_revision:
        return
    if head.is_unfinished:
        backup = _mark_failed(work, work.storage.read(work.id, head.revision))
        message = f'marks revision {head.revision} failed, which Helm left "{head.status}"'
        code = Code.NO_DEPLOYED_RELEASES if head.status == "uninstalling" else Code.STALE_PENDING
        _announce(work, Repair(code=code, action=str(Step.MARK_FAILED), message=message, backups=(backup,)), None)
    elif head.status != "uninstalled":
        restore_objects(work, work.storage.read(work.id, head.revision))


def restore_objects(work: Work, record: Record) -> None:
    """After an uninstall that Helm never began. A rollback to such a record would delete what was set aside."""
    if record.content.has_objects_aside:
        writable_records(work).rewrite(work.id, record)


def writable_records(work: Work) -> Records:
    if not isinstance(work.storage, Records):
        raise ReckonerError("This needs a change to a record, which the sql driver does not allow. Change it yourself.")
    return work.storage


def _mark_failed(work: Work, record: Record) -> str:
    description = failure_description(record, work.id.name)
    return writable_records(work).rewrite(work.id, record, status="failed", description=description)


def _forget_removed_versions(work: Work, ref: ObjectRef) -> None:
    """A server-side apply fails on a custom resource whose managed fields name a version that its CRD has lost."""
    live = work.cluster.get(ref) if ref.kind.is_custom else None
    if live is None or other_owner(live, work.id):
        return
    entries, catalog = live["metadata"].get("managedFields") or [], work.cluster.catalog
    current = [
        each if catalog.serves(each["apiVersion"], ref.kind.name) else {**each, "apiVersion": live["apiVersion"]}
        for each in entries
    ]
    if current != entries:
        work.cluster.patch(
            ref, {"metadata": {"managedFields": current, "resourceVersion": live["metadata"]["resourceVersion"]}}
        )


def _rewrite_manifest(work: Work, base: Record) -> list[str]:
    """All of its objects at once, so this is a no-op for the second of them."""
    current = work.storage.read(work.id, base.head.revision)
    served = in_served_version(current.content.objects, work.cluster.catalog)
    return (
        []
        if served == list(current.content.objects)
        else [writable_records(work).rewrite(work.id, current, objects=served)]
    )


def _recreate(work: Work, seen: Observation, ref: ObjectRef, keeps_pods: bool) -> list[str]:
    live = seen.live[ref]
    if ref.kind in (
        *objects.WORKLOADS,
        objects.JOB,
        objects.POD,
    ):  # Helm creates these, after its hooks and in its order
        removal.detach_data(work, {ref: live})
        if keeps_pods:
            removal.retire_pods(work, ref, live)
        removal.delete(work, {ref: live}, "Orphan" if keeps_pods else "Foreground")
        return []
    # Running pods may need it, and a chart may look it up, so it is put back at once.
    backups = [back_up(work.cluster, work.id, ref, live)] if ref.kind == objects.SECRET else []
    removal.detach_data(work, {ref: live})
    removal.delete(work, {ref: live}, "Background")
    work.cluster.apply_as_helm(ref, as_helm_sends(seen.wanted_objects[ref], work.id), dry_run=False, force=True)
    return backups


def _announce(work: Work, repair: Repair, about: ObjectRef | None) -> None:
    work.update(repairs=(*work.report.repairs, repair))
    copies = f". Backup: {listing(repair.backups, 3)}" if repair.backups else ""
    text = f"{repair.code}: {repair.message}{copies}"
    work.say(Topic.REPAIR, text)
    if about is None or about.namespace != work.id.namespace:
        about = ObjectRef(objects.Kind("", "Release"), work.id.namespace, work.id.name)
    try:
        record_event(work.cluster, about, "Repaired", work.run.voice.redactor.text(f"Release {work.id.name}: {text}"))
    except ReckonerError as error:
        work.warn(f"The repair could not be recorded in an Event. {error}")
