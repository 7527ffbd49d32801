"""Warn of the values that a release's chart does not read, and name those that a plan changes."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from reckoner_ng.charts.contents import contents_of
from reckoner_ng.executor.release.plan import Draft
from reckoner_ng.executor.run.prepared import PreparedRun
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.helm_yaml.values import Steps, as_set_path
from reckoner_ng.model.chart import Chart, ManifestsChart
from reckoner_ng.model.course import Release, ReleaseId, Values
from reckoner_ng.model.errors import CancelledError, Location, ReckonerError
from reckoner_ng.model.objects import Document, Json, dig
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.fingerprint import CHART_CHANGED, SETTINGS_CHANGED
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.values import unread
from reckoner_ng.values.chart_reading import ChartReader, as_installed, templates_in
from reckoner_ng.values.origins import changed_paths, merge
from reckoner_ng.values.reading import read_settings, shared_places

_MOST_KEYS = 8
_log = logging.getLogger(__name__)


class RenderedRelease(NamedTuple):
    """A release that has rendered, and the way to render it again."""

    release: Release
    chart: Chart
    rendered: str
    render: Callable[[Values], str]  # It raises HelmError if the chart refuses the values.
    installed: Callable[[], Json] = dict  # It returns the chart in the release's record.


class ValuesCheck:
    def __init__(self, run: PreparedRun) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._charts: dict[tuple[str, frozenset[str]], ChartReader] = {}

    @cached_property
    def _shared(self) -> set[Location]:
        return shared_places(self._run.course.releases)

    def warnings(self, trial: RenderedRelease) -> list[str]:
        """Return the warnings. A check that cannot be made gives no warning, and does not fail its command."""
        try:
            return [] if isinstance(trial.chart, ManifestsChart) else self._warnings(trial)
        except CancelledError:
            raise
        except (ReckonerError, RecursionError) as error:
            _log.debug("The values of %s were not checked: %s", trial.release.id, error)
            return []

    def _warnings(self, trial: RenderedRelease) -> list[str]:
        release, chart = trial.release, trial.chart
        settings, gaps = read_settings(release, self._run.runtime.helm, self._run.course.folder_of(release))
        merged = merge(settings)
        leaves = unread.leaves_of(merged)
        if not leaves:
            return []
        key = chart.digest, templates_in(merged.data)
        with self._lock:  # Releases of one chart share what is known of it.
            if key not in self._charts:
                self._charts[key] = ChartReader(contents_of(chart), key[1])
            reader = self._charts[key]
            paths = reader.unread_among(leaves)
            if not paths:
                return []
            suspects = unread.find_suspects(map(leaves.__getitem__, paths), reader.usage, reader.defaults, self._shared)
        if not suspects:
            return []
        read_by = _read_by_installed(suspects, trial, reader)
        # A template in a file that only Helm can read may use any value.
        suspects = [
            each for each in suspects if each.is_typo or each.path in read_by or not (each.may_serve_others or gaps)
        ]

        def render(values: Values) -> str | None:
            try:
                return trial.render(values)
            except HelmError:
                return None

        name = f"{chart.name} {chart.version}"
        confirmed = unread.confirm(suspects, release.values, trial.rendered, render)
        return [unread.warning_of(each, name, read_by.get(each.path, "")) for each in confirmed]


class PlanCheck:
    """Check each changed release as soon as it has rendered, beside the rest of the planning."""

    def __init__(self, run: PreparedRun, pool: ThreadPoolExecutor) -> None:
        self._check = ValuesCheck(run)
        self._pool = pool
        self._started: dict[ReleaseId, Future[list[str]]] = {}

    def start(self, draft: Draft) -> Draft:
        if draft.seen and draft.seen.rendering:
            trial = _trial_of(draft, draft.seen.rendering.content.documents)
            self._started[draft.plan.release.id] = self._pool.submit(self._check.warnings, trial)
        return draft

    def warned(self, plan: ReleasePlan) -> ReleasePlan:
        started = self._started.get(plan.release.id)
        return plan.warned(*started.result()) if started else plan


@contextlib.contextmanager
def checking_values(run: PreparedRun) -> Iterator[PlanCheck]:
    pool = ThreadPoolExecutor(run.concurrency)
    try:
        yield PlanCheck(run, pool)
    finally:
        pool.shutdown(cancel_futures=True)


def name_changed_values(draft: Draft) -> Draft:
    """Make a plan's reason name the keys that differ from those of the deployed revision."""
    seen, plan = draft.seen, draft.plan
    if not (seen and seen.rendering and seen.history.base) or plan.reason not in (CHART_CHANGED, SETTINGS_CHANGED):
        return draft
    if draft.desired.release.values.has_stand_ins:  # What was rendered is not what will be deployed.
        return draft
    paths = list(map(as_set_path, changed_paths(seen.history.base.content.values, seen.rendering.content.values)))
    if paths:
        subject = "the chart and its values" if plan.reason == CHART_CHANGED else "its values"
        reason = f"{subject} have changed: {listing(paths, _MOST_KEYS)}"
    elif plan.reason == SETTINGS_CHANGED:
        reason = "its arguments, patches or files have changed, and its values have not"
    else:
        return draft
    return replace(draft, plan=replace(plan, reason=reason))


def _trial_of(draft: Draft, documents: Sequence[Document]) -> RenderedRelease:
    context, seen = draft.context, draft.seen
    assert seen is not None
    after = seen.predecessor
    renderer, base = context.renderer(draft.desired), seen.history.base

    def render(values: Values) -> str:
        content = renderer.render_with(values, after)
        return _text_of(content.documents if seen.wanted.hooks else content.objects)

    def installed() -> Json:
        if base is None:
            return {}
        chart: Json = dig(context.reader.records.payload(context.target.id, base.head.revision), "chart", default={})
        return chart

    return RenderedRelease(draft.desired.release, draft.desired.chart, _text_of(documents), render, installed)


def _text_of(documents: Sequence[Document]) -> str:
    return "\n---\n".join(each.text for each in documents)


def _read_by_installed(
    suspects: Sequence[unread.Suspect], trial: RenderedRelease, today: ChartReader
) -> dict[Steps, str]:
    """Return the keys that the installed chart reads, each with that chart's version."""
    try:
        stored = trial.installed()
    except CancelledError:
        raise
    except ReckonerError:
        return {}
    if not stored:
        return {}
    installed = as_installed(stored, today.contents)
    present = {each[:1] for each in today.usage.charts}
    dropped = {
        (each.get("alias") or each.get("name"),) for each in dig(stored, "metadata", "dependencies", default=[])
    } - present
    paths = [leaf.path for each in suspects for leaf in each.leaves]
    is_same = installed.files.items() <= today.contents.files.items()
    still_unread = set(paths if is_same else ChartReader(installed, today.templates).unread_among(paths))
    version = str(dig(stored, "metadata", "version", default="version"))
    return {
        each.path: version
        for each in suspects
        if each.path in dropped or any(leaf.path not in still_unread for leaf in each.leaves)
    }
