"""This module holds `completion`, and the other small commands that Reckoner has."""

import click
from click.shell_completion import get_completion_class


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
