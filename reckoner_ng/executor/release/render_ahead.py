"""A chart can be rendered before its turn. The result is used only if nothing that it rests on has changed."""

from dataclasses import dataclass, replace

from reckoner_ng.executor.context.release import ReleaseContext
from reckoner_ng.executor.observe.renderer import EarlyRendering
from reckoner_ng.executor.observe.up_to_date import read_inputs
from reckoner_ng.helm.commands import Limits
from reckoner_ng.model.course import NamespaceSettings
from reckoner_ng.model.records import Record
from reckoner_ng.planner.fingerprint import Inputs, Match, match, read_mark


@dataclass(frozen=True, slots=True)
class Ahead:
    inputs: Inputs
    catalog_digest: str
    last: Record | None
    rendering: EarlyRendering | None


def render_ahead(context: ReleaseContext, limits: Limits) -> Ahead | None:
    """Return None for a release that is in place, that is stuck, or whose rendering could not be confirmed later."""
    reader, release = context.reader, context.release
    head = reader.lists.head(release.id)
    catalog_digest = reader.cluster.catalog.digest
    inputs = read_inputs(reader, release, context.chart)
    if head and context.run.options.skips_unchanged and match(head, read_mark(head), inputs)[0] is not Match.DIFFERENT:
        return None
    has_unseen_inputs = release.values.sources or release.hooks.pre_install or context.chart.uses_lookup
    if (
        has_unseen_inputs
        or not inputs.is_complete
        or (head and head.status != "deployed")
        or context.helm.reuses_values
    ):
        return None
    if head and release.namespace_settings == NamespaceSettings():  # This then only reads.
        context.run.connection(release.id).ensure_namespace(release, create=False)
    last = reader.records.read(release.id, head.revision) if head else None
    rendering = EarlyRendering.following(last, context.helm.render(context.chart, limits, last, {}))
    return Ahead(inputs, catalog_digest, last, rendering)


def confirmed(context: ReleaseContext, ahead: Ahead | None) -> Ahead | None:
    """Keep what still holds. The record is held against its head later, and the rendering against its record."""
    if ahead is None:
        return None
    cluster = context.reader.cluster
    if context.chart.uses_capabilities:  # An operator may have added an API that no release of ours has.
        cluster.rediscover()
    if ahead.inputs != read_inputs(context.reader, context.release, context.chart):
        ahead = replace(ahead, rendering=None)
    return ahead if ahead.catalog_digest == cluster.catalog.digest else replace(ahead, last=None)
