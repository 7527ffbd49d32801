"""Create or upgrade the CRDs in a chart's `crds/`, and wait until they are served. None is deleted."""

import contextlib
import time
from collections.abc import Sequence
from functools import partial

from reckoner_ng.executor.actions import delete
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.kube.errors import ConflictError
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import CRD, ObjectRef, condition, dig
from reckoner_ng.model.wording import count, listing
from reckoner_ng.remediation.crds.state import CrdState


def apply_crds(writer: Writer, states: Sequence[CrdState]) -> set[ObjectRef]:
    """Return the CRDs that were written."""
    crds = [each for each in states if each.ref.kind == CRD]
    delete.await_gone(writer, {each.ref: each.live for each in crds if each.live and each.is_missing})
    written = writer.cluster.each(partial(_write, writer), crds)  # The server then rebuilds its OpenAPI less often.
    _await_served(writer, crds)
    for state in states:
        if state.ref.kind != CRD:
            _write(writer, state)
    return {state.ref for state, is_written in zip(crds, written, strict=True) if is_written}


def announce_crds(writer: Writer, states: Sequence[CrdState]) -> None:
    for verb, is_missing in (("created", True), ("upgraded", False)):
        if names := [each.ref.name for each in states if each.ref.kind == CRD and each.is_missing == is_missing]:
            writer.recorder.say(Topic.NOTE, f"{verb} {count(len(names), 'CRD')}: {listing(names, 4)}")


def _write(writer: Writer, state: CrdState) -> bool:
    if state.live is None or state.is_missing:
        with contextlib.suppress(ConflictError):  # Another release has just created it. The next look compares them.
            writer.cluster.create(state.ref, state.document.body)
            return True
        return False
    # The patch is conditional, since the CRD may have found an owner in the meantime.
    metadata = {**state.patch["metadata"], "resourceVersion": state.live["metadata"]["resourceVersion"]}
    writer.cluster.patch(state.ref, {**state.patch, "metadata": metadata})
    return True


def _await_served(writer: Writer, crds: Sequence[CrdState]) -> None:
    """Wait until discovery lists the CRDs. It does once they are established, and Helm goes by it."""
    suspicious_at = time.monotonic() + 3  # Only then is it worth downloading them for their status.

    def unserved() -> list[CrdState]:
        catalog = writer.cluster.rediscover()
        return [each for each in crds if not all(catalog.serves(name, each.kind.name) for name in _api_versions(each))]

    def is_over() -> bool:
        waiting = unserved()
        for state in waiting if time.monotonic() > suspicious_at else ():
            names = condition(writer.cluster.get(state.ref) or {}, "NamesAccepted")
            if names.get("status") == "False":
                raise ReckonerError(f"{state.ref} cannot be established: {names.get('message')}. Correct its names.")
        return not waiting

    if not writer.budget.wait_until(is_over, "its CRDs to be established"):
        late = listing(each.ref for each in unserved())
        raise ReckonerError(f"{late} did not become established in time. Look at its status, and run again.")


def _api_versions(state: CrdState) -> list[str]:
    versions = dig(state.document.body, "spec", "versions", default=[])
    return [f"{state.kind.group}/{each['name']}" for each in versions if each.get("served")]
