"""A command that only reports goes on where it lacks a right, and says what it could not check."""

from dataclasses import dataclass, field, replace
from typing import Any

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.kube.cluster import ClusterReader
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.objects import Json, ObjectRef
from reckoner_ng.model.wording import listing
from reckoner_ng.readiness.rules import has_rule


@dataclass
class Refusals:
    """This collects what the user was not allowed to do for one release."""

    objects: set[ObjectRef] = field(default_factory=set)
    dry_runs: bool = False

    @property
    def warnings(self) -> list[str]:
        if not self.objects:
            return []
        return [f"Not checked, because this user may not get them: {listing(sorted(self.objects))}."]

    @property
    def health_otherwise(self) -> str | None:
        """Return the health of a release in which no fault was seen. It is unknown if one could be hidden."""
        return None if any(has_rule(ref.kind) for ref in self.objects) else "ready"


class ForgivingCluster(ClusterReader):
    """To this view, an object of the release that may not be read is absent. The caller must make up for that."""

    def __init__(self, cluster: ClusterReader, refusals: Refusals) -> None:
        vars(self).update(vars(cluster))
        self._refusals = refusals

    def get(self, ref: ObjectRef, api_version: str = "", *, metadata_only: bool = False) -> Json | None:
        try:
            return super().get(ref, api_version, metadata_only=metadata_only)
        except ForbiddenError:
            # We ask for these on our own account too, without a version, and then cope with a refusal.
            if ref.kind.name in ("Lease", "StorageClass") and not api_version and ref not in self._refusals.objects:
                raise
            self._refusals.objects.add(ref)
            return None

    def _dry_run(self, *args: Any, **options: Any) -> Json:
        try:
            return super()._dry_run(*args, **options)
        except ForbiddenError as error:
            self._refusals.dry_runs |= error.lacks_rights
            raise


def within_rights(reader: Reader, refusals: Refusals) -> Reader:
    return replace(reader, cluster=ForgivingCluster(reader.cluster, refusals))
