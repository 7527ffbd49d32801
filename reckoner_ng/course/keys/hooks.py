"""This module reads `hooks`. Their variables are left for the shell to expand."""

from reckoner_ng.course.tree.nodes import Map, Scalar
from reckoner_ng.course.variables import Scope, names_in
from reckoner_ng.model.course import Hooks

_NO_HOOKS = Hooks()


def read_hooks(place: Map, scope: Scope, *, v1: bool) -> Hooks:
    hooks = place.map("hooks")
    if not hooks.entries:
        return _NO_HOOKS
    commands = {}
    for name in hooks.keys:
        commands[name] = tuple(_command(node, scope, v1) for node in hooks.scalars(name))
    return Hooks(**commands)


def _command(node: Scalar, scope: Scope, v1: bool) -> str:
    # Reckoner 6 expanded hooks, so v2 courses write $$ for the shell's $. Reckoner 5 left them alone.
    command = node.text if v1 else node.text.replace("$$", "$")
    for name in names_in(command):
        scope.unset.extend(scope.lacks(name, node))
    return command
