"""End a run by looking again: a release may have crashed since it was ready, or someone may have replaced it."""

import contextlib
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from reckoner_ng.executor.context.budget import Slot
from reckoner_ng.executor.context.failures import OvertakenError, findings_of
from reckoner_ng.executor.context.progress import Progress
from reckoner_ng.executor.observe.desired import Desired
from reckoner_ng.executor.observe.health import read_revision
from reckoner_ng.executor.observe.wait import probe_of
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.dependencies import await_recovery
from reckoner_ng.executor.release.in_place import restart_alone
from reckoner_ng.executor.run.each import AfterFailure
from reckoner_ng.executor.run.prepared import PreparedRun, Run
from reckoner_ng.executor.run.scheduler import Scheduler
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import living_holder
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import as_failure
from reckoner_ng.model.objects import ObjectRef, is_owned_by
from reckoner_ng.model.report import Outcome
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.results import Fault, ReleaseResult
from reckoner_ng.planner.selection import ancestors
from reckoner_ng.planner.sync import is_made_from
from reckoner_ng.remediation.faults.liveness import find_overtaking
from reckoner_ng.remediation.restarts import note_keys


def final_check(run: Run, progress: Progress, after_failure: AfterFailure = lambda context, result: result) -> bool:
    """Return whether every selected release that the run relies on is still in place and ready."""
    partly_done = _with_dependents_to_come(run)
    suspects = _find_suspects(run, progress, partly_done)
    results = progress.results
    asked = {release: refs for release, refs in asked_to_restart(run, progress).items() if release in results}
    suspects = {each: [] for each in asked} | suspects

    def serve(release: ReleaseId, slot: Slot) -> bool:
        slot.pass_turn()
        context, result = run.context_of(release, slot=slot), results[release]
        desired = run.desired[release] if isinstance(run, PreparedRun) else None
        try:
            with context.budget.limiting_requests():
                if release in asked:
                    result = _restart(context, progress, asked[release], result)
                is_final, since = release not in partly_done, _start_of(run, release)
                warnings = _recheck(context, desired, progress, suspects[release], since, is_final=is_final)
            result = replace(result, warnings=(*result.warnings, *warnings))
        except Exception as error:
            faults = (*result.faults, *map(Fault, findings_of(as_failure(error))))
            result = after_failure(context, replace(result, ok=False, outcome=Outcome.FAILED, faults=faults))
        progress.add(replace(result, plan=replace(result.plan, head=context.reader.lists.head(release))))
        return result.ok

    # The scheduler does not get the run's cancellation: each must have its verdict, if only "interrupted".
    Scheduler(dict.fromkeys(suspects, ()), run.concurrency, True, Cancellation()).run(serve, lambda *_: None)
    return all(result.ok for release, result in progress.results.items() if release in suspects)


def asked_to_restart(run: Run, progress: Progress) -> dict[ReleaseId, list[ObjectRef]]:
    """Return the workloads that still have a note from this run, because their release has had no turn since."""
    asked: dict[ReleaseId, list[ObjectRef]] = {}
    for giver, result in progress.results.items():
        for ref in result.asked_to_restart:
            live = run.reader(giver).cluster.get(ref, metadata_only=True) or {}
            for owner in run.others(giver) if note_keys(live) else ():
                if is_owned_by(live, owner):
                    asked.setdefault(owner, []).append(ref)
    return asked


def _restart(
    context: ReleaseContext, progress: Progress, refs: Sequence[ObjectRef], result: ReleaseResult
) -> ReleaseResult:
    outcome = restart_alone(context, progress, refs)
    done = context.recorder.result(outcome if result.outcome in (None, Outcome.UNCHANGED) else result.outcome)
    restarts, warnings = (*result.restarts, *done.restarts), (*result.warnings, *done.warnings)
    return replace(result, outcome=done.outcome, restarts=restarts, warnings=warnings)


def _with_dependents_to_come(run: Run) -> set[ReleaseId]:
    """Return what the unselected releases depend on. One of those may bring the Service that a webhook calls."""
    return ancestors(list(run.targets.values()), [each for each in run.targets if each not in run.graph])


def _find_suspects(
    run: Run, progress: Progress, partly_done: Collection[ReleaseId]
) -> dict[ReleaseId, list[ObjectRef]]:
    """Return those with another record or unready objects, using one request for each kind and namespace."""
    suspects = {}
    for connection, selected in run.by_connection().items():
        revisions = {each: progress.revision_of(each) for each in selected if progress.is_in_place(each)}
        reader = connection.reader
        awaited = [run.targets[each] for each in revisions if run.targets[each].wait]
        probes = {
            each.id: probe_of(reader, each, revisions[each.id].objects, is_final=each.id not in partly_done)
            for each in awaited
        }
        reader.lists.forget()
        reader.lists.prefetch(ref for probe in probes.values() for ref in probe.tracked)
        found = {}
        for release, probe in probes.items():
            probe.read(from_lists=True)
            found[release] = list(dict.fromkeys([*probe.unready(), *probe.unproven(_start_of(run, release))]))
        reader.lists.prefetch_heads(revisions)
        for release, revision in revisions.items():
            unready = found.get(release, [])
            if unready or find_overtaking(revision.head, reader.lists.head(release)):
                suspects[release] = unready
    return suspects


def _start_of(run: Run, release: ReleaseId) -> float:
    """Return when the run began, by the clock of the release's cluster."""
    return run.reader(release).cluster.client.now() - (time.monotonic() - run.runtime.began)


def _recheck(
    context: ReleaseContext,
    desired: Desired | None,
    progress: Progress,
    unready: Sequence[ObjectRef],
    since: float,
    *,
    is_final: bool,
) -> list[str]:
    """Raise unless the release is, or comes to be, in place and ready. Return warnings."""
    _confirm_revision(context, desired, progress)
    if not context.target.wait:
        return []
    await_recovery(context.reader, context.target, unready, progress, context.budget, is_final=is_final, since=since)
    _confirm_revision(context, desired, progress)
    return [f"{listing(unready, 3)} became unready again during the run, and recovered."] if unready else []


def _confirm_revision(context: ReleaseContext, desired: Desired | None, progress: Progress) -> None:
    """Raise if the revision was replaced, unless another run has finished its own from the same chart and values."""
    reader, release = context.reader, context.target.id
    ours = progress.revision_of(release).head
    if not find_overtaking(ours, last_head(reader.records, release)):
        return
    with contextlib.suppress(ForbiddenError):
        context.budget.wait_for_others(lambda: not living_holder(reader.cluster, release), "another run of reckoner-ng")
    inputs = context.with_cluster_values(desired).inputs(reader.cluster.catalog) if desired else None
    head = last_head(reader.records, release)
    if head and inputs and is_made_from(head, inputs):
        progress.note_in_place(release, read_revision(reader, release, head))
    elif finding := find_overtaking(ours, head):
        raise OvertakenError(finding)
