"""Render the next releases while others deploy or become ready. A rendering changes nothing, and needs no Lease."""

import contextlib
import operator
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from reckoner_ng.executor.context.caches import Ahead
from reckoner_ng.executor.observe.desired import Desired, snapshot
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.helm.commands import Limits
from reckoner_ng.kube.client import limited_by
from reckoner_ng.model.course import NamespaceSettings
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json
from reckoner_ng.planner.fingerprint import Match, match, read_mark


@contextlib.contextmanager
def looking_ahead(context: ReleaseContext, desired: Desired) -> Iterator[Callable[[], object]]:
    """Render a release whose turn is still to come. Only an upgrade that is next may go on early, to its checks.

    Give a function that begins the rendering of any other release, which then takes its Lease meanwhile.
    """
    reader, slot, is_over = context.reader, context.budget.slot, threading.Event()

    def is_needless() -> bool:
        return is_over.is_set() or slot.is_called_off

    def render() -> Ahead | None:
        limits = Limits(context.target.timeout, stop=lambda: signal.SIGKILL if is_needless() else None)
        with (
            contextlib.suppress(ReckonerError),  # The fault is met again, and explained, in the release's own steps.
            limited_by(lambda: 0 if is_needless() else context.budget.time_left),
        ):
            if reader.lists.head(context.target.id) or not desired.is_plain(reader.cluster.catalog):
                return _render(context, desired, limits)
        return None

    with ThreadPoolExecutor(1, "look-ahead") as pool, contextlib.ExitStack() as ending:
        ending.callback(is_over.set)
        begin = partial(reader.ahead.expect, context.target.id, lambda: pool.submit(render))
        if context.budget.is_early:
            ahead = begin().result()
            labels_namespace = desired.release.namespace_settings != NamespaceSettings()
            if labels_namespace or not (ahead and ahead.last and slot.is_next):
                context.budget.await_turn()
                context.budget.restart()
        yield begin


def render_ahead(context: ReleaseContext, desired: Desired) -> Json | None:
    """Return now the rendering that a release will be given when its turn comes, if it is one that can be."""
    own: Future[Ahead | None] = Future()
    future = context.reader.ahead.expect(context.target.id, lambda: own)
    if future is own:
        ahead = None
        try:
            ahead = _render(context, desired, Limits(context.target.timeout))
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
    last = None
    if head:  # The namespace is checked meanwhile, if that only reads, which spares the release a round trip.
        reads: list[Callable[[], Any]] = [partial(reader.records.read, release.id, head.revision)]
        if release.namespace_settings == NamespaceSettings():
            reads.append(partial(context.connection.ensure_namespace, release, create=False))
        last, *_ = reader.cluster.each(operator.call, reads)
    desired = snapshot(desired, context.helm.helm)
    rendering = context.renderer(desired).helm.render(desired.chart, limits, last, {})
    return Ahead(catalog.digest, last, desired.inputs(catalog), rendering)
