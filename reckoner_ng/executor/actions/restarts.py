"""Restart the workloads that cannot see a changed ConfigMap or Secret. A note on each survives a kill."""

import contextlib
from collections.abc import Iterable, Mapping
from functools import partial

from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.kube.errors import NotFoundError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import Document, Json, ObjectRef, annotation, by_ref
from reckoner_ng.model.records import Content
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.observation import Observation, Trial
from reckoner_ng.remediation.restarts import (
    NOTE,
    Restart,
    asked_of,
    note_keys,
    restart_patch,
    template_of,
    version_of,
    workloads_of,
)


def leave_notes(writer: Writer, seen: Observation, restarts: Iterable[Restart]) -> bool:
    """Note on each workload the restart that it will need. Return whether anything had to be written."""
    live = workloads_of(seen)
    due = [each for each in restarts if each.is_expected and annotation(live[each.ref], each.key) != each.note]
    for each in due:
        with contextlib.suppress(NotFoundError):
            writer.cluster.patch(each.ref, _with_notes({each.key: each.note}))
    return bool(due)


def restart_workloads(writer: Writer, seen: Observation, restarts: Iterable[Restart], applied: Content) -> None:
    """Roll those whose sources Helm has really changed, unless it has rolled them too. `seen` is from before Helm."""
    for each in restarts:
        document = seen.wanted_objects.get(each.ref)
        if document is None:
            writer.budget.with_retries(partial(_ask_for, writer, each))
            continue
        before, is_tried = (
            seen.live[each.ref],
            seen.trials.get(each.ref, Trial()).result and document in applied.objects,
        )
        if note_keys(before) or not (each.is_rolled_by_helm and is_tried):
            writer.budget.with_retries(partial(_restart, writer, each, document, before, applied.revision))


def restart_as_asked(writer: Writer, refs: Iterable[ObjectRef], revision: int) -> bool:
    """Roll the workloads of a release in place on which others have left a note. Return whether any was rolled."""
    documents = by_ref(writer.storage.read(writer.release.id, revision).content.objects)
    has_rolled = False
    for ref in refs:
        if ref in documents and (live := writer.cluster.get(ref)) and note_keys(live):
            restart = partial(_restart, writer, Restart(ref, asked_of(ref, live)), documents[ref], live, revision)
            has_rolled |= writer.budget.with_retries(restart)
    return has_rolled


def _restart(writer: Writer, restart: Restart, document: Document, before: Json, revision: int) -> bool:
    cluster, ref = writer.cluster, restart.ref
    live = cluster.get(ref)
    if live is None:
        return False
    changed = _changed_sources(writer, restart) if _is_unrolled(live, before) else {}
    done = dict.fromkeys(key for key in note_keys(live) if key == NOTE or annotation(before, key))
    if changed:
        # One patch does both, so that a kill can neither lose the restart nor repeat it.
        stamp = f"{revision}-{int(cluster.client.now())}"
        cluster.patch(ref, restart_patch(document, stamp) | _with_notes(done))
        writer.recorder.restarted(Restart(ref, changed))
        name = ref.seen_from(writer.release.id.namespace)
        writer.recorder.say(Topic.STEP, f"restarting {name} for the new {listing(changed)}")
    elif done:
        cluster.patch(ref, _with_notes(done))
    return bool(changed)


def _ask_for(writer: Writer, restart: Restart) -> None:
    """See that another release's workload has its note. Its release may have looked while nothing had changed yet."""
    live = writer.cluster.get(restart.ref, metadata_only=True)
    note = restart.note if _changed_sources(writer, restart) else None
    if live and annotation(live, restart.key) != (note or ""):
        writer.cluster.patch(restart.ref, _with_notes({restart.key: note}))
    if live and note:
        writer.recorder.asked_to_restart(restart.ref)


def _changed_sources(writer: Writer, restart: Restart) -> dict[ObjectRef, str]:
    versions = {each: version_of(writer.cluster.get(each, metadata_only=True)) for each in restart.sources}
    return {each: old for each, old in restart.sources.items() if old != versions[each]}


def _is_unrolled(live: Json, before: Json) -> bool:
    return live["metadata"]["uid"] == before["metadata"]["uid"] and template_of(live) == template_of(before)


def _with_notes(notes: Mapping[str, str | None]) -> Json:
    return {"metadata": {"annotations": notes}}
