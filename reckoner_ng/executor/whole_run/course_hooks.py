"""This module runs the hooks of the course as a whole."""

from collections.abc import Mapping, Sequence

from reckoner_ng.executor.actions.hook_commands import HookShell, failure_variables
from reckoner_ng.executor.context.run import Run
from reckoner_ng.executor.whole_run import cluster_ids
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Report


def run_course_hook(run: Run, name: str, variables: Mapping[str, str] | None = None) -> None:
    course = run.course
    commands: Sequence[str] = getattr(course.hooks, name)
    if not commands or not run.options.run_hooks:
        return
    shell = HookShell(
        owner="course",
        folder=course.folder,
        env={**run.env, **(variables or {})},
        context="" if run.options.in_sandbox else course.context,
        cancellation=run.cancellation,
        redactor=run.events.redactor,
        say=run.events.say,
    )
    for command in commands:
        if failure := shell.run(name, command, course.timeout, timeout=course.timeout):
            raise ReckonerError(f"{course.path}: {failure.message} Correct it, and run again.")


def run_init_hook(run: Run) -> None:
    if run.course.hooks.init and run.options.run_hooks:
        run_course_hook(run, "init")
        run.locate_charts_again()


def run_failure_hook(run: Run, report: Report) -> None:
    if report.ok or run.cancellation.requested:
        return
    if run.course.hooks.on_failure and not cluster_ids.is_confirmed(run):
        run.events.warn(
            "The on_failure hook was not run, because the cluster's id was not confirmed to match cluster_id."
        )
        return
    try:
        run_course_hook(run, "on_failure", failure_variables(run.events.redactor, report.releases, report.errors))
    except ReckonerError as error:
        run.events.warn(str(error))
