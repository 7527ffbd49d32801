"""These rules choose the revision of a release that is imported."""

from collections.abc import Sequence
from typing import NamedTuple

from reckoner_ng.model.records import RecordHead


class Choice(NamedTuple):
    head: RecordHead
    trouble: str = ""  # This says why the revision is not simply what the release is now.


def choose_revision(heads: Sequence[RecordHead]) -> Choice:
    """Take the last deployed revision, else the last that once was deployed, else the last. Heads are oldest first."""
    last = heads[-1]
    if last.status == "deployed":
        return Choice(last)
    state = f"Revision {last.revision} is {last.status}"
    if deployed := [head for head in heads if head.status == "deployed"]:
        return Choice(deployed[-1], f"{state}, so this is revision {deployed[-1].revision}, the last deployed one.")
    superseded = [head for head in heads if head.status == "superseded"]
    # Helm's uninstall marks the deployed revision itself, so an older one is not what ran last.
    head = superseded[-1] if superseded and last.status not in ("uninstalling", "uninstalled") else last
    return Choice(head, f"{state}, and none is deployed, so this is revision {head.revision}.")
