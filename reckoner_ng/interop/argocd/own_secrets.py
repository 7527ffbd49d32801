"""Find the values with which a chart takes a Secret from the user or cert-manager, and generates none.

Names only suggest what to try. A value is advised once a rendering has shown that it works.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from reckoner_ng.helm_yaml.values import with_value
from reckoner_ng.model.objects import SECRET
from reckoner_ng.model.pins import TextPlace, texts_of
from reckoner_ng.model.records import Content
from reckoner_ng.model.secret_names import words_of

_MOST_RENDERINGS = 30
_NAME = "NAME"
_NAMES_A_SECRET = re.compile(r"existing.* secret|secret (name|ref)")
_CERT_MANAGER = re.compile(r"cert ?manager( enabled?| create)?$")
_CHOICE = re.compile(r'(?:eq|ne) \$?\.Values\.([\w.]+) "([\w-]*(?:secret|cert-?manager)[\w-]*)"', re.IGNORECASE)


class Setting(NamedTuple):
    path: tuple[str, ...]
    value: str | bool

    def __str__(self) -> str:
        return f"{'.'.join(self.path)}={'true' if self.value is True else self.value}"


def settings_to_try(values: Mapping[str, Any], templates: Iterable[str]) -> list[Setting]:
    """Return the unset names of Secrets, the switches for cert-manager, and the choices that mention either."""

    def below(path: tuple[str, ...], value: Any) -> Iterator[Setting]:
        name = " ".join(words_of(".".join(path[-2:])))
        if isinstance(value, Mapping):
            for key, each in value.items():
                yield from below((*path, str(key)), each)
        elif value in ("", None) and _NAMES_A_SECRET.search(name):
            yield Setting(path, _NAME)
        elif value is False and _CERT_MANAGER.search(name):
            yield Setting(path, True)

    choices = (Setting(tuple(path.split(".")), word) for text in templates for path, word in _CHOICE.findall(text))
    return list(dict.fromkeys([*below((), values), *choices]))


def settings_against(
    places: Sequence[TextPlace],
    content: Content,
    candidates: Iterable[Setting],
    render: Callable[[Mapping[str, Any]], Content | None],
) -> tuple[list[Setting], list[TextPlace]]:
    """Pick the settings that together remove generated places from `content`. Also return the places that remain."""
    secrets = {each.ref for each in content.documents if each.ref.kind == SECRET}
    untried, left, values = list(candidates), list(places), dict(content.values)
    chosen: list[Setting] = []

    def distance(setting: Setting) -> tuple[bool, int, int]:
        words = {word for place in left for word in words_of(f"{place.ref.name} {place.name}")} - {"secret", "key"}
        return "global" in setting.path, -len(words.intersection(words_of(str(setting)))), len(setting.path)

    for _ in range(_MOST_RENDERINGS):
        if not (left and untried):
            break
        untried.remove(setting := min(untried, key=distance))
        tried = with_value(values, setting.path, setting.value)
        after = render(tried)
        if after is None or any(each.ref.kind == SECRET and each.ref not in secrets for each in after.documents):
            continue  # It may only have renamed the Secret.
        holders = {place.ref for place in left}
        present = {place for each in after.documents if each.ref in holders for place in texts_of(each.ref, each.body)}
        if not present.issuperset(left):
            chosen.append(setting)
            left, values = [each for each in left if each in present], tried
    return chosen, left
