"""Ask Helm what a deployment would consist of."""

import base64
import contextlib
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

from reckoner_ng.charts.chance import ChartExperiments, without_values
from reckoner_ng.charts.contents import as_stored, crd_files, skeleton_of
from reckoner_ng.executor.context.budget import Budget
from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.observe.crds import documents_in, has_crds_to_manage, with_crds
from reckoner_ng.executor.observe.desired import Desired
from reckoner_ng.executor.observe.secret_tracing import SecretTracer
from reckoner_ng.helm import arguments, payload
from reckoner_ng.helm.commands import ChartCommands, Commands, HelmError
from reckoner_ng.helm.manifests import read_content, read_manifest
from reckoner_ng.helm_yaml.values import merged
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import SetValue, Values
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.events import Notice
from reckoner_ng.model.objects import Document, Json, ObjectRef, annotation, by_ref, dig
from reckoner_ng.model.pins import TextPlace
from reckoner_ng.model.records import Content, DamagedRecordError, History, Hook, Record, Rendering
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.model.report import Code
from reckoner_ng.planner.fingerprint import Inputs
from reckoner_ng.remediation.data import passwords
from reckoner_ng.remediation.handovers import Peers
from reckoner_ng.remediation.messages import codes_in, is_refusal_by_chart
from reckoner_ng.remediation.observation import Method, Observation


class Renderer:
    """The goal of a deployment: what a chart renders with a release's values."""

    def __init__(
        self,
        reader: Reader,
        helm: Commands,
        desired: Desired,
        budget: Budget,
        redactor: Redactor,
        peers: Peers | None = None,
    ) -> None:
        self._peers = peers
        self.desired = desired
        self.helm = ChartCommands(helm.helm, desired.release, helm.context, helm.folder)
        self._ahead = reader.ahead
        self._cluster = reader.cluster
        self._records = reader.records
        self._chart = desired.chart
        self._budget = budget
        self._redactor = redactor
        self._renderings: dict[int | None, Rendering] = {}  # Each follows the revision that is its key.
        self._second_renderings: dict[int | None, Json] = {}
        self._experiments: dict[int | None, ChartExperiments] = {}
        self._bundled: list[Document] | None = None
        self._written: Collection[ObjectRef] = ()

    @property
    def helm_args(self) -> Sequence[str]:
        return self.helm.user_args

    def inputs(self) -> Inputs:
        return self.desired.inputs(self._cluster.catalog)

    def add_to(self, seen: Observation) -> Observation:
        """Add the rendering, or why there is none, and the state of the chart's CRDs."""
        seen = self.with_rendering(seen)
        return self._with_crds(seen, seen.predecessor) if seen.rendering else self._unrendered(seen, seen.predecessor)

    def with_rendering(self, seen: Observation) -> Observation:
        last, after = seen.history.last, seen.predecessor
        try:
            rendering = self.render_to_deploy(after)
        except HelmError as error:
            if Code.TRANSIENT in codes_in(str(error)):
                raise TransientError(str(error)) from None
            return replace(seen, render_error=str(error))
        for record in filter(None, (last, seen.history.base)):  # After a failed upgrade, a diff starts at the base.
            self._tracer(after).mask_former_values(record, rendering.content)
        if arguments.is_on(self.helm.user_args, "--no-hooks"):
            rendering = replace(rendering, content=replace(rendering.content, hooks=()), skips_hooks=True)
        return replace(seen, rendering=rendering, catalog=self._cluster.catalog)

    def with_live_values(self, seen: Observation) -> Observation:
        """Put the live replica counts and generated passwords into the rendering."""
        if seen.rendering is None:
            return seen
        rendering, after = seen.rendering, seen.predecessor
        if passwords.may_replace_a_password(seen):
            again = self._render_again(after)
            kept, lost = passwords.find_generated(seen, self.content_of(again), self._experiments_after(after))
            values = self._values_for(seen, after, again) if lost and not seen.release.allow_data_loss else {}
            lost_passwords = {place: values.get(place, "") for place in lost}
            seen = replace(seen, pins=replace(seen.pins, texts=kept), lost_passwords=lost_passwords)
        if not seen.pins:
            return seen
        content = passwords.pinned(rendering.content, seen.pins)
        self._redactor.learn_from(content.objects)
        documents = by_ref(content.objects)
        arriving = {ref: replace(each, written=each.written and documents[ref]) for ref, each in seen.arriving.items()}
        return replace(seen, rendering=replace(rendering, content=content), arriving=arriving)

    def observe_crds(self, stored: Record) -> Observation:
        """Compare the chart's CRDs with the live ones, for a release whose stored objects are as it would render."""
        history = History((stored.head,), stored, stored)
        seen = Observation(self.helm.release, self._cluster.client.now(), self._cluster.catalog, history)
        return self._with_crds(replace(seen, method=Method.UPGRADE, rendering=Rendering(stored.content)), stored)

    def render_to_deploy(self, after: Record | None) -> Rendering:
        """Render once, and mask what the chart makes of secrets, which an error or a pod's log may quote."""
        key = after.head.revision if after else None
        if key not in self._renderings:
            rendering = self.render(after)
            self._tracer(after).mask_rendering(rendering.content)
            self._renderings[key] = rendering
        return self._renderings[key]

    def mask_stored(self, seen: Observation) -> None:
        """Mask what was made of secrets in the stored revisions that a diff shows."""
        last, base = seen.history.last, seen.history.base
        tracer = self._tracer(seen.predecessor)
        for record in filter(None, [last] if base is last else [last, base]):
            today = seen.rendering.content if seen.rendering else None
            tracer.mask_record(record, today, partial(self._stored_chart, record))

    def render(self, after: Record | None) -> Rendering:
        """Render the revision that follows a record, or else a first install."""
        render = partial(self._render, after)
        with self._budget.working():  # Those who wait for this rendering may hold all the other slots.
            return self._peers.sharing(self.helm.release.id, render) if self._peers else render()

    def _render(self, after: Record | None) -> Rendering:
        release = self._ahead.take_rendering(self.helm.release.id, after, self._current_inputs)
        notices: list[Notice] = []
        if release is None:
            try:
                release = self._run_helm(after, self._chart, self.helm.release.values, notices.extend)
            except HelmError as error:
                if Code.TRANSIENT not in codes_in(str(error)):
                    self._tracer(after).mask_error(str(error))
                raise
        content = self.content_of(release)
        return Rendering(content, payload.size_if_large(release), payload.largest_parts(release), tuple(notices))

    def render_with(self, values: Values, after: Record | None) -> Content:
        """Render with other values, as an experiment whose result is never shown."""
        return read_content(self._run_helm(after, self._chart, values), self._cluster.catalog)

    def render_without_lookup(self, more_apis: Sequence[str] = ()) -> Content:
        """Render a first install that sees the cluster's APIs, but none of its objects."""
        catalog, release = self._cluster.catalog, self.helm.release
        apis = [*catalog.api_versions, *more_apis]
        flags = [f"--kube-version={catalog.version}", *(f"--api-versions={each}" for each in apis)]
        with self._budget.working():
            text = self.helm.template(self._chart, flags)
        objects, hooks = [], []
        for document in read_manifest(text, release.id.namespace, catalog):
            if events := annotation(document.body, "helm.sh/hook"):
                hooks.append(Hook(document, frozenset(map(str.strip, events.split(","))), frozenset()))
            else:
                objects.append(document)
        return Content(1, tuple(objects), tuple(hooks))

    def content_of(self, release: Json) -> Content:
        """Read the JSON that Helm prints for a release."""
        content = read_content(release, self._cluster.catalog)
        if not self._cluster.catalog.serves_all(content.documents):
            content = read_content(release, self._cluster.rediscover())
        self._redactor.learn_from(content.documents)
        return content

    def note_crds_written(self, refs: Collection[ObjectRef]) -> None:
        """Spare the next observation from downloading these only to find them as the chart has them."""
        self._written = refs

    def forget(self) -> None:
        """Drop the renderings, since what the chart looks up may have changed."""
        self._written = ()
        self._renderings.clear()
        self._second_renderings.clear()
        self._experiments.clear()

    def _current_inputs(self) -> Inputs:
        if self._chart.uses_capabilities:  # An operator may have added an API that no release of ours has.
            self._cluster.rediscover()
        return self.inputs()

    def _run_helm(
        self,
        after: Record | None,
        chart: Chart,
        values: Values,
        pass_on: Callable[[Iterable[Notice]], None] = lambda _: None,
    ) -> Json:
        helm = replace(self.helm, release=replace(self.helm.release, values=values))
        with self._budget.working() as limits:
            return helm.render(chart, replace(limits, pass_on=pass_on), after, self._defaults(after))

    def _render_again(self, after: Record | None) -> Json:
        key = after.head.revision if after else None
        if key not in self._second_renderings:
            try:
                self._second_renderings[key] = self._run_helm(after, self._chart, self.helm.release.values)
            except HelmError as error:  # It has just rendered, so the cause is not in the chart.
                raise TransientError(str(error)) from None
        return self._second_renderings[key]

    def _experiments_after(self, after: Record | None) -> ChartExperiments:
        def render(chart: Chart, values: Values) -> Content:
            release = replace(self.helm.release, values=values, helm_args=tuple(without_values(self.helm.user_args)))
            try:
                with self._budget.working() as limits:
                    rendered = replace(self.helm, release=release).render(chart, limits, after, self._defaults(after))
            except HelmError as error:
                if Code.TRANSIENT in codes_in(str(error)):
                    raise TransientError("Helm lost the cluster while it rendered the chart again.") from None
                raise
            return read_content(rendered, self._cluster.catalog)

        key = after.head.revision if after else None
        return self._experiments.setdefault(key, ChartExperiments(self._chart, render))

    def _values_for(self, seen: Observation, after: Record | None, release: Json) -> dict[TextPlace, str]:
        """Find out which value would set each place, by setting every likely one to a marker of its own."""
        files = dig(release, "chart", "templates", default=[])
        templates = (base64.b64decode(each.get("data") or "").decode(errors="replace") for each in files)
        defaults = merged(dig(release, "chart", "values", default={}), seen.wanted.values)
        markers = {
            path: f"Marker{index:04}OfReckonerNg"
            for index, path in enumerate(passwords.values_to_try(defaults, templates))
        }
        values = self.helm.release.values
        others = (each for each in values.assignments if each.path not in markers)
        values = replace(values, assignments=(*others, *itertools.starmap(SetValue, markers.items())))
        try:
            marked = self.render_with(values, after)
        except HelmError:
            return {}
        return {place: path for path, text in markers.items() for place in passwords.places_with(seen, marked, text)}

    def _tracer(self, after: Record | None) -> SecretTracer:
        def render(chart: Chart, values: Values) -> Sequence[Document]:
            return read_content(self._run_helm(after, chart, values), self._cluster.catalog).documents

        return SecretTracer(self.helm.release.values, self._chart, render, self._redactor)

    def _stored_chart(self, record: Record) -> Chart:
        with contextlib.suppress(DamagedRecordError):
            stored = self._records.payload(self.helm.release.id, record.head.revision)
            if dig(stored, "chart", "templates"):
                return as_stored(self._chart, stored["chart"])
        return self._chart

    def _defaults(self, after: Record | None) -> Json:
        if after and self.helm.reuses_values:
            with contextlib.suppress(DamagedRecordError):  # The history shows that record as it will be.
                return self._records.chart_defaults(self.helm.release.id, after.head.revision)
        return {}

    def _unrendered(self, seen: Observation, after: Record | None) -> Observation:
        """Tell whether a chart that refuses to render may only be waiting for its own CRDs."""
        if not self._chart.looks_at_cluster or not is_refusal_by_chart(seen.render_error):
            return seen
        with_states = self._with_crds(seen, after)
        is_missing = any(each.is_missing and not each.refusal for each in with_states.crds)
        return replace(with_states, may_render_later=True) if is_missing else seen

    def _with_crds(self, seen: Observation, after: Record | None) -> Observation:
        if not has_crds_to_manage(seen.release, self._chart):
            return seen
        if self._bundled is None:
            files = crd_files(self._chart)
            enabled = self._enabled_subcharts(after) if any(each.subchart for each in files) else []
            chosen = (each for each in files if not each.subchart or each.subchart in enabled)
            self._bundled = documents_in(chosen, seen.release.id.namespace, self._cluster.catalog)
        return with_crds(self._cluster, seen, (each for each in self._bundled if each.ref not in self._written))

    def _enabled_subcharts(self, after: Record | None) -> list[str]:
        """Ask Helm which subcharts are on, since conditions, tags and aliases combine in many ways."""
        words = [word for word in self.helm.user_args if not word.startswith(("--post-renderer", "--hide-notes"))]
        helm = replace(self.helm, release=replace(self.helm.release, helm_args=tuple(words), patches=()))
        with skeleton_of(self._chart) as skeleton, self._budget.working() as limits:
            release = helm.render(skeleton, limits, after, self._defaults(after))
        return str(dig(release, "info", "notes", default="")).split()
