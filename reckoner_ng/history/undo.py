"""`undo` returns the releases that a run changed to what they were, and `--undo-on-failure` does so at once."""

import contextlib
from dataclasses import dataclass, replace
from functools import partial

from reckoner_ng.executor.context.progress import Progress
from reckoner_ng.executor.context.request import Request
from reckoner_ng.executor.observe.health import without_gates
from reckoner_ng.executor.release.in_place import restart_alone
from reckoner_ng.executor.run import prepare
from reckoner_ng.executor.run.each import announce_clusters, change_each, plan_each
from reckoner_ng.executor.run.execute import Confirm, ReportBuilder, execute
from reckoner_ng.executor.run.final_check import asked_to_restart, final_check
from reckoner_ng.executor.run.prepared import CourseCommandLine, CourseRun, Run
from reckoner_ng.helm.storage import last_head
from reckoner_ng.history.journal import Journal
from reckoner_ng.history.reading import ONLY_THE_CLUSTER, StoredRuns, read_runs, with_known_ends
from reckoner_ng.history.reruns import earlier_tries, killed_before
from reckoner_ng.history.reversal import (
    Reversal,
    Undoing,
    after_failure,
    choose,
    last_changed_nothing,
    removed_by,
    reversal_of,
    unsafe_without,
)
from reckoner_ng.history.runs import Ending, PastRun
from reckoner_ng.history.storage import noted_beginning
from reckoner_ng.history.undo_release import UndoPeers, plan_undo, undo_release
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import living_holder
from reckoner_ng.model.course import ReleaseId, Target
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.report import Action, Report
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.plan import ReleasePlan, make_plan
from reckoner_ng.planner.reports import report_of
from reckoner_ng.planner.results import expected_result
from reckoner_ng.planner.selection import descendants
from reckoner_ng.pruning.membership import Membership

_INSTEAD = "Nothing was changed. To deploy an earlier state, put it in the course and run `update`."


@dataclass(frozen=True)
class UndoCommandLine(CourseCommandLine):
    """Word the commands that an undo suggests, which name a whole run."""

    run: str

    def for_only(self, release: ReleaseId) -> str:
        return self.for_run()

    def for_run(self) -> str:
        return self._with("--run", self.run)


def undo(request: Request, run_id: str = "", confirm: Confirm | None = None) -> Report:
    return execute(request, "undo", partial(_undo_stored_run, request, run_id, confirm), uses=ONLY_THE_CLUSTER)


def undo_own_run(run: CourseRun, own: PastRun) -> Report | None:
    """Undo a run that has just failed, from the journal in memory, which works for a user who may not store it."""
    report = ReportBuilder(Report(command="undo"))
    report.note_course(run)
    try:
        undoing = after_failure(_runs_before(run, own), with_known_ends(run, own))
        if undoing is None:
            return None
        _undo(run, report, undoing, None)
    except Exception as error:
        report.note_error(error)
    return report.build()


def _runs_before(run: CourseRun, own: PastRun) -> list[PastRun]:
    """Return the stored runs, or none if they cannot be read or an earlier try is still at work."""
    try:
        with run.events.muted():
            runs = read_runs(run).runs
    except ReckonerError:
        return []
    return [] if any(_still_running(run, each) for each in earlier_tries(runs, own)) else runs


def _undo_stored_run(
    request: Request, run_id: str, confirm: Confirm | None, run: CourseRun, report: ReportBuilder
) -> None:
    prepare.check_programs(run)
    stored = read_runs(run)
    if not run_id:
        _refuse_to_pass_the_last_run(run, stored, noted_beginning(request))
    undoing = choose(stored.runs, run_id)
    if undoing is None:
        hint = "" if run.course.name else " With no `name`, a course is known by its file's name and its releases."
        raise ReckonerError(f"{run.course.path}: there is no run to undo. Check -e and --context.{hint}")
    _refuse_if_out_of_reach(run, undoing.run)
    for killed in killed_before(stored.runs, undoing.run):
        _warn_of_what_stays(run, killed, undoing.run)
    _undo(run, report, undoing, confirm)


def _refuse_to_pass_the_last_run(run: CourseRun, stored: StoredRuns, begun_here: float) -> None:
    runs = stored.runs
    if newer := [each for each in stored.unreadable if not runs or each.stored_at >= runs[0].stored_at]:
        cause = f"the last run cannot be undone, since {newer[0].ref.with_namespace} cannot be read: {newer[0].problem}"
    elif runs and (last_changed_nothing(runs) or begun_here > runs[0].began):
        _refuse_if_out_of_reach(run, runs[0])
        cause = "the last run changed nothing, so there is nothing to undo"
    else:
        return
    earlier = next((each.undoes or each.id for each in runs if each.changes), "")
    how = f" To undo the run before it, run: {_command_line(run, earlier).for_run()}" if earlier else ""
    raise ReckonerError(f"{run.course.path}: {cause}. Nothing was changed.{how}")


def _warn_of_what_stays(run: CourseRun, killed: PastRun, finishing: PastRun) -> None:
    """Name what only the killed run has changed. To its user, the two runs were a single change."""
    theirs, ours = ({each.release for each in past.changes} for past in (killed, finishing))
    if staying := sorted(theirs - ours):
        warning = f"Run {killed.id} was cut short just before, and what it did to {listing(staying)} stays."
        if theirs.isdisjoint(ours):  # Otherwise its undo would be refused.
            warning += f" To undo that too, run: {_command_line(run, killed.id).for_run()}"
        run.events.warn(warning)


def _undo(opened: CourseRun, report: ReportBuilder, undoing: Undoing, confirm: Confirm | None) -> None:
    undoing = replace(undoing, course=Membership.of_course(opened.course).owner)
    run = Run(
        runtime=opened.runtime,
        targets={each: _target(opened, each) for each in undoing.order},
        graph=undoing.order,
        concurrency=opened.concurrency,
        describe=partial(report_of, command_line=_command_line(opened, undoing.run.id)),
    )
    progress = report.follow(run)
    report.note(undoes=undoing.run.id)
    reversals = _check(run, undoing)
    whole = replace(run, targets={each: _target(opened, each) for each in (*opened.targets, *run.targets)})
    run = replace(run, peers=UndoPeers(whole, reversals))
    _say_what_is_undone(opened, undoing, reversals)
    if run.options.dry_run:
        for plan in _plans(run, undoing):
            progress.add(expected_result(plan))
        return
    if confirm:
        confirm(report.preview(run, _plans(run, undoing)))
        _check(run, undoing)  # The answer may have been long in coming.
    journal = Journal("undo", opened, run.graph, undoes=undoing.run)
    if undoing.attempt and not undoing.is_done:
        journal.resume(undoing.attempt)
    with journal.kept(report):
        if any(each.action is not Action.NONE for each in reversals.values()):
            announce_clusters(run, "Undoing in")
        change = partial(undo_release, undoing, journal, progress)
        if change_each(run, progress, change, [journal]) and final_check(run, progress):
            _restart_readers(whole, progress, report)


def _restart_readers(whole: Run, undone: Progress, report: ReportBuilder) -> None:
    """Restart the workloads of the course's other releases that read settings which were taken back."""
    asked = {each: refs for each, refs in asked_to_restart(whole, undone).items() if each not in whole.graph}
    if asked:
        run = replace(whole, graph=dict.fromkeys(asked, ()))
        progress = report.follow(run, too=True)
        change_each(run, progress, lambda context: restart_alone(context, progress, asked[context.target.id]))


def _plans(run: Run, undoing: Undoing) -> tuple[ReleasePlan, ...]:
    return make_plan(run.graph, plan_each(run, partial(plan_undo, undoing)).values()).releases


def _command_line(run: CourseRun, run_id: str) -> UndoCommandLine:
    return UndoCommandLine("undo", run.course, run.options.overrides, tuple(run.targets), run_id)


def _target(run: CourseRun, release: ReleaseId) -> Target:
    """Return a release's policy under an undo, which never loses data. It has no -o, so --remediation always wins."""
    policy = run.targets.get(release, run.course.release_defaults)
    assert policy is not None
    remediation = run.options.overrides.remediation or policy.remediation
    return without_gates(policy.as_target(id=release, allow_data_loss=False, remediation=remediation))


def _refuse_if_out_of_reach(run: Run, past: PastRun) -> None:
    if missing := past.missing_contexts:
        raise ReckonerError(
            f"Run {past.id} also changed releases in context {listing(missing)}, and its history was not found "
            f"there. {_INSTEAD}"
        )
    if sign := _still_running(run, past):
        raise ReckonerError(
            f"Run {past.id} may still be running: {sign}. Nothing was changed. "
            "Stop it or let it end, and run again. The Lease of a run that was killed lapses within 15s."
        )


def _still_running(run: Run, past: PastRun) -> str:
    """Return the sign that a run which has not ended may be alive, if there is one."""
    for release in (each.release for each in past.entries if past.ending is Ending.UNFINISHED):
        with contextlib.suppress(ForbiddenError):
            if holder := living_holder(run.reader(release).cluster, release):
                return f"{holder} holds the Lease of {release}"
    return ""


def _check(run: Run, undoing: Undoing) -> dict[ReleaseId, Reversal]:
    """Raise unless every release can be undone, or be left as it is."""
    reversals = {}
    for entry in undoing.run.entries:
        heads = run.reader(entry.release).records.heads(entry.release)
        reversals[entry.release] = reversal_of(undoing, entry, heads)
    problems = [f"{release}: {each.refusal}" for release, each in reversals.items() if each.refusal]
    gone = {release: past for release, past in removed_by(undoing).items() if not _is_installed(run, release)}
    for entry in undoing.run.entries:
        if why := unsafe_without(gone, entry, reversals[entry.release]):
            problems.append(f"{entry.release}: {why}")
    impossible = [
        f"{release}: {each.warnings[0]}"
        for release, each in reversals.items()
        if each.is_impossible and each.labels is None
    ]
    if impossible and len(impossible) == len(undoing.run.changes):
        problems += impossible
    if problems:
        raise ReckonerError("\n".join([f"Run {undoing.run.id} cannot be undone.", *problems, _INSTEAD]))
    return reversals


def _is_installed(run: Run, release: ReleaseId) -> bool:
    head = last_head(run.reader(release).records, release)
    return head is not None and head.status not in ("uninstalling", "uninstalled")


def _say_what_is_undone(run: CourseRun, undoing: Undoing, reversals: dict[ReleaseId, Reversal]) -> None:
    past, attempt = undoing.run, undoing.attempt
    if attempt and undoing.is_done:
        again = _command_line(run, attempt.id).for_run()
        run.events.warn(f"Run {past.id} has been undone already, by run {attempt.id}. To undo that, run: {again}")
        return
    run.events.say(Topic.NOTE, f"{'Resuming the undo of' if attempt else 'Undoing'} run {past.id} ({past.command})")
    if tries := [each.id for each in undoing.tries if not each.undoes]:
        run.events.say(Topic.NOTE, f"That includes the work of run {listing(tries)}, which it has gone on with")
    if past.hooks:
        run.events.warn(f"What the course's hooks did is not undone: {listing(past.hooks)}.")
    going = [release for release, each in reversals.items() if each.action is Action.UNINSTALL]
    in_course = {each.id for each in run.course.releases}
    dependents = descendants(run.course.releases, in_course.intersection(going)) - reversals.keys()
    for release in sorted(each for each in dependents if each.context in run.clusters):
        with contextlib.suppress(ForbiddenError):
            if run.reader(release).records.heads(release):
                run.events.warn(f"{release} stays installed, though it depends on a release that is uninstalled.")
