"""A context's address and credentials. The only module that imports the Kubernetes client, and it does so late."""

import logging
import logging.handlers
import os
import ssl
import tempfile
from dataclasses import dataclass, field
from typing import Any

from reckoner_ng.kube.kubeconfig import Kubeconfig
from reckoner_ng.model.errors import ReckonerError


@dataclass(frozen=True, slots=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    headers: tuple[tuple[str, str], ...] = field(repr=False)


def load(kubeconfig: Kubeconfig, context: str) -> Credentials:
    # The library logs a failed credential plugin instead of raising.
    complaints = logging.handlers.BufferingHandler(100)
    complaints.setLevel(logging.ERROR)
    logging.getLogger().addHandler(complaints)
    try:
        # It also writes private keys to files. They go as soon as OpenSSL has read them.
        with tempfile.TemporaryDirectory(prefix="reckoner-ng-") as folder:
            credentials = _load(kubeconfig, context, folder)
        if complaints.buffer:
            raise ReckonerError(complaints.buffer[0].getMessage().strip())
    except Exception as error:
        raise ReckonerError(
            f'Cannot load the credentials of context "{context}": {error}. Log in again, or repair the kubeconfig.'
        ) from None
    finally:
        logging.getLogger().removeHandler(complaints)
    return credentials


def _load(kubeconfig: Kubeconfig, context: str, folder: str) -> Credentials:
    from kubernetes import client, config

    settings, headers = client.Configuration(), []
    if context:
        paths = os.pathsep.join(str(path) for path in kubeconfig.files if path.exists() and path.stat().st_size)
        merged = config.kube_config.KubeConfigMerger(paths)
        loader = config.kube_config.KubeConfigLoader(
            merged.config, context, config_base_path=None, config_persister=merged.save_changes, temp_file_path=folder
        )
        loader.load_and_set(settings)
        headers = _impersonation(merged.config, loader.current_context["context"].get("user"))
    else:
        config.load_incluster_config(settings)
    headers += [("Authorization", token.strip()) for token in settings.api_key.values()][:1]
    return Credentials(settings.host, _tls(settings), settings.tls_server_name, settings.proxy, tuple(headers))


def _impersonation(config: Any, user_name: str | None) -> list[tuple[str, str]]:
    entry = config["users"].get_with_name(user_name, safe=True) if user_name else None
    user = (entry.value.get("user") or {}) if entry else {}
    headers = [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    return [("Impersonate-User", user["as"]), *headers] if user.get("as") else []


def _tls(settings: Any) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as Go, trust an intermediate authority
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif settings.ssl_ca_cert:
        tls.load_verify_locations(settings.ssl_ca_cert)
    else:
        tls.load_default_certs()
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    return tls
