"""These rules tell which controller deploys a release, from the traces that each one leaves."""

from collections.abc import Iterable

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import Json, Kind, dig
from reckoner_ng.model.records import Record

FLUX_NAME = "helm.toolkit.fluxcd.io/name"
_FLUX_NAMESPACE = "helm.toolkit.fluxcd.io/namespace"
_FLEET_BUNDLE = "fleet.cattle.io/bundle-id"
_RANCHER_REPOSITORY = "catalog.cattle.io/ui-source-repo"
HELM_CHART = Kind("helm.cattle.io", "HelmChart")
_UNMANAGED = "helmcharts.helm.cattle.io/unmanaged"


def controller_in(record: Record) -> str:
    """Flux labels each object of the manifest. Fleet and Rancher annotate the chart."""
    for document in record.content.objects:
        labels = dig(document.body, "metadata", "labels") if FLUX_NAME in document.text else None
        if name := dig(labels, FLUX_NAME):
            return f"Flux (HelmRelease {dig(labels, _FLUX_NAMESPACE, default='')}/{name})"
    if bundle := record.chart_annotations.get(_FLEET_BUNDLE):
        return f"Fleet (bundle {bundle})"
    if repository := record.chart_annotations.get(_RANCHER_REPOSITORY):
        return f"Rancher Apps (repository {repository})"
    return ""


def controlled_by_helm_charts(helm_charts: Iterable[Json], context: str) -> dict[ReleaseId, str]:
    """The controller of k3s and RKE2 leaves no trace in a release, but names it after its HelmChart."""
    found = {}
    for each in helm_charts:
        name, namespace = each["metadata"]["name"], each["metadata"]["namespace"]
        if _UNMANAGED not in dig(each, "metadata", "annotations", default={}):
            release = ReleaseId(context, dig(each, "spec", "targetNamespace") or namespace, name)
            found[release] = f"the helm-controller of k3s or RKE2 (HelmChart {namespace}/{name})"
    return found
