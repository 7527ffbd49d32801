"""`template` renders the selected releases, `values` shows what goes in, and `get-manifests` what Helm has stored."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.context.request import Request
from reckoner_ng.executor.observe.crds import has_crds_to_manage
from reckoner_ng.executor.observe.secret_tracing import SecretTracer
from reckoner_ng.executor.run import prepare
from reckoner_ng.executor.run.course_hooks import run_course_hook
from reckoner_ng.executor.run.execute import ReportBuilder, execute
from reckoner_ng.executor.run.prepared import CourseRun
from reckoner_ng.executor.run.secrets import Uses
from reckoner_ng.helm.commands import ChartCommands, HelmError
from reckoner_ng.helm.manifests import read_manifest, write_manifest
from reckoner_ng.helm.storage import last_head
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.chart import Chart, ManifestsChart
from reckoner_ng.model.course import Release, ReleaseId, Values
from reckoner_ng.model.errors import CancelledError, CourseError, Problem, ReckonerError
from reckoner_ng.model.objects import Document
from reckoner_ng.model.records import Content
from reckoner_ng.model.report import Report
from reckoner_ng.model.wording import listing
from reckoner_ng.planner import tracing
from reckoner_ng.planner import values_from as rules
from reckoner_ng.planner.values_from import Found
from reckoner_ng.values.check import RenderedRelease, ValuesCheck
from reckoner_ng.values.origins import merge
from reckoner_ng.values.reading import read_settings
from reckoner_ng.values.view import ShownValues, learn_credentials, masked

TEMPLATE_USES = Uses(cluster=False, hooks=("init",), notifications=False)
GET_MANIFESTS_USES = Uses(charts=False, hooks=(), notifications=False)


class Manifest(NamedTuple):
    release: Release
    text: str
    tracer: SecretTracer | None = None  # One that was only read from a record has none.

    @property
    def documents(self) -> list[Document]:
        """Return its objects, with only the namespaces that the chart itself writes."""
        return list(read_manifest(self.text, "", Catalog(())))


def template(opened: CourseRun, *, with_crds: bool = False) -> list[Manifest]:
    """Render all of them with no cluster, or raise an error that names each release that does not render."""
    run = prepare.prepare(opened, prepare.Reach.NONE)
    check = ValuesCheck(run)
    warnings: dict[ReleaseId, Future[list[str]]] = {}

    def render(release: Release) -> Manifest | ReckonerError:
        chart = run.desired[release.id].fetched
        if isinstance(chart, ReckonerError):
            return chart
        shows_crds = with_crds or isinstance(chart, ManifestsChart)
        flags = ["--include-crds"] if shows_crds and has_crds_to_manage(release, chart) else []
        as_rendered = replace(release, helm_args=(*flags, *release.helm_args))

        def text_of(chart: Chart, values: Values) -> str:
            helm = ChartCommands(run.runtime.helm, replace(as_rendered, values=values), "", run.course.folder)
            return helm.template(chart)

        def documents_of(chart: Chart, values: Values) -> list[Document]:
            return Manifest(release, text_of(chart, values)).documents

        tracer = SecretTracer(release.values, chart, documents_of, run.events.redactor)
        try:
            text = text_of(chart, release.values)
        except CancelledError:
            raise
        except ReckonerError as error:
            if isinstance(error, HelmError):
                tracer.mask_error(str(error))
            return ReckonerError(f"{release.location}: {release.id} does not render: {error}")
        warnings[release.id] = beside.submit(
            check.warnings, RenderedRelease(release, chart, text, partial(text_of, chart))
        )
        return Manifest(release, text, tracer)

    with ThreadPoolExecutor(run.course.concurrency) as beside, ThreadPoolExecutor(run.course.concurrency) as pool:
        results = list(pool.map(render, [with_stand_ins(run, release) for release in run.selected]))
    for warning in (each for release in run.graph if release in warnings for each in warnings[release].result()):
        run.events.warn(warning)
    if problems := [str(each) for each in results if isinstance(each, ReckonerError)]:
        raise ReckonerError("\n".join(problems))
    return [each for each in results if isinstance(each, Manifest)]


def get_manifests(run: CourseRun) -> list[Manifest]:
    prepare.connect(run)
    contents = {each.id: last_content(run.reader(each.id), each.id) for each in run.selected}
    return [Manifest(each, write_manifest(contents[each.id].objects)) for each in run.selected]


def last_content(reader: Reader, release: ReleaseId) -> Content:
    head = last_head(reader.records, release)
    if head is None:
        raise ReckonerError(f"{release} is not installed in {reader.cluster}. Check its name, namespace and context.")
    return reader.records.read(release, head.revision).content


def with_stand_ins(run: CourseRun, release: Release, command: str = "template") -> Release:
    """Fill in what can be without a cluster, and warn of it."""
    foreseen = {source: rules.unknown(source, f"`{command}` reads no cluster") for source in release.values.sources}
    for source, each in foreseen.items():
        run.events.warn(f"{source.location}: {each.doubt}")
    entries = [Found(source, each.content) for source, each in foreseen.items() if each.content is not None]
    return replace(release, values=rules.with_entries(release.values, entries))


def refuse_unwritable_values(run: CourseRun) -> None:
    """Refuse a stand-in, which Argo CD would deploy as the value, and what sops decrypts, which must reach no disk."""
    fix = "Leave that release out, or give it the value in another way."
    problems = []
    for release in run.selected:
        cannot = f"so --output-dir cannot write {release.id}. {fix}"
        problems += [
            Problem(source.location, f"values_from: the value of {source} is known at deploy time, {cannot}")
            for source in release.values.sources
            if not source.optional
        ]
        problems += [
            Problem(file.location, f"secret_files: decrypted values must not reach a disk, {cannot}")
            for file in release.values.secret_files[:1]
        ]
    if problems:
        raise CourseError(problems)


def refuse_secrets(run: CourseRun, manifests: Sequence[Manifest]) -> None:
    """Refuse the releases whose files would hold one of the course's `secrets`, or anything made from one."""
    names = {run.variables[each.key]: each.name for each in run.course.secrets if each.key in run.variables}

    def problem_of(manifest: Manifest) -> Problem | None:
        release = manifest.release
        found = tracing.secrets_beside_values(release, manifest.text, names)
        if not found and manifest.tracer and manifest.tracer.reaches(manifest.documents):
            found = tracing.secrets_in(release.values)
        if not found:
            return None
        which = listing([names[each] for each in found])
        return Problem(
            release.location,
            f"the files of {release.id} would give away the course's secrets ({which}), "
            "so nothing was written. Have the chart use an existing Secret. "
            "If the folder stays out of git, give --allow-secrets instead.",
        )

    with ThreadPoolExecutor(run.course.concurrency) as pool:
        if problems := list(filter(None, pool.map(problem_of, manifests))):
            raise CourseError(problems)


def values(request: Request) -> tuple[Report, list[ShownValues]]:
    """Return what each selected release gives its chart, and where that is written."""
    shown: list[ShownValues] = []

    def read_all(run: CourseRun, _: ReportBuilder) -> None:
        run_course_hook(run, "init")
        releases = {each.id: each for each in (*run.selected, *prepare.with_checked_files(run, run.selected))}
        merged = {}
        for release in releases.values():
            known = with_stand_ins(run, release, "values")
            settings, gaps = read_settings(known, run.runtime.helm, run.course.folder_of(release))
            for gap in gaps:
                run.events.warn(str(gap))
            merged[release.id] = merge(settings)
            learn_credentials(merged[release.id], run.events.redactor)
        shown.extend(masked(release, each, run.events.redactor) for release, each in merged.items())

    return execute(request, "values", read_all, uses=TEMPLATE_USES), shown
