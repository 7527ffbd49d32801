"""This module holds the command `import`."""

import os
from typing import Any

import click

from reckoner_ng.cli import flags


@click.command("import")
@click.option("--namespace", required=True, metavar="NAME", help="Where the release is installed.")
@click.option("--release_name", "--release-name", "name", required=True, metavar="NAME", help="The release.")
@click.option("--repository", required=True, metavar="REPO", help="What to write as its repository.")
@flags.context
@flags.offline
@flags.ignored_selection
@flags.ignored_dry_run
def import_release(namespace: str, name: str, repository: str, context: str | None, **_: Any) -> None:
    """Print an installed release as a course entry.

    Its values are printed as they are, secrets included.

    \b
    Example:
      reckoner-ng import --namespace shop --release_name web --repository ./charts
    """
    from reckoner_ng.executor.commands import import_release as commands
    from reckoner_ng.model.course import ReleaseId

    entry = commands.import_release(ReleaseId(context or "", namespace, name), repository, os.environ)
    click.echo(entry.encode(), nl=False)
