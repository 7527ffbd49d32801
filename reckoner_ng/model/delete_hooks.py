"""An uninstall may take two runs of Helm, so that resources can go between the pre-delete hooks and their operator.

Each run is kept from the other's hooks by a prefix on their event in the record, which Helm passes over and keeps.
"""

from collections.abc import Iterable
from dataclasses import replace

from reckoner_ng.model.records import Hook, Record

PRE_DELETE = "pre-delete"
POST_DELETE = "post-delete"
PRE_DELETED_LABEL = "reckoner-ng/pre-deleted"
_ASIDE = "reckoner-ng/"


def with_event_aside(events: Iterable[str], aside: str = "") -> list[str]:
    """Set one event aside, and restore any other."""
    restored = (each.removeprefix(_ASIDE) for each in events)
    return [_ASIDE + each if each == aside else each for each in restored]


def has_run_pre_delete(record: Record) -> bool:
    head = record.head
    return head.status == "uninstalled" or head.labels.get(PRE_DELETED_LABEL) == str(head.revision)


def due_delete_hooks(record: Record) -> tuple[Hook, ...]:
    """Return the hooks that an uninstall has yet to run, each with only those events."""
    due = set() if has_run_pre_delete(record) else {PRE_DELETE}
    if record.head.status != "uninstalled" or record.content.hooks_for(_ASIDE + POST_DELETE):
        due.add(POST_DELETE)
    hooks = (
        replace(each, events=frozenset(due.intersection(with_event_aside(each.events))))
        for each in record.content.hooks
    )
    return tuple(each for each in hooks if each.events)
