"""The renderer asks Helm what a deployment would consist of."""

from dataclasses import replace

from reckoner_ng.charts.contents import bundled_crds
from reckoner_ng.executor.context.budget import Budget
from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.helm import arguments, payload
from reckoner_ng.helm.commands import Commands, HelmError
from reckoner_ng.helm.manifests import read_content, read_manifest
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import CRD, Document, Json, annotation
from reckoner_ng.model.records import Content, Hook, Record, Rendering
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.model.report import Code
from reckoner_ng.remediation.messages import codes_in
from reckoner_ng.remediation.observation import Method, Observation


class Renderer:
    def __init__(self, reader: Reader, helm: Commands, chart: Chart, budget: Budget, redactor: Redactor) -> None:
        self._cluster = reader.cluster
        self._records = reader.records
        self._helm = helm
        self._chart = chart
        self._budget = budget
        self._redactor = redactor
        self._renderings: dict[int | None, Rendering] = {}  # Each follows the revision that is its key.

    def with_rendering(self, seen: Observation) -> Observation:
        last = seen.history.last
        after = last if seen.method is Method.UPGRADE else None
        key = after.head.revision if after else None
        try:
            if key not in self._renderings:
                self._renderings[key] = self.render(after)
        except HelmError as error:
            if Code.TRANSIENT in codes_in(str(error)):
                raise TransientError(str(error)) from None
            return replace(seen, render_error=str(error))
        rendering = self._renderings[key]
        if last:
            self._redactor.learn_replaced(last.content.values, rendering.content.values)
        if arguments.is_on(self._helm.user_args, "--no-hooks"):
            rendering = replace(rendering, content=replace(rendering.content, hooks=()))
        crds = () if after else self._bundled_crds()
        return replace(seen, rendering=rendering, bundled_crds=crds, catalog=self._cluster.catalog)

    def render(self, after: Record | None) -> Rendering:
        """Render the revision that follows a record, or else a first install."""
        defaults: Json = {}
        if after and self._helm.reuses_values:
            defaults = self._records.chart_defaults(self._helm.release.id, after.head.revision)
        release = self._helm.render(self._chart, self._budget.limits(), after, defaults)
        return Rendering(self.content_of(release), payload.size_if_large(release), payload.largest_parts(release))

    def render_without_lookup(self) -> Content:
        """Render a first install that sees the cluster's APIs, but none of its objects."""
        catalog, release = self._cluster.catalog, self._helm.release
        flags = [f"--kube-version={catalog.version}", *(f"--api-versions={each}" for each in catalog.api_versions)]
        helm = replace(self._helm, release=replace(release, helm_args=(*release.helm_args, *flags)))
        self._budget.take_slot()
        objects, hooks = [], []
        for document in read_manifest(helm.template(self._chart), release.id.namespace, catalog):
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

    def forget(self) -> None:
        """Drop the renderings, since what the chart looks up may have changed."""
        self._renderings.clear()

    def _bundled_crds(self) -> tuple[Document, ...]:
        """Helm installs the CRDs in `crds/` first, but only on an install."""
        if not self._chart.has_crds or arguments.is_on(self._helm.user_args, "--skip-crds"):
            return ()
        manifests = (read_manifest(text, "", self._cluster.catalog) for text in bundled_crds(self._chart))
        return tuple(each for documents in manifests for each in documents if each.ref.kind == CRD)
