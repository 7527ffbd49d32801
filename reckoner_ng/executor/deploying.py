"""The steps of one release under `plot` and `update`."""

from reckoner_ng.executor import removal, standing
from reckoner_ng.executor.applying import Applying
from reckoner_ng.executor.chart_tests import run_tests
from reckoner_ng.executor.dependencies import await_dependencies
from reckoner_ng.executor.diagnoses import record_failure
from reckoner_ng.executor.hooks import run_release_hook
from reckoner_ng.executor.locking import leased
from reckoner_ng.executor.observer import Observer
from reckoner_ng.executor.rollback import last_good_revision, roll_back
from reckoner_ng.executor.standing import Standing
from reckoner_ng.executor.waiting import await_ready
from reckoner_ng.executor.work import Work
from reckoner_ng.model.errors import CancelledError, ReckonerError
from reckoner_ng.model.report import Action, Outcome
from reckoner_ng.planner.fingerprint import Inputs
from reckoner_ng.readiness.verdict import inventory


def deploy(work: Work) -> None:
    run, release = work.run, work.release
    work.update(chart=work.chart.name, to_version=work.chart.version)
    follows_a_change = not run.disturbed.isdisjoint(run.graph[work.id])
    if follows_a_change:
        run.disturbed.add(work.id)
    if run.options.skips_unchanged and _is_plainly_in_place(work, fresh=follows_a_change):
        return
    await_dependencies(work)
    head = work.target.snapshot.head(work.id)  # for the report, should it fail before it is observed
    work.note_head(head)
    work.update(action=Action.UPGRADE if head and head.status != "uninstalled" else Action.INSTALL)
    work.warn(work.target.ensure_namespace(release, create=run.options.create_namespaces))
    with leased(work):
        observer = Observer(work)
        if not (run.options.skips_unchanged and _finish_if_in_place(work, observer)):
            _deploy_or_roll_back(work, observer)


def _is_plainly_in_place(work: Work, *, fresh: bool) -> bool:
    """Needs no Helm, no Lease and mostly no request of its own."""
    found = standing.assess(work, standing.read_inputs(work), None, fresh=fresh)
    if found.reason or (work.release.test and not found.tested):
        return False
    settings = work.release.namespace_settings
    if settings.labels or settings.annotations:
        work.warn(work.target.ensure_namespace(work.release, create=False))
    _succeed(work, Outcome.UNCHANGED, found)
    return True


def _finish_if_in_place(work: Work, observer: Observer) -> bool:
    """Asked again under the Lease: another run may just have done our work."""
    inputs, apis = standing.read_inputs(work), work.cluster.catalog.digest
    found = standing.assess(work, inputs, observer, fresh=True)
    work.update(reason=found.reason)
    if found.reason or work.report.revision is None:
        return False
    work.update(action=Action.NONE)
    revision, tests_due = work.report.revision, work.release.test and not found.tested
    if tests_due:
        work.update(reason="its tests had not run")
        run_tests(work, work.storage.read(work.id, revision).content)
        found = Standing(objects=found.objects, tested=True)
    if tests_due or found.needs_mark:
        standing.mark_finished(work, revision, inputs, found, apis, seen_ready=work.release.wait)
    _succeed(work, Outcome.READY if tests_due else Outcome.UNCHANGED, found)
    return True


def _deploy_or_roll_back(work: Work, observer: Observer) -> None:
    good_revision = last_good_revision(work) if work.release.rollback else None
    try:
        run_release_hook(work, "pre_install")
        _deploy(work, standing.read_inputs(work), Applying(work, observer, good_revision))
    except ReckonerError as error:
        if work.release.rollback and not isinstance(error, CancelledError):
            work.slot.expect_failure()
            record_failure(work, error)
            roll_back(work, good_revision)
        raise


def _deploy(work: Work, inputs: Inputs, applying: Applying) -> None:
    release = work.release
    applied = applying.apply()
    run_release_hook(work, "post_install")
    work.applied_at = work.run.elapsed
    work.slot.pass_turn()
    work.slot.release()
    content = applied.content
    refs = [each.ref for each in content.objects]
    done = Standing(objects=inventory(content.objects), tested=release.test)
    retired = removal.find_retired(work, refs) if applied.had_history or work.report.repairs else {}
    is_awaited = release.wait or release.test or bool(retired)
    if is_awaited:
        await_ready(work, release, done.objects, applied_at=applied.began_at)
    if retired:
        removal.clear_retired(work, removal.find_retired(work, refs))  # some may have been adopted by now
    if release.test:
        run_tests(work, content)
    run_release_hook(work, "post_ready")
    standing.mark_finished(work, content.revision, inputs, done, applied.cluster_digest, seen_ready=is_awaited)
    _succeed(work, Outcome.READY if is_awaited else Outcome.APPLIED, done)


def _succeed(work: Work, outcome: Outcome, found: Standing) -> None:
    work.run.inventories[work.id] = found.objects
    work.update(ok=True, outcome=outcome)
