"""Keep what a chart generates out of a folder that is meant for git, or else the same from one export to the next."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from reckoner_ng import helm_yaml
from reckoner_ng.charts.chance import ChartExperiments, without_values
from reckoner_ng.charts.contents import contents_of
from reckoner_ng.commands.manifests import Manifest
from reckoner_ng.executor.run.prepared import CourseRun
from reckoner_ng.helm.commands import ChartCommands, HelmError
from reckoner_ng.helm.manifests import read_manifest, write_manifest
from reckoner_ng.helm_yaml.values import merged
from reckoner_ng.interop.argocd.own_secrets import settings_against, settings_to_try
from reckoner_ng.interop.argocd.tree import earlier_export
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Values
from reckoner_ng.model.errors import CourseError, Problem
from reckoner_ng.model.objects import CLAIM, CRD, Document, ObjectRef
from reckoner_ng.model.pins import Pins, TextPlace
from reckoner_ng.model.records import Content, History, Record, RecordHead, Rendering
from reckoner_ng.model.uses import used_by
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.data import passwords
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.values.chart_reading import ChartReader
from reckoner_ng.values.origins import merge
from reckoner_ng.values.reading import read_settings


def with_lasting_passwords(
    run: CourseRun, manifests: Sequence[Manifest], folder: Path, *, may_write: bool
) -> list[Manifest]:
    """Give each manifest the passwords of the last export. Raise for one that may not be written, or would be lost."""
    with ThreadPoolExecutor(run.course.concurrency) as pool:
        results = list(pool.map(lambda each: _settled(run, each, folder, may_write), manifests))
    if problems := [each for each in results if isinstance(each, Problem)]:
        raise CourseError(problems)
    return [each for each in results if isinstance(each, Manifest)]


def _settled(run: CourseRun, manifest: Manifest, folder: Path, may_write: bool) -> Manifest | Problem:
    release, helm = manifest.release, run.runtime.helm
    assert manifest.tracer is not None
    chart = manifest.tracer.chart

    def content_of(text: str) -> Content:
        return Content(1, tuple(read_manifest(text, release.id.namespace, Catalog(()))))

    def render(chart: Chart, values: Values, helm_args: Sequence[str]) -> Content:
        changed = replace(release, values=values, helm_args=tuple(helm_args))
        return content_of(ChartCommands(helm, changed, "", run.course.folder).template(chart))

    first = content_of(manifest.text)
    if not passwords.may_have_passwords(first):
        return manifest
    again = render(chart, release.values, release.helm_args)
    other_args = without_values(helm.arguments_for("template", release.helm_args))
    experiments = ChartExperiments(chart, lambda chart, values: render(chart, values, other_args))
    first = replace(first, values=merge(read_settings(release, helm, run.course.folder_of(release))[0]).data)
    if not (places := passwords.generated_secrets(first, again, experiments)):
        return manifest
    generates = f"the chart of {release.id} generates {listing(places, 3)}"
    if not may_write:
        advice = _way_on(chart, places, first, lambda values: render(chart, values, other_args))
        return Problem(
            release.location, f"{generates}, which the files would give away, so nothing was written. {advice}"
        )
    before = content_of(earlier_export(folder, release))
    seen = _as_an_upgrade(manifest, before, first)
    kept, lost = passwords.find_generated(seen, again, experiments, knows_values=False)
    is_encrypted = any("sops" in seen.live.get(place.ref, ()) for place in places)
    if (lost or is_encrypted) and not release.allow_data_loss:
        return Problem(
            release.location,
            f"{generates} anew, and the value in {folder} cannot be kept, so nothing was written. "
            "Have the chart use an existing Secret, or set the password in its values.",
        )
    pinned = passwords.pinned(first, Pins({} if is_encrypted else kept)).objects
    return manifest._replace(text=write_manifest(map(_as_yaml, first.objects, pinned)))


def _way_on(chart: Chart, places: list[TextPlace], content: Content, render: Callable[[Values], Content]) -> str:
    def attempt(values: Mapping[str, Any]) -> Content | None:
        with contextlib.suppress(HelmError, helm_yaml.YamlError):
            return render(Values(inline=dict(values)))
        return None

    contents = contents_of(chart)
    templates = (
        text.decode(errors="replace") for name, text in contents.files.items() if name.startswith("templates/")
    )
    candidates = settings_to_try(merged(ChartReader(contents).defaults, content.values), templates)
    settings, left = settings_against(places, content, candidates, attempt)
    steps = [f"Set {listing(settings, len(settings))} in its values."] if settings else []
    if any(each.value is not True for each in settings):
        steps.append("Create each such Secret yourself, under a new name, and with the live values if there are any.")
    if left:
        steps.append(
            f"No single value was found that replaces {listing(left, 3)}: "
            "read the chart's values, or leave this release out and deploy it with `update`."
        )
    return " ".join([*steps, "If the folder stays out of git, give --allow-secrets instead."])


def _as_an_upgrade(manifest: Manifest, before: Content, now: Content) -> Observation:
    """Take the last export for what is deployed, and every claim that it names for one with data.

    One more claim stands for data elsewhere, so that a release with none keeps its passwords too.
    """
    claims = {claim for each in before.objects for claim in used_by(each.ref, each.head, CLAIM)}
    record = Record(RecordHead(1, "deployed"), before, "", 0)
    return Observation(
        manifest.release,
        0,
        Catalog(()),
        History((record.head,), record, record),
        Method.UPGRADE,
        rendering=Rendering(now),
        live={each.ref: each.body for each in before.objects if each.ref.kind != CRD},
        unseen_claims=frozenset({*claims, ObjectRef(CLAIM, "", "")}),
    )


def _as_yaml(rendered: Document, pinned: Document) -> Document:
    source = rendered.text.partition("\n")[0] + "\n" if rendered.text.startswith("#") else ""
    return rendered if pinned is rendered else replace(pinned, text=source + helm_yaml.dump(pinned.body))
