"""This module lists commands under headings in `--help`."""

from collections.abc import Mapping, Sequence
from typing import Any

import click


class GroupedCommands(click.Group):
    """This group takes its commands under their headings, so that one table both adds and lists them."""

    def __init__(self, *, headings: Mapping[str, Sequence[click.Command]], **options: Any) -> None:
        super().__init__(commands=[command for commands in headings.values() for command in commands], **options)
        self._headings = headings

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # Every name is padded to one width, so that the summaries line up from heading to heading.
        width = max(map(len, self.commands))
        for heading, commands in self._headings.items():
            shown = [command for command in commands if not command.hidden]
            with formatter.section(heading):
                formatter.write_dl([(f"{command.name:{width}}", _summary(command)) for command in shown])


def _summary(command: click.Command) -> str:
    """Return the first paragraph of the command's help. Click's own summary is cut off where the line ends."""
    paragraph = (command.help or "").partition("\n\n")[0]
    return command.short_help or " ".join(paragraph.split())
