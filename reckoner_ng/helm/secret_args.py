"""This module keeps secrets off Helm's command line, where other users of the machine could read them."""

import re
from collections.abc import Iterable
from dataclasses import replace

from reckoner_ng.model.course import Release, SetValue
from reckoner_ng.model.errors import ReckonerError

_SETTERS = ("--set", "--set-string", "--set-literal")
_CREDENTIALS = ("--username", "--password")  # These reach Helm in a file.
_ASSIGNMENT = re.compile(r"((?:[^=,\\]|\\.)+)=(.*)", re.DOTALL)
_SHORTEST = 4  # Anything shorter turns up in arguments by chance.


def off_the_command_line(release: Release, secrets: Iterable[str]) -> Release:
    """`--set key=$SECRET` in helm_args becomes an entry of set-values. Any other secret there is refused."""
    secrets = [secret for secret in secrets if len(secret) >= _SHORTEST]
    words: list[str] = []
    moved = []
    for word in release.helm_args:
        if not any(secret in word for secret in secrets):
            words.append(word)
            continue
        is_joined = word.startswith("--") and "=" in word
        flag, value = word.split("=", 1) if is_joined else ("".join(words[-1:]), word)
        if flag in _CREDENTIALS:
            words.append(word)
            continue
        found = _ASSIGNMENT.fullmatch(value)
        if (
            flag not in _SETTERS
            or not found
            or any(each in found[1] for each in secrets)
            or _is_more_than_one_text(found[2], secrets)
        ):
            raise _refusal(release, "helm_args")
        words = words if is_joined else words[:-1]
        moved.append(SetValue(found[1], found[2]))
    if any(secret in file.path for file in release.values.files if file.is_remote for secret in secrets):
        raise _refusal(release, "the URL of a values file")
    values = replace(release.values, assignments=(*release.values.assignments, *moved))
    return replace(release, helm_args=tuple(words), values=values)


def _is_more_than_one_text(value: str, secrets: Iterable[str]) -> bool:
    for secret in secrets:
        value = value.replace(secret, "")
    return "," in value or value.startswith("{")


def _refusal(release: Release, place: str) -> ReckonerError:
    return ReckonerError(
        f"{release.location}: {place} of {release.id} holds a secret, which would show on Helm's command line. "
        "Put it under `values` or `set-values`."
    )
