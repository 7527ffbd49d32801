"""A suggested command names its namespace and its context, so that it does the same in any shell."""

import shlex
from dataclasses import dataclass

from reckoner_ng.model.course import ReleaseId, Remediation
from reckoner_ng.model.objects import ObjectRef


def kubectl(context: str, namespace: str, *words: str) -> str:
    return shlex.join(["kubectl", *words, *_place(context, namespace)])


def kubectl_name(ref: ObjectRef) -> str:
    return f"{ref.kind.name.lower()}/{ref.name}"


@dataclass(frozen=True, slots=True)
class RepairCommandLine:
    """This is what a run without a course suggests."""

    context: str  # It is empty only for a pod's service account.
    stale_after: float | None = None

    def name_of(self, release: ReleaseId) -> str:
        return str(release)

    def with_flag(self, release: ReleaseId, flag: Remediation) -> str:
        return self.repair(release)

    def repair(self, release: ReleaseId, *flags: str) -> str:
        stale_after = [] if self.stale_after is None else ["--stale-after", f"{self.stale_after:g}s"]
        place = _place(self.context, release.namespace)
        return shlex.join(["reckoner-ng", "repair", release.name, *place, *stale_after, *flags])


def _place(context: str, namespace: str) -> list[str]:
    return [*(["-n", namespace] if namespace else []), *(["--context", context] if context else [])]
