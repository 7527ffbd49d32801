"""This action uninstalls a release and keeps its data, for a purge and for `destroy`."""

from reckoner_ng.executor.actions import delete, keep_data
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.helm.manifests import in_served_version
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import SECRET, by_ref
from reckoner_ng.model.records import STARTED_LABEL, Record, Started
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.teardown import Teardown, asks_to_be_kept


def uninstall(writer: Writer, seen: Observation, last: Record, teardown: Teardown, *, runs_hooks: bool) -> list[str]:
    """Return the backups of the records. Those go last, so a run that is killed here leaves enough to finish from."""
    release = writer.release.id
    if not writer.storage.writable:
        _check_that_helm_keeps(seen, teardown)
    going = {each.ref: seen.live[each.ref] for each in teardown.deleted}
    detached = keep_data.detach(writer, going, {SECRET, *(ref.kind for ref in teardown.kept)})
    writer.recorder.kept([*teardown.kept, *detached])
    backups = []
    if last.head.status != "uninstalled":
        if writer.storage.writable:
            backups.append(_narrow_record(writer, seen, last, teardown))
        flags = ["--keep-history", "--cascade=foreground", *([] if runs_hooks else ["--no-hooks"])]
        writer.recorder.say(Topic.STEP, "uninstalling")
        writer.run_helm(lambda limits: writer.helm.uninstall(limits, flags))
    delete.delete(writer, going)
    delete.delete(writer, delete.find_retired(writer.cluster, release, by_ref(seen.history.stored)))
    if writer.storage.writable:
        backups += writer.records.delete_all(release)
    else:
        writer.run_helm(lambda limits: writer.helm.uninstall(limits, ["--keep-history=false"]))
    writer.recorder.saw(None)
    return backups


def _narrow_record(writer: Writer, seen: Observation, last: Record, teardown: Teardown) -> str:
    """Helm deletes whatever the stored manifest names, and looks at no live annotation."""
    labels = {STARTED_LABEL: writer.lock.begin_operation(last.head.revision, Started.UNINSTALL)}
    objects = in_served_version(teardown.deleted, seen.catalog)
    going = by_ref(objects)
    aside = [each for each in last.content.objects if each.ref not in going]
    return writer.records.rewrite(writer.release.id, last, objects=objects, aside=aside, labels=labels)


def _check_that_helm_keeps(seen: Observation, teardown: Teardown) -> None:
    spared = {*teardown.kept, *teardown.disowned}
    if lost := [ref for ref, each in seen.base_objects.items() if ref in spared and not asks_to_be_kept(each.body)]:
        raise ReckonerError(
            f"Helm would delete {listing(lost)}, and records in the sql driver cannot be changed to prevent it. "
            "Annotate them with helm.sh/resource-policy: keep in the chart, or set allow_data_loss."
        )
