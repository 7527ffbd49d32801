"""Deploy one release, in the ten steps that the manual lists."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from reckoner_ng.executor.actions import records
from reckoner_ng.executor.actions.hook_commands import HookShell
from reckoner_ng.executor.actions.writer import Writer
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.context.progress import Revision
from reckoner_ng.executor.observe.desired import Desired, snapshot, with_files_checked_again
from reckoner_ng.executor.observe.renderer import Renderer
from reckoner_ng.executor.release.apply import Apply, Made
from reckoner_ng.executor.release.await_ready import await_ready
from reckoner_ng.executor.release.chart_tests import run_tests
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.release.dependencies import Dependencies
from reckoner_ng.executor.release.in_place import Deployed, check_in_place, ensure_namespace, finish_in_place
from reckoner_ng.executor.release.lease import leased
from reckoner_ng.executor.release.rollback import rolled_back_on_failure
from reckoner_ng.model.course import Release
from reckoner_ng.model.report import Action, Outcome
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.readiness.overrides import idle_entries
from reckoner_ng.readiness.verdict import inventory

_JUST_NOW = 0.25  # A dependency that was seen ready this recently is not asked in step 1.


def deploy(context: ReleaseContext, desired: Desired, dependencies: Dependencies) -> Deployed:
    release = desired.release
    context.helm.helm.check_version()
    dependencies.await_ready(context, seen_within=_JUST_NOW)  # 1
    ensure_namespace(context, release, create=context.options.create_namespaces)  # 2
    with leased(context) as writer:
        renderer = _take_snapshot(context, desired)
        plan, sync = check_in_place(context, renderer.desired, renderer, fresh=True)
        _confirm(writer, plan, renderer)
        if plan.action is Action.NONE and sync.head:  # Another run may just have done our work.
            return finish_in_place(writer, renderer, plan, sync, sync.head)
        with rolled_back_on_failure(context, writer) as good_revision:
            if run_hook(context, release, "pre_install", writer.lock.confirm):  # 3
                checked = with_files_checked_again(desired, context.helm.helm, context.recorder.redactor)
                renderer = _take_snapshot(context, checked)
                _confirm(writer, plan, renderer)
            made = Apply(context, writer, renderer, plan, good_revision, dependencies).run()  # 4 and 5
            return _finish(context, writer, release, made)


def _finish(context: ReleaseContext, writer: Writer, release: Release, made: Made) -> Deployed:
    head, content, _ = made.applied
    confirm, objects = partial(writer.confirm, head), inventory(content.objects)
    run_hook(context, release, "post_install", confirm)  # 6
    is_awaited = release.wait or release.test or made.has_retired_pods
    if is_awaited:
        context.recorder.warn(*idle_entries(release, [each.ref for each in objects]))
    await_ready(context, writer, release, made.applied, is_awaited=is_awaited, clears=made.has_retired_pods)  # 7
    is_disturbed = made.has_retired_pods or release.test or release.hooks.post_ready
    revision = Revision(head, objects, -math.inf if is_disturbed else time.monotonic())
    if release.test:
        run_tests(writer, head, content)  # 8
    run_hook(context, release, "post_ready", confirm)  # 9
    records.mark_finished(writer, revision, made.inputs, was_tested=release.test, was_seen_ready=is_awaited)  # 10
    return Deployed(Outcome.READY if is_awaited else Outcome.APPLIED, revision)


def run_hook(
    context: ReleaseContext,
    release: Release,
    name: str,
    confirm: Callable[[], None] = lambda: None,
    variables: Mapping[str, str] | None = None,
) -> bool:
    """Run one of the release's hooks, and return whether there was any. `confirm` comes before each command."""
    budget, helm = context.budget, context.helm
    commands: Sequence[str] = getattr(release.hooks, name) if context.options.run_hooks else ()
    names = {"RECKONER_RELEASE_NAME": release.id.name, "RECKONER_RELEASE_NAMESPACE": release.id.namespace}
    for command in commands:
        shell = HookShell(
            owner="release",
            folder=release.hook_folders.get(name, helm.folder),
            env={**helm.helm.env, **release.variables, **names, **(variables or {})},
            context=helm.context,
            cancellation=budget.cancellation,
            redactor=context.recorder.redactor,
            say=context.recorder.say,
        )
        with budget.working() as limits:
            confirm()
            if failure := shell.run(name, command, limits.seconds, timeout=budget.timeout):
                raise ReleaseError(failure)
    return bool(commands)


def _take_snapshot(context: ReleaseContext, desired: Desired) -> Renderer:
    """Read the release's inputs as they are now. The checks, the mark and Helm all go by the result."""
    return context.renderer(context.with_cluster_values(snapshot(desired, context.helm.helm)))


def _confirm(writer: Writer, plan: ReleasePlan, renderer: Renderer) -> None:
    desired = renderer.desired
    for book in writer.books:
        book.confirm(writer, replace(plan, entries=desired.release.values.entries), desired.chart)
