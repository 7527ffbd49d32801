"""The commands whose product is a manifest or values: `template`, `get-manifests` and `import`."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from reckoner_ng.course.importing import release_as_yaml
from reckoner_ng.executor import preparing
from reckoner_ng.executor.hooks import run_course_hook
from reckoner_ng.executor.run import Run
from reckoner_ng.executor.target import Target
from reckoner_ng.helm.commands import Commands
from reckoner_ng.helm.manifests import read_manifest, write_manifest
from reckoner_ng.helm.program import Helm
from reckoner_ng.helm.storage import last_head
from reckoner_ng.kube import kubeconfig
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.course import Release, ReleaseId
from reckoner_ng.model.errors import CancelledError, ReckonerError
from reckoner_ng.model.objects import Document
from reckoner_ng.model.records import Content


class Manifest(NamedTuple):
    release: Release
    text: str

    @property
    def documents(self) -> list[Document]:
        """With only the namespaces that the chart itself writes."""
        return list(read_manifest(self.text, "", Catalog(())))


def render_templates(run: Run) -> list[Manifest]:
    """Needs no cluster. All of them, or an error that names each release that does not render."""
    preparing.check_programs(run)
    run_course_hook(run, "init")
    preparing.get_charts(run)

    def render(release: Release) -> Manifest | str:
        chart = run.charts[release.id]
        if isinstance(chart, ReckonerError):
            return str(chart)
        try:
            return Manifest(release, Commands(run.helm, release, "", run.course.folder).template(chart))
        except CancelledError:
            raise
        except ReckonerError as error:
            return f"{release.location}: {release.id} does not render: {error}"

    with ThreadPoolExecutor(run.course.concurrency) as pool:
        results = list(pool.map(render, run.selected))
    if problems := [each for each in results if isinstance(each, str)]:
        raise ReckonerError("\n".join(problems))
    return [each for each in results if isinstance(each, Manifest)]


def stored_manifests(run: Run) -> list[Manifest]:
    try:
        preparing.connect(run)
        return [
            Manifest(each, write_manifest(_last_content(run.target(each.id), each.id).objects)) for each in run.selected
        ]
    finally:
        run.close()


def imported_release(release: ReleaseId, repository: str, env: Mapping[str, str]) -> str:
    config = kubeconfig.read(env)
    target = Target(config, config.resolve(release.context), env, Helm(env, Cancellation()))
    try:
        content = _last_content(target, release)
    finally:
        target.close()
    return release_as_yaml(
        release.name, release.namespace, content.chart_name, content.chart_version, repository, content.values
    )


def _last_content(target: Target, release: ReleaseId) -> Content:
    head = last_head(target.storage, release)
    if head is None:
        raise ReckonerError(f"{release} is not installed in {target.cluster}. Check its name, namespace and context.")
    return target.storage.read(release, head.revision).content
