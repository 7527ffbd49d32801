"""What a client-side Helm leaves undone. It patches by the difference from the last deployed manifest, and so:

- a field that only a failed revision added, such as a bad command, stays for ever;
- a custom resource, which it never even reads, stays as it was adopted, or as it has drifted.
"""

from collections.abc import Iterable

from reckoner_ng.executor.work import Work
from reckoner_ng.kube.errors import ApiError
from reckoner_ng.model.objects import Document, timestamp
from reckoner_ng.model.records import Content
from reckoner_ng.remediation import patches
from reckoner_ng.remediation.observation import Observation


def complete(work: Work, seen: Observation, content: Content, earlier: Iterable[Document], began_at: float) -> None:
    """`earlier` are the objects of all the revisions that may have left their mark."""
    if content.server_side:
        return
    versions: dict[object, list[Document]] = {}
    for each in earlier:
        versions.setdefault(each.ref, []).append(each)
    for document in content.objects:
        base = seen.base_objects.get(document.ref)
        known = (document.text, base.text if base else "")
        unknown = list({each.text: each for each in versions.get(document.ref, ()) if each.text not in known}.values())
        is_unsure = base is None or work.run.options.drift or (seen.base and seen.base.head.status != "deployed")
        for before in unknown:
            _bring_in_line(work, before, document, began_at)
        if document.ref.kind.is_custom and is_unsure and not unknown:
            _bring_in_line(work, None, document, began_at)


def _bring_in_line(work: Work, before: Document | None, after: Document, began_at: float) -> None:
    live = work.cluster.get(after.ref, after.api_version)
    if live is None or timestamp(live["metadata"]["creationTimestamp"]) > began_at:
        return
    old, new = patches.as_helm_sends(before, work.id) if before else None, patches.as_helm_sends(after, work.id)
    patch = (
        patches.completing_patch(old, new) if after.ref.kind.is_custom else patches.client_side_patch(old, new, live)
    )
    try:
        if not patches.changes_nothing(patch, live):
            work.cluster.patch(after.ref, patch, manager="helm")
    except ApiError as error:
        if error.status != 422:
            raise
        work.warn(f"{after.ref} may keep fields from a failed revision. {error}")
