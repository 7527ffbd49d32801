"""Plan one release without changing it. Each step takes a draft, and returns a better one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reckoner_ng.executor.observe import health
from reckoner_ng.executor.observe.desired import Desired
from reckoner_ng.executor.observe.dry_runs import server_notices, with_hook_warnings
from reckoner_ng.executor.observe.observer import DryRuns
from reckoner_ng.executor.observe.prerequisites import forbidden_pods, missing_needs
from reckoner_ng.executor.observe.up_to_date import find_drift
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.kube import namespaces
from reckoner_ng.model.catalog import domain_of
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic, each_once
from reckoner_ng.model.objects import SECRET
from reckoner_ng.model.report import Action
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.changes import Detail, describe_drift, list_changes, list_hooks
from reckoner_ng.planner.footprints import Footprint, Footprints, footprint_of
from reckoner_ng.planner.plan import ReleasePlan, plan_from_observation, plan_from_sync
from reckoner_ng.planner.sync import SyncState, deploy_anyway
from reckoner_ng.planner.tracing import replaced_pieces
from reckoner_ng.remediation.after_helm import with_faults_after_helm
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.hooks import hooks_that_come_too_early
from reckoner_ng.remediation.observation import Observation


@dataclass(frozen=True, slots=True)
class Draft:
    context: ReleaseContext
    desired: Desired
    plan: ReleasePlan
    sync: SyncState = SyncState(None)
    seen: Observation | None = None  # A release that is in place is not observed any further.
    has_failed: bool = False  # A step has raised an error, so there is nothing for the later ones to build on.

    @property
    def footprint(self) -> Footprint:
        if self.seen is None:
            return Footprint(self.plan.release, tuple(each.ref for each in self.sync.objects))
        return footprint_of(self.seen)


def check_sync(draft: Draft) -> Draft:
    context, desired = draft.context, draft.desired
    if context.options.skips_unchanged:
        sync = context.sync_check(desired).read(context.renderer(desired))
    else:
        sync = deploy_anyway(context.sync_check(desired).read(None))
    plan = context.remarked(plan_from_sync(desired.release, desired.chart, sync))
    if plan.is_skipped and sync.head and (due := context.due_in_place(sync.head)):
        plan = replace(plan, reason=f"it is in place; {due}")
    return replace(draft, plan=plan, sync=sync)


def read_records(draft: Draft) -> Draft:
    return replace(draft, seen=draft.context.observer().records())


def read_records_after_waiting(draft: Draft) -> Draft:
    if draft.plan.action is Action.NONE:
        return draft
    seen, waited_out = draft.context.observer().records_after_waiting(draft.context.budget.timeout)
    return replace(draft, plan=replace(draft.plan, waited_out=waited_out), seen=seen)


def read_hidden_records(draft: Draft) -> Draft:
    """Look for a record that no list shows, with the next revision's name. A run learns of it when Helm fails."""
    context, seen = draft.context, draft.seen
    if seen and seen.history.writable and context.reader.records.exists(context.target.id, seen.history.next_revision):
        return replace(draft, seen=context.observer().records(thorough=True))
    return draft


def render(draft: Draft) -> Draft:
    if draft.seen is None:
        return draft
    draft.context.recorder.say(Topic.STEP, "rendering")
    return replace(draft, seen=draft.context.renderer(draft.desired).add_to(draft.seen))


def decide_release(draft: Draft, footprints: Footprints, *, dry_runs: bool = True, diffs: bool = False) -> Draft:
    """Look at the live objects as they will be when the release starts, and decide."""
    context, seen = draft.context, draft.seen
    earlier = footprints.earlier_changes(context.target.id)
    plan = draft.plan.warned(*earlier.warnings)
    if seen is None:
        return replace(
            draft, plan=plan.warned(*footprints.doubts_about_skipping(context.target.id, draft.desired.chart))
        )
    if diffs:
        context.renderer(draft.desired).mask_stored(seen)
    has_stand_ins = draft.desired.release.values.has_stand_ins
    if seen.render_error and has_stand_ins:
        plan = replace(plan_from_observation(plan, seen), decision=Decision())
        return replace(draft, plan=plan.warned(f"It does not render without those values. {seen.render_error}"))
    if seen.render_error and (why := footprints.excuse_for(seen.render_error, context.target.id, draft.desired.chart)):
        plan = replace(plan_from_observation(plan, seen), decision=Decision())
        return replace(draft, plan=plan.warned(why))
    namespace = context.target.id.namespace
    if not context.options.create_namespaces and namespaces.is_missing(context.reader.cluster, namespace):
        raise ReckonerError(f"Namespace {namespace} does not exist. Create it, or run without --no-create-namespace.")
    when = DryRuns.ALWAYS if dry_runs and not has_stand_ins else DryRuns.NEVER  # The server would judge the stand-ins.
    seen = context.observer().complete(seen, context.renderer(draft.desired), when, earlier)
    plan = plan_from_observation(plan, footprints.with_created_namespaces(seen))
    changes = list_changes(seen, plan.decision, _detail(context, diffs))
    if not diffs and any(each.before for change in changes for each in change.highlights):
        context.renderer(draft.desired).mask_stored(seen)
    return replace(draft, plan=replace(plan, changes=changes, hooks=list_hooks(seen)), seen=seen)


def _detail(context: ReleaseContext, diffs: bool) -> Detail:
    return Detail(highlights=context.options.dry_run, diffs=diffs, context_lines=context.options.context_lines)


def foresee_later_objects(draft: Draft, footprints: Footprints) -> Draft:
    """Name the objects that the chart adds once other releases of the run have brought their CRDs."""
    if not (draft.seen and draft.seen.rendering and draft.desired.chart.uses_capabilities):
        return draft
    apis = footprints.coming_apis(draft.context.target.id)
    domains = draft.desired.visible_domains
    if not any(domains is None or domain_of(api.partition("/")[0]) in domains for api in apis):
        return draft
    renderer = draft.context.renderer(draft.desired)
    try:
        later = {each.ref for each in renderer.render_without_lookup(apis).objects} - draft.seen.wanted_objects.keys()
        if later:  # `lookup` may be why they are missing.
            later -= {each.ref for each in renderer.render_without_lookup().objects}
    except HelmError:
        return draft  # It does not render without `lookup`.
    if not later:
        return draft
    warning = f"Once this run has added its CRDs, the chart also renders {listing(sorted(map(str, later)), 20)}."
    return replace(draft, plan=draft.plan.warned(warning))


def add_drift(draft: Draft, *, diffs: bool = False) -> Draft:
    context = draft.context
    base = draft.seen.history.base if draft.seen else None
    if base is None or not context.options.drift:
        return draft
    drifts, redactor = draft.sync.drifts, context.recorder.redactor
    warnings: tuple[str, ...] = ()
    if not drifts:
        drifts, warnings = find_drift(context.reader.cluster, context.target, base.content, redactor)
    for each in drifts:
        redactor.add_pieces(replaced_pieces(each.live, each.expected, redactor.holds_secret))
    changes = (*draft.plan.changes, *(describe_drift(each, _detail(context, diffs)) for each in drifts))
    return replace(draft, plan=replace(draft.plan.warned(*warnings), changes=changes))


def foresee_faults_after_helm(draft: Draft) -> Draft:
    if draft.seen is None:
        return draft
    return replace(draft, plan=replace(draft.plan, decision=with_faults_after_helm(draft.plan.decision, draft.seen)))


def foresee_objections(draft: Draft) -> Draft:
    """Name the pods that Pod Security forbids, and all else that the API server and Helm will warn of."""
    cluster, seen = draft.context.reader.cluster, draft.seen
    if seen is None:
        return draft
    findings, warnings = forbidden_pods(cluster, seen, draft.desired.release.namespace_settings)
    if not draft.desired.release.values.has_stand_ins:
        seen = with_hook_warnings(cluster, seen)
    notices = server_notices(cluster, seen, [*warnings, *(each.ref for each in findings if each.ref)])
    helms = seen.rendering.notices if seen.rendering else ()
    notices += (each for each in helms if each.text.lower() != "this chart is deprecated")  # The summary marks that.
    return replace(draft, plan=draft.plan.failed(*findings).warned(*warnings.values(), *map(str, each_once(notices))))


def foresee_missing_needs(draft: Draft, neighbours: Sequence[Draft], commands: Sequence[str]) -> Draft:
    """Warn of what its pods will lack. One of its `neighbours` may bring that, and so may a hook's command."""
    if draft.seen is None or draft.desired.release.values.has_stand_ins:
        return draft
    coming = [document for each in neighbours if each.seen for document in each.seen.wanted.documents]
    dropped = [ref for ref in draft.footprint.dropped if ref.kind != SECRET]  # A Secret may be kept with its data.
    warnings = missing_needs(draft.context.reader.cluster, draft.seen, coming, dropped, commands)
    return replace(draft, plan=draft.plan.warned(*warnings, *hooks_that_come_too_early(draft.seen)))


def foresee_same_failure(draft: Draft) -> Draft:
    """Find the faults, such as a crash loop, that deploying the very same thing again does not cure."""
    context, sync = draft.context, draft.sync
    if not sync.has_faulty_object or not context.target.wait:
        return draft
    diagnosed = {each.ref for each in (*draft.plan.decision.findings, *draft.plan.failures)}
    findings = health.find_hopeless(context.reader, context.target, sync.objects, diagnosed)
    return replace(draft, plan=draft.plan.failed(*findings))
