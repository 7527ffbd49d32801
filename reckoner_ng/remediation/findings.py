"""A fault, with what each flag would do about it."""

from dataclasses import dataclass
from enum import StrEnum

from reckoner_ng.model.course import Remediation
from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.model.report import Code


class Step(StrEnum):
    MARK_FAILED = "mark-failed"
    PURGE = "purge"
    ADOPT = "adopt"
    RECREATE = "recreate"
    TAKE_FIELDS = "take-fields"
    REWRITE_MANIFEST = "rewrite-manifest"
    DELETE_HOOK = "delete-hook"


@dataclass(frozen=True, slots=True)
class Remedy:
    """With no step, the text says why the flag refuses."""

    step: Step | None = None
    text: str = ""
    keeps_pods: bool = False


def refusal(reason: str) -> Remedy:
    return Remedy(None, f"refuses: {reason}")


@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    message: str
    ref: ObjectRef | None = None
    notify: Remedy = Remedy()  # set only for what is done under every flag
    force: Remedy = Remedy()
    purge: Remedy | None = None  # None: as force
    advice: str = ""  # for when no flag helps
    must_wait: bool = False  # something is still running, and comes first
    is_transient: bool = False  # worth another attempt
    evidence: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[Code, ObjectRef | None]:
        return self.code, self.ref

    def remedy(self, flag: Remediation) -> Remedy:
        if flag is Remediation.NOTIFY:
            return self.notify
        return self.purge or self.force if flag is Remediation.PURGE else self.force
