"""Render the next releases while others deploy or become ready. This changes nothing, and takes no Lease."""

import signal
from concurrent.futures import Future, ThreadPoolExecutor

from reckoner_ng.executor.context.caches import Ahead
from reckoner_ng.executor.context.progress import Progress
from reckoner_ng.executor.observe.desired import Desired, snapshot
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.run.prepared import PreparedRun
from reckoner_ng.helm.commands import Limits
from reckoner_ng.kube.client import limited_by
from reckoner_ng.model.course import NamespaceSettings, ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json
from reckoner_ng.planner.fingerprint import Match, match, read_mark


class LookAhead:
    """Fill each connection's `WorkAhead`, which decides later whether the work still holds."""

    def __init__(self, run: PreparedRun, progress: Progress) -> None:
        self._run = run
        self._progress = progress
        self._pool = ThreadPoolExecutor(run.concurrency, "look-ahead")
        self._is_closed = False

    @property
    def is_worthwhile(self) -> bool:
        return self._progress.has_changes  # A run in which nothing changes starts no thread for this.

    def begin(self, release: ReleaseId) -> None:
        self._run.reader(release).ahead.expect(release, lambda: self._pool.submit(self._attempt, release))

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown(cancel_futures=True)

    def _attempt(self, release: ReleaseId) -> Ahead | None:
        context = self._run.context_of(release)
        limits = Limits(context.target.timeout, stop=lambda: signal.SIGKILL if self._is_closed else None)
        try:
            with limited_by(lambda: 0 if self._is_closed else context.budget.time_left):
                desired, reader = self._run.desired[release], context.reader
                is_needed = reader.lists.head(release) or not desired.is_plain(reader.cluster.catalog)
                return _render(context, desired, limits) if is_needed else None
        except ReckonerError:
            return None  # The fault is met again, and explained, when the release's turn comes.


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
    ahead = None if future.cancelled() else future.result()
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
