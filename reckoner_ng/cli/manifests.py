"""Define `template` and `get-manifests`. Their product is manifests, so it is not redacted."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reckoner_ng.cli import flags

if TYPE_CHECKING:
    from reckoner_ng.executor.run.prepared import CourseRun
    from reckoner_ng.executor.run.secrets import Uses


@click.command()
@flags.course
@flags.selection
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False),
    metavar="DIR",
    callback=flags.not_empty,
    help="Write a file for each object, and Argo CD Applications.",
)
@click.option("--allow-secrets", is_flag=True, help="Let --output-dir write secrets and generated passwords.")
@flags.context
@flags.concurrency
@flags.helm_args
@flags.update_repos
@click.option("--dry-run", is_flag=True, help="Do not run the init hook.")
@flags.logging
@flags.ignored_namespaces
@flags.ignored_continue
def template(output_dir: str | None, allow_secrets: bool, **given: Any) -> int:
    """Render the releases, with no cluster.

    \b
    Example:
      reckoner-ng template course.yml -o web
      reckoner-ng template course.yml --output-dir manifests
    """
    from reckoner_ng.commands import manifests as commands
    from reckoner_ng.interop.argocd import tree as gitops
    from reckoner_ng.interop.argocd.generated import with_lasting_passwords
    from reckoner_ng.model.events import Topic
    from reckoner_ng.model.wording import count
    from reckoner_ng.planner.order import waves

    def produce(run: "CourseRun") -> str:
        if output_dir is not None:
            commands.refuse_unwritable_values(run)
        manifests = commands.template(run, with_crds=output_dir is not None)
        if output_dir is None:
            return "".join(manifest.text for manifest in manifests)
        if not allow_secrets:
            commands.refuse_secrets(run, manifests)
        manifests = with_lasting_passwords(run, manifests, Path(output_dir), may_write=allow_secrets)
        files = gitops.lay_out(manifests, waves(run.course.releases))
        rendered = [each.release for each in manifests]
        gitops.write_tree(Path(output_dir), files, rendered)
        enabled = [each for each in run.course.releases if each.enabled]
        for warning in (*gitops.warnings_about(Path(output_dir), enabled), *gitops.empty_applications(files, rendered)):
            run.events.warn(warning)
        run.events.say(Topic.NOTE, f"Wrote {count(len(files), 'file')} to {output_dir}")
        return ""

    return _print_product(given, commands.TEMPLATE_USES, produce)


@click.command()
@flags.course
@flags.selection
@flags.helm_args
@click.option("--dry-run", is_flag=True, help="Do not run the init hook.")
@flags.json
@flags.logging
def values(**given: Any) -> int:
    """Show each release's merged values, and where each comes from.

    Needs no cluster. Secrets are masked.

    \b
    Example:
      reckoner-ng values course.yml -o web -e production
    """
    import json

    from reckoner_ng.cli import settings
    from reckoner_ng.cli.session import Session
    from reckoner_ng.commands import manifests as commands
    from reckoner_ng.executor.context.request import Request
    from reckoner_ng.values import view

    options = settings.options(given)
    session = Session(given)
    with session.running():
        request = Request(settings.course_file(given), options, dict(os.environ), session.events, session.cancellation)
        report, releases = commands.values(request)
    if given["as_json"]:
        session.out.stream.write(json.dumps(view.as_document(report, releases), indent=2) + "\n")
    else:
        session.out.show(view.as_yaml(releases))
    for error in report.errors:
        session.err.say(error, "red")
    return session.exit_code(0 if report.ok else 1)


@click.command("get-manifests")
@flags.course
@flags.selection
@flags.context
@flags.offline
@flags.ignored_dry_run
def get_manifests(**given: Any) -> int:
    """Print the manifests that Helm has stored.

    \b
    Example:
      reckoner-ng get-manifests course.yml -o web
    """
    from reckoner_ng.commands import manifests as commands

    def produce(run: "CourseRun") -> str:
        return "".join(manifest.text for manifest in commands.get_manifests(run))

    return _print_product(given, commands.GET_MANIFESTS_USES, produce)


def _print_product(given: dict[str, Any], uses: "Uses", produce: Callable[["CourseRun"], str]) -> int:
    from reckoner_ng.cli import settings
    from reckoner_ng.cli.session import Session
    from reckoner_ng.executor.context.request import Request
    from reckoner_ng.executor.run.prepare import open_course
    from reckoner_ng.model.errors import ReckonerError

    options = settings.options(given)
    session = Session(given)
    try:
        with session.running():
            request = Request(settings.course_file(given), options, os.environ, session.events, session.cancellation)
            with open_course(request, uses) as run:
                text = produce(run)
    except ReckonerError as error:
        session.err.say(str(error), "red")
        return session.exit_code(1)
    click.echo(text.encode(), nl=False)  # As bytes, it stays as Helm wrote it.
    return session.exit_code(0)
