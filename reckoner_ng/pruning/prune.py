"""List the releases that have left the course, and uninstall them under `--prune`."""

import contextlib
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reckoner_ng.charts.contents import names_of_stored_crds
from reckoner_ng.executor.actions.writer import Bookkeeper
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.context.progress import Progress
from reckoner_ng.executor.observe.neighbours import find_workloads
from reckoner_ng.executor.observe.views import with_listed_heads
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.destroy import destroy, plan_destroy
from reckoner_ng.executor.release.plan import Draft
from reckoner_ng.executor.run.each import change_each, plan_each
from reckoner_ng.executor.run.execute import ReportBuilder
from reckoner_ng.executor.run.prepared import CourseCommandLine, CourseRun, PreparedRun, Run
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.helm.storage import read_history
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import CancelledError, ReckonerError
from reckoner_ng.model.records import Content, DamagedRecordError, RecordHead
from reckoner_ng.model.report import ReleaseReport
from reckoner_ng.planner.plan import ReleasePlan, make_plan
from reckoner_ng.planner.results import ReleaseResult, expected_result
from reckoner_ng.pruning import search
from reckoner_ng.pruning.labels import CourseLabels, Leavers
from reckoner_ng.pruning.membership import Membership
from reckoner_ng.pruning.orphans import HAS_LEFT, as_targets, data_warning, is_installed
from reckoner_ng.pruning.references import Reliance, claims_in_use, left_by_renaming, still_in_use
from reckoner_ng.remediation.data.in_use import NEEDED_KINDS
from reckoner_ng.remediation.findings import Finding


def refuse_if_unsafe(run: CourseRun) -> None:
    if not run.options.prune:
        return
    path = run.course.path
    if not run.options.selection.is_whole:
        raise ReckonerError("--prune is about the whole course. Use -a, or remove one release with `destroy -o NAME`.")
    if not run.course.name:
        raise ReckonerError(
            f'{path}: --prune knows the course\'s releases by its "name", and it has none. Add one at the top, and '
            "run `update -a` once before you take a release out of the file."
        )
    if not run.selected:
        raise ReckonerError(
            f"{path}: the course has no enabled release, so --prune would uninstall all that it has deployed. "
            "If you mean that, name the releases with `destroy -o`."
        )
    if run.runtime.env.get("HELM_DRIVER") == "sql":
        raise ReckonerError(f"--prune cannot work, because {search.NEEDS_LABELS}. Use `helm uninstall`.")


def course_labels(run: CourseRun) -> CourseLabels:
    """Return the keeper of the course's labels, which go on naming a former context while an orphan is left there."""
    membership = Membership.of_course(run.course)
    return CourseLabels(replace(membership, contexts=membership.contexts | search.unfinished_contexts(run)))


class Pruning(NamedTuple):
    """The uninstalling of a course's orphans, under --prune."""

    run: Run
    progress: Progress
    leavers: Leavers
    plans: Mapping[ReleaseId, ReleasePlan]  # A dry run has these, from before anything is deployed.
    stopped: Mapping[ReleaseId, ReleaseError]  # These new releases would replace an orphan, and lack its data.


def list_orphans(run: CourseRun, report: ReportBuilder) -> Pruning | None:
    """Put the orphans into the report. With --prune, they also become its last releases."""
    heads = _search(run) if run.course.name and run.options.selection.is_whole else {}
    if not heads:
        return None
    teardown = run.teardown(heads, as_targets(run.course, heads))
    leavers = Leavers(Membership.of_course(run.course), heads)
    installs = _installs(run) if isinstance(run, PreparedRun) else {}
    plans = plan_each(teardown, _plan_from_lists, [leavers]) if run.options.dry_run or installs else {}
    listed: dict[ReleaseId, ReleaseReport] = {}
    for release in teardown.graph:
        plan = plans.get(release) or ReleasePlan(teardown.targets[release])
        warnings = tuple(filter(None, [data_warning(plan, installs)]))
        plan = ReleasePlan(plan.release, heads[release], chart=plan.chart, from_version=plan.from_version)
        listed[release] = teardown.describe(ReleaseResult(plan, ok=True, reason=HAS_LEFT, warnings=warnings))
    report.note(orphans=tuple(listed.values()))

    def describe(result: ReleaseResult) -> ReleaseReport:
        earlier = listed[result.plan.release.id].warnings
        return teardown.describe(replace(result, warnings=(*earlier, *result.warnings)))

    if not run.options.prune:
        return None
    pruning = replace(teardown, describe=describe)
    stopped = _renamed_without_data(run, plans, installs) if isinstance(run, PreparedRun) else {}
    return Pruning(pruning, report.follow(pruning, too=True), leavers, plans, stopped)


def plan_pruning(
    run: PreparedRun, pruning: Pruning, drafts: Iterable[Draft], blocked_by: ReleaseId | None
) -> tuple[ReleasePlan, ...]:
    """Plan the uninstalls. `drafts` tell what the course's releases will consist of by then."""
    coming = {each.plan.release.id: each.seen.wanted for each in drafts if each.seen and each.seen.rendering}
    plans = dict(pruning.plans or plan_each(pruning.run, _plan_from_lists, [pruning.leavers]))
    for orphan, finding in _in_use(run, pruning.run, plans, coming).items():
        plans[orphan] = plans[orphan].failed(finding)
    ordered = make_plan(pruning.run.graph, plans.values()).releases
    pruned = tuple(replace(each, blocked_by=blocked_by) if blocked_by else each for each in ordered)
    for plan in pruned:
        pruning.progress.add(expected_result(plan))
    return pruned


def prune(run: PreparedRun, pruning: Pruning, books: Sequence[Bookkeeper]) -> None:
    """Uninstall the orphans that no remaining release uses."""
    for connection in run.by_connection():
        connection.reader.lists.forget()
    plans = plan_each(pruning.run, _plan_from_lists, [pruning.leavers])
    in_use = {orphan: ReleaseError(finding) for orphan, finding in _in_use(run, pruning.run, plans, {}).items()}

    def with_its_plan(context: ReleaseContext, result: ReleaseResult) -> ReleaseResult:
        return replace(result, plan=plans[context.target.id]) if context.target.id in in_use else result

    books = [pruning.leavers, *books]
    change_each(pruning.run, pruning.progress, destroy, books, after_failure=with_its_plan, known_faults=in_use)


def _plan_from_lists(context: ReleaseContext) -> ReleasePlan:
    return plan_destroy(replace(context, reader=with_listed_heads(context.reader, context.target.id)))


def _search(run: CourseRun) -> dict[ReleaseId, RecordHead]:
    """Find the orphans. Without --prune the search only informs, and its failure is a warning."""
    try:
        return search.search(run)
    except ReckonerError as error:
        if run.options.prune or isinstance(error, CancelledError):
            raise
        run.events.warn(f"The search for releases that have left the course failed. {error}")
        return {}


def _installs(run: PreparedRun) -> dict[str, list[ReleaseId]]:
    """Return the releases that are new, by the names of their charts."""
    installs: dict[str, list[ReleaseId]] = {}
    for release, chart in run.charts.items():
        with contextlib.suppress(ForbiddenError):  # The release itself will say so.
            head = run.reader(release).lists.head(release)
            if isinstance(chart, Chart) and (head is None or not is_installed(head)):
                installs.setdefault(chart.name, []).append(release)
    return installs


def _renamed_without_data(
    run: PreparedRun, plans: Mapping[ReleaseId, ReleasePlan], installs: Mapping[str, Sequence[ReleaseId]]
) -> dict[ReleaseId, ReleaseError]:
    """Find the new releases of an orphan's chart, unless one of them takes its claims or allows the loss."""

    @functools.cache
    def rendering(release: ReleaseId) -> Content | None:
        with contextlib.suppress(HelmError):  # It may need what an earlier release makes.
            return run.context_of(release).renderer(run.desired[release]).render(None).content
        return None

    stopped: dict[ReleaseId, ReleaseError] = {}
    for orphan, plan in plans.items():
        claims = claims_in_use(plan.decision.teardown)
        heirs = [
            each for each in installs.get(plan.chart, ()) if claims and run.connection(each) is run.connection(orphan)
        ]
        if not any(run.targets[each].allow_data_loss for each in heirs):
            found = {each: left_by_renaming(orphan, claims, rendering(each)) for each in heirs}
            if None not in found.values():
                stopped |= {release: ReleaseError(finding) for release, finding in found.items() if finding}
    return stopped


def _in_use(
    run: PreparedRun,
    teardown: Run,
    plans: Mapping[ReleaseId, ReleasePlan],
    coming: Mapping[ReleaseId, Content],
) -> dict[ReleaseId, Finding]:
    findings = {}
    command_line = CourseCommandLine("destroy", run.course, run.options.overrides, tuple(teardown.targets))
    for connection, leaving in teardown.by_connection().items():
        staying = [each for each in run.targets if leaving and run.clusters.get(each.context) is connection]
        cluster = connection.reader.cluster
        needs = Reliance(cluster.catalog)
        contents = cluster.each(lambda each: coming.get(each) or _installed(run, each), staying)
        for release, content in zip(staying, contents, strict=True):
            needs.add(run.targets[release], content.lasting_documents if content else None)
        going = (each.ref for orphan in leaving for each in plans[orphan].decision.teardown.deleted)
        namespaces = {ref.namespace for ref in going if ref.kind in NEEDED_KINDS and ref.namespace}
        needs.add_strangers(find_workloads(cluster, namespaces)[0], [*staying, *leaving])
        for orphan in leaving:
            if users := needs.users_of(
                plans[orphan].decision.teardown, functools.partial(_own_crds, run, teardown, orphan)
            ):
                findings[orphan] = still_in_use(users, command_line.for_only(orphan))
    return findings


def _own_crds(run: PreparedRun, teardown: Run, orphan: ReleaseId) -> list[str]:
    """Name the CRDs in an orphan's `crds/`, unless a release that stays has them too, as after a rename."""
    reader = teardown.reader(orphan)
    charts = (chart for each, chart in run.charts.items() if run.connection(each) is teardown.connection(orphan))
    shared = {name for chart in charts if isinstance(chart, Chart) for name in chart.crd_names}
    with contextlib.suppress(DamagedRecordError):
        if head := reader.lists.head(orphan):
            stored = reader.records.payload(orphan, head.revision).get("chart") or {}
            return [name for name in names_of_stored_crds(stored) if name not in shared]
    return []


def _installed(run: CourseRun, release: ReleaseId) -> Content | None:
    """Return what a release has deployed, or None if this user may not read it. A disabled one may still be running."""
    if "$" in str(release):
        return Content(0)
    try:
        base = read_history(with_listed_heads(run.reader(release), release).records, release).base
    except ForbiddenError:
        return None
    return base.content if base and is_installed(base.head) else Content(0)
