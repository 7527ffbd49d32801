"""Kubeconfigs and credential plugins for tests."""

import base64
import json
import re
import shlex

from reckoner_ng.kube import credentials, kubeconfig
from reckoner_ng.kube.client import Client
from reckoner_ng.model.cancellation import Cancellation

V1 = "client.authentication.k8s.io/v1"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def config_with(cluster, user):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "main", "user": "main"}}],
        "clusters": [{"name": "main", "cluster": cluster}],
        "users": [{"name": "main", "user": user}],
    }


def plugin(script, **settings):
    """A user whose credential plugin is a shell script."""
    program = {"apiVersion": V1, "interactiveMode": "Never", "command": "/bin/sh", "args": ["-c", script]}
    return {"exec": program | settings}


def printing(version=V1, **status):
    """A shell command that prints an ExecCredential. It expands $NAME."""
    answer = shlex.quote(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
    return "printf %s " + re.sub(r"\$[A-Z_]+", "'\"\\g<0>\"'", answer)


def id_token(expiry):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
    return f"e30.{claims}.c2lnbmF0dXJl"


def client_for(env, folder=None, cancellation=None):
    cancellation = cancellation or Cancellation()
    config = kubeconfig.read(env, folder)
    context = config.resolve("")
    return Client(f'context "{context}"', lambda: credentials.load(config, context, cancellation), env, cancellation)
