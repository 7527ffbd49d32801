"""What the other releases of a run will have done to the cluster by the time that one of them starts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.course import Release, ReleaseId
from reckoner_ng.model.objects import CRD, DATA_HOLDERS, NAMESPACE, Document, Json, Kind, ObjectRef, dig, ownership
from reckoner_ng.planner.selection import ancestors, shortest_name


@dataclass(frozen=True, slots=True)
class Prospect:
    """What one release will consist of."""

    release: Release
    refs: tuple[ObjectRef, ...] = ()
    crds: tuple[Document, ...] = ()  # that it will add or change
    dropped: tuple[ObjectRef, ...] = ()
    will_change: bool = False
    is_new: bool = False


@dataclass(frozen=True, slots=True)
class Foresight:
    namespaces: frozenset[str] = frozenset()  # that the run creates, if they are missing
    kinds: Mapping[Kind, str] = field(default_factory=dict)  # whose CRD is added or changed, and by whom
    objects: Mapping[ObjectRef, Json | None] = field(default_factory=dict)  # None: gone by then
    warnings: tuple[str, ...] = ()


def kinds_defined(crds: Iterable[Document], among: Iterable[Kind]) -> list[Kind]:
    """Opens only the CRDs of the groups in question."""
    wanted = {kind for kind in among if kind.is_custom}
    groups = {kind.group for kind in wanted}
    candidates = [crd for crd in crds if crd.ref.name.partition(".")[2] in groups]
    defined = (Kind(dig(crd.body, "spec", "group"), dig(crd.body, "spec", "names", "kind")) for crd in candidates)
    return [kind for kind in defined if kind in wanted]


class Outlook:
    """The prospects of the releases in one cluster, in the order of the run."""

    def __init__(
        self, prospects: Sequence[Prospect], course: Sequence[Release], catalog: Catalog, in_order: bool
    ) -> None:
        self._course, self._catalog, self._in_order = course, catalog, in_order
        self._prospects = {each.release.id: each for each in prospects}
        self._position = {release: index for index, release in enumerate(self._prospects)}
        self._makers: dict[ObjectRef, list[ReleaseId]] = {}
        self._droppers = {ref: each.release.id for each in prospects for ref in each.dropped}
        for each in prospects:
            for ref in dict.fromkeys(each.refs):
                self._makers.setdefault(ref, []).append(each.release.id)
        used = {ref.kind for ref in self._makers}
        self._definers = {kind: each.release.id for each in prospects for kind in kinds_defined(each.crds, used)}
        self._namespaces = frozenset(release.namespace for release in self._prospects) | {
            ref.name for ref in self._makers if ref.kind == NAMESPACE
        }

    def changes_before(self, release: ReleaseId) -> list[Prospect]:
        depended_on = ancestors(self._course, [release])
        return [each for other, each in self._prospects.items() if each.will_change and other in depended_on]

    def foresight(self, release: ReleaseId) -> Foresight:
        refs = self._prospects[release].refs
        kinds: dict[Kind, str] = {}
        objects: dict[ObjectRef, Json | None] = {}
        warnings = []
        for kind in dict.fromkeys(ref.kind for ref in refs if ref.kind.is_custom):
            provider = self._provider(kind)
            if provider is None or provider == release:
                continue
            is_certain = provider in ancestors(self._course, [release])
            if not is_certain:
                name = shortest_name(provider, self._course)
                warnings.append(f"It uses {kind.name}, whose CRD comes from {provider}. Add `depends_on: [{name}]`.")
            if kind in self._definers and (is_certain or self._position[provider] < self._position[release]):
                kinds[kind] = str(provider)
        for ref in refs:
            first, *others = self._makers[ref]
            if others:
                rival = others[0] if first == release else first
                warnings.append(f"{ref} is also rendered by {rival}. Only one release can own it.")
            if first != release:
                objects[ref] = {"metadata": ownership(first)}
            elif (
                ref in self._droppers and ref.kind not in DATA_HOLDERS and self._precedes(self._droppers[ref], release)
            ):
                objects[ref] = None
        return Foresight(self._namespaces, kinds, objects, tuple(warnings))

    def _provider(self, kind: Kind) -> ReleaseId | None:
        resource = self._catalog.find(kind)
        makers = self._makers.get(ObjectRef(CRD, "", f"{resource.plural}.{kind.group}"), ()) if resource else ()
        return self._definers.get(kind) or next(iter(makers), None)

    def _precedes(self, first: ReleaseId, second: ReleaseId) -> bool:
        if self._in_order:
            return self._position[first] < self._position[second]
        return first in ancestors(self._course, [second])
