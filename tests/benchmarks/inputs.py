"""The same releases, as a course and as a helmfile."""

import json
from collections.abc import Sequence

from tests.benchmarks.workloads import Release

TIMEOUT = 600  # seconds


def course(releases: Sequence[Release]) -> str:
    lines = ["schema: v2", "namespace: default", f"timeout: {TIMEOUT}", "releases:"]
    for release in releases:
        lines += _identity(release)
        lines += [f"    repository: {json.dumps(str(release.chart.parent))}", f"    chart: {release.chart.name}"]
        if release.needs:
            lines.append(f"    depends_on: [{', '.join(release.needs)}]")
        lines += ["    values:", f"      readyAfter: {release.ready_after:g}", f"      greeting: {release.greeting}"]
    return "\n".join([*lines, ""])


def helmfile(releases: Sequence[Release]) -> str:
    lines = ["helmDefaults:", "  wait: true", "  createNamespace: true", f"  timeout: {TIMEOUT}", "releases:"]
    for release in releases:
        lines += _identity(release)
        lines.append(f"    chart: {json.dumps(str(release.chart))}")
        if release.needs:
            lines.append(f"    needs: [{', '.join(f'{release.namespace}/{name}' for name in release.needs)}]")
        lines += [
            "    values:",
            f"      - readyAfter: {release.ready_after:g}",
            f"        greeting: {release.greeting}",
        ]
    return "\n".join([*lines, ""])


def _identity(release: Release) -> list[str]:
    return [f"  - name: {release.name}", f"    namespace: {release.namespace}"]
