"""Choose how closely, and when, to look at a release before Helm deploys it."""

import contextlib
import time
from dataclasses import dataclass

from reckoner_ng.executor.observe.crds import has_crds_to_manage, served_crds
from reckoner_ng.executor.observe.dry_runs import is_left_to_server, refuse_dropped_fields
from reckoner_ng.executor.observe.observer import DryRuns, Observer
from reckoner_ng.executor.observe.renderer import Renderer
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.helm import arguments
from reckoner_ng.helm.commands import ATOMIC_FLAGS, HelmError
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.secret_places import secrets_in_patches
from reckoner_ng.planner.plan import ReleasePlan, plan_from_observation
from reckoner_ng.remediation.faults.stuck_records import diagnose_record
from reckoner_ng.remediation.messages import is_failed_update
from reckoner_ng.remediation.observation import Observation

_FRESH = 10  # An observation may wait for so many seconds.


@dataclass(frozen=True, slots=True)
class Inspection:
    context: ReleaseContext
    observer: Observer
    renderer: Renderer
    plan: ReleasePlan

    def look(self, failure: str, *, has_had_history: bool) -> tuple[Observation, ReleasePlan]:
        """Observe and decide. `failure` has the words with which Helm last failed, if it has."""
        if self.context.budget.is_early and (observed := self._look_early()):
            return observed
        return self._look(failure, is_first=not (failure or has_had_history))

    def _look(self, failure: str, *, is_first: bool) -> tuple[Observation, ReleasePlan]:
        seen = self.observer.records()
        record = diagnose_record(seen)
        if not (record and record.wait) and (not is_first or self._needs_inspection(seen)):
            seen = self.observer.inspect(self.renderer, self._dry_runs(failure), begun=seen)
        return seen, plan_from_observation(self.plan, seen, hooks_have_run=bool(failure))

    def _look_early(self) -> tuple[Observation, ReleasePlan] | None:
        """Observe, and await the release's turn. The result counts only if it is recent, with no fault and no move."""
        observed, inputs = None, self.renderer.inputs()
        with contextlib.suppress(ReckonerError):
            observed = self._look("", is_first=True)
        observed_at = time.monotonic()
        self.context.budget.await_turn()
        if self.renderer.inputs() != inputs:
            self.renderer.forget()
            return None
        if observed is None or time.monotonic() - observed_at > _FRESH:
            return None
        seen, plan = observed
        return observed if seen.rendering and not (plan.decision.findings or seen.arriving or seen.leaving) else None

    def _needs_inspection(self, seen: Observation) -> bool:
        """Spare a first install, which has nothing to break: Helm refuses before it writes what we would find."""
        release, chart = self.renderer.desired.release, self.renderer.desired.chart
        return bool(
            seen.history.heads
            or seen.history.damaged
            or chart.has_hooks
            or secrets_in_patches(release)  # The rendering tells the record's labels where they stand.
            or arguments.is_on(self.renderer.helm_args, *ATOMIC_FLAGS, "--take-ownership")
            or self.context.reader.lists.has_backups(release.id)  # It will find its data again.
            or (has_crds_to_manage(release, chart) and self._is_helm_unfit_for_crds(seen))
        )

    def _is_helm_unfit_for_crds(self, seen: Observation) -> bool:
        """Tell whether a CRD of `crds/` is live, or is used by the chart itself.

        Helm 3 would leave a live one as it is, and Helm 4 would overwrite it, whoever owns it. Helm 4.2 may also use a
        new one before it is served.
        """
        if served_crds(self.renderer.desired.chart, seen.catalog):
            return True
        with contextlib.suppress(HelmError):  # It may render once Helm has created them.
            return not seen.catalog.serves_all(self.renderer.render_to_deploy(None).content.objects)
        return False

    def _dry_runs(self, failure: str) -> DryRuns:
        if failure:
            return DryRuns.AFTER_FAILED_UPDATE if is_failed_update(failure) else DryRuns.ALWAYS
        return DryRuns.ALWAYS if self.context.target.preflight else DryRuns.BEFORE_REPAIRS

    def needs_validation_by_helm(self, seen: Observation) -> bool:
        """Tell it from a rendering, which for a first install costs less than the validation that it can save."""
        if not (seen.rendering or seen.render_error):
            may_have_grown = self.renderer.desired.release.depends_on  # An operator may add APIs once it runs.
            catalog = self.context.reader.cluster.rediscover() if may_have_grown else seen.catalog
            if self.renderer.desired.is_plain(catalog):
                return False
        try:
            rendering = seen.rendering or (None if seen.render_error else self.renderer.render_to_deploy(None))
        except HelmError:
            return True  # The install will say why.
        if rendering and not seen.rendering and self.context.target.preflight:
            refuse_dropped_fields(self.context.reader.cluster, seen, rendering.content)
        return rendering is None or not is_left_to_server(self.context.reader, rendering.content.objects)
