"""A command that takes something away shows its plan, and asks first."""

import signal
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from reckoner_ng.cli.session import Session
    from reckoner_ng.model.report import Report


def require_a_way_to_confirm(given: Mapping[str, Any]) -> None:
    if not (given["yes"] or given["dry_run"] or sys.stdin.isatty()):
        raise click.UsageError("There is no terminal to ask on. Add --yes to confirm, or --dry-run to see the plan.")


def ask(session: "Session", question: str, preview: "Report") -> None:
    from reckoner_ng.model.errors import ReckonerError
    from reckoner_ng.output.plan import plan

    if not preview.has_changes:
        return
    session.err.show(plan(preview, session.err.width))
    handlers = {each: signal.signal(each, signal.default_int_handler) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        is_confirmed = click.confirm(question, err=True)
    except click.Abort:
        session.cancellation.request(signal.SIGINT)
        session.err.say("")
        is_confirmed = False
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if not is_confirmed:
        raise ReckonerError("Nothing was changed.")
