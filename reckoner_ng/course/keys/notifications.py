"""This module reads `notifications`."""

from typing import Literal

from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.variables import Scope
from reckoner_ng.model.course import Notification

_OCCASIONS: tuple[Literal["failure", "repair"], ...] = ("failure", "repair")


def read_notifications(course: Map, scope: Scope) -> tuple[Notification, ...]:
    return tuple(_notification(entry, scope) for entry in course.maps("notifications"))


def _notification(entry: Map, scope: Scope) -> Notification:
    occasions = _OCCASIONS
    if "on" in entry.entries:
        wanted = {scope.text(node).value for node in entry.scalars("on")}
        occasions = tuple(occasion for occasion in _OCCASIONS if occasion in wanted)
    return Notification(
        url=scope.string("url", entry),
        format="json" if scope.known("format", entry) == "json" else "slack",
        on=occasions,
    )
