"""The one sequence around Helm, for an install, an upgrade and a rollback."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from reckoner_ng.executor.actions import delete, hand_over, keep_data
from reckoner_ng.executor.actions.after_helm import put_back_lost_fields, remove_leftover_fields
from reckoner_ng.executor.actions.chart_hooks import run_with_hooks
from reckoner_ng.executor.actions.fields import leave_to_controllers
from reckoner_ng.executor.actions.restarts import leave_notes, restart_workloads
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.helm import arguments
from reckoner_ng.helm.commands import ATOMIC_FLAGS, Commands, Limits
from reckoner_ng.model import objects
from reckoner_ng.model.objects import Document
from reckoner_ng.model.records import Content, RecordHead
from reckoner_ng.remediation.after_helm import unready_until_helm_ends
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.observation import Method, Observation

_WAITING_FLAGS = ("--wait", "--wait-for-jobs", *ATOMIC_FLAGS)
_Commands = TypeVar("_Commands", bound=Commands)


class Applied(NamedTuple):
    """A revision that Helm has just made."""

    head: RecordHead
    content: Content
    began_at: float  # This is by the server's clock.


def helm_operation(
    writer: Writer,
    seen: Observation,
    decision: Decision,
    command: Callable[[Mapping[str, str], Limits], Content],
    *,
    earlier: Iterable[Document],
    last_check: Callable[[], None] = lambda: None,
    drift: bool = False,
) -> Applied:
    """Protect the data, run Helm, and do what Helm leaves undone.

    `command` is given the new revision's labels, and returns what it has applied. `earlier` holds the objects of all
    the revisions that may have left their mark. Nothing is queued for between `last_check` and Helm.
    """
    with writer.budget.working():
        last_check()
        unchecked = keep_data.protect(writer, seen, decision.protection)
        hidden = {*decision.protection.hidden, *unchecked}
        hand_over.change_owners(writer, seen)
        leave_to_controllers(writer, seen)
        leave_notes(writer, seen, decision.restarts)
        hand_over.hide_from_helm(writer, seen, hidden)
        began_at = writer.cluster.client.now()
        content = run_with_hooks(
            writer,
            lambda limits: command(writer.begin_revision(seen), limits),
            seen.wanted,
            seen.method.hook_events,
            revision=0 if seen.method is Method.ROLLBACK else seen.history.next_revision,
        )
    if any(each.ref.kind in (objects.CRD, objects.API_SERVICE) for each in content.documents):
        writer.cluster.rediscover()
    head = writer.deployed_head(content.revision)
    put_back_lost_fields(writer, seen, content)
    hand_over.restore_manifests(writer, seen, head, hidden)
    earlier = [*earlier, *(each.before for each in seen.arriving.values() if each.before)]
    remove_leftover_fields(writer, seen, content, earlier, began_at, drift=drift)
    restart_workloads(writer, seen, decision.restarts, content)
    left = {ref: seen.live[ref] for ref in (*decision.protection.strays, *unchecked)}
    delete.delete(writer, left, "Background", orphaning=unchecked)
    return Applied(head, content, began_at)


def without_futile_wait(writer: Writer, helm: _Commands, seen: Observation) -> _Commands:
    """Keep Helm from waiting for an object that can be repaired only once Helm has ended."""
    # `helm rollback` has no rollback of its own.
    is_atomic = seen.method is not Method.ROLLBACK and arguments.is_on(helm.user_args, *ATOMIC_FLAGS)
    if not (is_atomic or arguments.is_on(helm.user_args, "--wait")):
        return helm
    ref = unready_until_helm_ends(seen, is_atomic=is_atomic)
    if ref is None:
        return helm
    flag = "--wait and its own rollback" if is_atomic else "--wait"
    writer.recorder.warn(
        f"Helm runs without {flag} this once, since {seen.name_of(ref)} can be repaired only after Helm has ended. "
        "reckoner-ng waits instead."
    )
    return helm.with_args(word for word in helm.release.helm_args if word.partition("=")[0] not in _WAITING_FLAGS)
