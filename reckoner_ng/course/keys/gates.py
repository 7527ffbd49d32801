"""This module reads a release's `ready_when`."""

import re

from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.variables import Scope, Text
from reckoner_ng.model.course import ReadyGate

_KEY = r"(?:[^\\.\[\]{}]|\\.)+"
_STEP = rf"{_KEY}(?:\[[0-9]{{1,9}}\])*"
_PATH = re.compile(rf"\.?{_STEP}(?:\.{_STEP})*")


def read_gate(gate: Map, namespace: str, scope: Scope) -> ReadyGate:
    condition = scope.string("condition", gate)
    field = scope.setting("field", gate)
    status = gate.scalar("status")
    equals = gate.scalar("equals")
    if condition and field:
        scope.problems.error(field.node, 'a gate has "condition" or "field", not both. Make two gates of it.')
    if status and "condition" not in gate.entries:
        scope.problems.error(status, '"status" needs a condition. Add "condition", or use "field" and "equals".')
    if equals and not field:
        scope.problems.error(equals, '"equals" needs a field. Add "field", or use "condition" and "status".')
    wanted = status or equals
    return ReadyGate(
        kind=scope.string("kind", gate),
        name=scope.string("name", gate),
        namespace=scope.string("namespace", gate) or namespace,
        api_version=scope.string("api_version", gate),
        condition=condition,
        field=_read_path(field, scope) if field else (),
        equals=scope.text(wanted).value if wanted else None,
    )


def _read_path(field: Text, scope: Scope) -> tuple[str | int, ...]:
    if not field.known:
        return (field.value,)
    path = re.sub(r"^\{(.*)\}$", r"\1", field.value)  # kubectl's jsonpath puts braces around it.
    if not _PATH.fullmatch(path):
        fix = "Write one such as status.phase or status.items[0].ip, with \\. for a dot inside a key."
        scope.problems.error(field.node, f"{field.shown} is not a path to a field. {fix}")
        return ()
    steps = re.findall(rf"\[([0-9]+)\]|({_KEY})", path)
    return tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in steps)
