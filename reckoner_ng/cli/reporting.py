"""Running a command that ends in a report, and showing that report."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from reckoner_ng.cli import settings
from reckoner_ng.cli.session import Session
from reckoner_ng.executor.conductor import conduct
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Report
from reckoner_ng.output import forecasts
from reckoner_ng.output.report_files import as_json, check_report_path, write_report
from reckoner_ng.output.summary import summary


def run_and_report(
    command: str, flags: settings.Flags, confirm: Callable[[Session, Report], None] | None = None
) -> int:
    writes = command in ("plot", "update", "destroy") and not flags["dry_run"]
    options = settings.options(command, flags, writes=writes)
    paths = [Path(each) for each in flags["reports"]]
    for path in paths:
        check_report_path(path)
    session = Session(flags, shows_results=writes)
    try:
        with session.running():
            file = settings.course_file(flags)
            with session.environment(options) as env:
                ask = (lambda preview: confirm(session, preview)) if confirm else None
                report = conduct(file, options, env, session.voice, session.cancellation, ask)
    except ReckonerError as error:
        report = Report(command=command, dry_run=not writes, course=flags["course"] or "", errors=(str(error),))
    are_written = all([_write(session, report, path) for path in paths])  # noqa: C419 (each one is tried)
    _show(session, report, flags["as_json"])
    has_changes = any(release.changes for release in report.releases) if command == "diff" else report.has_changes
    if not report.ok or not are_written:
        return session.exit_code(1)
    return session.exit_code(2 if flags.get("detailed_exitcode") and has_changes else 0)


def _write(session: Session, report: Report, path: Path) -> bool:
    try:
        write_report(report, path)
    except ReckonerError as error:
        session.err.say(str(error), "red")
        return False
    return True


def _show(session: Session, report: Report, wants_json: bool) -> None:
    views = {"diff": forecasts.diff, "status": forecasts.status}
    view = views.get(report.command, forecasts.plan if report.dry_run else summary)
    has_begun = not report.errors or any(release.timing or release.diagnoses for release in report.releases)
    screen = session.err if wants_json else session.out
    if has_begun and (screen.is_terminal or not (wants_json and report.ok)):
        screen.show(view(report, screen.width))
    if report.command == "diff":
        for release in (each for each in report.releases if each.ok and not each.changes):
            session.err.say(f"There are no differences in release {release.id}.", "dim")
    for error in report.errors:
        session.err.say(error, "red")
    if wants_json:
        with contextlib.suppress(OSError):
            session.out.stream.write(as_json(report))
