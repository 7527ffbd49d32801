"""This module reads and writes the paths that `helm --set` takes, such as `a.b[0].c`."""

import re
from typing import Any

Steps = tuple[str | int, ...]

_STEP = re.compile(r"\[([0-9]+)\]|((?:[^\\.\[]|\\.)+)")


def steps_of(path: str) -> Steps:
    return tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in _STEP.findall(path))


def as_set_path(steps: Steps) -> str:
    words = (f"[{step}]" if isinstance(step, int) else "." + re.sub(r"[\\.\[]", r"\\\g<0>", step) for step in steps)
    return "".join(words).removeprefix(".")


def with_value(data: Any, steps: Steps, value: Any) -> Any:
    """Return a copy with the value in place. Like Helm, this fills a list that is too short with nulls."""
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        entries = data if isinstance(data, dict) else {}
        return {**entries, step: with_value(entries.get(step), rest, value)}
    items = list(data) if isinstance(data, list) else []
    items += [None] * (step + 1 - len(items))
    items[step] = with_value(items[step], rest, value)
    return items


def overlap(one: str, other: str) -> bool:
    """Tell whether the paths are the same, or one leads into the other."""
    shorter, longer = sorted((one, other), key=len)
    return longer == shorter or longer.startswith((f"{shorter}.", f"{shorter}["))
