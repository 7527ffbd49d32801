"""The requests by which we try out, or complete, what Helm will do to an object."""

import copy
from typing import Any

from reckoner_ng.model import objects
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import Document, Json, dig, ownership


def as_helm_sends(document: Document, release: ReleaseId) -> Json:
    metadata = dict(document.body.get("metadata") or {})
    for key, entries in ownership(release).items():
        own = metadata.get(key)
        metadata[key] = {**(own if isinstance(own, dict) else {}), **entries}
    metadata.pop("namespace", None)  # it is in the request's path, if the kind has one
    return {**document.body, "metadata": metadata}


def under_another_name(body: Json, live: Json) -> Json:
    """To try creating an object while the one that it will replace is still there."""
    trial = copy.deepcopy(body)
    trial["metadata"]["name"] = f"x{body['metadata']['name'][:40].rstrip('-.')}-trial"
    if body["kind"] == objects.SERVICE.name:
        taken = {port.get("nodePort") for port in dig(live, "spec", "ports", default=[])}
        for port in dig(trial, "spec", "ports", default=[]):
            if port.get("nodePort") in taken:
                port.pop("nodePort", None)
        for key in ("clusterIP", "clusterIPs", "healthCheckNodePort"):
            if dig(trial, "spec", key) == dig(live, "spec", key) and dig(live, "spec", "clusterIP") != "None":
                dig(trial, "spec", default={}).pop(key, None)
    return trial


def client_side_patch(before: Json | None, after: Json, live: Json) -> Json:
    """A merge patch with the effect of Helm's client-side update of a built-in kind.

    A server-side apply would keep the fields that the chart has dropped, and so refuse valid changes, such as an
    environment variable going from `value` to `valueFrom`.
    """
    patch = _patch(before or {}, after, live)
    if after["kind"] == objects.DEPLOYMENT.name and dig(patch, "spec", "strategy", "type") == "Recreate":
        patch["spec"]["strategy"].setdefault("rollingUpdate", None)  # a default that Helm's patch clears
    return patch


def completing_patch(before: Json | None, after: Json) -> Json:
    """For a custom resource: sets all that the chart says, and removes what it no longer says."""
    return _patch(before or {}, after, None)


def difference_patch(before: Json, after: Json) -> Json:
    """All that Helm sends for a custom resource."""
    return {**_without_unchanged(completing_patch(before, after), before), "apiVersion": after["apiVersion"]}


def changes_nothing(patch: Any, live: Any) -> bool:
    if isinstance(patch, dict):
        return all(changes_nothing(value, dig(live, key)) for key, value in patch.items())
    return bool(patch == live)


def _patch(before: Json, after: Json, live: Json | None) -> Json:
    """With `live`, lists are merged. Without, they are replaced."""
    patch: Json = {key: None for key, old in before.items() if old is not None and after.get(key) is None}
    for key, value in after.items():
        old, current = before.get(key), dig(live, key)
        if isinstance(value, dict):
            patch[key] = _patch(_as_map(old), value, None if live is None else _as_map(current))
        elif isinstance(value, list) and live is not None:
            if value != old:  # an unchanged list is left out: the live one has defaults filled in
                patch[key] = _merged_list(old or [], value, current or [])
        elif value is not None:
            patch[key] = value
    for key in ("labels", "annotations"):
        if key in patch and patch[key] is None and isinstance(before[key], dict):
            patch[key] = dict.fromkeys(before[key])  # others have added entries of their own
    return patch


def _merged_list(before: Any, after: list[Any], live: Any) -> list[Any]:
    """Entries that someone else has added, such as a sidecar and its volume, stay."""
    for key in ("mountPath", "name"):
        old, new, current = (_by_key(each, key) for each in (before, after, live))
        if old is not None and new and current is not None:
            ours = [
                _applied(current[name], _patch(old.get(name, {}), entry, current[name])) if name in current else entry
                for name, entry in new.items()
            ]
            return ours + [entry for name, entry in current.items() if name not in old and name not in new]
    return after


def _by_key(entries: Any, key: str) -> dict[str, Json] | None:
    if not isinstance(entries, list):
        return None
    keyed = {entry[key]: entry for entry in entries if isinstance(dig(entry, key), str)}
    return keyed if len(keyed) == len(entries) else None


def _applied(live: Json, patch: Json) -> Json:
    changed = {
        key: _applied(_as_map(live.get(key)), value) if isinstance(value, dict) else value
        for key, value in patch.items()
    }
    return {key: value for key, value in (live | changed).items() if value is not None}


def _without_unchanged(patch: Json, before: Json) -> Json:
    changed = {key: value for key, value in patch.items() if value != before.get(key)}
    return {
        key: _without_unchanged(value, _as_map(before.get(key))) if isinstance(value, dict) else value
        for key, value in changed.items()
    }


def _as_map(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
