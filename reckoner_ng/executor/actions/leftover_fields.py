"""This module does what a client-side Helm leaves undone.

Helm patches by the difference from the last deployed manifest. So a field that only a failed revision added, such as
a bad command, stays for ever. And a custom resource, which Helm never reads, stays as it was adopted or has drifted.
"""

from collections.abc import Iterable

from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.helm.manifests import original
from reckoner_ng.kube.errors import ApiError
from reckoner_ng.model.objects import Document, ObjectRef, timestamp
from reckoner_ng.model.records import Content
from reckoner_ng.remediation import patches
from reckoner_ng.remediation.merging.list_keys import has_strategic_patch
from reckoner_ng.remediation.merging.update import Update
from reckoner_ng.remediation.observation import Observation


def remove_leftover_fields(
    writer: Writer, seen: Observation, content: Content, earlier: Iterable[Document], began_at: float, *, drift: bool
) -> None:
    """`earlier` holds the objects of all the revisions that may have left their mark."""
    if content.server_side:
        return
    versions: dict[ObjectRef, dict[str, Document]] = {}
    for each in earlier:
        versions.setdefault(each.ref, {})[each.text] = each
    is_base_deployed = seen.base is not None and seen.base.head.status == "deployed"
    for document in content.objects:
        base = seen.base_objects.get(document.ref)
        known = {version.text for each in (document, base or document) for version in (each, original(each))}
        unknown = [each for text, each in versions.get(document.ref, {}).items() if text not in known]
        for before in unknown:
            _bring_in_line(writer, before, document, began_at)
        is_unsure = base is None or drift or not is_base_deployed
        if not has_strategic_patch(document.ref.kind) and is_unsure and not unknown:
            _bring_in_line(writer, None, document, began_at)


def _bring_in_line(writer: Writer, before: Document | None, after: Document, began_at: float) -> None:
    live = writer.cluster.get(after.ref, after.api_version)
    if live is None or timestamp(live["metadata"]["creationTimestamp"]) > began_at:
        return
    old = patches.as_helm_sends(before, writer.release.id) if before else None
    new = patches.as_helm_sends(after, writer.release.id)
    patch = patches.completing_patch(Update(old, new, live))
    try:
        if patch:
            writer.cluster.patch(after.ref, patch, manager="helm")
    except ApiError as error:
        if error.status != 422:
            raise
        writer.recorder.warn(f"{after.ref} may keep fields from a failed revision. {error}")
