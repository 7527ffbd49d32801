"""`helm_args` as single words, without the flags that say where a release goes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from reckoner_ng.course.tree.nodes import NOWHERE, Map, Scalar
from reckoner_ng.course.variables import Scope, Text

_QUOTED_OR_GAP = re.compile(r"""("[^"]*"|'[^']*'|\$\{[^{}]*\})|(?<!\s)\s+(?=--?[A-Za-z])""")
_FLAG_AND_VALUE = re.compile(r"(-[^\s=]*)(=|\s+)(.*)", re.DOTALL)
_COMMA_BEFORE_FLAG = re.compile(r",(?=--?[A-Za-z])")
_COMMA_AFTER_FLAG = re.compile(r"(--?[A-Za-z][\w-]*),(.*)", re.DOTALL)


class HelmArgs(NamedTuple):
    words: tuple[str, ...] = ()
    context: Text | None = None


def read_helm_args(place: Map, scope: Scope) -> HelmArgs:
    words: list[Text] = []
    for node in place.scalars("helm_args"):
        if node.text.lstrip().startswith("-"):  # split first, so that a variable's value stays one word
            words += [scope.text(replace(node, text=word)) for word in split(node.text)]
        elif words and words[-1].value == "--kube-context":
            words.append(scope.needed(node))
        elif (text := scope.text(node)).value:
            words += [text] if text.secret else [text._replace(value=word) for word in split(text.value)]
    return _lift(words, scope)


def given_helm_args(entries: Iterable[str], scope: Scope) -> HelmArgs:
    """From the command line, where the shell has already expanded them."""
    nowhere = Scalar(NOWHERE, "--helm-args")
    words: list[str] = []
    # Reckoner 6 splits at every comma. Those inside a value, as in --set a=1,b=2, stay.
    for part in (part for entry in entries for part in _COMMA_BEFORE_FLAG.split(entry)):
        found = _COMMA_AFTER_FLAG.fullmatch(part)
        words += filter(None, found.groups()) if found else split(part) if part else ()
    return _lift([Text(word, nowhere) for word in words], scope)


def split(entry: str) -> list[str]:
    """An entry may hold several flags, each with a value that runs up to the next flag."""
    if not entry.lstrip().startswith("-"):
        return [entry]
    words: list[str] = []
    for part in _QUOTED_OR_GAP.sub(lambda found: found[1] or "\0", entry.strip()).split("\0"):
        if found := _FLAG_AND_VALUE.fullmatch(part):
            flag, value = found[1], re.sub(r"""\A(?:"([^"]*)"|'([^']*)')\Z""", r"\1\2", found[3])
            words += [f"{flag}={value}"] if found[2] == "=" else [flag, value]
        else:
            words.append(part)
    return words


def _lift(words: list[Text], scope: Scope) -> HelmArgs:
    kept, context, remaining = [], None, iter(words)
    for word in remaining:
        flag, equals, attached = word.value.partition("=")
        if flag not in ("--kube-context", "--namespace", "-n"):
            kept.append(word.value)
            continue
        value = word._replace(value=attached) if equals else next(remaining, None)
        if value is None or value.value.startswith("-") or not value.value.isprintable():
            scope.problems.error(word.node, f'{flag} in "helm_args" has no name after it. Add one.')
        elif flag == "--kube-context":
            context = value if value.value else scope.blame_empty(value.node)
        else:  # Reckoner put its own --namespace after it, and Helm takes the last
            scope.problems.warn(word.node, f'{flag} in "helm_args" has no effect. Set "namespace" instead.')
    return HelmArgs(tuple(kept), context)
