"""A command from its course file to its report. Every expected failure ends up in the report."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from reckoner_ng.course.file import CourseFile
from reckoner_ng.executor import planning, preparing, writing
from reckoner_ng.executor.destroying import refuse_if_needed_by_others
from reckoner_ng.executor.hooks import run_course_hook
from reckoner_ng.executor.notifying import notify
from reckoner_ng.executor.options import Options
from reckoner_ng.executor.run import Run, Voice
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import ReckonerError, as_failure
from reckoner_ng.model.events import Topic
from reckoner_ng.model.report import Outcome, Report
from reckoner_ng.planner.order import reverse

Confirm = Callable[[Report], None]  # is shown the plan of a `destroy`, and raises to refuse it


def conduct(
    file: CourseFile,
    options: Options,
    env: Mapping[str, str],
    voice: Voice,
    cancellation: Cancellation,
    confirm: Confirm | None = None,
) -> Report:
    began, run, errors = time.monotonic(), None, []
    try:
        run = preparing.open_run(file, options, env, voice, cancellation)
        _carry_out(run, confirm)
    except Exception as error:
        errors.append(str(as_failure(error)))
    finally:
        if run:
            run.close()
    report = _report(run) if run else Report(command=options.command, dry_run=options.dry_run, course=str(file.path))
    report = voice.redactor.scrub(replace(report, errors=tuple(errors), seconds=time.monotonic() - began))
    if run and not options.dry_run and options.run_hooks:
        _tell(run, report)
    return replace(report, warnings=voice.redactor.scrub(tuple(voice.warnings)))


def _carry_out(run: Run, confirm: Confirm | None) -> None:
    options = run.options
    preparing.check_programs(run)
    if options.command != "destroy":
        run_course_hook(run, "init")
    preparing.connect(run)
    if options.command == "destroy":
        refuse_if_needed_by_others(run)
    else:
        preparing.get_charts(run)
    if options.dry_run:
        (planning.plan_destruction if options.command == "destroy" else planning.plan_all)(run)
        return
    if confirm:
        confirm(_preview(run))
    for target in run.distinct_targets:
        verb = "Destroying in" if options.command == "destroy" else "Deploying to"
        if any(run.target(release) is target for release in run.graph):
            run.voice.say(Topic.NOTE, f"{verb} {target.cluster}")
    (writing.destroy_all if options.command == "destroy" else writing.deploy_all)(run)


def _preview(run: Run) -> Report:
    silent = Voice(lambda event: None, run.voice.redactor)
    preview = Run(
        run.course, tuple(run.selected), replace(run.options, dry_run=True), run.env, silent, run.cancellation
    )
    preview.targets = run.targets
    planning.plan_destruction(preview)
    return run.voice.redactor.scrub(_report(preview))


def _report(run: Run) -> Report:
    options = run.options
    order = reverse(run.graph) if options.command == "destroy" else run.graph
    if not options.dry_run:
        for release in order.keys() - run.reports.keys():
            run.reports[release] = replace(
                run.blank_report(release), outcome=Outcome.SKIPPED, reason="the run did not get that far"
            )
    return Report(
        command=options.command,
        dry_run=options.dry_run,
        course=str(run.course.path),
        environment=run.course.environment,
        clusters=tuple(str(target.cluster) for target in run.distinct_targets),
        releases=tuple(run.reports[release] for release in order if release in run.reports),
    )


def _tell(run: Run, report: Report) -> None:
    if not report.ok and not run.cancellation.requested and run.options.command != "destroy":
        try:
            run_course_hook(run, "on_failure", report)
        except ReckonerError as error:
            run.voice.warn(str(error))
    for warning in notify(run.course.notifications, report):
        run.voice.warn(warning)
