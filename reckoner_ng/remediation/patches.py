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


def client_side_patch(before: Json | None, after: Json) -> Json:
    """A merge patch with the effect of Helm's client-side update.

    A server-side apply would keep the fields that the chart has dropped, and so refuse valid changes, such as an
    environment variable going from `value` to `valueFrom`.
    """
    patch = _patch(before or {}, after)
    if after["kind"] == objects.DEPLOYMENT.name and dig(patch, "spec", "strategy", "type") == "Recreate":
        patch["spec"]["strategy"].setdefault("rollingUpdate", None)  # a default that Helm's patch clears
    return patch


def completing_patch(before: Json | None, after: Json) -> Json:
    """A merge patch that sets all that the chart says, and removes what it no longer says."""
    return _patch(before or {}, after, every_list=True)


def changes_nothing(patch: Any, live: Any) -> bool:
    if isinstance(patch, dict):
        return all(changes_nothing(value, dig(live, key)) for key, value in patch.items())
    return bool(patch == live)


def _patch(before: Json, after: Json, every_list: bool = False) -> Json:
    patch: Json = {key: None for key, old in before.items() if old is not None and after.get(key) is None}
    for key, value in after.items():
        old = before.get(key)
        if isinstance(value, dict):
            patch[key] = _patch(old if isinstance(old, dict) else {}, value, every_list)
        elif value is not None and (every_list or not isinstance(value, list) or value != old):
            patch[key] = value  # an unchanged list is left out: the live one has defaults filled in
    for key in ("labels", "annotations"):
        if key in patch and patch[key] is None and isinstance(before[key], dict):
            patch[key] = dict.fromkeys(before[key])  # others have added entries of their own
    return patch
