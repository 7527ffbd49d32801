"""This module reads `secrets`."""

from reckoner_ng.course.tree.nodes import Map
from reckoner_ng.course.tree.problems import quoted
from reckoner_ng.course.variables import Scope
from reckoner_ng.model.course import ParameterStoreSecret, Secret, ShellSecret


def read_secrets(course: Map, scope: Scope) -> tuple[Secret, ...]:
    secrets: dict[str, Secret] = {}
    for entry in course.maps("secrets"):
        name, backend = entry.typed("name"), entry.typed("backend")
        if name in secrets:
            first = secrets[name].location.seen_from(entry.location)
            scope.problems.error(entry, f"duplicate secret {quoted(name)}, first on {first}. Remove one.")
        location = entry.location
        if backend == "ShellExecutor":
            secrets[name] = ShellSecret(name, _script(entry, scope), location)
        elif backend == "AWSParameterStore":
            parameter = scope.string("parameter_name", entry)
            if not parameter and not entry.scalar("parameter_name"):
                scope.problems.error(entry, f'secret {quoted(name)} names no parameter. Add "parameter_name".')
            secrets[name] = ParameterStoreSecret(name, parameter, scope.string("region", entry), location)
    return tuple(secrets.values())


def _script(entry: Map, scope: Scope) -> str | tuple[str, ...]:
    command, words = entry.typed("script"), tuple(node.text for node in entry.scalars("script"))
    if not (words or entry.scalar("script")):
        scope.problems.error(entry, f'secret {quoted(entry.typed("name"))} has nothing to run. Add "script".')
    shell, folder = scope.string("executable", entry), scope.string("path", entry)
    if command and scope.boolean("shell", entry) is False:
        words = (command,)
    elif command and (shell or folder):
        words = (shell or "bash", "-c", command)
    if folder:
        return ("sh", "-c", 'CDPATH= cd -- "$0" && exec "$@"', folder, *words)
    return words or command
