"""Log in through another program, as client-go does: a credential plugin, or Helm for the `oidc` provider."""

import base64
import json
import math
import os
import re
import shutil
import time
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from reckoner_ng import helm_yaml
from reckoner_ng.external import process
from reckoner_ng.kube import kubeconfig
from reckoner_ng.kube.config_entries import ConfigEntry
from reckoner_ng.kube.endpoint import Endpoint
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json, dig

_MASK = "[redacted]"
_LONGEST = 2000
# A secret may have any shape, so only these words of what a failed plugin says are shown.
_PLAIN_WORDS = frozenset(
    """a about access account active again already an and any are argument as assume associated at attempt auth
    authenticate authenticated authentication authorization authorized available aws az azure bad be been before
    browser but by cache cached call calling can cannot certificate check client closed cloud cluster code command
    complete config configuration configure configured connect connection context corresponding could credential
    credentials current currently deadline default denied device dial did directory disabled do does due eks empty
    ended endpoint environment err error exceeded exec executable execute executing exist exit expire expired failed
    failure fatal fetch file first flag for forbidden found from gcloud get getting gke grant has have host http https
    id identity if in included incorrect input install installed interactive invalid is issuer it key kubelogin load
    loading locate locked log logged login mfa missing must need needed needs network new no not obtain occurred of
    oidc on open operation or otherwise out password path perform permission permissions please plugin problem profile
    prompt provider reach read reauthenticate reauthentication refresh refreshing refused refuses region rejected
    renew request required requires resolve response retrieve retrieving retry returned revoked role run running save
    secret security select selected server service session set sign signed specified sso status sts such t tcp tenant
    terminal that the there this time timed timeout tls to token tokens try unable unauthorized unavailable unexpected
    unknown unreachable use user username using valid value variable vault verify version warning was were when while
    with without wrong you your""".split()  # noqa: SIM905
)
_V1 = "client.authentication.k8s.io/v1"
_V1BETA1 = "client.authentication.k8s.io/v1beta1"
_STATUS_TEXTS = ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
_HARMLESS_VARIABLES = ("PROFILE", "REGION")  # An error about a profile is of no use without its name.
_EARLY = 10  # client-go renews a token this many seconds before it expires.


@dataclass(frozen=True, slots=True)
class Login:
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires_at: float = math.inf  # This is by our own clock, as in client-go.


@dataclass(frozen=True, slots=True)
class LoginRequest:
    """What a program that logs in is given: the same environment and folder as under Helm."""

    context: str
    env: Mapping[str, str] = field(repr=False)
    folder: Path | None
    cancellation: Cancellation
    timeout: float

    def failure(self, cause: str, fix: str = "Log in again, or repair the kubeconfig.") -> ReckonerError:
        return ReckonerError(f'Cannot load the credentials of context "{self.context}": {cause.rstrip(".")}. {fix}')


def masked(text: str, harmless: Set[str] = frozenset()) -> str:
    """Return the end of a text, with each stretch masked that is not made of plain words or of `harmless` ones."""

    def shown(stretch: re.Match[str]) -> str:
        core = stretch[0].strip("\"'`()[],.:;!?")
        is_plain = all(word in _PLAIN_WORDS for word in re.split("[-']", core.lower()))
        return stretch[0] if is_plain or core in harmless or re.fullmatch(r"[1-5]\d\d|\d", core) else _MASK

    text = re.sub(r"\S+", shown, text.strip()[-_LONGEST:])
    return re.sub(rf"{re.escape(_MASK)}(?:\s+{re.escape(_MASK)})+", _MASK, text)


def with_plugin(plugin: ConfigEntry, endpoint: Endpoint, request: LoginRequest) -> Login:
    version = plugin.text("apiVersion")
    if version not in (_V1, _V1BETA1):
        raise plugin.error(f"apiVersion must be {_V1} or {_V1BETA1}. Fetch the kubeconfig again.")
    mode = plugin.text("interactiveMode") or ("IfAvailable" if version == _V1BETA1 else "")
    completed = _run(plugin, endpoint, request, may_prompt=mode != "Never" and os.isatty(0))
    try:
        login = _login_in(completed.stdout, version)
    except _BadAnswerError as error:
        raise request.failure(f"{_name(plugin)} {error}", "Update the plugin, or repair the kubeconfig.") from None
    if mode not in ("IfAvailable", "Never"):
        raise plugin.error("Helm runs this plugin too, without a terminal. Set interactiveMode to IfAvailable.")
    return login


class _BadAnswerError(Exception):
    """A plugin's answer is not a credential. The message quotes nothing of it."""


def _run(plugin: ConfigEntry, endpoint: Endpoint, request: LoginRequest, *, may_prompt: bool) -> process.Completed:
    is_interactive = may_prompt and os.isatty(2)  # What the plugin says must not reach a log without masking.
    spec: Json = {"cluster": endpoint.for_plugins} if plugin.flag("provideClusterInfo") else {}
    spec["interactive"] = is_interactive
    question = {"kind": "ExecCredential", "apiVersion": plugin.text("apiVersion"), "spec": spec}
    completed = process.run(
        [_program(plugin, request), *plugin.texts("args")],
        env={**request.env, **_variables(plugin), "KUBERNETES_EXEC_INFO": json.dumps(question)},
        cwd=request.folder,
        timeout=request.timeout,
        stop=request.cancellation.kill_for_children,
        foreground=may_prompt,
        interactive=is_interactive,
    )
    if completed.ok:
        return completed
    request.cancellation.check()
    ending = (
        f"gave no answer in {request.timeout:g}s" if completed.timed_out else f"failed with status {completed.code}"
    )
    variables = {**request.env, **_variables(plugin)}
    complaint = masked(
        completed.stderr, {text for name, text in variables.items() if name.endswith(_HARMLESS_VARIABLES)}
    )
    cause = f"{_name(plugin)} {ending}: {complaint}" if complaint else f"{_name(plugin)} {ending}"
    if _MASK in complaint:
        raise request.failure(cause, "Log in again. To see all that the plugin says, run it yourself.")
    raise request.failure(cause)


def _program(plugin: ConfigEntry, request: LoginRequest) -> str:
    """Find the plugin on Helm's PATH, and not on one that the plugin's `env` sets."""
    command = plugin.text("command")
    if not command:
        raise plugin.error("command is missing. Name the program that logs in.")
    found = shutil.which(plugin.path("command") if os.sep in command else command, path=request.env.get("PATH"))
    if found is None:
        fix = plugin.text("installHint").strip() or "Install it, or correct `command` in the kubeconfig."
        raise request.failure(f"{_name(plugin)} was not found, or is not executable", fix)
    return str(Path(found).absolute())


def _name(plugin: ConfigEntry) -> str:
    """Name the plugin for a message. A command that was typed together with its arguments may hold a secret."""
    return f"the plugin {plugin.text('command').partition(' ')[0]}"


def _variables(plugin: ConfigEntry) -> dict[str, str]:
    variables = {each.text("name"): each.text("value") for each in plugin.children("env")}
    if any(not name or "=" in name for name in variables):
        raise plugin.error('each item of env needs a name, with no "=" in it. Correct it.')
    return variables


def _login_in(stdout: str, version: str) -> Login:
    try:
        answer = helm_yaml.load(stdout)  # client-go takes YAML as well as JSON.
    except ReckonerError:
        answer = None
    status = dig(answer, "status")
    if not isinstance(status, dict) or answer.get("kind") not in (None, "", "ExecCredential"):
        raise _BadAnswerError("did not print an ExecCredential with a status")
    if answer.get("apiVersion") not in (None, "", version):
        raise _BadAnswerError(f"answered in another apiVersion than the kubeconfig's, {version}")
    for key in _STATUS_TEXTS:
        if not isinstance(status.get(key), str | None):
            raise _BadAnswerError(f"gave a {key} that is not text")
    token, certificate, key, expiry = (status.get(key) or "" for key in _STATUS_TEXTS)
    if bool(certificate) != bool(key) or not (token or certificate):
        raise _BadAnswerError("must give a token, or a certificate with its key")
    try:
        expires_at = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    except ValueError:
        raise _BadAnswerError("gave an expirationTimestamp that is not a time") from None
    # Plugins that are written in Go print the year 1 for a time that is not set.
    expires_at = expires_at if expires_at >= 0 else math.inf
    return Login(f"Bearer {token}" if token else "", certificate.encode(), key.encode(), expires_at)


def with_oidc(provider: ConfigEntry, user_name: str, request: LoginRequest) -> Login:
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


def _stored(config: ConfigEntry) -> Login:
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
    """Have Helm renew the token, which it does at its first request and saves under the kubeconfig's lock.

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
