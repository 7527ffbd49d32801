"""Try `values_from`, `patches` and renderings before the first release is changed.

A fault counts unless the run itself may cure it. The earlier releases are looked at only once there is a fault.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from reckoner_ng.charts.contents import crd_files
from reckoner_ng.executor.observe.crds import documents_in
from reckoner_ng.executor.observe.desired import Desired
from reckoner_ng.executor.observe.renderer import Renderer
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.plan import Draft, check_sync, read_records
from reckoner_ng.executor.run.planning import earlier_releases, new_draft, refine_with_values
from reckoner_ng.executor.run.prepared import PreparedRun
from reckoner_ng.helm.commands import HelmError, PostRendererError
from reckoner_ng.helm.patches.post_renderer import read_patches
from reckoner_ng.model.course import Release, ReleaseId
from reckoner_ng.model.errors import CancelledError, ReckonerError, TransientError
from reckoner_ng.model.objects import API_SERVICE, CRD, Document, dig
from reckoner_ng.model.report import Action
from reckoner_ng.planner.sync import is_made_from
from reckoner_ng.planner.values_from import ref_of
from reckoner_ng.remediation.messages import is_fault_of_chart


class _Suspect(NamedTuple):
    context: ReleaseContext
    desired: Desired
    error: ReckonerError
    earlier: Mapping[ReleaseId, bool]  # It says whether each is a dependency.


def foreseen_faults(run: PreparedRun) -> dict[ReleaseId, ReckonerError]:
    concerned = [release for release in run.selected if release.patches or release.values.sources]
    with ThreadPoolExecutor(run.course.concurrency) as pool:
        suspects = [each for each in pool.map(partial(_try, run), concerned) if each]
    # A first install often waits for a dependency's Secret, and that much can be told with no rendering.
    changing = _changing(run, [each for each in suspects if _reads_the_cluster(each.desired)], renders=False)
    suspects = [each for each in suspects if not (_reads_the_cluster(each.desired) and _follows(each, changing))]
    changing = _changing(run, suspects, renders=True)
    return {each.context.target.id: each.error for each in suspects if not _may_be_cured(each, changing)}


def rendering_faults(run: PreparedRun, *, cluster_may_change: bool) -> dict[ReleaseId, ReckonerError]:
    """Render the releases that are due, and return the faults that nothing before a release's turn can cure."""

    def fault_of(release: Release) -> ReckonerError | None:
        draft, earlier = new_draft(run, release.id), earlier_releases(run, release.id)
        context, desired = draft.context, draft.desired
        hooks = [run.course.hooks.pre_install, release.hooks.pre_install]
        for each in (run.targets[each].hooks for each in earlier):
            hooks += (each.pre_install, each.post_install, each.post_ready)
        if release.values.sources or (context.options.run_hooks and any(hooks)):
            return None  # A hook may change the chart or its values.
        if desired.chart.looks_at_cluster and (cluster_may_change or crd_files(desired.chart)):
            return None
        try:
            if check_sync(draft).plan.action is Action.NONE:
                return None
            seen = context.observer().records()
            unpatched = replace(desired, release=replace(release, patches=()))
            _renderer_of(context, unpatched).render(seen.predecessor)
        except CancelledError:
            raise
        except ReckonerError as error:
            if not (isinstance(error, HelmError) and is_fault_of_chart(str(error))):
                return None  # It is met, retried and explained when the release's turn comes.
            changing = _changing(run, [_Suspect(context, desired, error, earlier)], renders=False)
            if not (changing and desired.chart.looks_at_cluster):
                return ReckonerError(f"The chart does not render: {error}")
        return None

    with ThreadPoolExecutor(run.course.concurrency) as pool:
        faults = zip(run.selected, pool.map(fault_of, run.selected), strict=True)
        return {release.id: fault for release, fault in faults if fault}


def _try(run: PreparedRun, release: Release) -> _Suspect | None:
    draft = new_draft(run, release.id)
    try:
        draft = replace(draft, desired=draft.context.with_cluster_values(draft.desired))
        _try_patches(draft.context, draft.desired)
    except CancelledError:
        raise
    except TransientError:
        return None
    except ReckonerError as error:
        return _Suspect(draft.context, draft.desired, error, earlier_releases(run, release.id))
    return None


def _try_patches(context: ReleaseContext, desired: Desired) -> None:
    release = desired.release
    if not release.patches or (release.hooks.pre_install and context.options.run_hooks):
        return  # Its hook may change the chart, or what that looks at.
    try:
        head = context.reader.lists.head(release.id)
        if head and is_made_from(head, desired.inputs(context.reader.cluster.catalog)):
            return
        seen = context.observer().records()
        _renderer_of(context, desired).render(seen.predecessor)
    except (CancelledError, PostRendererError):
        raise
    except ReckonerError:
        pass  # Every other fault is met, retried and explained when the release's turn comes.


def _changing(run: PreparedRun, suspects: Sequence[_Suspect], *, renders: bool) -> dict[ReleaseId, Draft]:
    """Plan the releases that go before the suspects, and return those that will be deployed."""
    wanted = {release for each in suspects for release in each.earlier}
    if not wanted:
        return {}
    drafts = [new_draft(run, release) for release in run.graph if release in wanted]
    drafts = refine_with_values(run, drafts, check_sync, *([_render] if renders else []))
    return {each.plan.release.id: each for each in drafts if each.plan.action is not Action.NONE or each.has_failed}


def _render(draft: Draft) -> Draft:
    seen = None if draft.plan.action is Action.NONE else read_records(draft).seen
    return replace(draft, seen=seen and draft.context.renderer(draft.desired).add_to(seen))


def _reads_the_cluster(desired: Desired) -> bool:
    return bool(desired.release.values.sources) or desired.chart.uses_lookup


def _follows(suspect: _Suspect, changing: Mapping[ReleaseId, Draft]) -> bool:
    """Tell whether a dependency changes first. It may make any object, through an operator or a Job."""
    return any(is_dependency and each in changing for each, is_dependency in suspect.earlier.items())


def _may_be_cured(suspect: _Suspect, changing: Mapping[ReleaseId, Draft]) -> bool:
    context, desired = suspect.context, suspect.desired
    earlier = [changing[each] for each in suspect.earlier if each in changing]
    asks_for_apis = isinstance(suspect.error, PostRendererError) and desired.chart.uses_capabilities
    if (asks_for_apis or _reads_the_cluster(desired)) and any(map(_is_unforeseeable, earlier)):
        return True
    documents = [each for draft in earlier if draft.seen for each in draft.seen.wanted.documents]
    refs = {each.ref for each in documents}
    if any(ref_of(source) in refs for source in desired.release.values.sources):
        return True
    if not asks_for_apis:
        return False
    crds = [each for draft in earlier for each in draft.footprint.crds]
    crds += documents_in(crd_files(desired.chart), desired.release.id.namespace, context.reader.cluster.catalog)
    apis = set(_apis_of(crds))
    if any(ref.kind == API_SERVICE for ref in refs) or (_follows(suspect, changing) and _has_new_kind(suspect, apis)):
        return True
    return bool(apis) and not _fails_with(context, desired, apis)


def _is_unforeseeable(draft: Draft) -> bool:
    hooks = draft.desired.release.hooks
    has_hooks = draft.context.options.run_hooks and any((hooks.pre_install, hooks.post_install, hooks.post_ready))
    return has_hooks or draft.seen is None or draft.seen.rendering is None


def _apis_of(documents: Iterable[Document]) -> Iterator[str]:
    """Yield what the CRDs among them will add to .Capabilities."""
    for spec in (dig(each.body, "spec") for each in documents if each.ref.kind == CRD):
        for version in dig(spec, "versions", default=[]):
            name = f"{dig(spec, 'group')}/{dig(version, 'name')}"
            yield from (name, f"{name}/{dig(spec, 'names', 'kind')}")


def _has_new_kind(suspect: _Suspect, apis: Iterable[str]) -> bool:
    """Tell whether a patch is for a kind that nobody defines. An operator may do so once it runs."""
    known = {each.rpartition("/")[2] for each in (*suspect.context.reader.cluster.catalog.api_versions, *apis)}
    return any(
        patch.target["kind"] not in known for patch in read_patches(suspect.desired.release) if "kind" in patch.target
    )


def _fails_with(context: ReleaseContext, desired: Desired, apis: Iterable[str]) -> bool:
    """Tell whether the patches fail with these APIs too. Only `helm template` can be told of such."""
    catalog = context.reader.cluster.catalog
    served = sorted({*catalog.api_versions, *apis})
    words = [f"--kube-version={catalog.version}", *(f"--api-versions={each}" for each in served)]
    words += ["--is-upgrade"] if context.reader.lists.head(desired.release.id) else []
    try:
        if not context.helm.reuses_values:
            _renderer_of(context, desired, *words).helm.template(desired.chart)
    except HelmError as error:
        return isinstance(error, PostRendererError)
    return False


def _renderer_of(context: ReleaseContext, desired: Desired, *more_args: str) -> Renderer:
    """Return a renderer without the user's own post-renderer, since we cannot tell what that needs."""
    words = [word for word in context.helm.user_args if not word.startswith("--post-renderer")]
    return context.renderer(replace(desired, release=replace(desired.release, helm_args=(*words, *more_args))))
