"""This module holds the command `convert`."""

import os
from typing import Any

import click

from reckoner_ng.cli import flags


@click.command()
@flags.course
@click.option("-i", "--in-place", is_flag=True, help="Rewrite the file instead of printing.")
@click.option("--dry-run", is_flag=True, help="Print, even with -i.")
@flags.offline
@flags.ignored_selection
def convert(course: str | None, in_place: bool, dry_run: bool, **_: Any) -> None:
    """Turn a v1 course into v2.

    Comments, anchors and meaning are kept.

    \b
    Example:
      reckoner-ng convert course.yml -i
    """
    from reckoner_ng.course import convert as conversion
    from reckoner_ng.course.paths import find_course

    path = find_course(course, os.environ)
    if in_place and not dry_run:
        conversion.convert_in_place(path)
        click.echo(f"{path} is now in schema v2.", err=True)
    else:
        click.echo(conversion.convert(path).encode(), nl=False)
