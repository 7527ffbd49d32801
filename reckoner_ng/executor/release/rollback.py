"""Return a release to an earlier revision."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from reckoner_ng.executor.actions import records, repairs
from reckoner_ng.executor.actions.helm_operation import Applied, helm_operation, without_futile_wait
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import OvertakenError, ReleaseError, RolledBackError, findings_of
from reckoner_ng.executor.observe import health
from reckoner_ng.executor.observe.observer import DryRuns, Observer
from reckoner_ng.executor.observe.stored import StoredGoal, learn_derived
from reckoner_ng.executor.release.await_ready import await_ready
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.repair_loop import RepairLoop
from reckoner_ng.helm.commands import Limits
from reckoner_ng.helm.storage import read_history
from reckoner_ng.model.errors import CancelledError, ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.records import READY_LABEL, Content, DamagedRecordError, RecordHead, rollback_label
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import sentence
from reckoner_ng.remediation.decision import Decision, decide
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.good_revisions import last_seen_ready, may_be_ready, way_back
from reckoner_ng.remediation.observation import Method, Observation


@contextlib.contextmanager
def rolled_back_on_failure(context: ReleaseContext, writer: Writer) -> Iterator[RecordHead | None]:
    """Under `rollback: true`, give the last good revision, and return to it if the block fails."""
    good = _last_good_revision(context, writer) if context.target.rollback else None
    try:
        yield good
    except (CancelledError, OvertakenError):
        raise
    except ReckonerError as failure:
        if context.target.rollback:
            _roll_back(context, writer, good, failure)
        raise


def return_to(context: ReleaseContext, writer: Writer, revision: int, *, is_awaited: bool = True) -> RecordHead:
    """Roll back, and wait until the release is ready. Return the record that this makes."""
    target = context.target
    record = writer.storage.read(target.id, revision)
    records.restore_objects(writer, record)
    records.remove_stand_ins(writer, record)
    observer = context.observer(writer)
    loop = RepairLoop(writer, observer)

    def run_helm(seen: Observation, labels: Mapping[str, str], limits: Limits) -> Content:
        if writer.storage.writable:  # A rollback copies the labels of its target.
            writer.records.mark(
                target.id, revision, {**labels, **rollback_label(seen.history.next_revision, revision)}, {}
            )
        context.recorder.say(Topic.STEP, f"rolling back to revision {revision}")
        without_futile_wait(writer, writer.helm, seen).roll_back(revision, limits, loop.helm_flags)
        return replace(seen.wanted, revision=seen.history.next_revision)

    def act(seen: Observation, decision: Decision) -> Applied:
        applied = helm_operation(writer, seen, decision, partial(run_helm, seen), earlier=loop.earlier_objects)
        records.remove_stand_ins(writer, replace(record, content=seen.wanted))
        own = tuple(each for each in record.content.objects if each.ref not in seen.leaving)
        return applied._replace(content=replace(record.content, objects=own))

    applied = loop.run(lambda: look_back(context, observer, revision), act)
    await_ready(context, writer, health.without_gates(target), applied, is_awaited=is_awaited, clears=True)
    if is_awaited:
        records.label(writer, applied.head.revision, READY_LABEL, str(applied.head.revision))
    return applied.head


def look_back(context: ReleaseContext, observer: Observer, revision: int) -> tuple[Observation, Decision]:
    """Observe and decide for a rollback. Its revision is read each time, since a repair may have changed it."""
    record = context.reader.records.read(context.target.id, revision)
    context.recorder.redactor.learn_record(record)
    seen = observer.inspect(StoredGoal(Method.ROLLBACK, record.content, context.helm.user_args), DryRuns.ALWAYS)
    for each in filter(None, (record, seen.history.last)):
        learn_derived(each, context.recorder.redactor)
    return seen, decide(seen)


def _last_good_revision(context: ReleaseContext, writer: Writer) -> RecordHead | None:
    """Find the revision to return to before the upgrade, while another tool's can still be seen to be ready."""
    target = context.target
    heads = writer.storage.heads(target.id)
    if context.reader.lists.is_suspect(target.id) or any(head.is_suspect for head in heads):
        heads = read_history(writer.storage, target.id, thorough=True).heads
    if heads and may_be_ready(last := heads[-1]):
        with contextlib.suppress(DamagedRecordError):  # The deployment will name that.
            tracked = health.read_revision(context.reader, target.id, last).objects
            if health.is_ready(context.reader, health.without_gates(target), tracked):
                records.label(writer, last.revision, READY_LABEL, str(last.revision))
                return last
    return last_seen_ready(heads)


def _roll_back(context: ReleaseContext, writer: Writer, good: RecordHead | None, failure: ReckonerError) -> None:
    """Undo a failed deployment. The release stays a failure: this raises, unless there was nothing that it could do."""
    context.budget.slot.expect_failure()
    context.recorder.fault(*findings_of(failure))
    writer.lock.confirm()
    heads = writer.storage.heads(context.target.id)
    is_ours = bool(heads) and writer.is_our_doing(heads[-1])
    revision, warning = way_back(heads, good, writer.lock.own_revision, is_ours=is_ours)
    if not revision:
        context.recorder.warn(warning)
        return
    context.recorder.say(Topic.NOTE, f"failed ({findings_of(failure)[0].code}), and will be rolled back")
    context.budget.restart()
    try:
        repairs.close_own_record(writer)
        return_to(context, writer, revision)
    except (CancelledError, OvertakenError):
        raise
    except ReckonerError as error:
        stuck = (each for each in findings_of(error) if each.code is Code.STUCK_ROLLOUT)  # These name their repair.
        raise ReleaseError(_rollback_failed(revision, error), *stuck) from None
    raise RolledBackError(revision, *findings_of(failure))


def _rollback_failed(revision: int, error: ReckonerError) -> Finding:
    causes = findings_of(error)
    return Finding(
        Code.ROLLBACK_FAILED,
        " ".join([f"The rollback to revision {revision} failed too.", *(sentence(each.message) for each in causes)]),
        advice="Correct the cause and run again. The next run will upgrade the release, and no flag will purge it.",
        evidence=tuple(line for each in causes for line in each.evidence),
    )
