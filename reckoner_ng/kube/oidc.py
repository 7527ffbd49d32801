"""This module logs in with a kubeconfig's `oidc` auth provider."""

import base64
import json
import time

from reckoner_ng.external import process
from reckoner_ng.kube import kubeconfig
from reckoner_ng.kube.config_entries import Entry
from reckoner_ng.kube.login import Login, LoginRequest

_EARLY = 10  # client-go renews a token this many seconds before it expires.


def log_in(provider: Entry, user_name: str, request: LoginRequest) -> Login:
    if provider.text("name") != "oidc":
        raise provider.error("Helm knows only the provider oidc. Use the `exec` plugin of your cloud instead.")
    config = provider.child("config")
    for key in ("idp-issuer-url", "client-id"):
        if not config.text(key):
            raise config.error(f"{key} is missing. Log in again.")
    login = _stored(config)
    if login.expires_at > time.time():
        return login
    if not config.text("refresh-token"):
        raise request.failure("its id-token is missing or has expired, and it has no refresh-token")
    _let_helm_renew(request)
    user = kubeconfig.read(request.env).users.get(user_name, provider)
    login = _stored(user.child("auth-provider").child("config"))
    if login.expires_at > time.time():
        return login
    raise request.failure("its id-token is missing or has expired, and the identity provider did not renew it")


def _stored(config: Entry) -> Login:
    token = config.text("id-token")
    if not token:
        return Login(expires_at=0)
    try:
        _, claims, _ = token.split(".")
        expiry = float(json.loads(base64.urlsafe_b64decode(f"{claims}==")).get("exp", 0))
    except (ValueError, TypeError, AttributeError):
        raise config.error("id-token is not a JSON Web Token. Remove it, or log in again.") from None
    return Login(f"Bearer {token}", expires_at=expiry - _EARLY)


def _let_helm_renew(request: LoginRequest) -> None:
    """Helm renews the token at its first request, and saves it under the kubeconfig's lock.

    A refresh token may work only once, so we must not keep a new one to ourselves. Helm's error can quote the
    provider's answer, so it is not shown.
    """
    process.run(
        ["helm", "status", "reckoner-ng-login", f"--kube-context={request.context}"],  # Any request will do.
        env={**request.env, "HELM_DRIVER": "secret"},
        cwd=request.folder,
        timeout=request.timeout,
        stop=request.cancellation.signal_for_children,
    )
    request.cancellation.check()
