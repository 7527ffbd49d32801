"""Find faults in a release's objects, its hooks and its stored manifest."""

from collections.abc import Iterator

from reckoner_ng.model import objects
from reckoner_ng.model.course import ManifestsSource, Release, ReleaseId
from reckoner_ng.model.objects import (
    MANAGER,
    Document,
    Json,
    ObjectRef,
    by_ref,
    dig,
    is_owned_by,
    is_terminating,
    other_owner,
)
from reckoner_ng.model.records import RECORD_LIMIT, History
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import listing, sentence
from reckoner_ng.readiness import workloads
from reckoner_ng.readiness.overrides import is_skipped
from reckoner_ng.readiness.verdict import State
from reckoner_ng.remediation.data.data_holders import holds_data, must_be_kept
from reckoner_ng.remediation.faults.liveness import is_running
from reckoner_ng.remediation.faults.merge_faults import lost_fields, unmergeable
from reckoner_ng.remediation.faults.recreation import recreation_remedies
from reckoner_ng.remediation.faults.stuck_records import was_cut_short
from reckoner_ng.remediation.findings import Finding, Remedy, Wait, kubectl, refusal
from reckoner_ng.remediation.messages import quota_of_records
from reckoner_ng.remediation.observation import Method, Observation, Trial
from reckoner_ng.remediation.steps import Adopt, DeleteHook, Recreate, ReplaceChart, RewriteManifest, TakeFields

FIX_THE_CHART = "Correct the chart or its values."
_FEWEST_RECORDS = 2  # An upgrade needs the deployed one and its own.
_APPLICATIONS = objects.POD_RUNNERS - {objects.JOB}


def unfit_rendering(seen: Observation) -> Iterator[Finding]:
    if seen.render_error:
        yield Finding(Code.REJECTED, f"The chart does not render: {seen.render_error}", advice=FIX_THE_CHART)
    for each in seen.wanted.objects:
        if not (
            each.api_version and each.ref.kind.name and (each.ref.name or dig(each.body, "metadata", "generateName"))
        ):
            source = (
                each.text.partition("\n")[0].removeprefix("# Source: ") if each.text.startswith("#") else "the chart"
            )
            yield Finding(
                Code.REJECTED, f"An object in {source} lacks its apiVersion, kind or name.", advice=FIX_THE_CHART
            )
    if seen.rendering and seen.rendering.record_size > RECORD_LIMIT and seen.history.writable:
        largest = listing(f"{name} ({size // 1024} KiB)" for name, size in seen.rendering.largest_files)
        advice = "List the files that the chart does not need in .helmignore, or split the chart."
        if isinstance(seen.release, Release) and isinstance(seen.release.source, ManifestsSource):
            advice = "Split its manifests."
        yield Finding(
            Code.RECORD_TOO_LARGE,
            f"The release's record would take {seen.rendering.record_size // 1024} KiB, and Kubernetes allows "
            f"{RECORD_LIMIT // 1024} KiB. The largest parts are {largest}.",
            advice=advice,
        )


def different_chart(seen: Observation) -> Iterator[Finding]:
    """Find a release of this name that is another application, which an upgrade would delete."""
    base, new = seen.history.base, seen.wanted.chart_name
    if seen.method not in (Method.UPGRADE, Method.REINSTALL) or base is None or base.content.chart_name in ("", new):
        return
    live = [each.ref for each in base.content.objects if each.ref in seen.live]
    telling = [ref for ref in live if ref.kind in _APPLICATIONS] or live
    if not telling or any(ref in seen.wanted_objects for ref in telling):
        return
    old = base.content.chart_name
    yield Finding(
        Code.DIFFERENT_CHART,
        f"The installed release is of the chart {old}, and the course's is of {new}, which has none of "
        f"{listing(telling, 3)}. If the installed one is someone else's, give yours another name or namespace.",
        force=Remedy(
            ReplaceChart(),
            f"replaces {old} with {new}, which deletes all of {old} that holds no data",
            f"let Helm replace the chart {old} with {new}",
        ),
    )


def removed_apis(seen: Observation) -> Iterator[Finding]:
    if seen.base is None or not seen.method.starts_from_a_manifest:
        return
    for document in seen.base.content.objects:
        ref, version = document.ref, document.api_version
        if seen.catalog.has_removed(version, ref.kind.name):
            successor = seen.catalog.successor(version, ref.kind.name)
            how = f"to name {successor.api_version}" if successor else "without that object"
            what = f"the stored manifest {how}"
            force = Remedy(RewriteManifest(seen.base, ref), f"rewrites {what}; nothing restarts", f"rewrote {what}")
            yield Finding(
                Code.REMOVED_API,
                f"Revision {seen.base.head.revision} stores {ref} as {version}, which the cluster no longer serves.",
                ref,
                force=force if seen.history.writable else refusal("records in the sql driver cannot be repaired"),
            )


def ownership_faults(seen: Observation) -> Iterator[Finding]:
    for ref in seen.wanted_objects:
        live = seen.live.get(ref)
        if live is None:
            continue
        is_labelled = dig(live, "metadata", "labels", objects.MANAGED_BY) == "Helm"
        former = seen.former_owners.get(ref)
        is_ours = (ref in seen.base_objects and not former) or (is_labelled and is_owned_by(live, seen.release.id))
        if owner := other_owner(live, seen.release.id):
            yield _owned_by(ref, owner)
        elif not (is_ours or seen.takes_ownership):
            whose = f"belonged to the release {former}, which no longer exists" if former else "belongs to no release"
            adopt = Remedy(
                Adopt(ref),
                f"adopts {ref}, and no other object; the chart's version then replaces its fields",
                f"adopted {ref} into the release",
            )
            yield Finding(
                Code.UNOWNED_OBJECT,
                f"{ref} already exists and {whose}.",
                ref,
                adopt if _is_our_namespace(ref, live) else Remedy(),
                adopt,
            )


def leftover_hooks(seen: Observation) -> Iterator[Finding]:
    last = seen.history.last
    our_own = {hook.document.ref for hook in last.content.hooks if hook.phase} if last and was_cut_short(seen) else ()
    for hook in seen.due_hooks:
        ref, live = hook.document.ref, seen.live.get(hook.document.ref)
        if live is None or ref.kind == objects.CRD:  # Helm never deletes those
            continue
        if owner := other_owner(live, seen.release.id):
            yield _owned_by(ref, owner)
        elif must_be_kept(seen, ref):
            yield Finding(
                Code.LEFTOVER_HOOK,
                f"The hook {ref} exists, and would have to be deleted for the hook to run again.",
                ref,
                force=refusal(f"{ref} {holds_data(seen, ref)}"),
                advice="Make it an ordinary object of the chart, or set allow_data_loss for this release.",
            )
        elif not hook.is_replaced_by_helm:
            running = is_running(ref, live)
            text = f"deletes {ref}{' once it has ended' * running}, so that the hook can run again"
            delete = Remedy(DeleteHook(ref), text, f"deleted {ref}, so that the hook can run again")
            yield Finding(
                Code.LEFTOVER_HOOK,
                f"The hook {ref} is {'still running' if running else 'left over'} from an earlier operation, "
                "and its delete policy lacks before-hook-creation.",
                ref,
                notify=delete if ref in our_own else Remedy(),
                force=delete,
                wait=Wait(ref, is_abandoned=True) if running else None,
            )


def failed_jobs(seen: Observation) -> Iterator[Finding]:
    for ref in seen.wanted_objects:
        live = seen.live.get(ref)
        if ref.kind != objects.JOB or live is None or seen.method is Method.REINSTALL or is_terminating(live):
            continue
        if is_skipped(seen.release, ref):
            continue
        verdict = workloads.job(live)
        if verdict.state is State.FAILED and not seen.trials.get(ref, Trial()).immutable:
            message = f"{ref} {verdict.reason} in an earlier run. It is unchanged, so Helm would not run it again."
            remedy = Remedy(
                Recreate(ref), f"recreates {ref} to try it once more", f"deleted {ref} for Helm to recreate"
            )
            yield Finding(Code.FAILED_JOB, message, ref, force=remedy)


def refused_objects(seen: Observation) -> Iterator[Finding]:
    documents = by_ref(seen.wanted.documents)
    for ref, trial in seen.trials.items():
        document, live = documents[ref], seen.live.get(ref, {})
        if trial.unserved:
            yield Finding(
                Code.REJECTED,
                f"{ref} has apiVersion {document.api_version}, which the cluster does not serve.",
                ref,
                advice="Add the release that installs its CRD to depends_on, or use a chart version for this cluster.",
                is_transient=True,
            )
        elif finding := unmergeable(seen, document, trial):
            yield finding
            if trial.conflicts:
                yield _conflict(ref, trial)
        elif trial.rejected:
            message = f"The API server refuses {ref}: {sentence(trial.rejected)}"
            advice = advice_on_quota(trial.rejected, seen.release.id, seen.history) or FIX_THE_CHART
            yield Finding(Code.REJECTED, message, ref, advice=advice, hook_may_cure=True)
        elif trial.immutable:
            yield _immutable(seen, document, live, trial)
        elif trial.conflicts:
            yield _conflict(ref, trial)
        if trial.loss:
            yield lost_fields(ref, trial.loss)


def advice_on_quota(refusal: str, release: ReleaseId, history: History) -> str:
    """Name Helm's records, if they count against the quota that a refusal speaks of."""
    kind = quota_of_records(refusal)
    if not kind or not history.writable:
        return ""
    revisions = [head.revision for head in history.heads]
    if len(revisions) < _FEWEST_RECORDS:
        return (
            f"Helm keeps each revision of the namespace's releases in a {kind}, and those count against the quota. "
            "Lower --history-max in their helm_args, or raise the quota."
        )
    name = f"sh.helm.release.v1.{release.name}"
    old = kubectl(
        release.context,
        release.namespace,
        "delete",
        kind.lower(),
        "-l",
        f"owner=helm,name={release.name},status=superseded",
    )
    return (
        f"Helm's {len(revisions)} records of this release, {name}.v{revisions[0]} to v{revisions[-1]}, count against "
        f"the quota. Put --history-max={max(len(revisions) - 1, _FEWEST_RECORDS)} in helm_args, or raise the quota. "
        f"To free room at once, and give up the rollbacks to old revisions, run `{old}`."
    )


def _conflict(ref: ObjectRef, trial: Trial) -> Finding:
    fields = listing(trial.conflicts)
    is_our_doing = all(each.manager == MANAGER for each in trial.conflicts)
    take = Remedy(
        TakeFields(),
        f"overwrites {fields} in {ref} with the chart's values",
        f"told Helm to overwrite {fields} in {ref}",
    )
    message = f"Someone else has changed {ref}: {fields}."
    return Finding(Code.FIELD_CONFLICT, message, ref, take if is_our_doing else Remedy(), take, hook_may_cure=True)


def _immutable(seen: Observation, document: Document, live: Json, trial: Trial) -> Finding:
    force, purge = recreation_remedies(seen, document, live)
    ref = document.ref
    is_at_work = ref.kind == objects.JOB and is_running(ref, live) and dig(live, "status", "ready")
    return Finding(
        Code.IMMUTABLE_FIELD,
        f"{ref} cannot be changed in place: {sentence(trial.immutable)}",
        ref,
        force=force,
        purge=purge,
        advice=f"Undo that change, or save what {ref} holds and delete it yourself.",
        wait=Wait(ref) if is_at_work else None,
        hook_may_cure=True,
    )


def _is_our_namespace(ref: ObjectRef, live: Json) -> bool:
    """Tell whether we created a namespace, as we do for Helm's record even if the chart has it too."""
    entries = dig(live, "metadata", "managedFields", default=[])
    made = (
        dig(each, "fieldsV1", "f:metadata", "f:labels", "f:kubernetes.io/metadata.name")
        for each in entries
        if each["manager"] == MANAGER
    )
    return ref.kind == objects.NAMESPACE and any(each is not None for each in made)


def _owned_by(ref: ObjectRef, owner: str) -> Finding:
    advice = (
        f"Take it out of one of the two charts. It moves here if {owner} is of this course and drops it: select both "
        "releases, or add --prune if that one has left the file."
    )
    return Finding(Code.OWNED_BY_ANOTHER_RELEASE, f"{ref} belongs to the release {owner}.", ref, advice=advice)
