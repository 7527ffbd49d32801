"""Reading and writing objects by their identity."""

import contextlib
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from reckoner_ng.kube.client import JSON, Client
from reckoner_ng.kube.discovery import discover
from reckoner_ng.kube.errors import NotFoundError
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.objects import MANAGER, Json, Kind, ObjectRef

_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_MERGE = "application/merge-patch+json"
_APPLY = "application/apply-patch+yaml"


class Cluster:
    def __init__(self, context: str, client: Client) -> None:
        self.context, self.client = context, client
        self._discovering = threading.Lock()
        self.catalog = discover(client)

    def __str__(self) -> str:
        return f"{self.context or 'in-cluster'} ({self.client.server})"

    def rediscover(self) -> Catalog:
        with self._discovering:
            self.catalog = discover(self.client)
            return self.catalog

    def path(self, kind: Kind, namespace: str, name: str = "", api_version: str = "") -> str:
        resource = self.catalog.find(kind, api_version)
        if resource is None:
            raise NotFoundError(404, {"message": f"the kind {kind.name} is not served"})
        parts = ["apis" if kind.group else "api", resource.api_version]
        parts += ["namespaces", quote(namespace, safe="")] if resource.namespaced and namespace else []
        return "/".join(["", *parts, resource.plural, *([quote(name, safe="")] if name else [])])

    def get(self, ref: ObjectRef, api_version: str = "", *, metadata_only: bool = False) -> Json | None:
        if not ref.name:  # it has only a generateName
            return None
        try:
            return self.client.json("GET", self.path(*ref, api_version), accept=_METADATA if metadata_only else JSON)
        except NotFoundError:
            return None

    def find(
        self, kind: Kind, namespace: str, *, labels: str = "", fields: str = "", metadata_only: bool = False
    ) -> list[Json]:
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": "1000"}
        items: list[Json] = []
        with contextlib.suppress(NotFoundError):
            while True:
                accept = _METADATA_LIST if metadata_only else JSON
                page = self.client.json("GET", self.path(kind, namespace), query=query, accept=accept)
                for item in page.get("items") or ():
                    item["metadata"].pop("managedFields", None)  # often most of an object
                    items.append(item)
                query["continue"] = page["metadata"].get("continue")
                if not query["continue"]:
                    break
        return items

    def create(self, ref: ObjectRef, body: Json, *, dry_run: bool = False, **options: Any) -> Json:
        path = self.path(ref.kind, ref.namespace, "", body["apiVersion"])
        return self._write("POST", path, body, dry_run, {}, **options)

    def replace(self, ref: ObjectRef, body: Json, **options: Any) -> Json:
        """Conditional, if the body has a resourceVersion."""
        return self._write("PUT", self.path(*ref), body, False, {}, **options)

    def patch(self, ref: ObjectRef, patch: Json, *, dry_run: bool = False, manager: str = MANAGER) -> Json:
        path = self.path(*ref, patch.get("apiVersion", ""))
        accept = JSON if dry_run else _METADATA
        return self._write("PATCH", path, patch, dry_run, {"fieldManager": manager}, content_type=_MERGE, accept=accept)

    def apply_as_helm(self, ref: ObjectRef, body: Json, *, dry_run: bool, force: bool) -> Json:
        query = {"fieldManager": "helm", "force": str(force).lower()}
        return self._write("PATCH", self.path(*ref, body["apiVersion"]), body, dry_run, query, content_type=_APPLY)

    def delete(self, ref: ObjectRef, seen: Json | None = None, cascade: str = "Background") -> None:
        """With `seen`, only that very object is deleted, and not one that has since taken its name."""
        preconditions = {"uid": seen["metadata"]["uid"]} if seen else {}
        options = {"propagationPolicy": cascade, "preconditions": preconditions}
        with contextlib.suppress(NotFoundError):
            self.client.request("DELETE", self.path(*ref), body=options)

    def _write(
        self, method: str, path: str, body: Json, dry_run: bool, query: Mapping[str, str], **options: Any
    ) -> Json:
        query = {"fieldManager": MANAGER, **query, **({"dryRun": "All"} if dry_run else {})}
        if dry_run:
            options["patience"] = 0  # it may be a webhook that is down, which waiting here would not cure
        return self.client.json(method, path, query=query, body=body, **options)


def ref_of(kind: Kind, body: Json) -> ObjectRef:
    return ObjectRef(kind, body["metadata"].get("namespace", ""), body["metadata"]["name"])
