"""Save what `plan --out` has planned, so that `update --plan` can deploy exactly that."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reckoner_ng.charts.wanted import wanted_charts
from reckoner_ng.executor.context.request import Request
from reckoner_ng.executor.run import prepare
from reckoner_ng.executor.run.planning import Planned
from reckoner_ng.executor.run.prepared import CourseRun, PreparedRun
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.names import escape_commas
from reckoner_ng.model.secret_names import holds_credential
from reckoner_ng.model.wording import listing
from reckoner_ng.review import digests
from reckoner_ng.review.as_reviewed import inputs_to_save, key_source, renderings_of, salt_from
from reckoner_ng.review.plan_file import write_plan
from reckoner_ng.review.saved_plan import FORMAT, SavedCluster, SavedPlan, SavedRecord, SavedRelease, repairs_of


def digests_of_course(request: Request, salt: str, plan_format: int = FORMAT) -> dict[str, str]:
    """Digest the top level without secrets. It is checked before any cluster is reached, so nothing can key it."""
    outer = {name: value for name, value in request.env.items() if name not in request.file.secret_names}
    if plan_format > 1:
        outer |= {name: "1" for name, value in outer.items() if holds_credential(name, value)}
    return digests.of_course(request.file.build(outer, request.options.overrides), salt, prunes=request.options.prune)


def clusters_of(run: CourseRun) -> dict[str, SavedCluster]:
    return {
        context: SavedCluster(connection.reader.cluster.client.server, connection.read_cluster_id())
        for context, connection in run.clusters.items()
    }


def plan_and_save(request: Request, run: PreparedRun, path: Path, make_plan: Callable[[], Planned]) -> None:
    prepare.prefetch(run)
    plan_id = secrets.token_hex(32)
    keys = {release: key_source(run, release) for release in run.graph}
    salts = {release: salt_from(run, release, plan_id, key_from) for release, key_from in keys.items()}
    # These come first. If they move while the plan is made, it is refused, and never taken for reviewed.
    before = {release: _record_and_inputs(run, release, salts[release]) for release in run.graph}
    plan, drafts = make_plan()
    if not all(each.will_succeed for each in (*plan.releases, *plan.pruned)):
        run.events.warn(f"{path} was not written, because the plan foresees a failure.")
        return
    wanted = {each.release.id: each for each in wanted_charts(request.file, run.course) if each.release.enabled}
    renderings = renderings_of(run, drafts, salts.__getitem__)
    releases = {}
    for each in plan.releases:
        release = each.release.id
        found = before[release]
        if isinstance(found, ReckonerError):
            raise found
        record, inputs = found
        inputs |= digests.of_entries(each.entries, salts[release]) | renderings.get(release, {})
        pin = wanted[release].pin_of(run.desired[release].chart)
        releases[release] = SavedRelease(each.action, repairs_of(each), record, pin, inputs, keys[release])
    saved = SavedPlan(
        path=str(path),
        id=plan_id,
        course=str(run.course.path),
        flags=_flags(run),
        inputs=digests_of_course(request, plan_id),
        clusters=clusters_of(run),
        releases=releases,
        prunes={each.release.id: last for each in plan.pruned if (last := SavedRecord.of(each.head))},
    )
    write_plan(saved)
    if unkeyed := [release.namespace for release, key_from in keys.items() if not key_from]:
        run.events.warn(
            f"Keep {path} private: it lets a reader test guesses at a weak password. "
            f"To prevent that, let this user `get` the namespace {listing(dict.fromkeys(unkeyed))}."
        )
    run.events.say(Topic.NOTE, f"The plan is saved in {path}. To deploy it, use `reckoner-ng update --plan`.")


def _record_and_inputs(
    run: PreparedRun, release: ReleaseId, salt: str
) -> tuple[SavedRecord | None, dict[str, str]] | ReckonerError:
    try:
        return SavedRecord.of(run.reader(release).lists.head(release)), inputs_to_save(run, release, salt)
    except ReckonerError as error:  # The plan meets the same fault, and shows it with its release.
        return error


def _flags(run: CourseRun) -> dict[str, Any]:
    """Return the flags to store. --helm-args may hold values, so the file says only whether it was given."""
    options = run.options
    selection = options.selection
    overrides = options.overrides
    return {
        "environment": run.course.environment or None,
        "only": [escape_commas(name) for name in selection.only],
        "selector": [each.typed for each in selection.labels],
        "with_dependencies": selection.with_dependencies,
        "context": overrides.context,
        "remediation": overrides.remediation,
        "timeout": overrides.timeout,
        "stale_after": overrides.stale_after,
        "prune": options.prune,
        "drift": options.drift,
        "create_namespaces": options.create_namespaces,
        "concurrency": overrides.concurrency,
        "continue_on_error": options.continue_on_error,
        "has_helm_args": overrides.helm_args is not None,
    }
