"""`doctor` examines the releases that a cluster has, whoever deployed them. It only gets and lists."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from reckoner_ng.executor.context.scoped import ScopedRequest, ScopedRun
from reckoner_ng.executor.release.examine import diagnose
from reckoner_ng.executor.release.plan import Draft
from reckoner_ng.executor.whole_run import named
from reckoner_ng.executor.whole_run.for_each import new_drafts, refine_each
from reckoner_ng.executor.whole_run.named import Named, ScopedResults, Settings
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import as_failure
from reckoner_ng.model.report import ReleaseReport, Report
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.results import ReleaseResult, present_result


def doctor(settings: Settings, request: ScopedRequest) -> Report:
    return named.execute_for_names(request, "doctor", settings, partial(_examine_all, settings))


def _examine_all(settings: Settings, scoped: ScopedRun, names: Sequence[Named], report: Report) -> Report:
    releases = named.releases_of(scoped)
    matches = {each: named.matching(scoped, releases, each) for each in names}
    errors = tuple(named.absence(releases, each) for each, found in matches.items() if not found)
    if not names and not releases:
        scoped.request.events.warn(_nothing_found(scoped))
    chosen = [each for found in matches.values() for each in found] if names else releases
    run = named.open_run(scoped, chosen, settings)
    results = ScopedResults(run, scoped, settings)
    diagnosed: dict[ReleaseId, ReleaseResult] = {}

    def examine(draft: Draft) -> Draft:
        release = draft.plan.release.id
        try:
            diagnosed[release] = diagnose(draft.context, scoped.releases.get(release, ()), results.commands)
        except Exception as error:  # Whatever one release holds, it must not hide the others.
            raise as_failure(error) from None
        return draft

    for draft in refine_each(run, new_drafts(run), examine):
        if draft.has_failed:
            head = next(reversed(scoped.releases.get(draft.plan.release.id, ())), None)
            diagnosed[draft.plan.release.id] = present_result(replace(draft.plan, head=head))
    reports = sorted(map(results.report_of, diagnosed.values()), key=_sickest_first)
    return replace(report, releases=tuple(reports), errors=errors)


def _sickest_first(release: ReleaseReport) -> tuple[bool, bool, bool, ReleaseId]:
    return release.ok, not release.diagnoses, not release.warnings, release.id


def _nothing_found(scoped: ScopedRun) -> str:
    if scoped.request.scope.all_namespaces:
        return "There is no Helm release in any namespace. Check --context and HELM_DRIVER."
    return f"There is no Helm release in namespace {listing(scoped.namespaces)}. Name another with -n, or give -A."
