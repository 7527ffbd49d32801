"""Render the next releases while others deploy or become ready. This changes nothing, and takes no Lease."""

import contextlib
import signal
from concurrent.futures import Future

from reckoner_ng.executor.context.caches import Ahead
from reckoner_ng.executor.observe.desired import Desired, snapshot
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.helm.commands import Limits
from reckoner_ng.kube.client import limited_by
from reckoner_ng.model.course import NamespaceSettings
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json
from reckoner_ng.planner.fingerprint import Match, match, read_mark


def look_ahead(context: ReleaseContext, desired: Desired) -> None:
    """Render a release whose turn is still to come. Only an upgrade that is next may go on early, to its checks."""
    reader, slot, rendering, head = context.reader, context.budget.slot, None, None
    limits = Limits(context.target.timeout, stop=lambda: signal.SIGKILL if slot.is_called_off else None)
    with (
        contextlib.suppress(ReckonerError),  # The fault is met again, and explained, when its turn comes.
        limited_by(lambda: 0 if slot.is_called_off else context.budget.time_left),
    ):
        head = reader.lists.head(context.target.id)
        if head or not desired.is_plain(reader.cluster.catalog):
            rendering = render_ahead(context, desired, limits)
    if not (rendering and head and slot.is_next and desired.release.namespace_settings == NamespaceSettings()):
        context.budget.await_turn()
        context.budget.restart()


def render_ahead(context: ReleaseContext, desired: Desired, limits: Limits | None = None) -> Json | None:
    """Return now the rendering that a release will be given when its turn comes, if it is one that can be."""
    own: Future[Ahead | None] = Future()
    future = context.reader.ahead.expect(context.target.id, lambda: own)
    if future is own:
        ahead = None
        try:
            ahead = _render(context, desired, limits or Limits(context.target.timeout))
        finally:
            own.set_result(ahead)
    ahead = future.result()
    return ahead.rendering if ahead else None


def _render(context: ReleaseContext, desired: Desired, limits: Limits) -> Ahead | None:
    """Render a release, unless it is in place, is stuck, or has inputs that could not be confirmed later."""
    reader, release = context.reader, desired.release
    head, catalog = reader.lists.head(release.id), reader.cluster.catalog
    inputs = desired.inputs(catalog)
    if head and context.options.skips_unchanged and match(head, read_mark(head), inputs)[0] is not Match.DIFFERENT:
        return None
    has_unseen_inputs = release.values.sources or release.hooks.pre_install or desired.chart.uses_lookup
    if (
        has_unseen_inputs
        or not inputs.is_complete
        or (head and head.status != "deployed")
        or context.helm.reuses_values
    ):
        return None
    if head and release.namespace_settings == NamespaceSettings():  # This then only reads.
        context.connection.ensure_namespace(release, create=False)
    last = reader.records.read(release.id, head.revision) if head else None
    desired = snapshot(desired, context.helm.helm)
    rendering = context.renderer(desired).helm.render(desired.chart, limits, last, {})
    return Ahead(catalog.digest, last, desired.inputs(catalog), rendering)
