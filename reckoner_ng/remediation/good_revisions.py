"""These rules choose the revision to return to in a history that another tool has made, and nobody has watched."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from reckoner_ng.model.records import FINISHED_ANNOTATION, Record, RecordHead
from reckoner_ng.remediation.faults.stuck_records import failure_description, is_stuck

# Helm also calls a failed revision superseded, after a rollback from it has failed.
_FAILURE = re.compile(r'(Upgrade|Release|Rollback) ".*?" failed|Marked failed')
_ROLLBACK = re.compile(r"Rollback to ([0-9]{1,9})")


def choose_good_revision(
    name: str, heads: Sequence[RecordHead], read: Callable[[int], Record | None], *, only_lacks_objects: bool
) -> int | None:
    """Return the last revision that is worth deploying again. `read` gives None for a record that is lost."""
    last = read(heads[-1].revision)
    if last is None or last.target_namespace:  # Bare Helm would apply it to the namespace of its records.
        return None
    if last.head.status == "deployed" and (only_lacks_objects or _is_our_rollback(last)):
        return last.head.revision
    if _was_being_uninstalled(last, name) and all(each.status != "deployed" for each in heads):
        return last.head.revision
    newest = last.head.revision
    for head in reversed(heads):
        if head.revision > newest:
            continue
        record = read(head.revision)
        if record and (head.was_seen_ready or (head is not heads[-1] and _has_succeeded(record))):
            return head.revision
        if record and (rollback := _ROLLBACK.fullmatch(record.description)):
            newest = int(rollback[1])  # Someone has already given up on the revisions after that one.
    return None


def _has_succeeded(record: Record) -> bool:
    head = record.head
    has_failed_our_wait = head.started is not None and FINISHED_ANNOTATION not in head.annotations
    is_done = head.status in ("deployed", "superseded")
    return is_done and not has_failed_our_wait and not _FAILURE.match(record.description)


def _is_our_rollback(record: Record) -> bool:
    """A run that is repeated must finish its rollback, and not go further back."""
    return record.head.started is not None and bool(_ROLLBACK.fullmatch(record.description))


def _was_being_uninstalled(record: Record, name: str) -> bool:
    """An uninstall makes no revision, but marks the one that was running."""
    statuses = ("uninstalling", "unknown")
    if is_stuck(record):
        return record.head.status in statuses
    before_repair = (replace(record, head=replace(record.head, status=status)) for status in statuses)
    return any(record.description == failure_description(each, name) for each in before_repair)
