"""Make each object hold what its manifest sets, once Helm has run: no less, and no field of a failed revision."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from reckoner_ng.executor.actions import fields, records, repairs
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.observe.merges import dry_run_on
from reckoner_ng.helm.manifests import original
from reckoner_ng.kube.errors import ApiError
from reckoner_ng.model import objects
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import Document, Json, ObjectRef, by_ref, timestamp
from reckoner_ng.model.records import Content
from reckoner_ng.planner.results import Repaired
from reckoner_ng.remediation import patches
from reckoner_ng.remediation.faults.merge_faults import lost_fields
from reckoner_ng.remediation.merging.list_keys import has_strategic_patch
from reckoner_ng.remediation.merging.losses import find_loss
from reckoner_ng.remediation.merging.managers import has_patches_by_helm
from reckoner_ng.remediation.merging.update import Update
from reckoner_ng.remediation.observation import Observation, Trial
from reckoner_ng.remediation.steps import PutBack


def put_back_lost_fields(writer: Writer, seen: Observation, content: Content) -> None:
    """Put back what Helm's merge has lost. `seen` is from before Helm ran, and `content` is what it applied."""
    updates = _updates_to_check(seen, content)
    bodies = writer.cluster.each(lambda ref: _read(writer, ref, updates[ref]), updates)
    for (ref, update), body in zip(updates.items(), bodies, strict=True):
        try:
            _put_back(writer, ref, update, body)
        except TransientError as error:
            if seen.trials.get(ref, Trial()).loss:
                writer.budget.with_retries(partial(_put_back_afresh, writer, ref, update))
            else:  # The chart may just have restarted the webhook that a dry run needs.
                writer.recorder.warn(f"{ref} could not be compared with its manifest. {error}")
    if seen.base:
        records.remove_stand_ins(writer, seen.base, is_stale=bool(seen.left_to_controllers))


def _updates_to_check(seen: Observation, content: Content) -> dict[ObjectRef, Update]:
    """Return the updates that can lose a field: not those that create an object, or change nothing."""
    updates = {}
    for ref, document in by_ref(content.objects).items():
        if ref not in seen.live or ref.kind == objects.CRD:
            continue
        update = replace(patches.update_of(seen, document), server_side=content.server_side)
        if _was_foretold(seen, document, update):
            continue
        update = patches.update_to_check(seen, document, update)
        base = seen.base_objects.get(ref)
        if base and original(base) != base:  # A run may have been killed between the stand-in and the write.
            update = replace(update, before=original(base).body)
        if update.ignores_live and update.before is None:
            continue  # Helm sends nothing to a custom resource that it adopts, so leftover_fields writes all of it.
        if not update.changes_nothing or (update.server_side and has_patches_by_helm(update.live)):
            updates[ref] = update
    return updates


def _was_foretold(seen: Observation, document: Document, update: Update) -> bool:
    """Tell whether Helm has made the very request that lost nothing as a dry run.

    A client-side one is made from the live object, which a hook may have changed since.
    """
    ref, base = document.ref, seen.base_objects.get(document.ref)
    if seen.wanted_objects.get(ref) != document or not seen.trials.get(ref, Trial()).loses_nothing:
        return False
    if ref in seen.arriving or ref in seen.left_to_controllers or (base and base.is_stand_in):
        return False  # We have changed what Helm starts from.
    if update.server_side:
        return seen.wanted.server_side and not has_patches_by_helm(update.live)
    return not (seen.wanted.server_side or update.ambiguous_lists or seen.due_hooks)


def _read(writer: Writer, ref: ObjectRef, update: Update) -> Json | None:
    return writer.cluster.get(ref, update.after["apiVersion"])


def _put_back_afresh(writer: Writer, ref: ObjectRef, update: Update) -> None:
    _put_back(writer, ref, update, _read(writer, ref, update))


def _put_back(writer: Writer, ref: ObjectRef, update: Update, live: Json | None) -> None:
    if live is None or live["metadata"]["uid"] != update.live["metadata"].get("uid"):
        return
    if update.server_side:  # A run may have been killed between setting the object right and this.
        fields.count_as_applied(writer, ref, live)
    loss = find_loss(update, live, dry_run_on(writer.cluster, ref), is_written=True)
    if loss is None:
        return
    finding = lost_fields(ref, loss)
    if loss.is_hand_edit:
        writer.recorder.warn(finding.message)
    elif loss.refusal:
        raise ReleaseError(finding)
    else:
        fields.patch_as_helm(writer, ref, live, loss.patch, server_side=update.server_side)
        repairs.announce(writer, Repaired(finding, PutBack(), finding.notify.done))
        writer.recorder.fault(finding, is_resolved=True)


def remove_leftover_fields(
    writer: Writer, seen: Observation, content: Content, earlier: Iterable[Document], began_at: float, *, drift: bool
) -> None:
    """Remove the fields that only `earlier` revisions set, which a client-side Helm does not know of."""
    if content.server_side:
        return
    versions: dict[ObjectRef, dict[str, Document]] = {}
    for each in earlier:
        versions.setdefault(each.ref, {})[each.text] = each
    is_base_deployed = seen.base is not None and seen.base.head.status == "deployed"
    for document in content.objects:
        base = seen.base_objects.get(document.ref)
        known = {version.text for each in (document, base or document) for version in (each, original(each))}
        unknown = [each for text, each in versions.get(document.ref, {}).items() if text not in known]
        for before in unknown:
            _bring_in_line(writer, seen, before, document, began_at)
        is_unsure = base is None or drift or not is_base_deployed
        if not has_strategic_patch(document.ref.kind) and is_unsure and not unknown:
            _bring_in_line(writer, seen, None, document, began_at)


def _bring_in_line(
    writer: Writer, seen: Observation, before: Document | None, after: Document, began_at: float
) -> None:
    live = writer.cluster.get(after.ref, after.api_version)
    if live is None or timestamp(live["metadata"]["creationTimestamp"]) > began_at:
        return
    old = patches.as_helm_sends(before, writer.release.id) if before else None
    new = patches.as_helm_sends(after, writer.release.id)
    patch = patches.completing_patch(Update(old, new, live, spared=seen.left_to_controllers.get(after.ref, ())))
    try:
        if patch:
            writer.cluster.patch(after.ref, patch, manager="helm")
    except ApiError as error:
        if error.status != 422:
            raise
        writer.recorder.warn(f"{after.ref} may keep fields from a failed revision. {error}")
