"""This module reads .helmignore. Its rules only look like git's: none can bring a file back."""

import functools
import re
from typing import NamedTuple

from reckoner_ng.model.errors import ReckonerError

_BUILT_IN = "templates/.?*"
_MEMBER = r"(?:\\.|[^\\\]-])"
_TOKEN = re.compile(rf"\[(?P<negated>\^?+)(?P<members>(?:{_MEMBER}(?:-{_MEMBER})?)+)\]|\\.|[^\\\[]")


class IgnoreRules(NamedTuple):
    """Each matches the whole path, from the chart's folder, of what is left out."""

    files: re.Pattern[str]
    folders: re.Pattern[str]


@functools.lru_cache(maxsize=64)
def read_rules(helmignore: str) -> IgnoreRules:
    files = []
    folders = []
    for line in [*map(str.strip, helmignore.split("\n")), _BUILT_IN]:
        if not line or line.startswith("#"):
            continue
        try:
            pattern = _path_pattern(line.removeprefix("!").removesuffix("/"))
        except ValueError:
            raise ReckonerError(
                f'Helm cannot read the rule "{line}" in .helmignore. Use only *, ? and [a-z]; ** is not supported.'
            ) from None
        if line.startswith("!"):
            pattern = rf"(?!{pattern}\Z).*"
            files.append(".*" if line.endswith("/") else pattern)
        elif not line.endswith("/"):
            files.append(pattern)
        folders.append(pattern)
    return IgnoreRules(re.compile("|".join(files), re.DOTALL), re.compile("|".join(folders), re.DOTALL))


def _path_pattern(glob: str) -> str:
    tokens = list(_TOKEN.finditer(glob.removeprefix("/")))
    if "**" in glob or "".join(token[0] for token in tokens) != glob.removeprefix("/"):
        raise ValueError(glob)
    return ("" if "/" in glob else "(?:.*/)?") + "".join(map(_token_pattern, tokens))


def _token_pattern(token: re.Match[str]) -> str:
    if token["members"]:
        ranges = re.findall(f"({_MEMBER})(?:-({_MEMBER}))?", token["members"])
        spans = [(low[-1], (high or low)[-1]) for low, high in ranges]
        members = "|".join(f"[{re.escape(low)}-{re.escape(high)}]" for low, high in spans if low <= high) or "(?!)"
        return f"(?!{members})[^/]" if token["negated"] else f"(?:{members})"
    return {"*": "[^/]*", "?": "[^/]"}.get(token[0]) or re.escape(token[0][-1])
