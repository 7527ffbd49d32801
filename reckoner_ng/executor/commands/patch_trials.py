"""Patches are tried before the run's first write, wherever nothing in the run can change what they will meet."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from reckoner_ng.executor.context.release import ReleaseContext
from reckoner_ng.executor.context.run import Run
from reckoner_ng.executor.observe.up_to_date import read_inputs
from reckoner_ng.helm.commands import PostRendererError
from reckoner_ng.model.course import Release, ReleaseId
from reckoner_ng.model.errors import CancelledError, ReckonerError
from reckoner_ng.planner.fingerprint import Match, match, read_mark


def failing_patches(run: Run) -> dict[ReleaseId, ReckonerError]:
    patched = [release for release in run.selected if release.patches]
    with ThreadPoolExecutor(run.course.concurrency) as pool:
        faults = pool.map(lambda release: _fault_of(run, release), patched)
        return {release.id: fault for release, fault in zip(patched, faults, strict=True) if fault}


def _fault_of(run: Run, release: Release) -> ReckonerError | None:
    try:
        _try_patches(ReleaseContext(run, release))
    except PostRendererError as error:
        return error
    except CancelledError:
        raise
    except ReckonerError:
        pass  # Every other fault is met, retried and explained when the release's turn comes.
    return None


def _try_patches(context: ReleaseContext) -> None:
    release, chart, helm = context.release, context.chart, context.helm
    has_hooks = context.run.options.run_hooks and (release.hooks.pre_install or context.run.course.hooks.pre_install)
    if chart.uses_capabilities or chart.uses_lookup or release.values.sources or has_hooks:
        return
    head = context.reader.lists.head(release.id)
    if head and match(head, read_mark(head), read_inputs(context.reader, release, chart))[0] is not Match.DIFFERENT:
        return
    if helm.reuses_values or (head and head.status != "deployed"):  # Its records decide how it renders.
        return
    words = [word for word in helm.user_args if not word.startswith("--post-renderer")]
    words += ["--is-upgrade"] if head else []
    replace(helm, release=replace(release, helm_args=tuple(words))).template(chart)
