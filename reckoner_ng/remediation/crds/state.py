"""Compare a CRD of the chart with the live one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reckoner_ng.model.objects import Document, Json, Kind, ObjectRef, dig, is_terminating

_CA_BUNDLE = ("spec", "conversion", "webhook", "clientConfig", "caBundle")
_EXACT = ("default", "enum", "example", "minimum", "maximum", "maxLength", "maxItems", "additionalProperties")


@dataclass(frozen=True)
class CrdState:
    document: Document
    live: Json | None = None
    patched: Json | None = None  # This is what a dry run of the upgrade gave.
    refusal: str = ""  # This is why the API server refused a dry run.
    warnings: tuple[str, ...] = ()  # It gave these in the dry run.

    @property
    def ref(self) -> ObjectRef:
        return self.document.ref

    @property
    def kind(self) -> Kind:
        return Kind(dig(self.document.body, "spec", "group"), dig(self.document.body, "spec", "names", "kind"))

    @property
    def is_missing(self) -> bool:
        return self.live is None or is_terminating(self.live)

    @cached_property
    def differs(self) -> bool:
        """Tell whether the two differ. A dry run has the last word, since only the server knows its defaults."""
        if self.live is None or self.is_missing:
            return False
        if self.patched:
            return bool(self.patched["spec"] != self.live["spec"])
        return self.plainly_differs or not _holds(self.live["spec"], self.patch["spec"])

    @cached_property
    def plainly_differs(self) -> bool:
        """Tell whether they differ in what the server keeps as it is given: versions, fields and their descriptions."""
        return self.live is not None and _outline(self.live) != _outline(self.document.body)

    @property
    def has_other_metadata(self) -> bool:
        return self.live is not None and not _holds(self.live["metadata"], self.patch["metadata"])

    @property
    def dropped_versions(self) -> list[str]:
        """Return the versions in which objects may be stored, and which the chart's CRD lacks."""
        kept = [dig(each, "name") for each in dig(self.document.body, "spec", "versions", default=[])]
        return [each for each in dig(self.live, "status", "storedVersions", default=[]) if each not in kept]

    @cached_property
    def patch(self) -> Json:
        """Return a merge patch, which replaces the versions whole and keeps an operator's conversion webhook."""
        body = self.document.body
        spec = dict(dig(body, "spec", default={}))
        spec["names"] = {"shortNames": None, "categories": None, **dig(spec, "names", default={})}
        if dig(spec, "conversion", "strategy") == "None":
            spec["conversion"] = {"strategy": "None", "webhook": None}
        elif dig(self.live, *_CA_BUNDLE):  # A chart has at most a placeholder for what is injected.
            spec = _without(spec, _CA_BUNDLE[1:])
        metadata = {key: found for key in ("labels", "annotations") if (found := dig(body, "metadata", key))}
        return {"apiVersion": self.document.api_version, "metadata": metadata, "spec": spec}


def _outline(crd: Json) -> list[tuple[Any, Any]]:
    versions = dig(crd, "spec", "versions", default=[])
    return [(dig(each, "name"), _fields(dig(each, "schema", "openAPIV3Schema"))) for each in versions]


def _fields(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return None
    properties = schema.get("properties")
    inner = {name: _fields(each) for name, each in properties.items() if each} if isinstance(properties, dict) else {}
    return schema.get("description") or "", inner, _fields(schema.get("items"))


def _holds(live: Any, patch: Any) -> bool:
    if isinstance(patch, dict):
        return all(_holds(dig(live, key), each) for key, each in patch.items())
    return bool(live == patch or _without_empty(live) == _without_empty(patch) or not (live or patch))


def _without_empty(value: Any) -> Any:
    """Drop what is false or empty, as the API server does, unless that is a value of the user's."""
    if isinstance(value, list):
        return [_without_empty(each) for each in value]
    if isinstance(value, dict):
        kept = {key: each for key, each in value.items() if each or each == {} or key in _EXACT}
        return {key: _without_empty(each) for key, each in kept.items()}
    return value


def _without(tree: Any, path: tuple[str, ...]) -> Any:
    if not isinstance(tree, dict):
        return tree
    first, rest = path[0], path[1:]
    return {key: _without(each, rest) if key == first else each for key, each in tree.items() if rest or key != first}
