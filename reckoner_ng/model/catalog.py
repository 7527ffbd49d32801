"""The kinds that a cluster serves."""

import hashlib
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from reckoner_ng.model.objects import Document, Kind, kind_of


class Resource(NamedTuple):
    api_version: str
    kind: Kind
    plural: str
    namespaced: bool
    has_status: bool


class Catalog:
    def __init__(self, resources: Iterable[Resource], unavailable: Iterable[str] = (), version: str = "") -> None:
        """Take the resources in order of preference. `unavailable` are API versions whose server does not answer."""
        self.unavailable = frozenset(unavailable)
        self.version = version
        self._exact: dict[tuple[str, str], Resource] = {}
        self._preferred: dict[Kind, Resource] = {}
        for resource in resources:
            self._exact.setdefault((resource.api_version, resource.kind.name), resource)
            self._preferred.setdefault(resource.kind, resource)

    def find(self, kind: Kind, api_version: str = "") -> Resource | None:
        """Return the kind in that version if it is served, and else in the preferred one."""
        return self._exact.get((api_version, kind.name)) or self._preferred.get(kind)

    def named(self, kind_name: str) -> list[Resource]:
        return [resource for kind, resource in self._preferred.items() if kind.name == kind_name]

    @property
    def resources(self) -> list[Resource]:
        """Return each kind once, in its preferred version."""
        return list(self._preferred.values())

    def serves(self, api_version: str, kind_name: str) -> bool:
        return (api_version, kind_name) in self._exact

    def serves_all(self, documents: Iterable[Document]) -> bool:
        return all(self.serves(each.api_version, each.ref.kind.name) for each in documents)

    def has_removed(self, api_version: str, kind_name: str) -> bool:
        return not self.serves(api_version, kind_name) and api_version not in self.unavailable

    def successor(self, api_version: str, kind_name: str) -> Resource | None:
        kind = kind_of(api_version, kind_name)
        if kind.group == "extensions":  # Its kinds moved to other groups.
            return next((resource for resource in self.named(kind_name) if not resource.kind.is_custom), None)
        return self._preferred.get(kind)

    @cached_property
    def crd_names(self) -> frozenset[str]:
        """Return the names that CRDs of the served kinds would have. A kind is served once its CRD is established."""
        return frozenset(f"{each.plural}.{kind.group}" for kind, each in self._preferred.items())

    @property
    def api_versions(self) -> list[str]:
        """Return them as a chart sees them in .Capabilities: each version alone, and with each of its kinds."""
        return sorted({name for version, kind in self._exact for name in (version, f"{version}/{kind}")})

    @cached_property
    def digest(self) -> str:
        return self.digest_of(None)

    def digest_of(self, domains: Collection[str] | None) -> str:
        """Digest what a chart that names these domains can see through .Capabilities."""
        groups = self.custom_groups(domains)
        seen = (key for key, each in self._exact.items() if each.kind.group in groups or not each.kind.is_custom)
        return hashlib.sha256(repr((self.version, sorted(seen))).encode()).hexdigest()[:16]

    def custom_groups(self, domains: Collection[str] | None) -> set[str]:
        """Return the groups in these domains, or in any, that are not built into Kubernetes."""
        groups = {kind.group for kind in self._preferred if kind.is_custom}
        groups |= {each.partition("/")[0] for each in self.unavailable}
        return {each for each in groups if domains is None or domain_of(each) in domains}


def domain_of(group: str) -> str:
    """Return the end of a group's name, which a chart spells out even if it computes the rest."""
    return group if group.endswith(".k8s.io") else ".".join(group.split(".")[-2:])
