"""Get a release installed or upgraded by Helm, whatever stands in the way."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from reckoner_ng.executor.actions import delete, records
from reckoner_ng.executor.actions.crds import announce_crds, apply_crds
from reckoner_ng.executor.actions.helm_operation import Applied, helm_operation, without_futile_wait
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.observe.crds import has_crds_to_manage, summary_of_crds
from reckoner_ng.executor.observe.dry_runs import server_notices
from reckoner_ng.executor.observe.prerequisites import forbidden_pods
from reckoner_ng.executor.observe.renderer import Renderer
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.dependencies import Dependencies
from reckoner_ng.executor.release.inspection import Inspection
from reckoner_ng.executor.release.repair_loop import RepairLoop
from reckoner_ng.helm.commands import HelmError, Limits, Verb
from reckoner_ng.helm.secret_args import secret_labels
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.model.records import Content, RecordHead
from reckoner_ng.model.secret_places import labels_for_manifest, secrets_in_patches
from reckoner_ng.planner.fingerprint import Inputs
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.remediation.crds.rules import due_crds
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.faults.stuck_records import diagnose_record
from reckoner_ng.remediation.helm_calls import (
    HelmCall,
    explains,
    helm_call,
    is_as_finished,
    is_worth_another_try,
    unexplained,
)
from reckoner_ng.remediation.observation import Method, Observation

_VERBS = {Method.UPGRADE: Verb.UPGRADE, Method.INSTALL_AGAIN: Verb.REPLACE}


class Made(NamedTuple):
    applied: Applied
    inputs: Inputs  # The revision was made from these.
    has_retired_pods: bool  # A repair has left old pods to serve until their successors are ready.


class Apply:
    """Clear the way and run Helm, and again if a look explains Helm's failure by a fault that can be repaired."""

    def __init__(
        self,
        context: ReleaseContext,
        writer: Writer,
        renderer: Renderer,
        plan: ReleasePlan,
        keep: RecordHead | None,
        dependencies: Dependencies,
    ) -> None:
        self._context = context
        self._writer = writer
        self._renderer = renderer
        self._keep = keep  # This revision must stay in the history.
        self._await_dependencies = partial(dependencies.await_ready, context)
        self._observer = context.observer(writer)
        self._inspection = Inspection(context, self._observer, renderer, plan)
        self._loop = RepairLoop(writer, self._observer, renderer.forget)
        self._failure = ""  # Helm last failed with these words.
        self._evidence: tuple[str, ...] = ()
        self._is_explained = True
        self._written_crds: set[ObjectRef] = set()

    def run(self) -> Made:
        while True:
            try:
                if made := self._loop.run(self._look, self._act):
                    return made
            except HelmError as error:
                self._failure, self._evidence, self._is_explained = str(error), error.evidence, False
                self._renderer.forget()

    def _look(self) -> tuple[Observation, Decision]:
        seen, plan = self._inspection.look(self._failure, has_had_history=self._loop.has_seen_history)
        if (record := diagnose_record(seen)) and record.wait:
            self._is_explained = True
        if not self._loop.has_acted:  # The report names the action that the run set out with.
            self._writer.recorder.planned(plan)
        self._is_explained |= len(self._writer.lock.revisions) == 1 and is_worth_another_try(self._failure, seen)
        if not (self._is_explained or explains(self._failure, filter(self._loop.is_new, plan.decision.findings))):
            raise ReleaseError(unexplained(self._failure, self._evidence, seen))
        self._is_explained = True
        if seen.trials:
            self._refuse_forbidden_pods(seen)
        self._writer.recorder.pass_on(server_notices(self._writer.cluster, seen))
        return seen, plan.decision

    def _refuse_forbidden_pods(self, seen: Observation) -> None:
        findings, _ = forbidden_pods(self._writer.cluster, seen, self._renderer.desired.release.namespace_settings)
        if findings:
            raise ReleaseError(*findings)

    def _act(self, seen: Observation, decision: Decision) -> Made | None:
        """Run Helm. Return None if CRDs had to be written first, after which the release needs another look."""
        writer, loop, desired = self._writer, self._loop, self._renderer.desired
        validates = self._inspection.needs_validation_by_helm(seen)
        if self._write_crds(seen):
            return None
        inputs = self._renderer.inputs()
        manages_crds = has_crds_to_manage(desired.release, desired.chart)
        limit = self._renderer.helm.history_limit
        call = helm_call(seen, desired.chart, self._keep, limit, manages_crds=manages_crds, validates=validates)
        applied = helm_operation(
            writer,
            seen,
            decision,
            partial(self._run_helm, seen, call, inputs),
            earlier=loop.earlier_objects,
            last_check=self._await_dependencies,
            drift=self._context.options.drift,
        )
        if desired.chart.has_crds:
            inputs = replace(inputs, crds=summary_of_crds(desired.release, desired.chart, writer.cluster.rediscover()))
        refs = (each.ref for each in applied.content.objects)
        may_have_retired = loop.has_repaired or (loop.has_seen_history and not is_as_finished(seen))
        return Made(
            applied, inputs, may_have_retired and bool(delete.find_retired(writer.cluster, writer.release.id, refs))
        )

    def _write_crds(self, seen: Observation) -> bool:
        due = [each for each in due_crds(seen) if each.ref not in self._written_crds]
        if due:
            self._await_dependencies()
            records.void_mark(self._writer, seen.history.last)
            written = apply_crds(self._writer, due)
            announce_crds(self._writer, due)
            self._written_crds.update(each.ref for each in due)
            self._loop.note_change()
            self._renderer.note_crds_written(written)
            self._observer.note_crds_written(seen)
        elif seen.may_render_later:
            raise TransientError("The chart's CRDs were created, and are missing again.")
        return bool(due)

    def _run_helm(
        self, seen: Observation, call: HelmCall, inputs: Inputs, labels: Mapping[str, str], limits: Limits
    ) -> Content:
        writer, chart = self._writer, self._renderer.desired.chart
        doing = "upgrading to" if call.method is Method.UPGRADE else "installing"
        writer.recorder.say(Topic.STEP, f"{doing} {chart.name} {chart.version}")
        inherited = seen.history.last.head.labels if seen.history.last and call.method is Method.UPGRADE else {}
        values, reuses_values = self._renderer.desired.release.values, self._renderer.helm.reuses_values
        labels = {**labels, **secret_labels(values, inherited, reuses_values=reuses_values)}
        labels |= labels_for_manifest(seen.wanted.documents, secrets_in_patches(self._renderer.desired.release))
        flags = [*(f"--labels={name}={value}" for name, value in labels.items()), *self._loop.helm_flags, *call.flags]
        helm = without_futile_wait(writer, self._renderer.helm, seen).keeping_history(call.history)
        checked = seen.wanted.values if seen.rendering and not inputs.is_complete else None
        helm = replace(helm, pins=seen.pins, checked_values=checked)
        verb = _VERBS.get(call.method, Verb.INSTALL)
        return self._renderer.content_of(helm.apply(chart, limits, verb, flags, guard_data=call.guards_data))
