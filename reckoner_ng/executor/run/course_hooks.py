"""Run the hooks of the course as a whole, and send its notifications."""

from collections.abc import Iterable, Mapping, Sequence

from reckoner_ng.executor.actions.hook_commands import HookShell, failure_variables
from reckoner_ng.executor.run import cluster_ids
from reckoner_ng.executor.run.prepared import CourseRun
from reckoner_ng.external.webhooks import post_all
from reckoner_ng.model.course import Notification
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Diagnosis, Report
from reckoner_ng.model.totals import totals_of_run
from reckoner_ng.model.wording import listing


def run_course_hook(run: CourseRun, name: str, variables: Mapping[str, str] | None = None) -> bool:
    """Run one of the course's hooks, and return whether there was any."""
    course = run.course
    commands: Sequence[str] = getattr(course.hooks, name)
    if not commands or not run.options.run_hooks:
        return False
    shell = HookShell(
        owner="course",
        folder=course.folder,
        env={**run.runtime.env, **(variables or {})},
        context="" if run.options.in_sandbox else course.context,
        cancellation=run.runtime.cancellation,
        redactor=run.events.redactor,
        say=run.events.say,
    )
    for command in commands:
        if failure := shell.run(name, command, course.timeout, timeout=course.timeout):
            raise ReckonerError(f"{course.path}: {failure.message} Correct it, and run again.")
    return True


def run_failure_hook(run: CourseRun, report: Report) -> None:
    if report.ok or run.runtime.cancellation.requested:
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


_MOST_LINES = 60


def notify(run: CourseRun, report: Report) -> None:
    for warning in send(run.course.notifications, report):
        run.events.warn(warning)


def send(notifications: Iterable[Notification], report: Report) -> list[str]:
    """Post a redacted report, and return a warning for each notification that was not delivered."""
    happened = {"failure": not report.ok, "repair": any(release.repairs for release in report.releases)}
    due = [each for each in notifications if any(happened[occasion] for occasion in each.on)]
    return post_all(
        [(each.url, report.to_dict() if each.format == "json" else {"text": _text(report)}) for each in due]
    )


def _text(report: Report) -> str:
    what = f"{report.course} ({report.environment})" if report.environment else report.course
    where = f" on {listing(report.clusters)}" if report.clusters else ""
    lines = [
        f"reckoner-ng {report.command} of {what}{where} {'made repairs' if report.ok else 'failed'}.",
        *([totals_of_run(report)] if report.releases else []),
        *report.errors,
        *report.aftermath,
    ]
    for release in report.releases:
        lines += [f"• {release.id}: repaired {each.code}: {each.message}" for each in release.repairs]
        lines += [f"• {release.id}: {_fault(each)}" for each in release.diagnoses if not each.resolved]
        lines += [f"• {release.id}: {release.reason}"] if release.outcome in ("blocked", "rolled-back") else []
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES} more lines"]
    # Slack reads these three as markup, and <!channel> in an error would page everyone.
    return "\n".join(lines).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _fault(diagnosis: Diagnosis) -> str:
    label = "What to do: " if diagnosis.fix and not diagnosis.command else ""
    return f"{diagnosis.code}: {diagnosis.message} {label}{diagnosis.fix}".rstrip()
