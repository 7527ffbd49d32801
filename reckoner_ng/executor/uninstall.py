"""Uninstalling a release and keeping its data, for a purge and for `destroy`."""

from collections.abc import Iterable

from reckoner_ng.executor import removal
from reckoner_ng.executor.work import Work
from reckoner_ng.helm.manifests import in_served_version
from reckoner_ng.helm.records import Records
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import SECRET, ObjectRef, by_ref
from reckoner_ng.model.records import STARTED_LABEL, Record, Started
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.protection import left_to_its_owner
from reckoner_ng.remediation.teardown import Teardown, asks_to_be_kept, plan_teardown


def uninstall(work: Work, seen: Observation, last: Record, *, purge: bool) -> list[str]:
    """The records go last, so a run that is killed here leaves enough to finish from. Returns their backups."""
    teardown = plan_teardown(seen, purge=purge)
    if not isinstance(work.storage, Records):
        _check_that_helm_keeps(seen, teardown)
    doomed = {each.ref: seen.live[each.ref] for each in teardown.doomed}
    detached = removal.detach_data(work, doomed, {SECRET, *(ref.kind for ref in teardown.kept)})
    note_teardown(work, seen, teardown, detached)
    backups = []
    if last.head.status != "uninstalled":
        backups += _narrow_record(work, seen, last, teardown)
        work.say(Topic.STEP, "uninstalling")
        work.commands.uninstall(work.limits(), ["--keep-history", "--cascade=foreground", *["--no-hooks"] * purge])
    removal.delete(work, doomed)
    removal.delete(work, removal.find_retired(work, (each.ref for each in seen.history.stored)))
    if isinstance(work.storage, Records):
        backups += work.storage.delete_all(work.id)
    else:
        work.commands.uninstall(work.limits(), ["--keep-history=false"])
    work.note_head(None)
    return backups


def note_teardown(work: Work, seen: Observation, teardown: Teardown, detached: Iterable[ObjectRef] = ()) -> None:
    work.update(kept=tuple(dict.fromkeys(map(str, (*teardown.kept, *detached)))))
    for ref in teardown.disowned:
        work.warn(left_to_its_owner(seen, ref))


def _narrow_record(work: Work, seen: Observation, last: Record, teardown: Teardown) -> list[str]:
    """Helm deletes whatever the stored manifest names, and looks at no live annotation."""
    if not isinstance(work.storage, Records):
        return []
    label = work.begin_operation(last.head.revision, Started.UNINSTALL)
    objects = in_served_version(teardown.doomed, seen.catalog)
    doomed = by_ref(objects)
    aside = [each for each in last.content.objects if each.ref not in doomed]
    return [work.storage.rewrite(work.id, last, objects=objects, aside=aside, labels={STARTED_LABEL: label})]


def _check_that_helm_keeps(seen: Observation, teardown: Teardown) -> None:
    spared = {*teardown.kept, *teardown.disowned}
    if lost := [ref for ref, each in seen.base_objects.items() if ref in spared and not asks_to_be_kept(each.body)]:
        raise ReckonerError(
            f"Helm would delete {listing(lost)}, and records in the sql driver cannot be changed to prevent it. "
            "Annotate them with helm.sh/resource-policy: keep in the chart, or set allow_data_loss."
        )
