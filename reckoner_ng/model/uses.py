"""Tell what a workload uses, and how it takes each thing: claims, Secrets, ConfigMaps and its ServiceAccount.

A workload is anything with a pod's spec: a Job, a CronJob, a bare pod, a hook, or a custom resource such as a Rollout.
The functions take rendered and live objects alike, and pass over what is malformed, which the API server will refuse.
"""

import functools
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, TypeGuard

from reckoner_ng.model import objects
from reckoner_ng.model.objects import CLAIM, CONFIG_MAP, SECRET, Json, Kind, ObjectRef, dig

_MOST_REPLICAS = 10_000  # A typing error in `replicas` must not cost a claim's name for each.
_SECRET_FIELD = re.compile(r"secret(name|ref|keyref)?$", re.IGNORECASE)
_RBAC = "rbac.authorization.k8s.io"
_INGRESS = Kind("networking.k8s.io", "Ingress")
_BINDINGS = {Kind(_RBAC, "RoleBinding"), Kind(_RBAC, "ClusterRoleBinding")}
_CLASSES = {
    "priorityClassName": Kind("scheduling.k8s.io", "PriorityClass"),
    "runtimeClassName": Kind("node.k8s.io", "RuntimeClass"),
    "ingressClassName": Kind("networking.k8s.io", "IngressClass"),
    "storageClassName": Kind("storage.k8s.io", "StorageClass"),
}
_HOST_PATH, _NFS = Kind("", "hostPath"), Kind("", "NFS folder")
FOLDERS = (_HOST_PATH, _NFS)  # They are no objects, but a pod finds its data there as in a claim.
_OF_THE_NODE = re.compile(
    r"/(?:(?:boot|dev|etc|lib|lib64|proc|run|sys|tmp|usr|opt/cni|var/(?:cache|log|run|tmp)"
    r"|var/lib/(?:cni|containerd|containers|docker|kubelet))(?:/.*)?|.*\.sock)?"
)


class Via(Enum):
    """How a pod takes something, which tells when it sees a change."""

    ENVIRONMENT = auto()  # A container reads it once, when it starts.
    SUB_PATH = auto()  # The same holds for this kind of mount.
    VOLUME = auto()  # The kubelet keeps the files up to date.
    UNMOUNTED = auto()  # The pod declares the volume, and no container mounts it.
    DRIVER = auto()  # A volume's driver logs in with it.
    PULL_SECRET = auto()
    ACCOUNT = auto()


@dataclass(frozen=True, slots=True)
class Use:
    """One way in which a workload takes one object."""

    ref: ObjectRef
    via: Via
    keys: frozenset[str] | None = None  # None means all that the object has.
    is_optional: bool = False  # The pod starts without the object, or without the keys.
    container: str = ""  # It is empty for what the pod as a whole uses.
    is_init: bool = False  # The container ends before the others start, which a sidecar does not.
    place: str = ""  # This is the variable's name, or the path of the mount.
    sub_path: str = ""
    is_read_only: bool = False  # Only a claim can be written to at all.
    template: str = ""  # A StatefulSet makes the claim from its template of this name.

    def takes(self, key: str) -> bool:
        return self.keys is None or key in self.keys


def pod_spec(kind: Kind, body: Json) -> Json:
    """Return the spec of the pods that an object runs. It is empty for one that runs none."""
    path = {objects.POD: (), objects.CRON_JOB: ("jobTemplate", "spec", "template", "spec")}.get(kind)
    spec = dig(body, "spec", *(("template", "spec") if path is None else path))
    return spec if may_run_pods(kind) and isinstance(spec, dict) and "containers" in spec else {}


def may_run_pods(kind: Kind) -> bool:
    """Tell it from the kind alone, which spares parsing the others."""
    return kind in objects.POD_RUNNERS or kind.is_custom


def containers_of(kind: Kind, body: Json) -> Iterator[tuple[Json, bool]]:
    """Yield each container of a workload, and whether it ends before the others start."""
    spec = pod_spec(kind, body)
    yield from ((each, each.get("restartPolicy") != "Always") for each in _maps(spec, "initContainers"))
    yield from ((each, False) for each in _maps(spec, "containers"))


def uses_of(ref: ObjectRef, body: Json) -> list[Use]:
    """Return all that an object's pods use. A StatefulSet uses a claim for each template and each of its replicas."""
    return list(_uses_in(ref, json.dumps(body["spec"]))) if pod_spec(ref.kind, body) else []


@functools.lru_cache(maxsize=512)  # Many rules ask about the same workloads.
def _uses_in(ref: ObjectRef, spec_as_json: str) -> tuple[Use, ...]:
    body = {"spec": json.loads(spec_as_json)}
    spec = pod_spec(ref.kind, body)
    volumes = {str(each.get("name")): list(_sources(ref.namespace, each)) for each in _maps(spec, "volumes")}
    for template in claim_templates(body):  # A template takes the place of a volume of its name.
        claims = (ObjectRef(CLAIM, ref.namespace, f"{template}-{ref.name}-{each}") for each in ordinals(body))
        volumes[template] = [_Source(Use(each, Via.UNMOUNTED, template=template)) for each in claims]
    uses = list(_of_the_pod(ref.namespace, spec))
    mounted = set()
    for container, is_init in containers_of(ref.kind, body):
        found = list(_environment(ref.namespace, container))
        for mount in (*_maps(container, "volumeMounts"), *_maps(container, "volumeDevices")):
            mounted.add(str(mount.get("name")))
            found += filter(None, (each.mounted(mount) for each in volumes.get(str(mount.get("name")), ())))
        uses += (replace(each, container=str(container.get("name", "")), is_init=is_init) for each in found)
    reached = {each.ref for each in uses if each.via in (Via.VOLUME, Via.SUB_PATH)}
    for name, sources in volumes.items():
        uses += (each.use for each in sources if name not in mounted or each.use.ref not in reached)
    return tuple(dict.fromkeys(uses))


def used_by(ref: ObjectRef, body: Json, kind: Kind) -> list[ObjectRef]:
    """Return the objects of one kind that a workload uses, each once."""
    return list(dict.fromkeys(each.ref for each in uses_of(ref, body) if each.ref.kind == kind))


def stores_of(ref: ObjectRef, body: Json) -> list[Use]:
    """Return how a workload takes lasting storage: its claims, and the `FOLDERS` that it may write to."""
    spec = pod_spec(ref.kind, body)
    folders = {str(each.get("name")): found for each in _maps(spec, "volumes") if (found := _folder(ref, each))}
    uses = [each for each in uses_of(ref, body) if each.ref.kind == CLAIM]
    for container, is_init in containers_of(ref.kind, body) if folders else ():
        for mount in _maps(container, "volumeMounts"):
            if (folder := folders.get(str(mount.get("name")))) and mount.get("readOnly") is not True:
                path = posixpath.normpath(f"{folder.name}/{mount.get('subPath') or mount.get('subPathExpr') or ''}")
                place, name = str(mount.get("mountPath")), str(container.get("name", ""))
                uses.append(Use(folder._replace(name=path), Via.VOLUME, container=name, is_init=is_init, place=place))
    return uses


def folders_of(ref: ObjectRef, body: Json) -> list[ObjectRef]:
    has_any = any(_folder(ref, each) for each in _maps(pod_spec(ref.kind, body), "volumes"))  # Most have none.
    return [each.ref for each in stores_of(ref, body) if each.ref.kind in FOLDERS] if has_any else []


def _folder(user: ObjectRef, volume: Json) -> ObjectRef | None:
    """Name the folder of a volume that may hold data. An agent on every node mounts the node's own files instead."""
    if (nfs := volume.get("nfs")) and dig(nfs, "readOnly") is not True:
        return ObjectRef(_NFS, "", f"{dig(nfs, 'server')}:{dig(nfs, 'path')}")
    path, sort = dig(volume, "hostPath", "path"), dig(volume, "hostPath", "type") or "Directory"
    is_folder = _is_name(path) and str(sort).startswith("Directory") and not _OF_THE_NODE.fullmatch(path)
    return ObjectRef(_HOST_PATH, "", path) if is_folder and user.kind != objects.DAEMON_SET else None


def claim_templates(body: Json) -> list[str]:
    return [str(dig(each, "metadata", "name", default="")) for each in _maps(body, "spec", "volumeClaimTemplates")]


def ordinals(stateful_set: Json) -> range:
    """Return the numbers of a StatefulSet's pods."""
    start, replicas = dig(stateful_set, "spec", "ordinals", "start"), dig(stateful_set, "spec", "replicas")
    start = start if isinstance(start, int) else 0
    return range(start, start + (min(replicas, _MOST_REPLICAS) if isinstance(replicas, int) else 1))


def template_claims(ref: ObjectRef, body: Json, among: Iterable[ObjectRef]) -> dict[ObjectRef, int]:
    """Pick out the claims that a StatefulSet has made, those of former replicas too, each with its pod's number."""
    templates = "|".join(map(re.escape, claim_templates(body)))
    if not templates:
        return {}
    pattern = re.compile(rf"(?:{templates})-{re.escape(ref.name)}-([0-9]+)")
    claims = (each for each in among if (each.kind, each.namespace) == (CLAIM, ref.namespace))
    return {each: int(found[1]) for each in claims if (found := pattern.fullmatch(each.name))}


def needs_of(ref: ObjectRef, body: Json) -> list[ObjectRef]:
    """Return what an object of any kind cannot do without: what its pods use, its classes, its role or its backends."""
    needs = [each.ref for each in uses_of(ref, body) if not each.is_optional]
    if ref.kind in _BINDINGS:
        role, name = (str(dig(body, "roleRef", each, default="")) for each in ("kind", "name"))
        needs.append(ObjectRef(Kind(_RBAC, role), ref.namespace if role == "Role" else "", name))
    if ref.kind in (*objects.POD_RUNNERS, _INGRESS, CLAIM):
        for part in _maps_within(body.get("spec")):
            needs += (ObjectRef(kind, "", part[key]) for key, kind in _CLASSES.items() if _is_name(part.get(key)))
            if ref.kind == _INGRESS:
                named = ((objects.SERVICE, dig(part, "service", "name")), (SECRET, part.get("secretName")))
                needs += (ObjectRef(kind, ref.namespace, name) for kind, name in named if _is_name(name))
    if ref.kind == CLAIM and _is_name(volume := dig(body, "spec", "volumeName")):
        needs.append(ObjectRef(objects.VOLUME, "", volume))
    return list(dict.fromkeys(needs))


def secrets_named_by(ref: ObjectRef, body: Json) -> list[ObjectRef]:
    """Return the Secrets that a ServiceAccount pulls with, or that a custom resource seems to name for its operator."""
    names = [each.get("name") for each in _maps(body, "imagePullSecrets")]
    for part in _maps_within(body.get("spec")) if ref.kind.is_custom and not pod_spec(ref.kind, body) else ():
        fields = (value for key, value in part.items() if _SECRET_FIELD.search(str(key)))
        names += (dig(each, "name") or each for each in fields)
    return [ObjectRef(SECRET, ref.namespace, each) for each in names if _is_name(each)]


@dataclass(frozen=True, slots=True)
class _Source:
    """An object that a volume draws on."""

    use: Use
    files: tuple[tuple[str, str], ...] = ()  # These are the paths and keys of its `items`.

    def mounted(self, mount: Json) -> Use | None:
        """Return what a mount takes of it. A `subPath` picks one file or folder, which may be another source's."""
        if self.use.via is Via.DRIVER:
            return None
        sub_path = str(mount.get("subPath") or mount.get("subPathExpr") or "")
        use = replace(
            self.use,
            via=Via.SUB_PATH if sub_path else Via.VOLUME,
            place=str(mount.get("mountPath") or mount.get("devicePath") or ""),
            sub_path=sub_path,
            is_read_only=self.use.is_read_only or mount.get("readOnly") is True,
        )
        path = sub_path.removeprefix("./").rstrip("/")
        if use.ref.kind == CLAIM or path in ("", ".") or not mount.get("subPath"):
            return use
        if not self.files:
            return replace(use, keys=frozenset({path}))
        keys = frozenset(key for file, key in self.files if file == path or file.startswith(f"{path}/"))
        return replace(use, keys=keys) if keys else None


def _sources(namespace: str, volume: Json) -> Iterator[_Source]:
    if _is_name(claim := dig(volume, "persistentVolumeClaim", "claimName")):
        is_read_only = dig(volume, "persistentVolumeClaim", "readOnly") is True
        yield _Source(Use(ObjectRef(CLAIM, namespace, claim), Via.UNMOUNTED, is_read_only=is_read_only))
    for source in (volume, *_maps(volume, "projected", "sources")):
        for field, kind in (("secret", SECRET), ("configMap", CONFIG_MAP)):
            if _is_name(name := dig(source, field, "secretName") or dig(source, field, "name")):
                files = tuple((str(each.get("path")), str(each.get("key"))) for each in _maps(source, field, "items"))
                keys = frozenset(key for _, key in files) or None
                is_optional = dig(source, field, "optional") is True
                yield _Source(Use(ObjectRef(kind, namespace, name), Via.UNMOUNTED, keys, is_optional), files)
    for field, driver in volume.items():
        names = (dig(driver, "secretRef", "name"), dig(driver, "nodePublishSecretRef", "name"))
        for name in filter(_is_name, (*names, dig(driver, "secretName") if field == "azureFile" else None)):
            yield _Source(Use(ObjectRef(SECRET, namespace, name), Via.DRIVER))


def _of_the_pod(namespace: str, spec: Json) -> Iterator[Use]:
    if _is_name(account := spec.get("serviceAccountName") or spec.get("serviceAccount")):
        yield Use(ObjectRef(objects.SERVICE_ACCOUNT, namespace, account), Via.ACCOUNT)
    for each in _maps(spec, "imagePullSecrets"):
        if _is_name(each.get("name")):
            yield Use(ObjectRef(SECRET, namespace, each["name"]), Via.PULL_SECRET)


def _environment(namespace: str, container: Json) -> Iterator[Use]:
    for field, kind in (("secret", SECRET), ("configMap", CONFIG_MAP)):
        whole = [(dig(each, f"{field}Ref"), None, "") for each in _maps(container, "envFrom")]
        single = [
            (source, frozenset({str(dig(source, "key"))}), str(each.get("name", "")))
            for each in _maps(container, "env")
            if (source := dig(each, "valueFrom", f"{field}KeyRef"))
        ]
        for source, keys, variable in (*whole, *single):
            if _is_name(name := dig(source, "name")):
                ref = ObjectRef(kind, namespace, name)
                yield Use(ref, Via.ENVIRONMENT, keys, dig(source, "optional") is True, place=variable)


def _is_name(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and bool(value)


def _maps(value: Any, *path: str) -> list[Json]:
    items = dig(value, *path)
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def _maps_within(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _maps_within(item)
