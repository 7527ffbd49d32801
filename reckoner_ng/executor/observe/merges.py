"""Try Helm's update of one live object, and find out why it fails or what it loses."""

from collections.abc import Callable
from dataclasses import replace

from reckoner_ng.kube.client import collecting_warnings
from reckoner_ng.kube.cluster import STRATEGIC_PATCH, ClusterReader
from reckoner_ng.kube.errors import ApiError
from reckoner_ng.model import objects
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import Json, ObjectRef, dig
from reckoner_ng.remediation import patches
from reckoner_ng.remediation.merging import experiments
from reckoner_ng.remediation.merging.additions import Additions, edited_by_scripts, find_additions
from reckoner_ng.remediation.merging.losses import find_loss
from reckoner_ng.remediation.merging.managers import HELM, was_edited_by_hand
from reckoner_ng.remediation.merging.strategic import MissingKeyError, NoPatchError
from reckoner_ng.remediation.merging.update import DryRun, Refusal, Update
from reckoner_ng.remediation.messages import read_refusal, unanswered
from reckoner_ng.remediation.observation import Observation, Trial


def answer_to(request: Callable[[], Json]) -> Trial:
    with collecting_warnings() as warnings:
        try:
            trial = Trial(result=request())
        except ApiError as error:
            trial = read_refusal(error.status, error.message, error.causes)
        except TransientError as error:
            trial = unanswered(str(error))
    return replace(trial, warnings=tuple(warnings))


def try_update(cluster: ClusterReader, ref: ObjectRef, update: Update, *, takes_fields: bool) -> Trial:
    """Send what Helm will send, as a dry run."""
    if update.replaces:
        return answer_to(lambda: cluster.dry_patch(ref, update.patch_to(update.new)))
    if update.server_side:
        return _try_apply(cluster, ref, update, takes_fields)
    try:
        patch = patches.client_side_patch(update)
    except NoPatchError as error:
        return Trial(rejected=str(error), lacks_key=isinstance(error, MissingKeyError))
    if update.changes_nothing or not patch:
        return Trial(result=update.live)
    patch["apiVersion"] = update.after["apiVersion"]
    if update.is_strategic:
        return answer_to(lambda: cluster.dry_patch(ref, patch, STRATEGIC_PATCH))
    return answer_to(lambda: cluster.dry_patch(ref, patch))


def with_way_out(cluster: ClusterReader, ref: ObjectRef, update: Update, refused: Trial, *, is_rollback: bool) -> Trial:
    """Add to a refusal what would let the update through in place."""
    if update.replaces:
        return refused
    dry_run = dry_run_on(cluster, ref)
    find = experiments.without_keyless_entries if refused.lacks_key else experiments.find_correction
    if correction := find(update, dry_run):
        is_all_helms = all(each.managers == (HELM,) for each in correction.in_the_way)
        if update.server_side and update.was_client_side and is_all_helms:
            return Trial(deferred="Helm first takes over the fields that it set client-side")
        return replace(refused, correction=correction)
    return replace(refused, fixed=experiments.find_fixed_fields(update, dry_run, may_keep_values=is_rollback))


def with_loss(cluster: ClusterReader, ref: ObjectRef, update: Update, passed: Trial) -> Trial:
    if passed.result is None or ref.kind == objects.CRD:  # Of a CRD, only the metadata is read.
        return passed
    try:
        loss = find_loss(update, passed.result, dry_run_on(cluster, ref), is_written=False)
    except TransientError:
        return passed  # The check after Helm will tell.
    return replace(passed, loss=None if loss is None or loss.refusal else loss, loses_nothing=loss is None)


def with_additions(cluster: ClusterReader, seen: Observation) -> Observation:
    """Add what was put by hand into the objects that an upgrade keeps, and that the new manifest does not set."""

    def additions_of(ref: ObjectRef) -> Additions | None:
        manifest = patches.as_helm_sends(seen.wanted_objects[ref], seen.release.id)
        return find_additions(manifest, seen.live[ref], dry_run_on(cluster, ref))

    scripted = edited_by_scripts(seen.release, seen.wanted, seen.catalog)
    kept = (ref for ref in seen.wanted_objects if ref in seen.base_objects and ref not in scripted)
    refs = [ref for ref in kept if was_edited_by_hand(seen.live.get(ref, {}))]
    found = {ref: each for ref, each in zip(refs, cluster.each(additions_of, refs), strict=True) if each}
    return replace(seen, additions=found)


def dry_run_on(cluster: ClusterReader, ref: ObjectRef) -> DryRun:
    def dry_run(patch: Json) -> Json | Refusal:
        try:
            return cluster.dry_patch(ref, patch)
        except ApiError as error:
            if read_refusal(error.status, error.message, error.causes).is_unanswered:
                raise TransientError(f"{ref} could not be checked: {error.message}") from None
            return Refusal(error.message, tuple(each["field"] for each in error.causes if each.get("field")))

    return dry_run


def is_comparable(ref: ObjectRef, update: Update) -> bool:
    """Tell whether the update's `changes` are all that Helm does: it meets no conflict, and prunes nothing."""
    if ref.kind == objects.CRD or update.replaces:  # Of a CRD, only the metadata is read.
        return False
    managers = dig(update.live, "metadata", "managedFields", default=[])
    is_all_helms = all(each["manager"] == HELM or each.get("subresource") == "status" for each in managers)
    return not update.server_side or (is_all_helms and not experiments.prunes_anything(update))


def _try_apply(cluster: ClusterReader, ref: ObjectRef, update: Update, takes_fields: bool) -> Trial:
    if ref.kind != objects.CRD and update.changes_nothing and is_comparable(ref, update):
        return Trial(result=update.live)
    trial = answer_to(lambda: cluster.dry_apply(ref, update.after, force=takes_fields))
    if trial.conflicts:  # They hide whatever else is wrong.
        forced = answer_to(lambda: cluster.dry_apply(ref, update.after, force=True))
        return replace(forced, conflicts=trial.conflicts)
    return trial
