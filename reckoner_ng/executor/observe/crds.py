"""Read the CRDs that a chart bundles in `crds/`, and their live counterparts."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

from reckoner_ng import helm_yaml
from reckoner_ng.charts.contents import CrdFile
from reckoner_ng.helm import arguments
from reckoner_ng.helm.manifests import read_manifest
from reckoner_ng.kube.client import collecting_warnings
from reckoner_ng.kube.cluster import ClusterReader
from reckoner_ng.kube.errors import ApiError, ConflictError, ForbiddenError
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import CrdPolicy, Target
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import CRD, Document, by_ref, dig, other_owner
from reckoner_ng.remediation.crds.rules import due_crds, need_for
from reckoner_ng.remediation.crds.state import CrdState
from reckoner_ng.remediation.observation import Method, Observation


def policy_of(release: Target) -> CrdPolicy:
    """Return what the release does with its CRDs.

    `--skip-crds` in helm_args means `skip`. This reads the words as they are, since parsing them starts Helm.
    """
    return CrdPolicy.SKIP if arguments.is_on(release.helm_args, "--skip-crds") else release.crds


def has_crds_to_manage(release: Target, chart: Chart) -> bool:
    return chart.has_crds and policy_of(release) is not CrdPolicy.SKIP


def served_crds(chart: Chart, catalog: Catalog) -> list[str]:
    """Return the names of the chart's CRDs that the cluster serves. This needs no request."""
    return sorted(catalog.crd_names.intersection(chart.crd_names))


def summary_of_crds(release: Target, chart: Chart, catalog: Catalog) -> str:
    """Sum up the CRDs for the mark, so that `update` notices one that has gone, or another value of `crds`."""
    if not has_crds_to_manage(release, chart):
        return ""
    digest = hashlib.sha256(" ".join(served_crds(chart, catalog)).encode()).hexdigest()[:16]
    return f"{release.crds}:{digest}"


def documents_in(files: Iterable[CrdFile], namespace: str, catalog: Catalog) -> list[Document]:
    """Read the objects in these files.

    Where two files define one object, the first counts, so that a chart's own wins over a subchart's.
    """
    documents: list[Document] = []
    for file in files:
        try:
            documents += read_manifest(file.text, namespace, catalog)
        except helm_yaml.YamlError as error:
            raise ReckonerError(f"{file.path} is not valid YAML ({str(error).rstrip('.')}). Correct it.") from None
    return list(reversed(by_ref(reversed(documents)).values()))


def with_crds(cluster: ClusterReader, seen: Observation, bundled: Iterable[Document]) -> Observation:
    """Add the state of the chart's CRDs.

    Helm installs whatever is in `crds/`, so a first install also gets the other objects that are missing.
    """
    documents = [each for each in bundled if each.ref not in seen.wanted_objects]  # Helm looks after the templates.
    if seen.method is Method.UPGRADE:
        documents = [each for each in documents if each.ref.kind == CRD]
    states = cluster.each(lambda document: _state(cluster, seen.release, document), documents)
    seen = replace(seen, crds=tuple(filter(None, states)))
    return replace(seen, bundled_crds=tuple(each.document for each in due_crds(seen) if each.ref.kind == CRD))


def with_needed_crds_tried(cluster: ClusterReader, seen: Observation) -> Observation:
    """Try the upgrade of each CRD that was to be left as it is, but that one of the chart's objects needs."""
    states = (
        _tried(cluster, seen.release, each) if not (each.patched or each.refusal) and need_for(seen, each) else each
        for each in seen.crds
    )
    return replace(seen, crds=tuple(states))


def _state(cluster: ClusterReader, release: Target, document: Document) -> CrdState | None:
    """Return None where there is nothing that we could compare."""
    if document.ref.kind != CRD:
        return None if cluster.get(document.ref, metadata_only=True) else CrdState(document)
    if not isinstance(dig(document.body, "spec", "names"), dict):
        return CrdState(document, refusal="it has no spec.names")
    try:
        state = CrdState(document, cluster.get(document.ref))
    except ForbiddenError as error:
        if release.crds is CrdPolicy.UPGRADE:
            raise
        return None if document.ref.name in cluster.catalog.crd_names else CrdState(document, refusal=error.message)
    # The dry run of a large CRD takes the server half a second.
    return state if release.crds is CrdPolicy.CREATE and state.plainly_differs else _tried(cluster, release, state)


def _tried(cluster: ClusterReader, release: Target, state: CrdState) -> CrdState:
    document = state.document
    try:
        with collecting_warnings() as warnings:
            if state.live is None:
                cluster.dry_create(state.ref, {**document.body, "apiVersion": document.api_version})
            elif state.differs and not other_owner(state.live, release.id):
                state = replace(state, patched=cluster.dry_patch(state.ref, state.patch))
    except ConflictError:  # Another release has just created it.
        return CrdState(document, cluster.get(document.ref))
    except ApiError as error:
        return replace(state, refusal=error.message)
    return replace(state, warnings=tuple(warnings))
