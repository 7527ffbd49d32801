"""This module reads `hooks`. Their variables are left for the shell to expand."""

from pathlib import Path

from reckoner_ng.course.tree.nodes import Map, Scalar
from reckoner_ng.course.variables import Scope, names_in
from reckoner_ng.model.course import Hooks

_NO_HOOKS = Hooks()


def read_hooks(place: Map, scope: Scope) -> Hooks:
    hooks = place.map("hooks")
    if not hooks.entries:
        return _NO_HOOKS
    commands = {}
    for name in hooks.keys:
        commands[name] = tuple(_command(node, scope) for node in hooks.scalars(name))
    return Hooks(**commands)


def hook_folders(release: Map, scope: Scope) -> dict[str, Path]:
    hooks = release.map("hooks")
    return {name: scope.folder_of(key) for name, key in hooks.keys.items()}


def _command(node: Scalar, scope: Scope) -> str:
    # Reckoner 6 expanded hooks, so v2 courses write $$ for the shell's $. Reckoner 5 left them alone.
    command = node.text if scope.is_v1(node) else node.text.replace("$$", "$")
    for name in names_in(command):
        scope.unset.extend(scope.lacks(name, node))
    return command
