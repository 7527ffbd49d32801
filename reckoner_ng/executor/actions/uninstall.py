"""Uninstall a release and keep its data, for a purge and for `destroy`."""

from dataclasses import replace

from reckoner_ng.executor.actions import delete, hand_over, keep_data
from reckoner_ng.executor.actions.chart_hooks import run_with_hooks
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.helm.manifests import in_served_version
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import CRD, SECRET, by_ref
from reckoner_ng.model.records import (
    POST_DELETE,
    PRE_DELETE,
    PRE_DELETED_LABEL,
    STARTED_LABEL,
    Record,
    Started,
    has_run_pre_delete,
)
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.data.teardown import Teardown, asks_to_be_kept
from reckoner_ng.remediation.observation import Observation


def uninstall(writer: Writer, seen: Observation, last: Record, teardown: Teardown, *, runs_hooks: bool) -> list[str]:
    """Return the backups of the records. Those go last, so a run that is killed here leaves enough to finish from."""
    release = writer.release.id
    if not writer.storage.writable:
        _check_that_helm_keeps(seen, teardown)
    hand_over.change_owners(writer, seen)
    going = {each.ref: seen.live[each.ref] for each in teardown.deleted}
    detached, unchecked = keep_data.detach(writer, going, {SECRET, *(ref.kind for ref in teardown.kept)}, seen.live)
    writer.recorder.kept([*teardown.kept, *detached])
    due = {event for hook in seen.wanted.hooks for event in hook.events} if runs_hooks else set()
    backups = []
    if last.head.status == "uninstalled" and POST_DELETE not in due:
        delete.in_stages(writer, teardown.first, going)
    else:
        if writer.storage.writable:
            for_helm = replace(teardown, deleted=tuple(each for each in teardown.deleted if each.ref not in unchecked))
            backups += _begin(writer, seen, last, for_helm, runs_pre_delete=PRE_DELETE in due)
            delete.in_stages(writer, teardown.first, going)
        elif PRE_DELETE not in due:  # The record goes on naming everything, so Helm needs the CRDs.
            delete.in_stages(writer, tuple(stage for stage in teardown.first if stage[0].kind != CRD), going)
        writer.recorder.say(Topic.STEP, "uninstalling")
        _run_helm(writer, seen, runs_hooks=runs_hooks)
    delete.delete(writer, going, orphaning=unchecked)
    delete.delete(writer, delete.find_retired(writer.cluster, release, by_ref(seen.history.stored)))
    if writer.storage.writable:
        backups += writer.records.delete_all(release)
    else:
        writer.run_helm(lambda limits: writer.helm.uninstall(limits, ["--keep-history=false"]))
    writer.recorder.saw(None)
    return backups


def _begin(writer: Writer, seen: Observation, last: Record, teardown: Teardown, *, runs_pre_delete: bool) -> list[str]:
    """Leave in the record only what Helm is to delete: it looks at no live annotation. Return the record's backup."""
    release, revision = writer.release.id, last.head.revision
    labels = {STARTED_LABEL: writer.lock.begin_operation(revision, Started.UNINSTALL)}
    backups = []
    if teardown.first and runs_pre_delete:  # The hooks may need the resources, as for a last backup.
        aside = last.content.objects
        backups.append(
            writer.records.rewrite(release, last, objects=(), aside=aside, event_aside=POST_DELETE, labels=labels)
        )
        writer.recorder.say(Topic.STEP, "running the chart's pre-delete hooks")
        _run_helm(writer, seen, runs_hooks=True)
        last = writer.storage.read(release, revision)
    is_pre_deleted = has_run_pre_delete(last)
    if is_pre_deleted:
        labels[PRE_DELETED_LABEL] = str(revision)
    first = {ref for stage in teardown.first for ref in stage}
    rest = by_ref(in_served_version((each for each in teardown.deleted if each.ref not in first), seen.catalog))
    backup = writer.records.rewrite(
        release,
        last,
        status="uninstalling" if first or is_pre_deleted else "",
        description="Deletion in progress",
        objects=rest.values(),
        aside=[each for each in last.content.objects if each.ref not in rest],
        event_aside=PRE_DELETE if is_pre_deleted else "",
        labels=labels,
    )
    return [*backups, backup]


def _run_helm(writer: Writer, seen: Observation, *, runs_hooks: bool) -> None:
    flags = ["--keep-history", "--cascade=foreground", *([] if runs_hooks else ["--no-hooks"])]
    events = (PRE_DELETE, POST_DELETE) if runs_hooks else ()
    run_with_hooks(writer, lambda limits: writer.helm.uninstall(limits, flags), seen.wanted, events)


def _check_that_helm_keeps(seen: Observation, teardown: Teardown) -> None:
    spared = {*teardown.kept, *teardown.disowned}
    if lost := [ref for ref, each in seen.base_objects.items() if ref in spared and not asks_to_be_kept(each.body)]:
        raise ReckonerError(
            f"Helm would delete {listing(lost)}, and records in the sql driver cannot be changed to prevent it. "
            "Annotate them with helm.sh/resource-policy: keep in the chart, or set allow_data_loss."
        )
