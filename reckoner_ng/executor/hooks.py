"""Running the course's hooks."""

import contextlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence

from reckoner_ng.executor.run import Run
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.external import process
from reckoner_ng.external.shell import shell_command
from reckoner_ng.kube import kubeconfig
from reckoner_ng.model.durations import format_duration
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.report import Code, Diagnosis, ReleaseReport, Report

# Scripts written for Reckoner match on "Running release pre hook" and "Running release post hook".
_SHORT_NAMES = {"pre_install": "pre", "post_install": "post"}
_LONGEST_VARIABLE = 20_000


def run_release_hook(work: Work, name: str) -> None:
    commands: Sequence[str] = getattr(work.release.hooks, name)
    if not commands or not work.run.options.run_hooks:
        return
    variables = {"RECKONER_RELEASE_NAME": work.id.name, "RECKONER_RELEASE_NAMESPACE": work.id.namespace}
    variables |= _failure_variables(work.run, [work.report]) if name == "on_failure" else {}
    for command in commands:
        work.take_slot()
        work.say(Topic.STEP, f"Running release {_SHORT_NAMES.get(name, name)} hook: {_first_line(command)}")
        seconds = max(work.time_left, 1)
        completed = _run(
            work.run, command, work.cluster.context, variables, seconds, lambda line: work.say(Topic.OUTPUT, line)
        )
        if not completed.ok:
            raise ReleaseError(
                Diagnosis(
                    code=Code.HOOK_FAILED,
                    message=_failure(name, command, completed, work.timeout),
                    fix="Correct the hook, and run the same command again.",
                    object=f"hook {name}",
                    evidence=tuple(f"output: {line}" for line in completed.stdout.splitlines()[-10:]),
                )
            )


def run_course_hook(run: Run, name: str, failure: Report | None = None) -> None:
    commands: Sequence[str] = getattr(run.course.hooks, name)
    if not commands or not run.options.run_hooks:
        return
    variables = _failure_variables(run, failure.releases, failure.errors) if failure else {}
    context = "" if run.options.in_sandbox else run.course.context
    for command in commands:
        run.cancellation.check()
        run.voice.say(Topic.STEP, f"Running course {_SHORT_NAMES.get(name, name)} hook: {_first_line(command)}")
        seconds = run.course.timeout
        completed = _run(
            run, command, context, variables, seconds, lambda line: run.voice.say(Topic.OUTPUT, line), name == "init"
        )
        if not completed.ok:
            raise ReckonerError(
                f"{run.course.path}: {_failure(name, command, completed, seconds)} Correct it, and run again."
            )


def _run(
    run: Run,
    command: str,
    context: str,
    variables: Mapping[str, str],
    seconds: float,
    on_line: Callable[[str], None],
    may_prompt: bool = False,
) -> process.Completed:
    with _aimed_at(context, run.env) as aim:
        env = {**run.env, **variables, **aim}
        completed = process.run(
            shell_command(command, env),
            env=env,
            cwd=run.course.folder,
            timeout=seconds,
            stop=run.cancellation.signal_for_children,
            on_line=on_line,
            foreground=may_prompt,
        )
    if not completed.ok:
        run.cancellation.check()
    return completed


@contextlib.contextmanager
def _aimed_at(context: str, env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Variables by which kubectl and helm reach the context. The first kubeconfig to name a current one wins."""
    variables = {"RECKONER_CONTEXT": context, "HELM_KUBECONTEXT": context} if context else {}
    if not context or kubeconfig.read({**env, "HELM_KUBECONTEXT": ""}).current == context:
        yield variables
        return
    with tempfile.NamedTemporaryFile("w", prefix="reckoner-ng-context-", suffix=".json") as choice:
        json.dump({"apiVersion": "v1", "kind": "Config", "current-context": context}, choice)
        choice.flush()
        yield {**variables, "KUBECONFIG": os.pathsep.join([choice.name, *map(str, kubeconfig.files(env))])}


def _failure_variables(run: Run, reports: Sequence[ReleaseReport], errors: Sequence[str] = ()) -> dict[str, str]:
    reports = [report for report in reports if not report.ok and report.diagnoses]
    diagnoses = [each for report in reports for each in report.diagnoses if not each.resolved]
    variables = {
        "RECKONER_FAILED_RELEASES": " ".join(str(report.id) for report in reports),
        "RECKONER_DIAGNOSIS_CODE": diagnoses[0].code if diagnoses else Code.ERROR,
        "RECKONER_DIAGNOSIS_MESSAGE": "\n".join([*errors, *(each.message for each in diagnoses)]),
        "RECKONER_DIAGNOSIS_FIX": diagnoses[0].fix if diagnoses else "",
    }
    return {name: run.voice.redactor.text(text)[:_LONGEST_VARIABLE] for name, text in variables.items()}


def _failure(name: str, command: str, completed: process.Completed, timeout: float) -> str:
    how = (
        f"did not end within {format_duration(timeout)}"
        if completed.timed_out
        else f"exited with status {completed.code}"
    )
    return f"The {name} hook `{_first_line(command)}` {how}."


def _first_line(command: str) -> str:
    first, _, rest = command.strip().partition("\n")
    return first + (" …" if rest else "")
