"""What a course can run: hooks, and the sources of its secrets. Variables reach them by the environment."""

from reckoner_ng.course.findings import quoted
from reckoner_ng.course.nodes import Map
from reckoner_ng.course.variables import Scope, names_in
from reckoner_ng.model.course import Hooks, ParameterStoreSecret, Secret, ShellSecret

_NO_HOOKS = Hooks()


def read_hooks(place: Map, scope: Scope, *, v1: bool) -> Hooks:
    hooks = place.map("hooks")
    if not hooks.entries:
        return _NO_HOOKS
    return Hooks(**{name: tuple(_command(node.text, scope, v1) for node in hooks.scalars(name)) for name in hooks.keys})


def _command(text: str, scope: Scope, v1: bool) -> str:
    # Reckoner 6 expanded hooks, so v2 courses write $$ for the shell's $. Reckoner 5 left them alone.
    command = text if v1 else text.replace("$$", "$")
    for name in names_in(command):
        scope.unset.extend(scope.incomplete.get(name, ()))
    return command


def read_secrets(course: Map, scope: Scope) -> tuple[Secret, ...]:
    secrets: dict[str, Secret] = {}
    for entry in course.maps("secrets"):
        name, backend = entry.typed("name"), entry.typed("backend")
        if name in secrets:
            first = secrets[name].location.line
            scope.findings.error(entry, f"duplicate secret {quoted(name)}, first on line {first}. Remove one.")
        location = scope.findings.locate(entry)
        if backend == "ShellExecutor":
            secrets[name] = ShellSecret(name, _script(entry, scope), location)
        elif backend == "AWSParameterStore":
            parameter = scope.string("parameter_name", entry)
            if not parameter and not entry.scalar("parameter_name"):
                scope.findings.error(entry, f'secret {quoted(name)} names no parameter. Add "parameter_name".')
            secrets[name] = ParameterStoreSecret(name, parameter, scope.string("region", entry), location)
    return tuple(secrets.values())


def _script(entry: Map, scope: Scope) -> str | tuple[str, ...]:
    command, words = entry.typed("script"), tuple(node.text for node in entry.scalars("script"))
    if not (words or entry.scalar("script")):
        scope.findings.error(entry, f'secret {quoted(entry.typed("name"))} has nothing to run. Add "script".')
    shell, folder = scope.string("executable", entry), scope.string("path", entry)
    if command and scope.boolean("shell", entry) is False:
        words = (command,)
    elif command and (shell or folder):
        words = (shell or "bash", "-c", command)
    if folder:
        return ("sh", "-c", 'CDPATH= cd -- "$0" && exec "$@"', folder, *words)
    return words or command
