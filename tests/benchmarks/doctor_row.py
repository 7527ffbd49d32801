"""The row of `doctor`. Helm makes one record, and the API gets copies of it, since 10,000 upgrades would take hours."""

import base64
import json
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from reckoner_ng import helm_yaml
from reckoner_ng.helm import payload
from reckoner_ng.helm.record_labels import RecordKey
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import ownership
from tests.benchmarks import table, workloads
from tests.benchmarks.bench import Bench
from tests.benchmarks.table import Line
from tests.benchmarks.timing import progress, require
from tests.benchmarks.tools import Kubectl, Program
from tests.benchmarks.workloads import SMALL_CHART, Release
from tests.support.objects import changed

REVISIONS = 10
_MODEL = "model-release"
_NOTE = (
    "Each release has a ConfigMap, a headless Service and a Deployment of 0 replicas. Its records are copies of one."
)


def doctor(bench: Bench) -> Iterator[Line]:
    cluster = bench.cluster
    releases = workloads.independent(bench.fresh_name(), bench.count(1000))
    populate(cluster.kubectl, cluster.helm, releases)
    yield from measure(cluster.ours, releases, bench.rounds(3))


def populate(kubectl: Kubectl, helm: Program, releases: Sequence[Release]) -> None:
    progress(f"  Creating {len(releases) * REVISIONS:,} records, and their releases' objects")
    model = helm.run("install", _MODEL, SMALL_CHART, "--dry-run=client", "--output=json").stdout
    model = model.replace("replicas: 1", "replicas: 0").replace("\\n  ports:", "\\n  clusterIP: None\\n  ports:")

    def fill(namespace: str) -> None:
        objects = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}]
        objects += [each for release in releases if release.namespace == namespace for each in _copy(model, release)]
        kubectl.create(namespace, objects, "--field-manager=helm")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, workloads.namespaces(releases)))
    for namespace in workloads.namespaces(releases):
        _await_deployments(kubectl, namespace)


def measure(ours: Program, releases: Sequence[Release], rounds: int) -> Iterator[Line]:
    command = ["doctor", "--json", *(f"--namespace={each}" for each in workloads.namespaces(releases))]
    runs = [ours.run(*command) for _ in range(rounds)]
    for run in runs:
        ready = [each for each in json.loads(run.stdout)["releases"] if each["health"] == "ready"]
        require(len(ready) == len(releases), f"doctor found {len(ready)} of {len(releases)} releases ready.")
    seconds = statistics.median(each.seconds for each in runs)
    cpu_seconds = statistics.median(each.cpu_seconds for each in runs)
    megabytes = max(each.megabytes for each in runs)
    work = f"`doctor` of {len(releases):,} releases of {REVISIONS} revisions"
    took = f"{seconds:.2f} s ({cpu_seconds:.2f} s of CPU)"
    yield Line(work, took, target="under 10 s", verdict=table.verdict(seconds < 10), note=_NOTE)
    peak = f"{megabytes:.0f} MB"
    yield Line(f"{work}: peak memory", peak, target="under 300 MB", verdict=table.verdict(megabytes < 300))


def _await_deployments(kubectl: Kubectl, namespace: str) -> None:
    """`kubectl wait` would ask about each one in turn."""
    deadline = time.monotonic() + 600
    columns = "custom-columns=SEEN:.status.observedGeneration"
    while "<none>" in kubectl.run("get", "deployments", "-n", namespace, "-o", columns).stdout:
        require(time.monotonic() < deadline, f"The Deployments in {namespace} were never seen by their controller.")
        time.sleep(1)


def _copy(model: str, release: Release) -> Iterator[dict[str, Any]]:
    stored = json.loads(model.replace(_MODEL, release.name)) | {"namespace": release.namespace}
    place = {"namespace": release.namespace}
    for text in filter(str.strip, stored["manifest"].split("---\n")):
        metadata = place | ownership(ReleaseId("", release.namespace, release.name))
        yield changed(helm_yaml.load(text), {"metadata": metadata})
    for revision in range(1, REVISIONS + 1):
        status = "deployed" if revision == REVISIONS else "superseded"
        key = RecordKey(release.name, revision)
        data = payload.encode(changed(stored, {"version": revision, "info": {"status": status}}))
        yield {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "helm.sh/release.v1",
            "metadata": {"name": str(key), "labels": key.labels(status), **place},
            "data": {"release": base64.b64encode(data).decode()},
        }
