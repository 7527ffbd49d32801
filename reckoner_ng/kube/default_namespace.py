"""This module chooses the namespace that Helm would use if it were given none."""

from reckoner_ng.kube import credentials
from reckoner_ng.kube.kubeconfig import Kubeconfig


def default_namespace(kubeconfig: Kubeconfig, context: str) -> str:
    of_context = kubeconfig.contexts[context].text("namespace") if context else ""
    return kubeconfig.env.get("HELM_NAMESPACE") or of_context or _of_our_pod(kubeconfig) or "default"


def _of_our_pod(kubeconfig: Kubeconfig) -> str:
    """client-go asks the pod even when a context without a namespace is in use."""
    env = kubeconfig.env
    has_server = env.get("KUBERNETES_SERVICE_HOST") and env.get("KUBERNETES_SERVICE_PORT")
    if not has_server or not (credentials.SERVICE_ACCOUNT / "token").is_file():
        return ""
    file = credentials.SERVICE_ACCOUNT / "namespace"
    return env.get("POD_NAMESPACE") or (file.read_text().strip() if file.is_file() else "")
