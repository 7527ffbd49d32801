"""`import --all` writes a course for the releases that a cluster has. It only reads from the cluster."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.course.file import CourseFile
from reckoner_ng.executor.context.events import unheard
from reckoner_ng.executor.context.request import ScopedRequest
from reckoner_ng.executor.run.scoped import ScopedRun, execute_in_scope, open_scope
from reckoner_ng.external.files import refuse_existing, write_new_files
from reckoner_ng.interop.importing import dependencies, integers, reading, reports
from reckoner_ng.interop.importing.layout import COURSE, GITIGNORE, Layout, Repository, release_as_yaml
from reckoner_ng.interop.importing.origins import Origins
from reckoner_ng.interop.importing.rebuilding import RebuiltChart, rebuild
from reckoner_ng.interop.importing.reports import Imported
from reckoner_ng.interop.importing.trials import Installed, choose_revision
from reckoner_ng.interop.importing.trying import Candidates, try_origins
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import ReleaseId, Scope
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.records import Content
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.model.report import Outcome, ReleaseReport, Report
from reckoner_ng.model.wording import count, listing
from reckoner_ng.output import details
from reckoner_ng.output.lines import Line, Style, paragraph
from reckoner_ng.planner.release_secrets import Secrets


def import_all(folder: Path, repository: str, request: ScopedRequest) -> Report:
    return execute_in_scope(request, "import", partial(_import_all, folder, repository), dry_run=False)


def _import_all(folder: Path, repository: str, run: ScopedRun, report: Report) -> Report:
    refuse_existing(folder, (COURSE, "course.yaml"))  # `plan DIR` would take the last of these.
    run.helm.check_version()
    origins = Origins(run, repository, folder)
    readable, left_out = _read_all(run)
    with tempfile.TemporaryDirectory(prefix="reckoner-ng-") as scratch:
        tried = _find_charts(run, readable, origins, folder, Path(scratch))
        left_out += [reports.not_importable(each) for each in tried if not each.is_written]
        imported = _with_dependencies(run, [each for each in tried if each.is_written])
        imported = [each.warned(*reading.reasons_to_deploy(run.connection.reader, each)) for each in imported]
    if not imported:
        return replace(report, releases=tuple(left_out))
    layout = Layout([each.entry for each in imported], run.request.scope.context)
    CourseFile.parse(layout.course(), folder / COURSE).build({})
    run.request.cancellation.check()
    write_new_files(folder, layout.files(has_gitignore=os.path.lexists(folder / GITIGNORE)))
    releases = [*(reports.report_of(each, layout, folder) for each in imported), *left_out]
    return replace(report, course=str(folder / COURSE), releases=tuple(sorted(releases, key=lambda each: each.id)))


def _read_all(run: ScopedRun) -> tuple[list[Installed], list[ReleaseReport]]:
    """Return the releases whose record can be read, and a report on each of the others."""
    events, reader = run.request.events, run.connection.reader
    live = {release: heads for release, heads in run.releases.items() if heads[-1].status != "uninstalled"}
    if uninstalled := [release for release in run.releases if release not in live]:
        events.warn(f"Only the history of {listing(uninstalled)} is left after an uninstall, so that is not imported.")
    if not live and run.request.scope.all_namespaces:
        raise ReckonerError(f"No release is installed in {run.connection}. Check --context and HELM_DRIVER.")
    if not live:
        where = f"namespace {listing(run.namespaces)} of {run.connection}"
        raise ReckonerError(f"No release is installed in {where}. Name another with -n, or give -A for all.")
    events.say(Topic.STEP, f"Reading {count(len(live), 'release')}")
    results = reader.cluster.each(lambda each: reading.read_installed(reader, *each, events.redactor), live.items())
    readable = [each for each in results if isinstance(each, Installed)]
    return readable, [each for each in results if isinstance(each, ReleaseReport)]


def _find_charts(
    run: ScopedRun, releases: Sequence[Installed], origins: Origins, folder: Path, scratch: Path
) -> list[Imported]:
    events = run.request.events
    passwords = {password for each in releases for password in each.secrets.strong_passwords}
    events.say(Topic.STEP, "Comparing each with what its chart renders")
    trials = try_origins(run, folder, scratch, [_candidates(each, origins, passwords) for each in releases])
    return [Imported(each, tuple(trials[each.id])) for each in releases]


def _candidates(installed: Installed, origins: Origins, passwords: Set[str]) -> Candidates:
    content, secrets = installed.record.content, installed.secrets
    plain, secret = secrets.split(content.values, passwords)

    def charts() -> Iterator[Repository | RebuiltChart]:
        yield from origins.of(installed)
        rebuilt = rebuild(installed.chart, content.values, secret, partial(secrets.are_in_file, of_others=passwords))
        yield from rebuilt
        if not rebuilt:
            yield Repository("./charts")  # Its trial will say that the chart is not there.

    return Candidates(installed, charts(), list(integers.guesses(plain, secret, _rendered(content, secrets))))


def _rendered(content: Content, secrets: Secrets) -> str:
    return "\n".join([*(each.text for each in content.documents), secrets.text])


def _with_dependencies(run: ScopedRun, releases: Sequence[Imported]) -> list[Imported]:
    catalog = run.connection.reader.cluster.catalog
    needs = {each.installed.id: reading.read_needs(each, catalog) for each in releases}
    broken = {each.installed.id for each in releases if each.installed.choice.head.status != "deployed"}
    depends_on, warnings = dependencies.infer(needs, broken)
    return [
        replace(each, depends_on=tuple(depends_on[each.installed.id])).warned(*warnings[each.installed.id])
        for each in releases
    ]


class Printed(NamedTuple):
    entry: str
    warning: str


def import_release(scope: Scope, name: str, repository: str, env: Mapping[str, str]) -> Printed:
    """Print one release of the scope's one namespace as an entry of a course."""
    with open_scope(ScopedRequest(scope, env, unheard(Redactor()), Cancellation())) as run:
        release = ReleaseId(scope.context, run.namespaces[0], name)
        if release not in run.releases:
            raise ReckonerError(
                f"{release} is not installed in {run.connection}. Check its name, namespace and context."
            )
        head, trouble = choose_revision(run.releases[release])
        content = run.connection.reader.records.read(release, head.revision).content
    values = integers.likeliest(content.values, _rendered(content, Secrets(content.documents, content.values)))
    entry = release_as_yaml(name, release.namespace, content.chart_name, content.chart_version, repository, values)
    return Printed(entry, trouble and f"{release}: {trouble}")


def imported(report: Report, width: int | None) -> list[Line]:
    title_width = max((len(str(each.id)) for each in report.releases), default=0)
    lines: list[Line] = []
    for release in report.releases:
        symbol, style = _mark(release)
        what = " ".join(filter(None, (release.chart, release.from_version, release.reason)))
        lines.append([(f"{symbol} {release.id!s:{title_width}}", style), (f"  {what}", "")])
        if release.depends_on:
            lines += paragraph(f"depends on {listing(release.depends_on)}", 4, width, "dim")
        lines += details.failure_lines(release, 4, width)
        lines += details.warning_lines(release, 4, width)
    return [*lines, [], *_closing(report, width)]


def _mark(release: ReleaseReport) -> tuple[str, Style]:
    if not release.ok:
        return "✗", "red"
    return ("!", "yellow") if release.warnings else ("✓", "green")


def _closing(report: Report, width: int | None) -> list[Line]:
    if not report.course:
        return [[("No release could be imported, so nothing was written.", "red")]]
    written = [each for each in report.releases if each.outcome is not Outcome.SKIPPED]
    numbers = {
        "disabled until you complete the entry": sum(not each.ok for each in written),
        "broken in the cluster": sum(each.ok and each.status != "deployed" for each in written),
        "left out": len(report.releases) - len(written),
    }
    rest = "".join(f"; {number} {label}" for label, number in numbers.items() if number)
    totals = f"Wrote {report.course} with {count(len(written), 'release')}{rest}."
    command = f"Run: reckoner-ng plan {shlex.quote(str(Path(report.course).parent))}"
    return [*paragraph(totals, 0, width, "green" if report.ok else "red"), [(command, "cyan")]]
