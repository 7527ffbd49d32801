"""This module holds the command `destroy`."""

from functools import partial
from typing import Any

import click

from reckoner_ng.cli import flags
from reckoner_ng.cli.confirmation import ask, require_a_way_to_confirm


@click.command()
@flags.on_a_cluster
@flags.dry_run
@click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation.")
def destroy(**given: Any) -> int:
    """Uninstall releases in reverse order, keeping data.

    Volumes, Secrets, CRDs and namespaces stay, unless a release has allow_data_loss.

    \b
    Example:
      reckoner-ng destroy course.yml -a --dry-run
      reckoner-ng destroy course.yml -o web --yes
    """
    from reckoner_ng.cli.reporting import run_changing
    from reckoner_ng.cli.session import Session
    from reckoner_ng.executor.commands import destroy as commands

    require_a_way_to_confirm(given)
    session = Session(given, shows_results=not given["dry_run"])
    confirm = None if given["yes"] else partial(ask, session, "Uninstall these releases?")
    return run_changing("destroy", partial(commands.destroy, confirm=confirm), given, session)
