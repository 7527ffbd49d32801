"""This module holds the commands `plot` and `update`."""

from typing import Any

import click

from reckoner_ng.cli import flags


@click.command()
@flags.on_a_cluster
@flags.dry_run
@flags.prune
def plot(**given: Any) -> int:
    """Deploy every selected release, in order.

    Exits 0 only if each is deployed, ready and (if asked) tested.

    \b
    Example:
      reckoner-ng plot course.yml -a
      reckoner-ng plot course.yml -o db --remediation force
    """
    from reckoner_ng.cli.reporting import run_changing
    from reckoner_ng.executor.commands import deploy

    return run_changing("plot", deploy.plot, given)


@click.command()
@flags.on_a_cluster
@flags.dry_run
@flags.drift
@flags.prune
def update(**given: Any) -> int:
    """As plot, but skip releases that are in place.

    \b
    Example:
      reckoner-ng update course.yml -a -e production --report summary.md
    """
    from reckoner_ng.cli.reporting import run_changing
    from reckoner_ng.executor.commands import deploy

    return run_changing("update", deploy.update, given)
