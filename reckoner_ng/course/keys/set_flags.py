"""Read the values that Helm's `--set` flags assign, and take some of them out of `helm_args`."""

import contextlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from reckoner_ng.course.keys.values import as_set_reads
from reckoner_ng.helm_yaml.values import Steps, as_set_path, steps_of

SETTERS = ("--set-json", "--set", "--set-string", "--set-file", "--set-literal")  # Helm applies them in this order.
_PATH = r"((?:[^=,\\]|\\.)+)="
_ASSIGNMENT = re.compile(_PATH + r"(?:\{((?:[^}\\]|\\.)*)\}|((?:[^,\\]|\\.)*))", re.DOTALL)


class FlagValue(NamedTuple):
    path: str
    value: Any
    text: str  # With this argument, the same flag sets only this value.


def assigned_in(flag: str, text: str) -> Iterator[FlagValue]:
    """Read the argument of one of the flags. Helm itself reports one that is not valid."""
    if flag == "--set-literal":
        path, _, value = text.partition("=")
        yield from [FlagValue(path, value, text)] if steps_of(path) else []
    elif flag == "--set-json":
        with contextlib.suppress(ValueError):
            yield from list(_assigned_as_json(text))
    else:
        read = as_set_reads if flag == "--set" else str
        for found in _ASSIGNMENT.finditer(text):
            texts = [found[3]] if found[2] is None else re.split(r"(?<!\\),", found[2])
            items = [read(re.sub(r"\\(.)", r"\1", each)) for each in texts]
            yield FlagValue(found[1], items[0] if found[2] is None else items, found[0])


def without_paths(words: Iterable[str], is_replaced: Callable[[str], bool], secrets: Collection[str]) -> list[str]:
    """Leave out what the flags assign to some paths. A comma in one of the `secrets` separates nothing."""
    kept = []
    remaining = iter(words)
    for word in remaining:
        flag, equals, text = word.partition("=")
        if flag not in SETTERS:
            kept.append(word)
            continue
        given = [word] if equals else [word, *filter(None, [next(remaining, None)])]
        text = text if equals else given[-1]
        is_one_text = any("," in secret and secret in text for secret in secrets)
        values = list(assigned_in("--set-literal" if is_one_text else flag, text))
        staying = [f"{flag}={each.text}" for each in values if not is_replaced(each.path)]
        kept += given if len(staying) == len(values) else staying
    return kept


def _assigned_as_json(text: str) -> Iterator[FlagValue]:
    if text.lstrip().startswith("{"):  # Helm 4 takes a whole document.
        yield from _json_leaves((), json.loads(text))
        return
    position = 0
    while found := re.compile(rf"[\s,]*{_PATH}\s*").match(text, position):
        value, position = json.JSONDecoder().raw_decode(text, found.end())
        yield from _json_leaves(steps_of(found[1]), value)


def _json_leaves(steps: Steps, value: Any) -> Iterator[FlagValue]:
    if isinstance(value, dict) and (value or not steps):
        for key, inner in value.items():
            yield from _json_leaves((*steps, key), inner)
    else:
        path = re.sub("[,=]", r"\\\g<0>", as_set_path(steps))
        yield FlagValue(path, value, f"{path}={json.dumps(value)}")
