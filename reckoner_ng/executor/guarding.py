"""Keeping Helm from deleting data, or what is another release's."""

from reckoner_ng.executor import removal, repairs
from reckoner_ng.executor.work import Work
from reckoner_ng.helm.backups import back_up
from reckoner_ng.model.objects import RESOURCE_POLICY
from reckoner_ng.model.records import Record
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.protection import Protection


def guard(work: Work, seen: Observation, protection: Protection) -> None:
    for ref in protection.kept:
        work.cluster.patch(ref, {"metadata": {"annotations": {RESOURCE_POLICY: "keep"}}})
    detached = removal.detach_data(work, {ref: seen.live[ref] for ref in (*protection.removed, *protection.strays)})
    for ref in detached:
        work.warn(f"{ref} would be deleted along with its owner, which is no longer in the chart. It is kept.")
    work.update(kept=tuple(dict.fromkeys([*work.report.kept, *map(str, (*protection.kept, *detached))])))
    for ref in protection.replaced_secrets:
        work.warn(f"The old values of {ref} are in {back_up(work.cluster, work.id, ref, seen.live[ref])}.")
    if seen.base:
        _correct_manifest(work, seen.base, protection)


def _correct_manifest(work: Work, base: Record, protection: Protection) -> None:
    if not (protection.disowned or (protection.unlisted and work.storage.writable)):
        repairs.restore_objects(work, base)
        return
    objects = [each for each in base.content.objects if each.ref not in protection.disowned]
    backup = repairs.writable_records(work).rewrite(work.id, base, objects=[*objects, *protection.unlisted])
    work.warn(f"Revision {base.head.revision} was rewritten to name the objects that it really has. Backup: {backup}")
