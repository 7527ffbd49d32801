"""What a run would do to one release."""

from dataclasses import replace

from reckoner_ng.executor import checkup, diagnoses, repairs, standing
from reckoner_ng.executor.drift import Drift, find_drift
from reckoner_ng.executor.observer import Observer
from reckoner_ng.executor.standing import Standing
from reckoner_ng.executor.trials import changed_crds, crds_in_folder
from reckoner_ng.executor.uninstall import note_teardown
from reckoner_ng.executor.work import Work
from reckoner_ng.kube import namespaces
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.report import Action, Change, Code
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.changes import describe, list_changes
from reckoner_ng.planner.diff import unified_diff
from reckoner_ng.planner.foresight import Outlook, Prospect
from reckoner_ng.readiness.verdict import Tracked, inventory
from reckoner_ng.remediation.decision import Decision, decide
from reckoner_ng.remediation.liveness import seconds_until_stale
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.remediation.stuck_records import diagnose_record
from reckoner_ng.remediation.teardown import plan_teardown


class Forecast:
    """In two steps, because a release's outlook depends on what the others render."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.prospect = Prospect(work.release)
        self._command = work.run.options.command
        self._observer = Observer(work)
        self._standing = Standing()
        self._seen: Observation | None = None

    def render(self) -> None:
        work = self.work
        if self._command == "status" and isinstance(fault := work.run.charts[work.id], ReckonerError):
            work.warn(f"Only its records and objects were looked at. {fault}")
            self._seen = self._observer.records()
            return
        work.update(chart=work.chart.name, to_version=work.chart.version)
        skips = work.run.options.skips_unchanged
        found = self._standing = standing.assess(
            work, standing.read_inputs(work), self._observer if skips else None, fresh=False
        )
        if skips and not found.reason:
            self.prospect = Prospect(work.release, tuple(each.ref for each in found.objects))
            return
        work.update(
            reason=found.reason if skips or work.report.status != "deployed" else "plot deploys every selected release"
        )
        if self._command == "status" and work.report.status is None:
            work.update(action=Action.INSTALL)
            self._seen = self._observer.records()
            return
        work.say(Topic.STEP, "rendering")
        seen = self._seen = self._observer.rendered(self._records_once_waited_for())
        work.update(
            action=seen.method.action, from_version=seen.history.base and seen.history.base.content.chart_version
        )
        crds = changed_crds(seen) + (
            crds_in_folder(work) if work.chart.has_crds and seen.method is not Method.UPGRADE else []
        )
        dropped = tuple(ref for ref in seen.base_objects if ref not in seen.wanted_objects and seen.rendering)
        self.prospect = Prospect(
            work.release,
            tuple(ref for ref in seen.wanted_objects if ref.name),
            tuple(crds),
            dropped,
            will_change=True,
            is_new=seen.method is not Method.UPGRADE,
        )

    def conclude(self, outlook: Outlook) -> None:
        work, foresight = self.work, outlook.foresight(self.work.id)
        for warning in foresight.warnings:
            work.warn(warning)
        if self._seen is None:
            tests_due = work.release.test and not self._standing.tested
            work.update(
                ok=True, tests_due=tests_due, reason="its tests have not run" if tests_due else "it is in place"
            )
            self._note_what_may_change(outlook)
        elif not self._defers_rendering(self._seen, outlook):
            if not work.run.options.create_namespaces and namespaces.is_missing(work.cluster, work.id.namespace):
                raise ReckonerError(
                    f"Namespace {work.id.namespace} does not exist. Create it, or run without --no-create-namespace."
                )
            seen = self._observer.with_objects(self._seen, dry_runs=self._command != "diff", foresight=foresight)
            decision = decide(seen)
            if self._command == "diff":  # it shows differences, and fails only if it cannot
                decision = replace(decision, findings=decision.findings if seen.render_error else ())
            note_decision(work, seen, decision)
            self._note_drift(seen)
        if self._command == "status":
            checkup.note_health(work, self._installed_objects())
        elif self._command != "diff" and self._standing.has_same_inputs and self._standing.reason:
            checkup.foresee_same_failure(work, self._standing.objects)

    def _installed_objects(self) -> tuple[Tracked, ...] | None:
        if self._seen is None:
            return self._standing.objects
        base = self._seen.history.base
        return inventory(base.content.objects) if base and self.work.report.status != "uninstalled" else None

    def _records_once_waited_for(self) -> Observation:
        """As they will be after the wait, if the operation that is in progress will have gone stale by then."""
        work, seen = self.work, self._observer.records()
        record, wait = diagnose_record(seen), seconds_until_stale(seen)
        if record and record.must_wait and 0 < wait < work.timeout and self._command != "status":
            work.diagnose(diagnoses.of_finding(work, record, resolved=True))
            return self._observer.records(later_by=wait + 1)
        return seen

    def _defers_rendering(self, seen: Observation, outlook: Outlook) -> bool:
        work = self.work
        if not seen.render_error or not (work.chart.uses_lookup or work.chart.uses_capabilities):
            return False
        earlier = [
            each for each in outlook.changes_before(work.id) if each.crds or (work.chart.uses_lookup and each.is_new)
        ]
        if earlier:
            names = listing(each.release.id for each in earlier)
            work.warn(
                f"It is checked at deploy time: the chart looks at the cluster, and does not render before "
                f"{names} is there. {seen.render_error}"
            )
            work.update(ok=True)
        return bool(earlier)

    def _note_what_may_change(self, outlook: Outlook) -> None:
        work = self.work
        if work.chart.uses_capabilities and (
            earlier := [each for each in outlook.changes_before(work.id) if each.crds]
        ):
            names = listing(each.release.id for each in earlier)
            work.warn(
                f"It is checked again at deploy time: the chart may render differently once {names} has changed CRDs."
            )

    def _note_drift(self, seen: Observation) -> None:
        work, base = self.work, seen.history.base
        if work.run.options.drift and base:
            drifts = self._standing.drifts or find_drift(work, base.content)
            work.update(changes=(*work.report.changes, *(self._as_change(each) for each in drifts)))
            work.update(ok=work.report.ok and not (drifts and self._command == "status"))

    def _as_change(self, drift: Drift) -> Change:
        return replace(describe(drift.ref, "drift"), diff=unified_diff(*drift) if self._command == "diff" else "")


def note_decision(work: Work, seen: Observation, decision: Decision) -> None:
    command = work.run.options.command
    goes_ahead = not decision.obstacles and not any(
        each.code is Code.OPERATION_IN_PROGRESS for each in decision.findings
    )
    for finding in decision.findings:
        work.diagnose(diagnoses.of_finding(work, finding, resolved=goes_ahead and command != "status"))
    for warning in decision.warnings:
        work.warn(warning)
    changes = []
    for change, before, after in list_changes(seen, decision):
        document = before or after
        shows_diff = command == "diff" and document is not None
        diff = (
            unified_diff(document.ref, before.body if before else None, after.body if after else None)
            if document and shows_diff
            else ""
        )
        changes.append(replace(change, diff=diff))
    work.update(
        ok=goes_ahead,
        repairs=() if command == "status" else tuple(repairs.describe(*each) for each in decision.repairs),
        changes=tuple(changes),
        kept=tuple(map(str, decision.protection.kept)),
    )
    if seen.method is Method.REINSTALL and goes_ahead:
        note_teardown(work, seen, plan_teardown(seen, purge=True))
