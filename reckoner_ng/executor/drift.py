"""Finding live objects that no longer are what the stored manifest says."""

from typing import NamedTuple

from reckoner_ng.executor.work import Work
from reckoner_ng.kube.errors import ApiError, ForbiddenError
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import SECRET, Document, Json, ObjectRef, by_ref
from reckoner_ng.model.records import Content
from reckoner_ng.planner.comparison import without_bookkeeping
from reckoner_ng.remediation.patches import as_helm_sends


class Drift(NamedTuple):
    ref: ObjectRef
    live: Json
    expected: Json


def find_drift(work: Work, stored: Content) -> list[Drift]:
    """Against the stored manifest, not a new rendering, so that random values do not drift."""
    redactor = work.run.voice.redactor
    redactor.learn_from(stored.objects)
    unchecked: list[str] = []

    def drift_of(document: Document) -> Drift | None:
        ref = document.ref
        live = work.cluster.get(ref, document.api_version)
        if live is None:
            return None
        if ref.kind == SECRET:
            redactor.learn(live)
        body = as_helm_sends(document, work.id)
        try:
            expected = work.cluster.apply_as_helm(ref, body, dry_run=True, force=True)
        except (ApiError, TransientError) as error:
            if isinstance(error, ForbiddenError | TransientError) or error.status != 422:
                unchecked.append(f"{ref} could not be checked for drift. {error}")
                return None
            expected = body  # it has drifted in a field that cannot be changed back
        found = Drift(ref, without_bookkeeping(live), without_bookkeeping(expected))
        return found if found.live != found.expected else None

    drifts = list(filter(None, work.target.each(drift_of, by_ref(stored.objects).values())))
    for warning in unchecked:
        work.warn(warning)
    return drifts
