"""Getting a release installed or upgraded by Helm, whatever stands in the way."""

from dataclasses import dataclass

from reckoner_ng.executor import removal
from reckoner_ng.executor.clearing import Clearing
from reckoner_ng.executor.completing import complete
from reckoner_ng.executor.dependencies import await_dependencies
from reckoner_ng.executor.guarding import guard
from reckoner_ng.executor.helm_failures import failed_hook_evidence, unexplained
from reckoner_ng.executor.observer import Observer
from reckoner_ng.executor.work import Work
from reckoner_ng.helm import arguments
from reckoner_ng.helm.commands import ATOMIC_FLAGS, HelmError
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube.errors import ConflictError
from reckoner_ng.model import objects
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import Document
from reckoner_ng.model.records import STARTED_LABEL, Content
from reckoner_ng.model.report import Action
from reckoner_ng.remediation.decision import Decision, decide
from reckoner_ng.remediation.messages import codes_in
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.remediation.protection import is_data_at_stake
from reckoner_ng.remediation.stuck_records import diagnose_record

_HELM_KEEPS = 10  # revisions, unless told otherwise


@dataclass(frozen=True, slots=True)
class Applied:
    content: Content
    began_at: float  # by the server's clock
    cluster_digest: str  # of the APIs that the chart saw
    had_history: bool


class Applying:
    def __init__(self, work: Work, observer: Observer, keep_from: int | None) -> None:
        """`keep_from` is a revision that must stay in the history."""
        self._work, self._observer, self._keep_from = work, observer, keep_from
        self._clearing = Clearing(work, observer)
        self._error: HelmError | None = None  # of the last attempt, until an observation explains it
        self._has_failed = False
        self._earlier: list[Document] = []  # remembered, since a purge deletes the records

    def apply(self) -> Applied:
        while True:
            try:
                return self._run_helm(*self._clearing.clear(self._look))
            except (TransientError, ConflictError) as error:
                self._work.back_off(str(error))
            except HelmError as error:
                if not self._work.back_off_if_transient(error):
                    self._error, self._has_failed = error, True
            self._observer.forget_renderings()

    def _look(self) -> tuple[Observation, Decision]:
        work = self._work
        seen = self._observer.records()
        record = diagnose_record(seen)
        is_settled = work.started_revision is not None or work.report.repairs
        if not is_settled:
            last = seen.history.base
            work.update(action=seen.method.action, from_version=last.content.chart_version if last else None)
        if record and record.must_wait:
            self._error = None
        elif self._needs_inspection(seen):
            seen = self._observer.rendered(seen)
            # Even without the preflight, nothing is deleted before the new release is shown to be valid.
            seen = self._observer.with_objects(seen, dry_runs=work.release.preflight or self._has_failed)
            if not seen.trials and decide(seen).repairs:
                seen = self._observer.with_objects(seen, dry_runs=True)
        self._earlier += seen.history.documents
        decision = decide(seen, hooks_have_run=self._has_failed)
        self._check_explained(seen, decision)
        return seen, decision

    def _needs_inspection(self, seen: Observation) -> bool:
        """A first install has nothing to break, and Helm refuses before it writes what an inspection would find."""
        work = self._work
        return bool(
            seen.history.heads
            or self._has_failed
            or work.report.action is Action.REINSTALL
            or work.chart.has_hooks
            or arguments.is_on(work.commands.user_args, *ATOMIC_FLAGS, "--take-ownership")
            or work.target.snapshot.was_destroyed(work.id)  # it will find its data again
        )

    def _check_explained(self, seen: Observation, decision: Decision) -> None:
        """After a failure, only what Helm complained of justifies a repair."""
        error, self._error = self._error, None
        if error is None:
            return
        suspects = codes_in(str(error))
        if not any(each.code in suspects and self._clearing.is_new(each) for each in decision.findings):
            raise unexplained(error, failed_hook_evidence(self._work, seen.history.last))

    def _run_helm(self, seen: Observation, decision: Decision) -> Applied:
        work = self._work
        await_dependencies(work)
        guard(work, seen, decision.protection)
        limits, chart = work.limits(), work.chart
        work.say(
            Topic.STEP,
            f"{'upgrading to' if seen.method is Method.UPGRADE else 'installing'} {chart.name} {chart.version}",
        )
        began_at, cluster_digest = work.cluster.client.now(), work.cluster.catalog.digest
        label = work.begin_operation(seen.history.next_revision)
        work.run.disturbed.add(work.id)
        release = work.commands.apply(
            chart,
            limits,
            self._flags(seen, label),
            replace=seen.method is Method.INSTALL_AGAIN,
            guard_data=is_data_at_stake(seen),
        )
        content = self._observer.content_of(release)
        if chart.has_crds or any(each.ref.kind in (objects.CRD, objects.API_SERVICE) for each in content.documents):
            work.cluster.rediscover()
        work.note_head(last_head(work.storage, work.id))
        if (work.report.status, work.report.revision) != ("deployed", content.revision):
            raise TransientError(f"Helm ended well, but revision {content.revision} is not recorded as deployed.")
        complete(work, seen, content, self._earlier, began_at)
        removal.delete(work, {ref: seen.live[ref] for ref in decision.protection.strays}, "Background")
        return Applied(content, began_at, cluster_digest, bool(seen.history.heads))

    def _flags(self, seen: Observation, label: str) -> list[str]:
        revision = seen.history.next_revision
        flags = [f"--labels={STARTED_LABEL}={label}", *self._clearing.helm_flags]
        if self._keep_from and seen.method is Method.UPGRADE and revision - self._keep_from + 2 > _HELM_KEEPS:
            flags.append(f"--history-max={revision - self._keep_from + 2}")
        return flags
