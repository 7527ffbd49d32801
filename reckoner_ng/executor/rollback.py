"""Returning to the last revision that was seen ready."""

from dataclasses import replace

from reckoner_ng.executor import diagnoses, removal, repairs
from reckoner_ng.executor.clearing import Clearing
from reckoner_ng.executor.guarding import guard
from reckoner_ng.executor.observer import Observer
from reckoner_ng.executor.probe import Probe
from reckoner_ng.executor.waiting import await_ready
from reckoner_ng.executor.work import Work
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.helm.records import Records
from reckoner_ng.helm.storage import last_head
from reckoner_ng.model.errors import CancelledError, ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.records import READY_LABEL, STARTED_LABEL, Rendering
from reckoner_ng.model.report import Action, Code, Diagnosis, Outcome
from reckoner_ng.planner.fingerprint import read_mark
from reckoner_ng.readiness.verdict import inventory
from reckoner_ng.remediation.decision import Decision, decide
from reckoner_ng.remediation.observation import Method, Observation


def last_good_revision(work: Work) -> int | None:
    """Asked before the upgrade, so that what another tool deployed can still be seen to be ready."""
    heads = work.storage.heads(work.id)
    if not heads or heads[-1].status == "uninstalled":
        return None
    last = heads[-1]
    if last.status == "deployed" and not last.was_seen_ready and (not last.started or read_mark(last)):
        content = work.storage.read(work.id, last.revision).content
        probe = Probe(work.target, replace(work.release, ready_when=()), inventory(content.objects))
        probe.read()
        if not probe.unready():
            _label(work, last.revision, READY_LABEL, str(last.revision))
            return last.revision
    return max((head.revision for head in heads if head.was_seen_ready), default=None)


def roll_back(work: Work, revision: int | None) -> None:
    """After a failure whose evidence is already in the report. Whatever happens, the release stays a failure."""
    head = last_head(work.storage, work.id)
    if head is None or work.started_revision is None or head.revision < work.started_revision:
        return  # Helm changed nothing
    if revision is None or work.report.action is Action.REINSTALL:
        work.warn("It was not rolled back: no earlier revision was seen ready.")
        return
    work.restart_clock()
    try:
        _return_to(work, revision)
    except CancelledError:
        raise
    except ReckonerError as error:
        causes = diagnoses.of_error(error)
        work.diagnose(
            Diagnosis(
                code=Code.ROLLBACK_FAILED,
                message=f"The rollback to revision {revision} failed too. " + " ".join(each.message for each in causes),
                fix="Correct the cause, and run again. The release is upgraded in place, and is not purged.",
                evidence=tuple(line for each in causes for line in each.evidence),
            )
        )
    else:
        work.update(outcome=Outcome.ROLLED_BACK, reason=f"rolled back to revision {revision}, which is ready")


def _return_to(work: Work, revision: int) -> None:
    repairs.close_own_record(work)
    record = work.storage.read(work.id, revision)
    repairs.restore_objects(work, record)
    content, observer = record.content, Observer(work)

    def look() -> tuple[Observation, Decision]:
        seen = replace(observer.records(Method.ROLLBACK), rendering=Rendering(content))
        seen = observer.with_objects(seen, dry_runs=True)
        return seen, decide(seen)

    clearing = Clearing(work, observer)
    while True:
        seen, decision = clearing.clear(look)
        guard(work, seen, decision.protection)
        new, limits, began_at = seen.history.next_revision, work.limits(), work.cluster.client.now()
        _label(work, revision, STARTED_LABEL, work.begin_operation(new))  # a rollback copies its target's labels
        work.say(Topic.STEP, f"rolling back to revision {revision}")
        try:
            work.commands.roll_back(revision, limits, clearing.helm_flags)
            break
        except HelmError as error:
            if not work.back_off_if_transient(error):
                raise
    work.slot.pass_turn()
    # The gates are about the new version, which may have brought their objects.
    await_ready(work, replace(work.release, ready_when=()), inventory(content.objects), applied_at=began_at)
    removal.clear_retired(work, removal.find_retired(work, seen.wanted_objects))
    _label(work, new, READY_LABEL, str(new))


def _label(work: Work, revision: int, name: str, value: str) -> None:
    if isinstance(work.storage, Records):
        work.storage.mark(work.id, revision, {name: value}, {})
