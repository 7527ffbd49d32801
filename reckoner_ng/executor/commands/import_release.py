"""`import` writes an installed release as an entry of a course."""

import contextlib
from collections.abc import Mapping

from reckoner_ng.course.importing import release_as_yaml
from reckoner_ng.executor.commands.manifests import last_content
from reckoner_ng.executor.context.connection import Connection
from reckoner_ng.helm.program import Helm
from reckoner_ng.kube import kubeconfig
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import ReleaseId


def import_release(release: ReleaseId, repository: str, env: Mapping[str, str]) -> str:
    config = kubeconfig.read(env)
    connection = Connection(config, config.resolve(release.context), Helm(env, Cancellation()))
    with contextlib.closing(connection):
        content = last_content(connection.reader, release)
    return release_as_yaml(
        release.name, release.namespace, content.chart_name, content.chart_version, repository, content.values
    )
