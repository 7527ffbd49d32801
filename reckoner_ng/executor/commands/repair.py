"""`repair` makes stuck releases deployable again, without their charts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from reckoner_ng.executor.context.scoped import ScopedRequest, ScopedRun
from reckoner_ng.executor.release import repair as one_release
from reckoner_ng.executor.whole_run import named
from reckoner_ng.executor.whole_run.for_each import announce_clusters, change_each, new_drafts, refine_each
from reckoner_ng.executor.whole_run.named import Named, ScopedResults, Settings
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Report
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.results import expected_result


def repair(settings: Settings, request: ScopedRequest) -> Report:
    return named.execute_for_names(request, "repair", settings, partial(_repair_all, settings))


def _repair_all(settings: Settings, scoped: ScopedRun, names: Sequence[Named], report: Report) -> Report:
    releases = named.releases_of(scoped)
    if names:
        releases = [release for each in names for release in _the_release(scoped, releases, each)]
    if settings.rollback and not settings.dry_run:
        scoped.helm.check_version()
    run = named.open_run(scoped, releases, settings)
    results = ScopedResults(run, scoped, settings)
    if settings.dry_run:
        for draft in refine_each(run, new_drafts(run), one_release.plan_repair):
            results.add(replace(expected_result(draft.plan), reason=draft.plan.reason))
    else:
        announce_clusters(run, "Repairing in")
        change_each(run, results, one_release.repair)
    return replace(report, releases=results.filled_into(report).releases)


def _the_release(scoped: ScopedRun, releases: Sequence[ReleaseId], name: Named) -> list[ReleaseId]:
    """A release that does not exist is not stuck: the deploy that follows may be its first."""
    found = named.matching(scoped, releases, name)
    if len(found) > 1:
        raise ReckonerError(f'"{name.name}" may mean {listing(found)}. Write NAMESPACE/NAME. Nothing was changed.')
    if found:
        return found
    scoped.request.events.warn(f"{named.absence(releases, name)} There is nothing to repair before a first install.")
    if len(name.namespaces) == 1:
        return [ReleaseId(scoped.request.scope.context, name.namespaces[0], name.name)]
    return []
