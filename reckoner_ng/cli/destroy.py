"""This module holds the command `destroy`."""

import signal
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from reckoner_ng.cli import flags

if TYPE_CHECKING:
    from reckoner_ng.cli.session import Session
    from reckoner_ng.model.report import Report


@click.command()
@flags.on_a_cluster
@flags.dry_run
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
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

    if not (given["yes"] or given["dry_run"] or sys.stdin.isatty()):
        raise click.UsageError("There is no terminal to ask on. Add --yes to confirm, or --dry-run to see the plan.")
    session = Session(given, shows_results=not given["dry_run"])
    confirm = None if given["yes"] else partial(_confirm, session)
    return run_changing("destroy", partial(commands.destroy, confirm=confirm), given, session)


def _confirm(session: "Session", preview: "Report") -> None:
    from reckoner_ng.model.errors import ReckonerError
    from reckoner_ng.output.plan import plan

    if not preview.has_changes:
        return
    session.err.show(plan(preview, session.err.width))
    handlers = {each: signal.signal(each, signal.default_int_handler) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        is_confirmed = click.confirm("Uninstall these releases?", err=True)
    except click.Abort:
        session.cancellation.request(signal.SIGINT)
        session.err.say("")
        is_confirmed = False
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if not is_confirmed:
        raise ReckonerError("Nothing was changed.")
