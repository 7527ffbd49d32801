"""Releases as heavy as a monitoring stack: hundreds of objects, megabytes of CRDs, and a full history."""

import random
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.benchmarks import crowd, table
from tests.benchmarks.bench import Bench
from tests.benchmarks.cluster_rows import CONCURRENCY, SYNC, compare_upgrades
from tests.benchmarks.table import Line
from tests.benchmarks.timing import alternate, progress, require
from tests.benchmarks.workloads import SMALL_CHART, Release

RELEASES, PARTS, REVISIONS = 4, 50, 10
OBJECTS = 3 + 5 * PARTS
_NOISE = 10_000  # These bytes do not compress. With the CRDs, they bring a record to 300 KB.
_PART = """\
{{- range $index := until (int .Values.parts) }}
{{- $name := printf "%s-part-%d" $.Release.Name $index }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data: {greeting: {{ $.Values.greeting }}, rules: {{ repeat 40 (printf "rule %d holds; " $index) | quote }}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}}
rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec: {clusterIP: None, selector: {part: {{ $name }}}}
{{- end }}
"""


def heavy(bench: Bench) -> Iterator[Line]:
    cluster = bench.cluster
    chart = bench.folder / "heavy"
    size = write_heavy_chart(chart)
    theirs, ours = (
        [Release(f"heavy-{index}", namespace, chart=chart) for index in range(bench.count(RELEASES))]
        for namespace in (bench.fresh_name(), bench.fresh_name())
    )
    _add_history(bench, [*theirs, *ours])
    cluster.deploy(cluster.theirs.sync, theirs, CONCURRENCY)
    cluster.deploy(cluster.ours.plot, ours, CONCURRENCY)
    kind = f"heavy releases ({OBJECTS} objects, {size / 1e6:.1f} MB of CRDs, {_describe_records(bench, ours[0])})"
    yield compare_upgrades(bench, cluster, f"Upgrade of {len(ours)} {kind}", theirs, ours)
    sync, update = alternate(
        bench.rounds(1),
        {
            "helmfile sync": partial(cluster.theirs.sync, theirs, CONCURRENCY),
            "update": partial(cluster.ours.update, ours, CONCURRENCY),
        },
    )
    yield table.faster(f"`update` of those {len(ours)}, unchanged", update.seconds, sync.seconds, SYNC)


def write_heavy_chart(folder: Path) -> int:
    shutil.copytree(SMALL_CHART, folder)
    (folder / "templates/parts.yaml").write_text(_PART)
    (folder / "values.yaml").write_text((SMALL_CHART / "values.yaml").read_text() + f"parts: {PARTS}\n")
    (folder / "dashboards.bin").write_bytes(random.Random(0).randbytes(_NOISE))
    (folder / "crds").mkdir()
    return crowd.write_crds(folder / "crds", "heavy.example.com")


def _add_history(bench: Bench, releases: Sequence[Release]) -> None:
    """The earlier revisions lack most objects, which saves minutes. It is the chart that makes a record large."""
    progress(f"  Making {REVISIONS - 1} earlier revisions of {len(releases)} releases")

    def add(release: Release) -> None:
        place = (release.name, release.chart, f"--namespace={release.namespace}", "--create-namespace")
        for _ in range(REVISIONS - 1):
            bench.cluster.helm.run("upgrade", "--install", *place, "--set=parts=0", "--disable-openapi-validation")

    add(releases[0])  # It creates the CRDs.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add, releases[1:]))


def _describe_records(bench: Bench, release: Release) -> str:
    sizes = "go-template={{range .items}}{{len (base64decode .data.release)}} {{end}}"
    selection = (f"--namespace={release.namespace}", f"--selector=owner=helm,name={release.name}")
    found = [int(each) for each in bench.cluster.kubectl.run("get", "secrets", *selection, "-o", sizes).stdout.split()]
    require(len(found) == REVISIONS, f"{release.name} has {len(found)} revisions.")
    return f"{len(found)} revisions of {sum(found) / len(found) / 1000:.0f} KB"
