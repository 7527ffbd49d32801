"""Build the requests by which we try out what Helm will do to an object."""

import copy
from dataclasses import replace

from reckoner_ng.model import objects
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import Document, Json, by_ref, dig, ownership
from reckoner_ng.remediation.merging import trees
from reckoner_ng.remediation.merging.managers import has_patches_by_helm
from reckoner_ng.remediation.merging.strategic import strategic_patch
from reckoner_ng.remediation.merging.update import Update
from reckoner_ng.remediation.observation import Observation


def as_helm_sends(document: Document, release: ReleaseId) -> Json:
    metadata = dict(document.body.get("metadata") or {})
    for key, entries in ownership(release).items():
        own = metadata.get(key)
        metadata[key] = {**(own if isinstance(own, dict) else {}), **entries}
    metadata.pop("namespace", None)  # It is in the request's path, if the kind has one.
    return {**document.body, "metadata": metadata}


def under_another_name(body: Json, live: Json) -> Json:
    """Return a twin of the object that can be tried as a create while the live one is still there."""
    twin = copy.deepcopy(body)
    twin["metadata"]["name"] = f"x{body['metadata']['name'][:40].rstrip('-.')}-trial"
    if body["kind"] == objects.SERVICE.name:
        taken = {port.get("nodePort") for port in dig(live, "spec", "ports", default=[])}
        for port in dig(twin, "spec", "ports", default=[]):
            if port.get("nodePort") in taken:
                port.pop("nodePort", None)
        for key in ("clusterIP", "clusterIPs", "healthCheckNodePort"):
            if dig(twin, "spec", key) == dig(live, "spec", key) and dig(live, "spec", "clusterIP") != "None":
                dig(twin, "spec", default={}).pop(key, None)
    return twin


def update_of(seen: Observation, document: Document) -> Update:
    """Return the update that Helm will make to the document's live object."""
    base = seen.base_objects.get(document.ref)
    after = as_helm_sends(document, seen.release.id)
    was_client_side = seen.base is not None and not seen.base.content.server_side
    live = seen.live[document.ref]
    if handover := seen.arriving.get(document.ref):
        was_client_side = has_patches_by_helm(live)
        base = handover.before if handover.written or seen.wanted.server_side else base
    spared = seen.left_to_controllers.get(document.ref, ())
    return Update(as_stored(base), after, live, seen.wanted.server_side, was_client_side, seen.replaces_objects, spared)


def update_to_check(seen: Observation, document: Document, update: Update) -> Update:
    """Return the update whose result is to be checked.

    If a run was killed between Helm and its check, the check is still due for the update that Helm made then.
    """
    earlier = seen.history.before_unfinished
    if earlier and update.before == as_stored(document):
        before = by_ref(earlier.content.objects).get(document.ref, document)
        return replace(update, before=as_stored(before))
    return update


def client_side_patch(update: Update) -> Json:
    """Return what a client-side Helm sends. To a custom resource that it adopts it sends nothing, and we send this."""
    if update.is_strategic:
        return strategic_patch(update.kind, update.before or update.after, update.after, update.live)
    return trees.merge_patch(update.before, update.after) if update.before else completing_patch(update)


def completing_patch(update: Update) -> Json:
    """Return the merge patch that undoes the old manifest, and that gives a custom resource all of the new one.

    It is empty if there is nothing to do.
    """
    target = update.wanted
    if update.is_strategic:  # Helm has written the rest.
        target = trees.copied(target, trees.differences(update.old, update.new), update.current)
    return update.patch_to(target) if any(trees.differences(update.current, target)) else {}


def as_stored(document: Document | None) -> Json | None:
    """Return the old manifest as Helm takes it: as it is stored, without Helm's labels."""
    if document is None:
        return None
    metadata = dict(document.body.get("metadata") or {})
    metadata.pop("namespace", None)
    return {**document.body, "metadata": metadata}
