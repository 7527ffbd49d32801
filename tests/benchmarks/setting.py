"""The versions and the hardware that the figures belong to."""

import json
import os
import platform
import re
from pathlib import Path

from tests.benchmarks.bench import Bench


def versions(bench: Bench) -> str:
    found = [f"reckoner-ng {bench.offline.run('version', '--short').stdout.strip()}"]
    found.append(f"Python {platform.python_version()}")
    if bench.has_cluster:
        cluster = bench.cluster
        server = json.loads(cluster.kubectl.run("get", "--raw", "/version").stdout)
        found += [
            f"Helm {cluster.helm.run('version', '--template={{.Version}}').stdout.strip()}",
            f"helmfile {cluster.theirs.run('--version').stdout.split()[-1]}",
            f"Kubernetes {server['gitVersion']} in the sandbox, on the same cores",
        ]
    return ", ".join(found)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", cpuinfo.read_text(), re.MULTILINE) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    processor = model[1] if model else platform.processor()
    return f"{cores} cores of {processor}, {memory:.0f} GiB, {platform.system()} on {platform.machine()}"
