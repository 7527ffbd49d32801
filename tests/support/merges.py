"""These build live objects with managed fields, and answer dry runs by a rule, for the pure tests of merges."""

import copy
import json

from reckoner_ng.remediation.merging.update import Refusal
from tests.support.objects import changed, deployment

MAIN = ("spec", "template", "spec", "containers", {"name": "main"})


def with_container(*others, **fields):
    containers = [{"name": "main", "image": "app:1", **fields}, *others]
    return changed(deployment("web"), {"spec": {"template": {"spec": {"containers": containers}}}})


def with_env(*pairs):
    return with_container(env=[{"name": pair[0], "value": pair[1]} for pair in pairs])


def managed(body, manager, *paths, operation="Update"):
    """A step of a path is a field's name, or the key of an entry."""
    fields = {}
    for path in paths:
        inner = fields
        for step in path:
            inner = inner.setdefault(f"k:{json.dumps(step)}" if isinstance(step, dict) else f"f:{step}", {})
    entries = body["metadata"].get("managedFields", [])
    entry = {"manager": manager, "operation": operation, "fieldsV1": fields}
    return changed(body, {"metadata": {"managedFields": [*entries, entry]}})


def patched(body, patch):
    result = copy.deepcopy(body)
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = patched(result.get(name, {}), value) if isinstance(value, dict) else value
    return result


def dry_run_of(live, *, refuses=lambda body: False, field="", admits=lambda body: body):
    def dry_run(patch):
        body = admits(patched(live, patch))
        return Refusal("it is invalid", (field,) if field else ()) if refuses(body) else body

    return dry_run
