"""This module holds the command `doctor`."""

from functools import partial
from typing import Any

import click

from reckoner_ng.cli import flags


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@flags.stale_after
@flags.in_a_scope
def doctor(**given: Any) -> int:
    """Examine Helm releases, whoever deployed them.

    Lists unhealthy releases first, with each fault's cause and fix. NAME is a release, or NAMESPACE/RELEASE.
    Needs no course and no Helm, and changes nothing. Exits 1 if a release is stuck or not ready.

    \b
    Example:
      reckoner-ng doctor -A
      reckoner-ng doctor shop/db
    """
    from reckoner_ng.cli.reporting import View, run_in_scope
    from reckoner_ng.executor.commands import doctor as commands
    from reckoner_ng.executor.whole_run.named import Settings
    from reckoner_ng.output import doctor as views

    settings = Settings(names=given["names"], stale_after=given["stale_after"])
    return run_in_scope("doctor", partial(commands.doctor, settings), View(views.doctor), given)
