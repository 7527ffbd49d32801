"""This module holds the command `version`."""

from typing import Any

import click

from reckoner_ng.cli import flags
from reckoner_ng.model.version import RECKONER_VERSION, VERSION


@click.command()
@click.option("--short", is_flag=True, help="Print only the number.")
@flags.offline
@flags.ignored_selection
@flags.ignored_dry_run
def version(short: bool, **_: Any) -> None:
    """Print the version.

    \b
    Example:
      reckoner-ng version --short
    """
    click.echo(VERSION if short else f"reckoner-ng {VERSION} (stands in for Reckoner {RECKONER_VERSION})")
