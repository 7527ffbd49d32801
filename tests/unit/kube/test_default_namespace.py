import json

import pytest

from reckoner_ng.kube import credentials, kubeconfig
from reckoner_ng.kube.default_namespace import default_namespace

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
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    config = kubeconfig.read({"KUBECONFIG": str(tmp_path / "config"), **env})
    assert default_namespace(config, context) == expected
