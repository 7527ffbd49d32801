"""Reckoner's ways with flags: before the command as well as after it, and switches written `--flag=false`."""

import itertools
import re
from collections.abc import Iterator, Sequence

import click

_TRUTH = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


def normalised(args: Sequence[str], group: click.Group) -> list[str]:
    options = {
        name: parameter
        for command in group.commands.values()
        for parameter in command.params
        if isinstance(parameter, click.Option)
        for name in (*parameter.opts, *parameter.secondary_opts)
    }
    phrases = list(_phrases(args, options))
    at = next((index for index, phrase in enumerate(phrases) if not phrase[0].startswith("-")), None)
    if at is not None and phrases[at] == ["help"]:
        return [*(word for phrase in phrases[at + 1 :] for word in phrase), "--help"]
    if at is not None and phrases[at][0] in group.commands:
        own = [phrase for phrase in phrases[:at] if phrase[0] == "--version"]
        moved = [phrase for phrase in phrases[:at] if phrase not in own]
        is_group = isinstance(group.commands[phrases[at][0]], click.Group)  # it takes none of them
        phrases = [*own, phrases[at], *([] if is_group else moved), *phrases[at + 1 :]]
    return [word for phrase in phrases for word in phrase]


def _phrases(args: Sequence[str], options: dict[str, click.Option]) -> Iterator[list[str]]:
    """Each flag together with its value."""
    words = iter(args)
    for word in words:
        name, equals, value = word.partition("=")
        is_cluster = re.fullmatch("-[A-Za-z]{2,}", word) and all(f"-{each}" in options for each in word[1:])
        option = options.get(f"-{word[-1]}" if is_cluster and options[word[:2]].is_flag else name)
        if word == "--":
            yield [word, *words]
        elif option and option.is_flag and value.lower() in _TRUTH:
            if _TRUTH[value.lower()] == (name in option.opts):
                yield [option.opts[0]]
            elif option.secondary_opts:
                yield [option.secondary_opts[0]]
        elif option and not option.is_flag and equals:
            yield [name, value]
        elif option and not option.is_flag:
            yield [word, *itertools.islice(words, 1)]
        else:
            yield [word]
