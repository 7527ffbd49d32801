"""This module compares a stored object with the live one."""

from reckoner_ng.model.objects import Json

_BOOKKEEPING = ("managedFields", "resourceVersion", "generation")


def without_bookkeeping(body: Json) -> Json:
    """Return what is left to compare of a live object and of a dry run's result."""
    ignored = ("status", "rules") if "aggregationRule" in body else ("status",)  # A controller fills in those rules.
    metadata = {key: value for key, value in body["metadata"].items() if key not in _BOOKKEEPING}
    annotations = metadata.get("annotations") or {}
    metadata["annotations"] = {
        key: value for key, value in annotations.items() if key != "kubectl.kubernetes.io/last-applied-configuration"
    }
    return {key: metadata if key == "metadata" else value for key, value in body.items() if key not in ignored}
