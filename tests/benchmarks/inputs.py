"""The same releases, as a course and as a helmfile."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from reckoner_ng import helm_yaml
from tests.benchmarks.workloads import PublicChart, Release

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
        lines += [f"    chart: {json.dumps(str(release.chart))}", "    disableOpenAPIValidation: true"]
        if release.needs:
            lines.append(f"    needs: [{', '.join(f'{release.namespace}/{name}' for name in release.needs)}]")
        lines += [
            "    values:",
            f"      - readyAfter: {release.ready_after:g}",
            f"        greeting: {release.greeting}",
        ]
    return "\n".join([*lines, ""])


def public_course(charts: Sequence[PublicChart]) -> str:
    top = {"schema": "v2", "namespace": "default", "timeout": TIMEOUT, "wait": False}
    return json.dumps({**top, "releases": [_public(each, "files") for each in charts]})


def public_helmfile(charts: Sequence[PublicChart], crds: Mapping[str, Path]) -> str:
    releases = [
        {**_public(each, "values"), "disableOpenAPIValidation": True, **_creating(crds.get(each.name))}
        for each in charts
    ]
    defaults = {"createNamespace": True, "timeout": TIMEOUT, "skipCRDs": True}
    return helm_yaml.dump({"helmDefaults": defaults, "releases": releases})


def _creating(crds: Path | None) -> dict[str, object]:
    """Without --wait, Helm 4.2 does not wait for the CRDs that it creates, and often fails at what uses them."""
    commands = [["create", "--validate=false"], ["wait", "--for=condition=Established"]]
    hooks = [{"events": ["presync"], "command": "kubectl", "args": [*each, "-f", str(crds)]} for each in commands]
    return {"hooks": hooks} if crds else {}


def _public(chart: PublicChart, values_key: str) -> dict[str, object]:
    files = [str(each) for each in chart.values_files]
    return {"name": chart.name, "namespace": chart.name, "chart": str(chart.archive), values_key: files}


def _identity(release: Release) -> list[str]:
    return [f"  - name: {release.name}", f"    namespace: {release.namespace}"]


def fleet(count: int, environments: int) -> str:
    """Tenants from two templates. Each environment extends the last, and changes a template and every 20th release."""
    tenant = {
        "extends": "base",
        "chart": "shop",
        "vars": {"HOST": "${RECKONER_RELEASE_NAME}.${DOMAIN}"},
        "files": [{"path": "tenants/${RECKONER_RELEASE_NAME}.yaml", "optional": True}],
        "values": {"host": "${HOST}", "replicas": 2, "env": {f"SETTING_{index}": index for index in range(20)}},
    }
    regions = {
        f"region-{number}": {
            **({"extends": f"region-{number - 1}"} if number else {}),
            "vars": {"DOMAIN": "${RECKONER_ENVIRONMENT}.example.com"},
            "templates": {"tenant": {"values": {"replicas": number}}},
            "releases": {f"app-{index}": {"values": {"plan": "gold"}} for index in range(number, count, 20)},
        }
        for number in range(environments)
    }
    top = {
        "repository": "https://charts.example.com",
        "vars": {"DOMAIN": "example.com"},
        "templates": {"base": {"namespace": "${RECKONER_RELEASE_NAME}", "timeout": "2m"}, "tenant": tenant},
        "releases": [{"name": f"app-{index}", "extends": "tenant", "values": {"id": index}} for index in range(count)],
        "environments": regions,
    }
    return json.dumps(top, indent=1)
