"""Carry out each kind of repair, and tell of it."""

from collections.abc import Iterable
from typing import assert_never

from reckoner_ng.executor.actions import delete, fields, keep_data, records
from reckoner_ng.executor.actions import repairs as rollouts
from reckoner_ng.executor.actions.crds import apply_crds
from reckoner_ng.executor.actions.uninstall import uninstall
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.helm.records import back_up
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.cluster import ref_of
from reckoner_ng.kube.evidence import record_event
from reckoner_ng.model import objects
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import Json, ObjectRef, dig, other_owner, ownership
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.results import Repaired
from reckoner_ng.remediation import steps
from reckoner_ng.remediation.data.teardown import plan_teardown
from reckoner_ng.remediation.decision import DueRepair
from reckoner_ng.remediation.faults.stuck_records import left_by_our_helm
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.patches import as_helm_sends
from reckoner_ng.remediation.steps import Resume


def repair(writer: Writer, seen: Observation, due: DueRepair) -> None:
    backups = _carry_out(writer, seen, due.step)
    announce(writer, Repaired(due.finding, due.step, due.done, tuple(backups)))


def _carry_out(writer: Writer, seen: Observation, step: steps.Step) -> list[str]:  # noqa: C901
    """Return the backups that were made. If a step has no case here, mypy fails."""
    match step:
        case steps.MarkFailed(record):
            return [records.mark_failed(writer, record)]
        case steps.MendRecord(damage):
            return [writer.records.mend(writer.release.id, damage)]
        case steps.UpgradeCrd(crd):
            records.void_mark(writer, seen.history.last)
            apply_crds(writer, [crd])
            return []
        case steps.Purge(last):
            return uninstall(writer, seen, last, plan_teardown(seen, purge=True), runs_hooks=False)
        case steps.RewriteManifest(record, ref):
            _forget_removed_versions(writer, ref)
            return records.rewrite_in_served_versions(writer, record)
        case steps.Adopt(ref):
            return _adopt(writer, ref, seen.live[ref])
        case steps.Recreate(ref, keeps_pods):
            return _recreate(writer, seen, ref, keeps_pods)
        case steps.DeleteHook(ref):
            return _delete_hook(writer, ref, seen.live[ref])
        case steps.TakeFields() | steps.ReplaceChart():
            return []  # Helm does it.
        case steps.SetRight(ref, correction):
            return fields.set_right(writer, seen, ref, correction)
        case steps.RemoveFields(ref, patch):
            return fields.remove_fields(writer, seen, ref, patch)
        case steps.KeepFields(ref, fixed):
            return fields.keep_fields(writer, seen, ref, fixed)
        case steps.PutBack():
            return []  # It follows Helm.
        case steps.Resume(ref):
            return rollouts.resume(writer, ref)
        case steps.DeletePods(ref, pods):
            return rollouts.delete_pods(writer, ref, seen.live[ref], pods)
        case _:
            assert_never(step)


def close_own_record(writer: Writer) -> None:
    """Mark the record of our own Helm as failed, which Helm does not always do when it is stopped."""
    if not writer.lock.revisions or not writer.storage.writable:
        return
    head = last_head(writer.storage, writer.release.id)
    if head is None or not writer.lock.made(head) or head.status == "uninstalled":
        return
    record = writer.storage.read(writer.release.id, head.revision)
    if not head.is_unfinished:
        records.restore_objects(writer, record)
        return
    finding = left_by_our_helm(record)
    backup = records.mark_failed(writer, record)
    announce(writer, Repaired(finding, steps.MarkFailed(record), finding.notify.done, (backup,)))


def announce(writer: Writer, done: Repaired) -> None:
    """Put a repair into the report, onto the screen and into a Kubernetes Event."""
    release, recorder = writer.release.id, writer.recorder
    recorder.repaired(done)
    text = f"{done.finding.code}: {done.text}"
    if done.backups:
        text += f". Backup: {listing(done.backups, 3)}"
    recorder.say(Topic.REPAIR, text)
    about = done.finding.ref
    if about is None or about.namespace != release.namespace:
        about = ObjectRef(objects.Kind("", "Release"), release.namespace, release.name)
    try:
        record_event(writer.cluster, about, "Repaired", recorder.redactor.text(f"Release {release.name}: {text}"))
    except ReckonerError as error:
        recorder.warn(f"The repair could not be recorded in an Event. {error}")


def _adopt(writer: Writer, ref: ObjectRef, live: Json) -> list[str]:
    """Give an object to the release, unless it has found an owner in the meantime."""
    metadata = {**ownership(writer.release.id), "resourceVersion": live["metadata"]["resourceVersion"]}
    writer.cluster.patch(ref, {"metadata": metadata})
    return []


def _delete_hook(writer: Writer, ref: ObjectRef, live: Json) -> list[str]:
    delete.delete(writer, {ref: live}, orphaning=keep_data.detach(writer, {ref: live}).unchecked)
    return []


def _recreate(writer: Writer, seen: Observation, ref: ObjectRef, keeps_pods: bool) -> list[str]:
    live = seen.live[ref]
    backups = [back_up(writer.cluster, writer.release.id, ref, live)] if ref.kind == objects.SECRET else []
    unchecked = keep_data.detach(writer, {ref: live}, known=seen.live).unchecked
    if keeps_pods:
        delete.retire_pods(writer, ref, live)
    if ref.kind in (*objects.WORKLOADS, objects.JOB, objects.POD):
        # Helm creates these again, after its hooks and in its order.
        delete.delete(writer, {ref: live}, "Orphan" if keeps_pods else "Foreground")
    else:
        # Running pods may need it, and a chart may look it up, so it is put back at once.
        delete.delete(writer, {ref: live}, "Background", orphaning=unchecked)
        writer.cluster.apply_as_helm(ref, as_helm_sends(seen.wanted_objects[ref], writer.release.id))
    return backups


def _forget_removed_versions(writer: Writer, ref: ObjectRef) -> None:
    """Drop the managed fields of a version that the CRD has lost, on which a server-side apply fails."""
    live = writer.cluster.get(ref) if ref.kind.is_custom else None
    if live is None or other_owner(live, writer.release.id):
        return
    entries = live["metadata"].get("managedFields") or []
    serves = writer.cluster.catalog.serves
    current = [
        each if serves(each["apiVersion"], ref.kind.name) else {**each, "apiVersion": live["apiVersion"]}
        for each in entries
    ]
    if current != entries:
        metadata = {"managedFields": current, "resourceVersion": live["metadata"]["resourceVersion"]}
        writer.cluster.patch(ref, {"metadata": metadata})


def resume(writer: Writer, ref: ObjectRef) -> list[str]:
    writer.cluster.patch(ref, Resume(ref).patch)
    return []


def delete_pods(writer: Writer, ref: ObjectRef, live: Json, pods: Iterable[Json]) -> list[str]:
    # A chart that names the strategy gets no default partition. Kubernetes may then bring a pod back as it was.
    if ref.kind == objects.STATEFUL_SET and dig(live, "spec", "updateStrategy") == {"type": "RollingUpdate"}:
        writer.cluster.patch(ref, {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})
    delete.delete(writer, {ref_of(objects.POD, pod): pod for pod in pods}, "Background")
    return []
