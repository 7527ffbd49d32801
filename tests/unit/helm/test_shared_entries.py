"""A rebuilt manifest has whole list entries, whoever made them."""

from reckoner_ng import helm_yaml
from reckoner_ng.helm.rebuilding import manifest_of


def test_an_entry_keeps_a_key_that_someone_else_has_set():
    fields = {"f:spec": {"f:env": {'k:{"name":"TOKEN"}': {"f:value": {}}}}}
    metadata = {"name": "web", "managedFields": [{"manager": "helm", "operation": "Update", "fieldsV1": fields}]}
    ours = {"name": "TOKEN", "value": "x"}
    live = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"env": [{"name": "OTHER"}, ours]}}
    assert helm_yaml.load(manifest_of([live]).manifest)["spec"] == {"env": [ours]}
