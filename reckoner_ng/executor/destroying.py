"""The steps of one release under `destroy`."""

from dataclasses import replace

from reckoner_ng.executor.clearing import Clearing
from reckoner_ng.executor.helm_failures import failed_hook_evidence
from reckoner_ng.executor.locking import leased
from reckoner_ng.executor.observer import Observer
from reckoner_ng.executor.run import Run
from reckoner_ng.executor.uninstall import uninstall
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.helm import arguments
from reckoner_ng.helm.backups import BACKUP_OF
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.model.errors import ReckonerError, TransientError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.records import Content, Rendering
from reckoner_ng.model.report import Action, Code, Diagnosis, Outcome
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.selection import ancestors, descendants
from reckoner_ng.remediation.decision import Decision, decide
from reckoner_ng.remediation.observation import Method, Observation

NOT_INSTALLED = "it is not installed"


def refuse_if_needed_by_others(run: Run) -> None:
    problems = []
    dependents = descendants(run.course.releases, run.graph) - run.graph.keys()
    for release in (each for each in run.course.releases if each.id in dependents):
        head = run.target(release.id).snapshot.head(release.id)
        if head and head.status != "uninstalled":
            needed = ancestors(run.course.releases, [release.id]) & run.graph.keys()
            problems.append(
                f"{release.location}: {release.id} is installed and depends on {listing(sorted(needed))}. "
                f"Destroy it too (-o {run.name_of(release.id)}), or take that out of its depends_on."
            )
    if problems:
        raise ReckonerError("\n".join([*problems, "Nothing was changed."]))


def look_at(work: Work, observer: Observer) -> tuple[Observation, Decision]:
    seen = observer.records(Method.UNINSTALL)
    if last := seen.history.last:
        args = work.run.helm.arguments_for("uninstall", work.release.helm_args)
        runs_hooks = last.head.status != "uninstalled" and not arguments.is_on(args, "--no-hooks")
        hooks = last.content.hooks if runs_hooks else ()
        seen = observer.with_objects(replace(seen, rendering=Rendering(Content(0, hooks=hooks))), dry_runs=False)
        work.update(action=Action.UNINSTALL, chart=last.content.chart_name, from_version=last.content.chart_version)
    return seen, decide(seen)


def destroy(work: Work) -> None:
    if work.storage.heads(work.id):
        with leased(work):
            _uninstall(work)
    was_installed = work.report.action is Action.UNINSTALL
    work.update(
        ok=True,
        outcome=Outcome.UNINSTALLED if was_installed else Outcome.UNCHANGED,
        reason="" if was_installed else NOT_INSTALLED,
    )


def _uninstall(work: Work) -> None:
    observer = Observer(work)
    clearing = Clearing(work, observer)
    while True:
        try:
            seen, _ = clearing.clear(lambda: look_at(work, observer))
            if seen.history.last and (backups := uninstall(work, seen, seen.history.last, purge=False)):
                kind = backups[0].split()[0]
                work.say(Topic.NOTE, f"records backed up in the {kind}s labelled {BACKUP_OF}={work.id.name}")
        except TransientError as error:
            work.back_off(str(error))
        except HelmError as error:
            if not work.back_off_if_transient(error):
                fix = "Correct the cause and run again. To skip the chart's delete hooks, add --helm-args=--no-hooks."
                evidence = failed_hook_evidence(work, observer.records(Method.UNINSTALL).history.last)
                raise ReleaseError(
                    Diagnosis(code=Code.ERROR, message=f"Helm failed: {error}", fix=fix, evidence=evidence)
                ) from None
        else:
            return
