"""Decide which workloads must be restarted, because their processes cannot see a ConfigMap or Secret that changes.

Once Helm has written the change, nothing shows what the pods started with. So a note on the workload names each source
that is about to change, with its resourceVersion. The restart removes the note. A later run acts on one that is left.
Another release's workload gets only the note, under a key that stands for the source's release. Its own restarts it.
"""

import contextlib
import json
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from reckoner_ng.model import objects
from reckoner_ng.model.objects import CONFIG_MAP, SECRET, Document, Json, Kind, ObjectRef, annotation, by_ref, dig
from reckoner_ng.model.redactor import secret_contents
from reckoner_ng.model.uses import Use, Via, uses_of
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.data.teardown import volumes_of
from reckoner_ng.remediation.observation import Method, Observation, Trial

NOTE = "reckoner-ng/restart-due"
RESTARTED = "reckoner-ng/restarted"
SOURCES = (CONFIG_MAP, SECRET)
ROLLING = (objects.DEPLOYMENT, objects.STATEFUL_SET, objects.DAEMON_SET, Kind("argoproj.io", "Rollout"))
_NOT_ROLLING = (objects.POD, objects.REPLICA_SET, objects.REPLICATION_CONTROLLER)
_Contents = dict[str, str]
_SHORTEST_RANDOM = 6
_ABSENT = ""  # This is the version of a source that does not exist.
_UNKNOWN = "unknown"  # The source has changed already, so any version counts as new.


class Restart(NamedTuple):
    """A workload that may need a restart once Helm has ended."""

    ref: ObjectRef
    sources: Mapping[ObjectRef, str]  # Each has the version that the pods may have read. With none, only a note goes.
    is_rolled_by_helm: bool = False  # Its template is expected to change anyway.
    key: str = NOTE  # This is the note's annotation.
    is_put_off: bool = False  # It is left to a release that is not selected.

    @property
    def is_expected(self) -> bool:
        return bool(self.sources) and not self.is_rolled_by_helm

    @property
    def note(self) -> str:
        return json.dumps({f"{ref.kind.name}/{ref.name}": each for ref, each in self.sources.items()}, sort_keys=True)


def find_restarts(seen: Observation) -> tuple[tuple[Restart, ...], list[str]]:
    """Return the restarts, and a warning for each workload that needs one and cannot be rolled."""
    if seen.method is Method.REINSTALL:
        return (), []
    hooks = _hooks(seen)
    restarts, warnings = [], []
    for ref, live in workloads_of(seen).items():
        document = seen.wanted_objects.get(ref)
        if document:
            noted = _noted(ref, live, NOTE).items()
            due = {each: old for each, old in noted if old != version_of(seen.live.get(each))} | asked_of(ref, live)
            key, wanted = NOTE, document.body
        else:
            key, wanted = f"{NOTE}-{zlib.crc32(str(seen.release.id[1:]).encode()):08x}", live
            due = _noted(ref, live, key)
        sources = dict(_changing_sources(seen, ref, live, hooks)) | due if _has_processes(live) else {}
        restart = Restart(ref, sources, bool(sources and document and _is_rolled_by_helm(seen, document)), key)
        if restart.is_expected and (why := _why_not_rolled(ref, live, wanted) or _lockout(seen, ref, live, hooks)):
            warnings.append(f"{seen.name_of(ref)} keeps the old {listing(sources)} until its pods are replaced: {why}.")
            restart = Restart(ref, {})
        elif sources and not document and not seen.readers[ref].is_selected:
            owner = seen.readers[ref].release
            warnings.append(f"{seen.name_of(ref)} keeps the old {listing(sources)} until you update {owner}.")
            restart = restart._replace(is_put_off=True)
        if restart.sources or (document and note_keys(live)):
            restarts.append(restart)
    return tuple(restarts), warnings


def workloads_of(seen: Observation) -> dict[ObjectRef, Json]:
    """Return the live workloads that may be restarted: the release's own, and others' that read its settings."""
    own = (ref for ref in seen.wanted_objects if ref.kind in (*ROLLING, *_NOT_ROLLING) and seen.live.get(ref))
    others = {ref: each.body for ref, each in seen.readers.items()}
    return {ref: seen.live[ref] for ref in own if seen.release.restart_on_change} | others


def sources_that_may_change(seen: Observation, is_near: Callable[[ObjectRef], bool]) -> list[ObjectRef]:
    """Tell from the release alone whether its neighbours are worth a look."""
    hooks, changing = _hooks(seen), []
    refs = {**seen.base_objects, **seen.wanted_objects, **hooks}
    for ref in (each for each in refs if each.kind in SOURCES and is_near(each)):
        documents = (seen.base_objects.get(ref) or hooks.get(ref), seen.wanted_objects.get(ref) or hooks.get(ref))
        use = Use(ref, Via.ENVIRONMENT)
        old, new = (_taken(use, each.body if each else None) for each in documents)
        if old != new or not new.items() <= _taken(use, seen.live.get(ref)).items():
            changing.append(ref)
    return changing


def note_keys(live: Json | None) -> list[str]:
    return [key for key in dig(live, "metadata", "annotations", default=()) if key.startswith(NOTE)]


def asked_of(ref: ObjectRef, live: Json | None) -> dict[ObjectRef, str]:
    """Return the sources for which other releases have asked that a workload be restarted."""
    notes = (_noted(ref, live or {}, key) for key in note_keys(live) if key != NOTE)
    return {source: version for note in notes for source, version in note.items()}


def _hooks(seen: Observation) -> dict[ObjectRef, Document]:
    return by_ref(each.document for each in seen.due_hooks)


def version_of(source: Json | None) -> str:
    return str(dig(source, "metadata", "resourceVersion", default=_ABSENT))


def restart_patch(document: Document, stamp: str) -> Json:
    """Return the patch that rolls a workload. No chart sets this key, so it neither drifts nor conflicts.

    A chart that leaves `annotations:` empty makes Helm delete them all, which would roll the pods again next time.
    """
    metadata = dig(document.body, "spec", "template", "metadata", default={})
    place = "annotations" if metadata.get("annotations", {}) is not None else "labels"
    return {"spec": {"template": {"metadata": {place: {RESTARTED: stamp}}}}}


def template_of(body: Json) -> Json:
    template: Json = dig(body, "spec", "template", default={})
    return template


def _noted(ref: ObjectRef, live: Json, key: str) -> dict[ObjectRef, str]:
    with contextlib.suppress(ValueError, AttributeError):
        entries = ((name.partition("/"), each) for name, each in json.loads(annotation(live, key)).items())
        noted = {ObjectRef(Kind("", kind), ref.namespace, name): str(each) for (kind, _, name), each in entries}
        return {source: version for source, version in noted.items() if source.kind in SOURCES}
    return {}


def _has_processes(live: Json) -> bool:
    return dig(live, "spec", "replicas") != 0 and dig(live, "status", "phase") not in ("Succeeded", "Failed")


def _changing_sources(
    seen: Observation, ref: ObjectRef, live: Json, hooks: Mapping[ObjectRef, Document]
) -> Iterator[tuple[ObjectRef, str]]:
    uses = [each for each in uses_of(ref, live) if each.ref.kind in SOURCES]
    followed = {each.ref for each in uses if each.via is Via.VOLUME and not each.is_init}
    for use in uses:
        source, before = seen.live.get(use.ref), seen.base_objects.get(use.ref)
        after = seen.wanted_objects.get(use.ref) or hooks.get(use.ref)
        is_dropped = before is not None and use.is_optional  # Without what it requires, no new pod could start.
        if not ((after or is_dropped) and _is_read_once(use, source, is_followed=use.ref in followed)):
            continue
        if _has_reloader(live, use.ref, after.body if after else source or {}):
            continue
        old, new = (_taken(use, each.body if each else None) for each in (before, after))
        now = _taken(use, source)
        if source is None and not use.is_optional:  # Only pods that started before it was deleted can be running.
            now = old if before else new
        if now != _after_helm(seen, use, now, old, new):
            yield use.ref, version_of(source)
        elif before and old != new and _was_passed_over(seen, ref):
            yield use.ref, _UNKNOWN


def _after_helm(seen: Observation, use: Use, now: _Contents, old: _Contents, new: _Contents) -> _Contents:
    """Foresee what a pod will find in a source. A dry run knows best, since a webhook may fill in its values."""
    if use.ref not in seen.wanted_objects:
        return new
    if result := seen.trials.get(use.ref, Trial()).result:
        return _taken(use, result)
    return {key: each for key, each in now.items() if key not in old} | new  # Helm leaves what others have added.


def _is_read_once(use: Use, source: Json | None, *, is_followed: bool) -> bool:
    """Tell whether a pod reads this only when it starts.

    An init container's copy of a volume is never made again, and the kubelet does not watch what is immutable.
    """
    if use.via is Via.VOLUME:
        return not is_followed or bool(dig(source, "immutable"))
    return use.via in (Via.ENVIRONMENT, Via.SUB_PATH)


def _taken(use: Use, source: Json | None) -> _Contents:
    if source is None:
        return {}
    parts = {
        name: {str(key): each for key, each in part.items() if use.takes(str(key))}
        for name in ("binaryData", "data", "stringData")
        if isinstance(part := source.get(name), dict)
    }
    if use.ref.kind == CONFIG_MAP:
        return {key: str(each or "") for name in ("binaryData", "data") for key, each in parts.get(name, {}).items()}
    return secret_contents(parts)


def _was_passed_over(seen: Observation, ref: ObjectRef) -> bool:
    """Tell whether a failed revision may have written a source, and has not rolled the workload.

    It left no note if it was another tool's, or if it was expected to roll the workload itself.
    """
    last, base = seen.history.last, seen.base
    if last is None or base is None or last.head.revision == base.head.revision:
        return False
    if ref not in seen.base_objects or ref not in seen.wanted_objects:
        return False
    return template_of(seen.base_objects[ref].body) == template_of(seen.wanted_objects[ref].body)


def _is_rolled_by_helm(seen: Observation, document: Document) -> bool:
    trial, before = seen.trials.get(document.ref, Trial()), seen.base_objects.get(document.ref)
    if trial.result:
        return template_of(trial.result) != template_of(seen.live[document.ref])
    return before is not None and template_of(before.body) != template_of(document.body)


def _why_not_rolled(ref: ObjectRef, live: Json, wanted: Json) -> str:
    if ref.kind in _NOT_ROLLING:
        return f"a {ref.kind.name} cannot be rolled"
    if dig(wanted, "spec", "paused"):
        return "its chart pauses it"
    strategy = dig(wanted, "spec", "updateStrategy", "type") or dig(live, "spec", "updateStrategy", "type")
    return "its update strategy is OnDelete" if strategy == "OnDelete" else ""


def _lockout(seen: Observation, ref: ObjectRef, live: Json, hooks: Mapping[ObjectRef, Document]) -> str:
    """Say why a restart could lock a workload out of data, which goes on expecting its first password."""
    is_own = ref not in seen.readers  # Another release's data is not known here.
    if is_own and seen.release.allow_data_loss:
        return ""
    values = json.dumps([seen.wanted.values, seen.base.content.values if seen.base else {}], default=str)
    for use in uses_of(ref, live):
        after = seen.wanted_objects.get(use.ref) or hooks.get(use.ref)
        if after and use.ref.kind == SECRET:
            now, new = _taken(use, seen.live.get(use.ref)), _taken(use, after.body)
            is_made_up = any(_is_made_up(now[key], new[key], values) for key in now.keys() & new)
            if is_made_up and (not is_own or volumes_of(seen)):
                return f"the chart makes up a new password in {use.ref}, which the release's data may not accept"
    return ""


def _is_made_up(old: str, new: str, values: str) -> bool:
    """Tell whether one random text replaces another. A stored revision cannot be rendered twice to find out."""
    places = [index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other]
    if len(old) != len(new) or len(places) < _SHORTEST_RANDOM:
        return False
    parts = [each[places[0] : places[-1] + 1] for each in (old, new)]
    is_random = all(re.fullmatch(r"[\w+/=-]+", each) for each in parts) and re.search("[A-Z0-9]", "".join(parts))
    return bool(is_random) and not any(each in values for each in parts)


def _has_reloader(workload: Json, ref: ObjectRef, source: Json) -> bool:
    """Tell whether the annotations of Reloader, Wave or fabric8's configmapcontroller cover a source."""
    kind = ref.kind.name.lower()

    def said(name: str) -> str:
        return annotation(workload, name) or annotation(template_of(workload), name)

    def is_on(name: str) -> bool:
        return said(name).lower() == "true"

    def names_it(name: str) -> bool:
        return any(_matches(each.strip(), ref.name) for each in said(name).split(","))

    if is_on("wave.pusher.com/update-on-config-change") or names_it(f"{kind}.fabric8.io/update-on-change"):
        return True
    if annotation(source, "reloader.stakater.com/ignore") == "true":
        return False
    is_found = is_on("reloader.stakater.com/search") and annotation(source, "reloader.stakater.com/match") == "true"
    is_automatic = is_on("reloader.stakater.com/auto") or is_on(f"{kind}.reloader.stakater.com/auto")
    is_covered = is_found or is_automatic or names_it(f"{kind}.reloader.stakater.com/reload")
    return is_covered and not names_it(f"{kind}s.exclude.reloader.stakater.com/reload")


def _matches(pattern: str, name: str) -> bool:
    with contextlib.suppress(re.error):
        return re.fullmatch(pattern, name) is not None
    return False
