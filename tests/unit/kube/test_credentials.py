"""What is said when a login cannot be had. test_same_cluster_as_helm.py holds the logins that work against Helm's."""

import json
import traceback

import pytest

from reckoner_ng.external.process import Completed
from reckoner_ng.helm.program import error_text
from reckoner_ng.kube import credentials, kubeconfig
from reckoner_ng.kube.kubeconfig import default_namespace
from reckoner_ng.kube.login import masked
from reckoner_ng.model.errors import ReckonerError, TransientError
from tests.support.kubeconfigs import client_for, config_with, encoded, plugin, printing
from tests.unit.builders import table

SECRET = "swordfish"  # Nothing in its shape gives it away.
OIDC = {"idp-issuer-url": "https://127.0.0.1:1", "client-id": "cli", "client-secret": SECRET}


def user(fields, **cluster):
    return json.dumps(config_with({"server": "https://127.0.0.1:1", **cluster}, fields))


def failing(script, **settings):
    return user(plugin(f"{script}; exit 3", **settings))


@table(
    "text, cause",
    {
        "broken YAML": (f"users:\n- user: {{token: {SECRET}\n- a: b", "not valid YAML at line 3"),
        "a password that reads as an alias": (f"password: *{SECRET}", "not valid YAML at line 1"),
        "a password that reads as a tag": (f"password: !{SECRET}!x y", "not valid YAML at line 1"),
        "a token instead of a kubeconfig": (SECRET, "not a YAML mapping"),
        "a user that is text": (user(SECRET), "item 1 of users: user must be a mapping"),
        "a token in a list": (user({"token": [SECRET]}), 'user "main": token must be text'),
        "a token with a line break": (user({"token": f"{SECRET}\nx"}), "the token has a line break"),
        "a token in place of its file": (user({"tokenFile": SECRET}), "the file that tokenFile names cannot be read"),
        "a key that is not base64": (
            user({"client-certificate-data": encoded("x"), "client-key-data": f"{SECRET}!"}),
            "client-key-data is not valid base64",
        ),
        "a key that is no key": (
            user({"client-certificate-data": encoded("x"), "client-key-data": encoded(SECRET)}),
            "not a matching pair",
        ),
        "an authority that is none": (user({}, **{"certificate-authority-data": encoded(SECRET)}), "not valid PEM"),
        "a bad address with a password": (user({}, server=f"https://a:{SECRET}@127.0.0.1:x"), "server is not an"),
        "a bad proxy with a password": (user({}, **{"proxy-url": f"ftp://a:{SECRET}@127.0.0.1"}), "proxy-url is not"),
        "oidc with no token": (user({"auth-provider": {"name": "oidc", "config": OIDC}}), "has no refresh-token"),
        "oidc with a broken token": (
            user({"auth-provider": {"name": "oidc", "config": OIDC | {"id-token": SECRET}}}),
            "id-token is not a JSON Web Token",
        ),
        "a variable with no name": (failing(":", env=[{"value": SECRET}]), "each item of env needs a name"),
        "a plugin that is not installed": (
            user(plugin("", command=f"/absent/login --password {SECRET}", installHint="Ask the platform team.")),
            "the plugin /absent/login was not found, or is not executable. Ask the platform team.",
        ),
        "a plugin that prints a bare token": (user(plugin(f"echo {SECRET}")), "did not print an ExecCredential"),
        "a plugin that prints broken JSON": (user(plugin(f'echo \'{{"token": "{SECRET}\'')), "did not print an"),
        "a plugin's bad expiry": (user(plugin(printing(token="t", expirationTimestamp=SECRET))), "is not a time"),
        "a plugin that fails after its answer": (
            failing(f"{printing(token=SECRET)}; echo cannot save {SECRET} >&2"),
            "failed with status 3: cannot save [redacted]. Log in again",
        ),
        "a plugin that quotes its variable": (
            failing(
                "echo $PROFILE refuses $PIN >&2",
                env=[{"name": "PIN", "value": SECRET}, {"name": "PROFILE", "value": "prod"}],
            ),
            "prod refuses [redacted]",
        ),
        "a plugin that quotes a secret of its own": (failing(f"echo bad {SECRET} >&2"), "run it yourself"),
        "a plugin that quotes an inherited variable": (failing("echo bad $VAULT_TOKEN >&2"), "bad [redacted]"),
        "a plugin that quotes its argument": (
            user(plugin("", args=["-c", "echo bad $1 >&2; exit 1", "--client-secret", SECRET])),
            "bad [redacted]",
        ),
    },
)
def test_an_error_names_the_cause_and_no_credential(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(ReckonerError) as raised:
        client_for({"KUBECONFIG": str(tmp_path / "config"), **({"VAULT_TOKEN": SECRET} if "VAULT" in text else {})})
    assert cause in str(raised.value)
    assert SECRET not in "".join(traceback.format_exception(raised.value))  # --debug shows the causes too.
    assert not isinstance(raised.value, TransientError)


@table(
    "text, shown",
    {
        "a shell's trace": ("+ API_TOKEN=hunter2\n+ curl", "[redacted]"),
        "JSON": ('{"refresh_token": "a b2", "error": "expired"}', '[redacted] "a [redacted] "error": [redacted]'),
        "YAML": ("password: hunter2\nuser: ada", "password: [redacted]\nuser: [redacted]"),
        "a word": (f"login with {SECRET} failed (401)", "login with [redacted] failed (401)"),
        "signs": ("bad password $&*%", "bad password [redacted]"),
        "an address": ("GET https://ada:p@ss@sso.test/v1", "GET [redacted]"),
        "a key": ("bad -----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----", "bad [redacted]"),
        "sentences": ("get-token: the SSO token has expired. Can't refresh it, run `aws sso login`.", None),
    },
)
def test_only_plain_words_of_a_plugin_are_shown(text, shown):
    assert masked(text) == (shown or text)


@table(
    "stderr",
    {
        "a plugin's output": f"Error: Get \"u\": getting credentials: decoding stdout: 'Kind' is missing in '{SECRET}'",
        "a plugin's complaint": f'Error: bad {SECRET}\nError: Get "u": getting credentials: exec: failed',
        "the provider's answer": f'Error: Get "u": failed to refresh token: oauth2: 400\nResponse: bad {SECRET}',
    },
)
def test_helm_does_not_pass_a_credential_on(stderr):
    text = error_text(Completed(1, "", stderr))
    assert ('Get "u"' in text, SECRET in text) == (True, False)


def test_a_plugin_that_hangs_is_ended(tmp_path):
    (tmp_path / "config").write_text(user(plugin("echo Open the browser >&2; sleep 600")))
    with pytest.raises(ReckonerError, match=r"gave no answer in 0\.3s"):
        credentials.load(kubeconfig.read({"KUBECONFIG": str(tmp_path / "config")}), "main", timeout=0.3)


def test_a_relative_plugin_is_beside_its_kubeconfig(tmp_path):
    (tmp_path / "login").write_text(f"#!/bin/sh\n{printing(token='t')}")
    (tmp_path / "login").chmod(0o700)
    (tmp_path / "config").write_text(user(plugin("", command="./login")))
    loaded = credentials.load(kubeconfig.read({"KUBECONFIG": str(tmp_path / "config")}), "main")
    assert loaded.headers == (("Authorization", "Bearer t"),)


def test_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    config = kubeconfig.read({"HOME": str(tmp_path), "KUBERNETES_SERVICE_HOST": "::1", "KUBERNETES_SERVICE_PORT": "1"})
    with pytest.raises(ReckonerError, match=r"No cluster is configured.*this pod has no"):
        credentials.load(config, config.resolve(""))
    (tmp_path / "token").write_text("t\n")
    loaded = credentials.load(config, config.resolve(""))
    assert (loaded.server, loaded.headers) == ("https://[::1]:1", (("Authorization", "Bearer t"),))


IN_POD = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "1"}


@pytest.mark.parametrize(
    ("context", "env", "expected"),
    [
        ("bare", {}, "default"),
        ("shop", {}, "shop"),
        ("shop", {"HELM_NAMESPACE": "other"}, "other"),
        ("shop", {"HELM_NAMESPACE": ""}, "shop"),
        ("shop", IN_POD, "shop"),
        ("bare", IN_POD, "mounted"),
        ("", IN_POD, "mounted"),
        ("", {**IN_POD, "POD_NAMESPACE": "given"}, "given"),
        ("bare", {"POD_NAMESPACE": "given"}, "default"),
    ],
)
def test_the_default_namespace_is_helms(tmp_path, monkeypatch, context, env, expected):
    contexts = [{"name": "bare", "context": {}}, {"name": "shop", "context": {"namespace": "shop"}}]
    (tmp_path / "config").write_text(json.dumps({"contexts": contexts}))
    (tmp_path / "token").write_text("token")
    (tmp_path / "namespace").write_text("mounted\n")
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    config = kubeconfig.read({"KUBECONFIG": str(tmp_path / "config"), **env})
    assert default_namespace(config, context) == expected
