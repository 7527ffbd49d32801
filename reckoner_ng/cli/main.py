"""The `reckoner-ng` command, and the one top-level error handler."""

import contextlib
import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from reckoner_ng.cli import (
    convert,
    deploy,
    destroy,
    extras,
    forecast,
    graph,
    importing,
    lint,
    manifests,
    sandbox,
    version,
)
from reckoner_ng.cli.spellings import normalised
from reckoner_ng.model.version import VERSION


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, prog_name="reckoner-ng")
def cli() -> None:
    """Deploy many Helm charts in order, wait until they work, and repair stuck releases.

    COURSE is the course file. It defaults to $RECKONER_COURSE_FILE, then course.yaml or course.yml.

    \b
    Example:
      reckoner-ng plan course.yml
      reckoner-ng update course.yml -a
    """


for command in (
    *(deploy.plot, deploy.update, destroy.destroy, forecast.plan, forecast.diff, forecast.status, graph.graph),
    *(lint.lint, manifests.template, manifests.get_manifests, convert.convert, importing.import_release),
    *(sandbox.sandbox, version.version, extras.completion, extras.update_cli),
):
    cli.add_command(command)


def main() -> None:
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # it was closed when we started
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper) and name != "stdin":
            stream.reconfigure(errors="replace")
    gc.set_threshold(50_000)  # a large course is many small objects, and no garbage
    code = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # the reader has gone; Python would complain again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)


def run(args: Sequence[str]) -> int:
    try:
        return int(cli.main(normalised(args, cli), "reckoner-ng", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        message = error.format_message()
    except click.Abort:  # Ctrl-C, while nothing is being changed
        return 130
    except Exception as error:
        from reckoner_ng.model.errors import as_failure

        message = str(as_failure(error))
        with contextlib.suppress(OSError):
            click.echo(message, err=True)
    if "--json" in args:
        from reckoner_ng.model.report import Report
        from reckoner_ng.output.report_files import as_json

        command = next((word for word in args if word in cli.commands), "")
        click.echo(as_json(Report(command=command, errors=(message,))), nl=False)
    return 1
