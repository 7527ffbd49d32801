"""Install public charts, upgrade them to their next versions, and run again with nothing changed.

The charts have objects outside any namespace, so each tool gets a new sandbox in each round.
Neither tool waits for pods.
"""

import json
from collections.abc import Iterator, Sequence

from tests.benchmarks import table, workloads
from tests.benchmarks.bench import Bench, Cluster
from tests.benchmarks.cluster_rows import CONCURRENCY, SYNC
from tests.benchmarks.table import Line
from tests.benchmarks.timing import Run, figures, progress, require
from tests.benchmarks.workloads import PublicChart

_BY_HOOK = "helmfile creates the CRDs in `crds/` by a presync hook, since Helm 4.2 would not wait for them."
_THEIR_UPGRADE = "helmfile's upgrade"
_CRDS = "helmfile leaves the CRDs in `crds/` as they were installed, and checks nothing before Helm runs."


def public(bench: Bench) -> Iterator[Line]:
    if not bench.charts:
        progress("  Left out, since there is no --charts")
        return
    old, new = workloads.public_charts(bench.charts)
    runs: dict[str, list[Run]] = {}
    order = [_with_helmfile, _with_ours]
    for _ in range(bench.rounds(3)):
        for deploy in order:
            with bench.new_cluster() as cluster:
                for name, done in deploy(cluster, old, new):
                    progress(f"  {name} took {done.seconds:.1f} s")
                    runs.setdefault(name, []).append(done)
        order.reverse()
    taken = {name: figures(name, each) for name, each in runs.items()}
    charts = f"{len(new)} public charts, concurrency {CONCURRENCY}"
    listed = ", ".join(f"{a.name} {a.version} to {b.version}" for a, b in zip(old, new, strict=True))
    for work, note in (("install", f"{listed}. {_BY_HOOK}"), ("upgrade", _CRDS)):
        ours, theirs = taken[work].seconds, taken[f"helmfile's {work}"].seconds
        yield table.faster(f"{work.capitalize()} of {charts}", ours, theirs, SYNC, at_least=1, note=note)
    again = taken["unchanged"].seconds
    yield Line(f"`update` of those {len(new)}, unchanged", f"{again:.2f} s", "", "", "1 s", table.verdict(again <= 1))
    peak = max(taken[name].megabytes for name in ("install", "upgrade"))
    work = f"Deploying those {len(new)}: peak memory of the largest process, which may be a Helm"
    yield Line(
        work,
        f"{peak:.0f} MB",
        f"{taken[_THEIR_UPGRADE].megabytes:.0f} MB ({SYNC})",
        "",
        "under 300 MB",
        table.verdict(peak < 300),
    )


def _with_helmfile(
    cluster: Cluster, old: Sequence[PublicChart], new: Sequence[PublicChart]
) -> Iterator[tuple[str, Run]]:
    crds = {each.name: cluster.helm.run("show", "crds", each.archive).stdout for each in old}
    for name, charts, new_crds in (("helmfile's install", old, crds), (_THEIR_UPGRADE, new, {})):
        yield name, cluster.theirs.sync_public(charts, CONCURRENCY, new_crds)
        _require_deployed(cluster, charts)


def _with_ours(cluster: Cluster, old: Sequence[PublicChart], new: Sequence[PublicChart]) -> Iterator[tuple[str, Run]]:
    for name, charts in (("install", old), ("upgrade", new)):
        yield name, cluster.ours.update_public(charts, CONCURRENCY)
        _require_deployed(cluster, charts)
    yield "unchanged", cluster.ours.update_public(new, CONCURRENCY, "unchanged")


def _require_deployed(cluster: Cluster, charts: Sequence[PublicChart]) -> None:
    """Helm's word, not the tool's."""
    listed = json.loads(cluster.helm.run("list", "--all-namespaces", "--deployed", "--max=0", "--output=json").stdout)
    found = {(each["namespace"], each["chart"]) for each in listed}
    missing = [each.name for each in charts if (each.name, f"{each.name}-{each.version}") not in found]
    require(not missing, f"Reported as done, but not deployed: {', '.join(missing)}")
