"""The only way to change a release. Each write first confirms the Lease."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from reckoner_ng.executor.context.budget import Budget
from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.context.events import Recorder
from reckoner_ng.executor.context.failures import OvertakenError
from reckoner_ng.executor.context.lock import Lock
from reckoner_ng.helm import arguments
from reckoner_ng.helm.commands import ATOMIC_FLAGS, Commands, HelmError, Limits
from reckoner_ng.helm.records import Records
from reckoner_ng.helm.storage import Storage, last_head, read_history
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import ReleaseId, Target
from reckoner_ng.model.errors import ReckonerError, TransientError
from reckoner_ng.model.records import STARTED_LABEL, DamagedRecordError, RecordHead
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.faults.liveness import find_overtaking
from reckoner_ng.remediation.helm_calls import is_collision, may_pass
from reckoner_ng.remediation.observation import Observation

_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class Writer:
    release: Target
    cluster: Cluster
    storage: Storage
    helm: Commands
    lock: Lock
    budget: Budget
    recorder: Recorder
    books: Sequence["Bookkeeper"]
    reader: Reader

    @property
    def records(self) -> Records:
        """Return the records, for a change that cannot be done without."""
        if not isinstance(self.storage, Records):
            raise ReckonerError(
                "Helm's record must change, which reckoner-ng cannot do with the sql driver. Edit it yourself."
            )
        return self.storage

    def confirm(self, ours: RecordHead) -> None:
        """Raise unless the Lease is still ours, and the release's last record is still this one."""
        self.lock.confirm()
        if isinstance(self.storage, Records) and self.storage.is_still_last(self.release.id, ours):
            return
        if finding := find_overtaking(ours, last_head(self.storage, self.release.id)):
            raise OvertakenError(finding)

    def note_intent(self, seen: Observation, decision: Decision) -> None:
        for book in self.books:
            book.note_intent(self, seen, decision)

    def begin_revision(self, seen: Observation) -> dict[str, str]:
        """Return the labels by which the revision that Helm is about to make will be known as this run's."""
        labels = {name: value for book in self.books for name, value in book.label(self, seen).items()}
        return {STARTED_LABEL: self.lock.begin_operation(seen.history.next_revision), **labels}

    def is_our_doing(self, head: RecordHead) -> bool:
        """Tell whether this run made a record, or its Helm did, in rolling back under --atomic."""
        if self.lock.made(head):
            return True
        return head.revision - 1 == self.lock.own_revision and arguments.is_on(self.helm.user_args, *ATOMIC_FLAGS)

    def deployed_head(self, revision: int) -> RecordHead:
        """Return the record of the revision that our Helm has just made."""
        self.lock.confirm()
        heads = self.storage.heads(self.release.id)
        head = heads[-1] if heads else None
        self.recorder.saw(head)
        if head and head.revision > revision and (finding := find_overtaking(RecordHead(revision, "deployed"), head)):
            raise OvertakenError(finding)
        if head is None or (head.revision, head.status) != (revision, "deployed"):
            raise TransientError(f"Helm reported success, but revision {revision} is not recorded as deployed.")
        for earlier in heads[:-1]:
            if earlier.status == "deployed" and self.storage.writable:
                self._supersede(earlier.revision)
        return head

    def run_helm(self, command: Callable[[Limits], _Result]) -> _Result:
        """Run a Helm command that writes. A failure that may pass is raised as a TransientError."""
        self.budget.await_turn()
        lapses = self.lock.lapses
        try:
            with self.budget.working() as limits:
                self.budget.slot.step_aside()
                self.lock.confirm()
                lapses = self.lock.lapses
                return command(replace(self.lock.bound(limits), pass_on=self.recorder.pass_on))
        except HelmError as error:
            if self.lock.lapses > lapses:
                self.lock.confirm()
                raise TransientError("Helm was stopped, because the release's Lease could not be renewed.") from None
            if may_pass(str(error)) and not (is_collision(str(error)) and self._has_damaged_record()):
                raise TransientError(str(error)) from None
            raise

    def _supersede(self, revision: int) -> None:
        """Mark an earlier revision as superseded. Helm only logs a failure to, and then leaves two deployed."""
        with contextlib.suppress(DamagedRecordError):
            record = self.storage.read(self.release.id, revision)
            backup = self.records.rewrite(self.release.id, record, status="superseded", description=record.description)
            self.recorder.warn(
                f"Helm left revision {revision} deployed too, so it was marked superseded. Backup: {backup}"
            )

    def _has_damaged_record(self) -> bool:
        return any(each.is_in_the_way for each in read_history(self.storage, self.release.id, thorough=True).damaged)


class Bookkeeper:
    """A feature that follows each release's changes: the history, a course's labels, or a saved plan.

    The steps of a release know those only through this. Each overrides what concerns it.
    """

    def remark(self, plan: ReleasePlan) -> ReleasePlan:
        """Add what the user should know of a change."""
        return plan

    def spares(self, release: ReleaseId, head: RecordHead) -> str:
        """Say why a release must not be uninstalled after all, if so."""
        return ""

    def due_in_place(self, release: Target, head: RecordHead) -> str:
        """Say what has to be written even though the release is in place, if anything."""
        return ""

    def catch_up(self, writer: Writer) -> None:
        """Write that."""

    def confirm(self, writer: Writer, plan: ReleasePlan, chart: Chart | None) -> None:
        """Raise, under the Lease, unless the change may go ahead. An uninstall has no chart."""

    def note_intent(self, writer: Writer, seen: Observation, decision: Decision) -> None:
        """Take note of what is about to be done, before each repair and before Helm."""

    def label(self, writer: Writer, seen: Observation) -> Mapping[str, str]:
        """Return labels for the revision that Helm is about to make."""
        return {}

    def note_end(self, writer: Writer, head: RecordHead | None, *, has_succeeded: bool) -> None:
        """Take note of the record at which the run leaves the release."""
