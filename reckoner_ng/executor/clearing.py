"""The loop before Helm runs: observe, decide, repair, observe again, until nothing is in the way."""

from collections.abc import Callable
from dataclasses import replace

from reckoner_ng.executor import diagnoses, removal, repairs
from reckoner_ng.executor.locking import hold_lease
from reckoner_ng.executor.observer import Observer
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.kube.errors import ConflictError
from reckoner_ng.model.durations import format_duration
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import ObjectRef, is_terminating
from reckoner_ng.model.report import Code
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.findings import Finding, Remedy, Step
from reckoner_ng.remediation.liveness import is_running
from reckoner_ng.remediation.observation import Observation
from reckoner_ng.remediation.stuck_records import diagnose_record

Look = Callable[[], tuple[Observation, Decision]]


class Clearing:
    """It ends by construction: each repair runs once, and waits and retries draw on budgets."""

    def __init__(self, work: Work, observer: Observer) -> None:
        self._work, self._observer = work, observer
        self._repaired: dict[tuple[Code, ObjectRef | None], int | None] = {}  # and after which attempt of Helm
        self._taken: set[tuple[Code, ObjectRef | None]] = set()

    @property
    def helm_flags(self) -> list[str]:
        return ["--force-conflicts"] if self._taken else []

    def is_new(self, finding: Finding) -> bool:
        return finding.key not in self._repaired and finding.key not in self._taken

    def clear(self, look: Look) -> tuple[Observation, Decision]:
        while True:
            self._work.run.cancellation.check()
            hold_lease(self._work)
            seen, decision = look()
            for warning in decision.warnings:
                self._work.warn(warning)
            if decision.obstacles:
                self._give_up_or_retry(decision)
            elif decision.awaited:
                self._wait(seen, decision.awaited[0])
            elif not self._repair(seen, decision) and not self._await_deletions(seen):
                return seen, decision

    def _give_up_or_retry(self, decision: Decision) -> None:
        work = self._work
        is_untouched = work.started_revision is None and not work.report.repairs
        last = decision.findings[-1]
        found = [
            diagnoses.of_finding(work, each, ending="Nothing was changed." if is_untouched and each is last else "")
            for each in decision.findings
        ]
        if not all(each.is_transient for each in decision.obstacles):
            raise ReleaseError(*found)
        work.back_off(decision.obstacles[0].message, *found)
        self._observer.forget_renderings()

    def _wait(self, seen: Observation, finding: Finding) -> None:
        work, ref = self._work, finding.ref

        def is_over() -> bool:
            if ref:
                return not is_running(ref, work.cluster.get(ref))
            record = diagnose_record(self._observer.records(seen.method))
            return record is None or not record.must_wait or record.advice != finding.advice  # or a new reason

        if not work.wait_for_others(is_over, f"another operation: {finding.message}"):
            latest = finding if ref else diagnose_record(self._observer.records(seen.method)) or finding
            diagnosis = diagnoses.of_finding(
                work, latest, ending=f"The wait of {format_duration(work.timeout)} has run out."
            )
            raise ReleaseError(replace(diagnosis, fix=f"Run again when {ref} has ended.") if ref else diagnosis)
        work.diagnose(diagnoses.of_finding(work, finding, resolved=True))
        self._observer.forget_renderings()

    def _repair(self, seen: Observation, decision: Decision) -> bool:
        """Returns whether the cluster was changed."""
        work = self._work
        due = [(finding, remedy) for finding, remedy in decision.repairs if finding.key not in self._taken]
        if relapsed := [finding for finding, _ in due if self._has_come_back(finding)]:
            ending = "It was repaired once in this run, and has come back."
            raise ReleaseError(
                *(
                    replace(diagnoses.of_finding(work, each, ending=ending), fix="Find what causes it.")
                    for each in relapsed
                )
            )
        for finding, remedy in due:
            work.run.cancellation.check()
            self._carry_out(seen, finding, remedy)
            if remedy.step is Step.TAKE_FIELDS:
                self._taken.add(finding.key)
            else:
                self._repaired[finding.key] = work.started_revision
        return any(remedy.step is not Step.TAKE_FIELDS for _, remedy in due)

    def _carry_out(self, seen: Observation, finding: Finding, remedy: Remedy) -> None:
        work = self._work
        earlier = work.report.diagnoses
        work.diagnose(diagnoses.of_finding(work, finding))
        try:
            repairs.carry_out(work, seen, finding, remedy)
        except (TransientError, ConflictError):
            work.update(diagnoses=earlier)  # the next look tells whether the fault is still there
            raise
        work.diagnose(diagnoses.of_finding(work, finding, resolved=True))

    def _has_come_back(self, finding: Finding) -> bool:
        """What our own Helm leaves behind is cleared after each of its attempts."""
        if finding.key not in self._repaired:
            return False
        return not finding.notify.step or self._repaired[finding.key] == self._work.started_revision

    def _await_deletions(self, seen: Observation) -> bool:
        """Helm would update an object that is on its way out, and it would then be missing."""
        going = {ref: seen.live[ref] for ref in seen.wanted_objects if is_terminating(seen.live.get(ref, {}))}
        removal.await_gone(self._work, going)
        return bool(going)
