"""While some releases deploy or become ready, the next ones are rendered. This changes nothing, and takes no Lease."""

import signal
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import fields

from reckoner_ng.executor.context.release import ReleaseContext
from reckoner_ng.executor.context.run import Run
from reckoner_ng.executor.release.render_ahead import Ahead, render_ahead
from reckoner_ng.helm.commands import Limits
from reckoner_ng.kube import deadline
from reckoner_ng.model.course import Hooks, LocalSource, ReleaseId
from reckoner_ng.model.errors import ReckonerError


class LookAhead:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._pool = ThreadPoolExecutor(run.course.concurrency, "look-ahead")
        self._futures: dict[ReleaseId, Future[Ahead | None]] = {}
        self._is_closed = False
        all_hooks = (getattr(release.hooks, each.name) for release in run.selected for each in fields(Hooks))
        self._hooks_may_edit_charts = run.options.run_hooks and any(all_hooks)

    @property
    def is_worthwhile(self) -> bool:
        """A run in which nothing changes starts no thread for this."""
        return bool(self._run.touched)

    def begin(self, release: ReleaseId) -> None:
        if not (self._hooks_may_edit_charts and isinstance(self._run.releases[release].source, LocalSource)):
            self._futures[release] = self._pool.submit(self._render, release)

    def take(self, release: ReleaseId) -> Ahead | None:
        future = self._futures.pop(release, None)
        return future.result() if future else None

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown(cancel_futures=True)

    def _render(self, release: ReleaseId) -> Ahead | None:
        context = ReleaseContext(self._run, self._run.releases[release])
        limits = Limits(context.release.timeout, stop=lambda: signal.SIGKILL if self._is_closed else None)
        try:
            with deadline.limited_by(lambda: 0 if self._is_closed else context.budget.time_left):
                return render_ahead(context, limits)
        except ReckonerError:
            return None  # The fault is met again, and explained, when the release's turn comes.
