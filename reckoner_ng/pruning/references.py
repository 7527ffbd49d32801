"""Tell what is still needed of an orphan: its objects, or the data that a renamed release would not find again."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from reckoner_ng.model import objects
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.course import Release, ReleaseId
from reckoner_ng.model.objects import CLAIM, Document, Json, ObjectRef, annotation, dig, other_owner
from reckoner_ng.model.records import Content
from reckoner_ng.model.report import Code
from reckoner_ng.model.uses import may_run_pods, needs_of, template_claims, used_by
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.values_from import ref_of
from reckoner_ng.remediation.data.in_use import may_start_again
from reckoner_ng.remediation.data.teardown import Teardown
from reckoner_ng.remediation.findings import Finding

_NOBODY = ReleaseId("", "", "")
_User = ReleaseId | ObjectRef


class Reliance:
    """What the releases that stay in one cluster need, indexed so that each orphan costs only its own objects."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._users: dict[ObjectRef, dict[_User, str]] = defaultdict(dict)
        self._operated: dict[str, dict[_User, str]] = defaultdict(dict)  # The keys are the names of CRDs.
        self._unknown: list[ReleaseId] = []

    def add(self, release: Release, documents: Iterable[Document] | None) -> None:
        """Take note of a release. Its `documents` are None if this user may not read them."""
        if documents is None:
            self._unknown.append(release.id)
        for each in documents or ():
            for ref in (each.ref, *(needs_of(each.ref, each.body) if each.ref.kind != objects.CRD else ())):
                self._users[ref][release.id] = f"its {ref}"
            if each.ref.kind.is_custom and (resource := self._catalog.find(each.ref.kind)):
                crd = f"{resource.plural}.{each.ref.kind.group}"
                self._operated[crd][release.id] = f"its operator for {each.ref.kind.name}"
        for ref in map(ref_of, release.values.sources):
            self._users[ref][release.id] = f"its {ref} in values_from"

    def add_strangers(self, workloads: Mapping[ObjectRef, Json], known: Iterable[ReleaseId]) -> None:
        """Take note of the live workloads that none of the `known` releases has made, directly or as a hook."""
        names = set(map(str, known))
        for ref, body in workloads.items():
            is_made = dig(body, "metadata", "ownerReferences") or annotation(body, "helm.sh/hook")
            if not is_made and other_owner(body, _NOBODY) not in names and may_start_again(ref, body):
                for need in needs_of(ref, body):
                    self._users[need][ref] = f"its {need}"

    def users_of(self, teardown: Teardown, bundled_crds: Callable[[], Iterable[str]]) -> dict[_User, list[str]]:
        """Say what each user needs of the objects that an orphan would lose."""
        going = [each.ref for each in teardown.deleted]
        found = [self._users.get(ref, {}) for ref in going]
        if self._operated and any(ref.kind in objects.WORKLOADS for ref in going):
            crds = [*(ref.name for ref in teardown.kept if ref.kind == objects.CRD), *bundled_crds()]
            found += [self._operated.get(name, {}) for name in dict.fromkeys(crds)]
        users: dict[_User, list[str]] = {}
        for release, need in (pair for each in found for pair in each.items()):
            users.setdefault(release, []).append(need)
        namespaces = {ref.namespace for ref in going}
        for release in (each for each in self._unknown if not namespaces.isdisjoint({"", each.namespace})):
            users.setdefault(release, ["it, for all that this user may read"])
        return users


def still_in_use(users: Mapping[_User, Iterable[str]], command: str) -> Finding:
    uses = " ".join(f"{release} still uses {listing(needs)}." for release, needs in users.items())
    advice = f"Put it back in the course, or end that use. To uninstall it all the same, run: {command}"
    return Finding(Code.STILL_IN_USE, uses, advice=advice)


def claims_in_use(teardown: Teardown) -> list[ObjectRef]:
    """Return the claims that an uninstall keeps, while it deletes the workload that has them."""
    workloads = [(each.ref, each.body) for each in teardown.deleted if each.ref.kind in objects.WORKLOADS]
    used = {claim for each in workloads for claim in (*used_by(*each, CLAIM), *template_claims(*each, teardown.kept))}
    return [ref for ref in teardown.kept if ref in used]


def left_by_renaming(orphan: ReleaseId, claims: Collection[ObjectRef], successor: Content | None) -> Finding | None:
    """Judge a new release of an orphan's chart. `successor` is its rendering, if it has one yet."""
    documents = (each for each in (successor.objects if successor else ()) if may_run_pods(each.ref.kind))
    own = [claim for each in documents for claim in used_by(each.ref, each.body, CLAIM)]
    if not set(own).isdisjoint(claims):
        return None
    fate = f"on {listing(dict.fromkeys(own), 3)}" if own else "without that"
    return Finding(
        Code.DATA_AT_RISK,
        f"It replaces {orphan}, which --prune would uninstall. That has its data in {listing(claims, 3)}, "
        f"and this release would start {fate}.",
        advice="Keep the names of the objects (often `fullnameOverride`), or deploy without --prune first and copy "
        "the data. If you do not need it, set allow_data_loss for this one change.",
    )
