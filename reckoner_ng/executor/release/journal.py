"""This module tells the run's journal what happens to one release."""

from dataclasses import replace

from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.journal import Entries
from reckoner_ng.executor.context.release import ReleaseContext
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.records import RecordHead
from reckoner_ng.model.runs import Entry
from reckoner_ng.planner.history.run_entries import first_entry, with_end, with_intent
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.observation import Method, Observation

_HOOKS = ("pre_install", "post_install", "post_ready")


def note_intent(context: ReleaseContext, seen: Observation, decision: Decision) -> None:
    run, release = context.run, context.release
    if run.journal is None or (seen.method is Method.UNINSTALL and seen.history.last is None):
        return
    fetched = run.charts.get(release.id)
    chart = fetched if isinstance(fetched, Chart) else None
    hooks = tuple(name for name in _HOOKS if getattr(release.hooks, name) and chart and run.options.run_hooks)

    def make(entries: Entries) -> Entry:
        entry = entries.get(release.id)
        entry = entry or replace(first_entry(release.id, seen.history, run.graph, entries), hooks=hooks)
        return with_intent(entry, seen, decision, chart)

    run.journal.store(run.connection(release.id), release.id, make)


def note_end(context: ReleaseContext, writer: Writer, head: RecordHead | None, *, has_succeeded: bool) -> None:
    if journal := context.run.journal:
        is_ours = head is not None and writer.is_our_doing(head)
        journal.amend(context.release.id, lambda old: with_end(old, head, is_ours=is_ours, has_succeeded=has_succeeded))
