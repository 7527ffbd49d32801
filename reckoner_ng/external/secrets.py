"""The values of a course's `secrets`."""

from collections.abc import Callable, Mapping

from reckoner_ng.external import process
from reckoner_ng.external.parameter_store import ParameterStore
from reckoner_ng.external.shell import shell_command
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import Course, Secret, ShellSecret
from reckoner_ng.model.durations import format_duration
from reckoner_ng.model.errors import CancelledError, ReckonerError

_STDERR_LINES = 10


def fetch_secrets(
    course: Course, env: Mapping[str, str], cancellation: Cancellation, on_value: Callable[[str], None]
) -> dict[str, str]:
    """In file order, so that each can use those before it. `on_value` gets each value as soon as it is known."""
    values: dict[str, str] = {}
    store = ParameterStore(course.timeout)
    for secret in course.secrets:
        cancellation.check()
        visible = {**env, **course.variables, **values}
        try:
            if isinstance(secret, ShellSecret):
                value = _run_script(secret, course, visible, cancellation)
            else:
                value = store.read(secret.parameter_name, secret.region, visible)
        except CancelledError:
            raise
        except ReckonerError as error:
            raise ReckonerError(f'{secret.location}: secret "{secret.name}": {error}') from error
        if not value:
            raise ReckonerError(f'{secret.location}: secret "{secret.name}" is empty. {_why_empty(secret)}')
        on_value(value)
        if "\0" in value:
            raise ReckonerError(
                f'{secret.location}: secret "{secret.name}" holds a NUL byte, which a variable cannot. '
                "Encode it, with base64 for example."
            )
        values[secret.name] = value
    return values


def _why_empty(secret: Secret) -> str:
    if not isinstance(secret, ShellSecret):
        return "Give the parameter a value."
    return (
        "Its script succeeded but printed nothing. A pipeline hides the failure of its first stage: "
        "start the script with `set -o pipefail;` to see it."
    )


def _run_script(secret: ShellSecret, course: Course, env: Mapping[str, str], cancellation: Cancellation) -> str:
    argv = shell_command(secret.script, env) if isinstance(secret.script, str) else secret.script
    try:
        completed = process.run(
            argv,
            env=env,
            cwd=course.folder,
            timeout=course.timeout,
            stop=cancellation.signal_for_children,
            foreground=True,
        )
    except ReckonerError as error:
        raise ReckonerError(f"{error} Install it, or correct `script`.") from error
    cancellation.check()
    if completed.ok:
        return completed.stdout.strip()
    if completed.timed_out:
        failure = f"Its script did not end within {format_duration(course.timeout)}. Raise the course's `timeout`."
    else:
        failure = f"Its script ended with status {completed.code}. Check that it works in {course.folder}."
    raise ReckonerError("\n  ".join([failure, *_safe_stderr(completed)]))


def _safe_stderr(completed: process.Completed) -> list[str]:
    """What the script printed may be the secret, and a trace such as `set -x` repeats it on stderr."""
    text = completed.stderr
    for line in sorted(filter(None, map(str.strip, completed.stdout.splitlines())), key=len, reverse=True):
        text = text.replace(line, "***")
    return text.strip().splitlines()[-_STDERR_LINES:]
