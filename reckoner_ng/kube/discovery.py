"""This module asks a cluster what it serves."""

from collections.abc import Callable, Iterable, Iterator

from reckoner_ng.kube.client import JSON, Client
from reckoner_ng.kube.errors import ApiError
from reckoner_ng.model.catalog import Catalog, Resource
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import Json, dig, kind_of

_ROOTS = ("/api", "/apis")
_AGGREGATED = ",".join(
    [*(f"{JSON};g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")), JSON]
)


def discover(client: Client, each: Callable[[Callable[[str], Json], Iterable[str]], list[Json]]) -> Catalog:
    """`each` makes the requests side by side."""
    resources: list[Resource] = []
    unavailable: list[str] = []
    *answers, version = each(lambda path: client.json("GET", path, accept=_AGGREGATED), (*_ROOTS, "/version"))
    for root, answer in zip(_ROOTS, answers, strict=True):
        is_aggregated = answer.get("kind") == "APIGroupDiscoveryList"
        for api_version, found in _aggregated(answer) if is_aggregated else _one_by_one(client, root, answer):
            if found is None:
                unavailable.append(api_version)
            resources += found or ()
    return Catalog(resources, unavailable, version.get("gitVersion", ""))


def _aggregated(answer: Json) -> Iterator[tuple[str, list[Resource] | None]]:
    for group in answer.get("items") or ():
        for version in group.get("versions") or ():
            api_version = f"{dig(group, 'metadata', 'name', default='')}/{version['version']}".lstrip("/")
            resources = [
                Resource(
                    api_version,
                    kind_of(api_version, kind),
                    each["resource"],
                    each["scope"] == "Namespaced",
                    any(sub["subresource"] == "status" for sub in each.get("subresources") or ()),
                )
                for each in version.get("resources") or ()
                if (kind := dig(each, "responseKind", "kind"))
            ]
            yield api_version, None if version.get("freshness") == "Stale" else resources


def _one_by_one(client: Client, root: str, answer: Json) -> Iterator[tuple[str, list[Resource] | None]]:
    """Servers before Kubernetes 1.27 must be asked about each API version."""
    grouped = [version["groupVersion"] for group in answer.get("groups") or () for version in group["versions"]]
    for api_version in answer.get("versions") or grouped:
        try:
            listed = client.json("GET", f"{root}/{api_version}", patience=0).get("resources") or []
        except (ApiError, TransientError):
            yield api_version, None
            continue
        names = {each["name"] for each in listed}
        resources = [
            Resource(
                api_version, kind_of(api_version, each["kind"]), name, each["namespaced"], f"{name}/status" in names
            )
            for each in listed
            if "/" not in (name := each["name"])
        ]
        yield api_version, resources
