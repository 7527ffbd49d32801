"""This module finds a sandbox's programs: the user's own where they fit, else ours at pinned versions."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from reckoner_ng.external import process
from reckoner_ng.sandbox.installer import Package, install

KUBERNETES_VERSION = "1.34.3"
HELM = {3: Package("kubernetes-helm", "3.19.0"), 4: Package("kubernetes-helm", "4.2.0")}

_SERVER = Package("kubernetes-server", KUBERNETES_VERSION)
_PACKAGES = {
    "etcd": Package("etcd", "3.4.16"),
    "kube-apiserver": _SERVER,
    "kube-controller-manager": _SERVER,
    "kubectl": Package("kubernetes-client", KUBERNETES_VERSION),
    "helm": HELM[3],
}


def locate(env: Mapping[str, str], progress: Callable[[str], None]) -> dict[str, Path]:
    return {
        name: _on_path(name, env, progress) or install(package, env, progress) / name
        for name, package in _PACKAGES.items()
    }


def _on_path(name: str, env: Mapping[str, str], progress: Callable[[str], None]) -> Path | None:
    found = shutil.which(name, path=env.get("PATH"))
    if found is None:
        return None
    # The servers' flags and beta APIs change from one minor version to the next.
    minor = KUBERNETES_VERSION.rpartition(".")[0]
    if _PACKAGES[name] == _SERVER and f"v{minor}." not in process.run([found, "--version"], timeout=30).stdout:
        progress(f"Not using {found}: the sandbox needs Kubernetes {minor}")
        return None
    return Path(found).resolve()  # It may be a link in another sandbox, which can end before this one.
