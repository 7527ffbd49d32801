"""The `reckoner-ng` command, its commands about itself, and the one top-level error handler.

All of cli/ that `--help` loads imports the rest of the program inside its functions, which keeps `--help` fast.
"""

import gc
import importlib.util
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click
from click.shell_completion import get_completion_class

from reckoner_ng.cli import (
    convert,
    deploy,
    flags,
    interop,
    manifests,
    offline,
    pinning,
    plan,
    repair,
    sandbox,
    undo,
)
from reckoner_ng.cli.spellings import normalised
from reckoner_ng.model.version import RECKONER_VERSION, VERSION
from reckoner_ng.model.wording import printable
from reckoner_ng.output.streams import StandardStreams

_SIGNAL_BASE = 128
_AFTER_CTRL_C = _SIGNAL_BASE + signal.SIGINT


class GroupedCommands(click.Group):
    """A group that takes its commands under their headings, so that one table both adds and lists them."""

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


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and release names.

    \b
    Example:
      eval "$(reckoner-ng completion bash)"
    """
    if completer := get_completion_class(shell):
        click.echo(completer(context.find_root().command, {}, "reckoner-ng", "_RECKONER_NG_COMPLETE").source())


@click.command("update-cli", hidden=True)
def update_cli() -> None:
    """Say how to upgrade this program.

    \b
    Example:
      reckoner-ng update-cli
    """
    raise click.ClickException("reckoner-ng does not update itself. Upgrade it with pip, as you installed it.")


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


_COMMANDS = {
    "Deploy": (plan.plan, plan.diff, deploy.plot, deploy.update, deploy.destroy),
    "Examine and repair": (
        plan.status,
        repair.doctor,
        repair.repair,
        undo.history,
        undo.undo,
        manifests.get_manifests,
    ),
    "Work on a course": (
        offline.init,
        offline.lint,
        offline.graph,
        manifests.values,
        manifests.template,
        pinning.lock,
        pinning.outdated,
    ),
    "Move from or to other tools": (interop.import_release, convert.convert, interop.export),
    "Set up": (sandbox.sandbox, offline.schema, completion, version, update_cli),
}


@click.group(
    cls=GroupedCommands,
    headings=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="reckoner-ng")
def cli() -> None:
    """Deploy many Helm charts in order, wait until they work, and repair stuck releases.

    COURSE is the course file. It defaults to $RECKONER_COURSE_FILE, then course.yaml or course.yml.

    \b
    Example:
      reckoner-ng doctor -A
      reckoner-ng plan course.yml
      reckoner-ng update course.yml -a
    """


def main() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed when we started.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    gc.set_threshold(500_000)  # The modules and a large course are many small objects, and no garbage.
    sys.setswitchinterval(0.001)  # A request changes threads several times, and each time waits for one that parses.
    _skip_kubernetes_init()
    streams = StandardStreams()
    try:
        with streams.in_place():
            code = _run_and_deliver(streams)
    except KeyboardInterrupt:
        code = _AFTER_CTRL_C
    gc.freeze()  # At exit, Python would look through all of them once more.
    sys.exit(code)


def _skip_kubernetes_init() -> None:
    """Let the package's client be imported alone. Its `__init__` also loads every way to log in, which we never use."""
    if spec := importlib.util.find_spec("kubernetes"):
        sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))


def _run_and_deliver(streams: StandardStreams) -> int:
    try:
        code = run(sys.argv[1:])
    except SystemExit as ending:  # Shell completion ends this way.
        code = int(ending.code or 0)
    was_signalled = code > _SIGNAL_BASE
    streams.drain(was_signalled=was_signalled)
    if streams.lost_result is None or was_signalled:
        return code
    click.echo(f"Cannot write to stdout: {streams.lost_result.strerror}. Send it somewhere else.", err=True)
    streams.drain(was_signalled=False)
    return 1


def run(args: Sequence[str]) -> int:
    words = args
    try:
        words = normalised(args, cli)
        return int(cli.main(words, "reckoner-ng", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        message = error.format_message()
    except click.Abort:  # Ctrl-C came while nothing was being changed.
        return _AFTER_CTRL_C
    except Exception as error:
        from reckoner_ng.model.errors import as_failure

        message = printable(str(as_failure(error)))
        click.echo(message, err=True)
    if "--json" in words:
        _print_failure_as_json(words, message)
    return 1


def _print_failure_as_json(words: Sequence[str], message: str) -> None:
    from reckoner_ng.model.report import Report
    from reckoner_ng.output.report_files import as_json

    command = next((word for word in words if word in cli.commands), "")
    click.echo(as_json(Report(command=command, errors=(message,))), nl=False)
