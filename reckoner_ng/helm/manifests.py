"""Turn Helm's JSON for a release, and the manifests in it, into our own types."""

import functools
import json
import marshal
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from reckoner_ng import helm_yaml
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.objects import ORIGINAL_MARK, Document, Json, ObjectRef, dig, kind_of
from reckoner_ng.model.records import Content, Hook

# Each starts with a literal, which makes it ten times as fast as with ^.
_SEPARATOR = re.compile(r"---(?<![^\n]---)(?:[ \t].*)?\r?$", re.MULTILINE)
_TOP_LEVEL_KEY = re.compile(r"\n([A-Za-z]+):")
_LARGE = 20_000
_ASIDE = "#reckoner-ng/set-aside "


def read_content(release: Json, catalog: Catalog) -> Content:
    namespace = release.get("namespace", "")
    manifest = release.get("manifest", "")
    hooks = [
        Hook(
            document,
            frozenset(hook.get("events") or ()),
            frozenset(hook.get("delete_policies") or ()),
            dig(hook, "last_run", "phase", default=""),
        )
        for hook in release.get("hooks") or ()
        for document in read_manifest(hook.get("manifest", ""), namespace, catalog)
    ]
    return Content(
        revision=release.get("version", 0),
        objects=tuple(read_manifest(restored(manifest), namespace, catalog)),
        hooks=tuple(hooks),
        values=release.get("config") or {},
        chart_name=dig(release, "chart", "metadata", "name", default=""),
        chart_version=dig(release, "chart", "metadata", "version", default=""),
        app_version=str(dig(release, "chart", "metadata", "appVersion", default="")),
        is_deprecated=dig(release, "chart", "metadata", "deprecated") is True,
        server_side=release.get("apply_method") == "ssa",
        aside=frozenset(each.ref for each in read_manifest(_only_aside(manifest), namespace, catalog)),
    )


def read_manifest(text: str, namespace: str, catalog: Catalog) -> Iterator[Document]:
    for part in _SEPARATOR.split(text):
        part = part.removeprefix("\n")
        if len(part) > _LARGE and (head := _head_of_crd(part)):
            yield replace(_document(head, part, namespace, catalog, _parse_on_demand(part)), outline=head)
            continue
        body = _load(part)
        for item in objects_in(body):
            if item is body:
                yield _document(item, part, namespace, catalog, item.copy)
            else:
                yield replace(_document(item, helm_yaml.dump(item), namespace, catalog, item.copy), is_list_item=True)


def write_manifest(documents: Iterable[Document]) -> str:
    return "".join(f"---\n{each.text}" + ("" if each.text.endswith("\n") else "\n") for each in documents)


def set_aside(documents: Iterable[Document]) -> str:
    """Turn objects into comments, which Helm passes over and keeps, so that an unfinished uninstall can be undone."""
    return "".join(
        f"---\n{_ASIDE}" + each.text.removesuffix("\n").replace("\n", f"\n{_ASIDE}") + "\n" for each in documents
    )


def restored(manifest: str) -> str:
    return manifest.replace(f"\n{_ASIDE}", "\n")


def _only_aside(manifest: str) -> str:
    parts = _SEPARATOR.split(manifest) if _ASIDE in manifest else ()
    return "".join(f"---{restored(part)}" for part in parts if part.startswith(f"\n{_ASIDE}"))


def stand_in(document: Document, body: Json) -> Document:
    """Return a document that Helm reads as this body. It carries the original in a comment, to be restored later."""
    text = helm_yaml.dump(body).removesuffix("\n") + ORIGINAL_MARK + json.dumps(original(document).text) + "\n"
    return Document(document.ref, document.api_version, text, body.copy)


def original(document: Document) -> Document:
    """Return the document for which this one stands in, or else this one."""
    _, mark, rest = document.text.rpartition(ORIGINAL_MARK)
    if not mark:
        return document
    text = json.loads(rest)
    return Document(document.ref, document.api_version, text, lambda: dict(helm_yaml.load(text)))


def in_served_version(documents: Iterable[Document], catalog: Catalog) -> list[Document]:
    """Return each in a version that the cluster serves. Those whose kind is gone altogether are left out."""
    served = []
    for document in documents:
        ref = document.ref
        if not catalog.has_removed(document.api_version, ref.kind.name):
            served.append(document)
        elif successor := catalog.successor(document.api_version, ref.kind.name):
            body = {**document.body, "apiVersion": successor.api_version}
            served.append(Document(ref, successor.api_version, helm_yaml.dump(body), body.copy))
    return served


def _parse_on_demand(text: str) -> Callable[[], Json]:
    return lambda: dict(helm_yaml.load(text))


def _load(text: str) -> Any:
    """Parse a text only once, though it comes in a record, a rendering and Helm's answer. Each gets its own copy."""
    return marshal.loads(_large_texts(text) if len(text) > _LARGE else _small_texts(text))


def _parsed(text: str) -> bytes:
    return marshal.dumps(helm_yaml.load(text))


_small_texts = functools.lru_cache(maxsize=2048)(_parsed)
_large_texts = functools.lru_cache(maxsize=64)(_parsed)


def objects_in(body: Any) -> Iterator[Json]:
    if not isinstance(body, dict) or not body:
        return
    if str(body.get("kind")).endswith("List") and "items" in body:
        typed = {"apiVersion": body.get("apiVersion"), "kind": body["kind"].removesuffix("List")}
        for item in body["items"] or ():
            yield from objects_in({**typed, **item} if isinstance(item, dict) else item)
    else:
        yield body


def _head_of_crd(text: str) -> Json | None:
    """Read all but `spec`, which is nearly all of a CRD."""
    keys = list(_TOP_LEVEL_KEY.finditer(f"\n{text}"))
    ends = [*(key.start() for key in keys[1:]), len(text)]
    rest = "".join(text[key.start() : end] for key, end in zip(keys, ends, strict=False) if key[1] != "spec")
    if len(rest) > _LARGE:
        return None
    try:
        head = _load(rest)
    except helm_yaml.YamlError:
        return None
    return head if dig(head, "kind") == "CustomResourceDefinition" else None


def _document(head: Json, text: str, namespace: str, catalog: Catalog, parse: Callable[[], Json]) -> Document:
    api_version = str(head.get("apiVersion") or "")
    kind = kind_of(api_version, str(head.get("kind") or ""))
    resource = catalog.find(kind) or catalog.successor(api_version, kind.name)
    kind = resource.kind if resource else kind  # An Ingress of `extensions` is the same object in its new group.
    is_namespaced = resource is None or resource.namespaced
    namespace = str(dig(head, "metadata", "namespace") or namespace) if is_namespaced else ""
    ref = ObjectRef(kind, namespace, str(dig(head, "metadata", "name", default="")))
    return Document(ref, api_version, text, parse)
