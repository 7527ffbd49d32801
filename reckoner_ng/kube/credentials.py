"""Turn a context into an address and credentials, by the rules of client-go, which Helm follows."""

import re
import ssl
import time
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from reckoner_ng.external.process import anonymous_file
from reckoner_ng.kube import endpoint as endpoints
from reckoner_ng.kube.config_entries import ConfigEntry
from reckoner_ng.kube.endpoint import Endpoint
from reckoner_ng.kube.kubeconfig import SERVICE_ACCOUNT, Kubeconfig
from reckoner_ng.kube.login import Login, LoginRequest, with_oidc, with_plugin
from reckoner_ng.model.cancellation import Cancellation

_REREAD = 60  # A token's file is read again after this many seconds, since the kubelet replaces it.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_SAFE_IN_HEADER_NAME = "!#$&'*+^`|"


@dataclass(frozen=True, slots=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    server_name: str
    proxy: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    expires_at: float


def load(
    kubeconfig: Kubeconfig, context: str, cancellation: Cancellation | None = None, timeout: float = 300
) -> Credentials:
    """Return a context's credentials.

    The files are read again, since the user may have logged in anew. `timeout` limits a program that logs in.
    """
    kubeconfig = kubeconfig.read_again()
    request = LoginRequest(context, kubeconfig.env, kubeconfig.folder, cancellation or Cancellation(), timeout)
    cluster, user, user_name = _entries(kubeconfig, context) if context else _service_account(kubeconfig)
    # In a pod, Helm ignores its variables for TLS, except the one that names an authority.
    overrides = kubeconfig.env if context else {"HELM_KUBECAFILE": kubeconfig.env.get("HELM_KUBECAFILE", "")}
    endpoint = endpoints.read(cluster, overrides)
    try:
        tls = endpoints.tls_context(endpoint, kubeconfig.env)
    except (ssl.SSLError, ValueError):
        raise cluster.error("its certificate-authority is not valid PEM. Fetch the kubeconfig again.") from None
    headers = _impersonation(user)
    # Credentials are never sent in clear.
    login = _log_in(user, user_name, endpoint, request) if endpoint.is_https else Login()
    if login.certificate:
        _present_certificate(tls, login, user)
    if authorization := endpoint.basic_login or login.authorization:
        headers.append(("Authorization", authorization))
    encoded = tuple((name, _header_value(name, value, user)) for name, value in headers)
    return Credentials(endpoint.server, tls, endpoint.server_name, endpoint.proxy, encoded, login.expires_at)


def _entries(kubeconfig: Kubeconfig, name: str) -> tuple[ConfigEntry, ConfigEntry, str]:
    context = kubeconfig.contexts[kubeconfig.resolve(name)]
    cluster_name = context.text("cluster")
    if cluster_name not in kubeconfig.clusters:
        raise context.error(f'there is no cluster "{cluster_name}". Correct the name, or add its file to KUBECONFIG.')
    user_name = context.text("user")
    return kubeconfig.clusters[cluster_name], kubeconfig.users.get(user_name, ConfigEntry(context.file)), user_name


def _service_account(kubeconfig: Kubeconfig) -> tuple[ConfigEntry, ConfigEntry, str]:
    host = kubeconfig.env["KUBERNETES_SERVICE_HOST"]
    port = kubeconfig.env["KUBERNETES_SERVICE_PORT"]
    token = SERVICE_ACCOUNT / "token"
    if not token.is_file():
        raise kubeconfig.no_cluster(f", and this pod has no {token}")
    cluster = {"server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"}
    if (SERVICE_ACCOUNT / "ca.crt").is_file():
        cluster["certificate-authority"] = "ca.crt"
    return ConfigEntry(token, fields=cluster), ConfigEntry(token, fields={"tokenFile": token.name}), ""


def _log_in(user: ConfigEntry, user_name: str, endpoint: Endpoint, request: LoginRequest) -> Login:
    """Choose the login.

    A token, a password or a certificate in the kubeconfig wins over a plugin, which is then not run.
    """
    user.refuse_both("exec", "auth-provider")
    login = _token(user) or _password(user) or Login()
    if user.has("auth-provider") and not login.authorization:
        login = with_oidc(user.child("auth-provider"), user_name, request)
    if certificate := user.content("client-certificate"):
        return replace(login, certificate=certificate, key=user.content("client-key"))
    if user.has("exec") and not login.authorization:
        return with_plugin(user.child("exec"), endpoint, request)
    return login


def _token(user: ConfigEntry) -> Login | None:
    """Return the token in `tokenFile`, or the one beside it while that file is missing or empty."""
    user.refuse_both("token", "username")
    user.refuse_both("tokenFile", "username")
    token = user.text("token")
    if not user.text("tokenFile"):
        return Login(f"Bearer {token}") if token else None
    if not token or user.path("tokenFile").is_file():
        token = user.read("tokenFile").decode(errors="surrogateescape").strip() or token
    if not token:
        raise user.error("the file that tokenFile names is empty. Log in again.")
    return Login(f"Bearer {token}", expires_at=time.time() + _REREAD)


def _password(user: ConfigEntry) -> Login | None:
    if not user.text("username"):
        return None
    return Login(endpoints.basic_header(user.text("username").encode(), user.text("password").encode()))


def _impersonation(user: ConfigEntry) -> list[tuple[str, str]]:
    headers = [("Impersonate-Uid", user.text("as-uid"))] if user.text("as-uid") else []
    headers += [("Impersonate-Group", group) for group in user.texts("as-groups")]
    extra = user.child("as-user-extra")
    for key in extra.fields:
        headers += [(f"Impersonate-Extra-{quote(key, _SAFE_IN_HEADER_NAME)}", value) for value in extra.texts(key)]
    if user.text("as"):
        return [("Impersonate-User", user.text("as")), *headers]
    if headers:
        raise user.error("as-uid, as-groups and as-user-extra need a user to act as. Name one with `as`.")
    return []


def _header_value(name: str, value: str, user: ConfigEntry) -> str:
    """Encode a header's value.

    Go sends a header as UTF-8, and Python as Latin-1. Python's own error for a bad header would quote it.
    """
    if _CONTROL_CHARACTER.search(value):
        subject = "the token" if name == "Authorization" else "a name to act as"
        raise user.error(f"{subject} has a line break or another control character in it. Remove that.")
    return value.strip(" \t").encode(errors="surrogateescape").decode("latin-1")


def _present_certificate(tls: ssl.SSLContext, login: Login, user: ConfigEntry) -> None:
    """Load the client's certificate. OpenSSL reads only files. These have no name, so the key cannot be left behind."""
    with (
        anonymous_file(login.certificate) as certificate,
        anonymous_file(login.key) as key,
    ):
        try:
            tls.load_cert_chain(f"/dev/fd/{certificate}", f"/dev/fd/{key}", password="")
        except OSError:
            cause = "the client certificate and its key are not a matching pair in PEM, or the key has a password"
            raise user.error(f"{cause}. Log in again.") from None
