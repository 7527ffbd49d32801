"""Keep runs beside Helm's records, in the same kind of object, so that Helm's own rights are enough."""

import base64
import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from reckoner_ng.executor.context.request import Request
from reckoner_ng.external.files import cache_folder
from reckoner_ng.helm import payload
from reckoner_ng.history.runs import (
    Adoption,
    CourseMark,
    CourseVersion,
    Ending,
    Origin,
    Part,
    PastRun,
    RecordState,
    RunEntry,
)
from reckoner_ng.kube.cluster import Cluster, ClusterReader, ref_of
from reckoner_ng.kube.errors import ConflictError, NotFoundError
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import CONFIG_MAP, SECRET, Json, Kind, ObjectRef, annotation, dig, timestamp

_RUN_OF = "reckoner-ng/run-of"
_FOLLOWED_BY = "reckoner-ng/followed-by"
_FORMAT = 1
_REQUIRED = ("id", "command", "began", "ending", "undoes", "hooks", "contexts")
_RUN_FIELDS = (*_REQUIRED, "all_or_nothing", "origin", "version")
_ENTRY_FIELDS = tuple(each.name for each in fields(RunEntry))
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")
_LARGEST = 2**63


class StoredPart(NamedTuple):
    ref: ObjectRef
    uid: str
    stored_at: float
    run: PastRun | None
    problem: str = ""  # This says why there is no run.


class UnreadableRunError(ValueError):
    """A stored run is damaged, or of a later format."""


def kind_for(env: Mapping[str, str]) -> Kind:
    return CONFIG_MAP if env.get("HELM_DRIVER") in ("configmap", "configmaps") else SECRET


def ref_of_part(kind: Kind, run: PastRun, part: Part) -> ObjectRef:
    return ObjectRef(kind, part.namespace, f"reckoner-ng.run.{run.id}.{part.number}")


def find(
    cluster: ClusterReader, kind: Kind, namespace: str, keys: Iterable[str], context: str = ""
) -> list[StoredPart]:
    """Read the runs with these keys: with no namespace, in the whole cluster. The releases are given `context`."""
    found = []
    for body in cluster.find(kind, namespace, labels=f"{_RUN_OF} in ({','.join(keys)})"):
        metadata = body["metadata"]
        place = (ref_of(kind, body), metadata["uid"], timestamp(metadata["creationTimestamp"]))
        try:
            found.append(StoredPart(*place, from_object(kind, body, context)))
        except UnreadableRunError as error:
            found.append(StoredPart(*place, None, str(error)))
    return found


def store(cluster: Cluster, kind: Kind, run: PastRun, part: Part, *, is_new: bool, **options: Any) -> None:
    """Write a part of a run. It is written whole each time, since Helm's rights do not include `patch`."""
    ref, body = ref_of_part(kind, run, part), as_object(kind, run, part)
    first, second = (cluster.create, cluster.replace) if is_new else (cluster.replace, cluster.create)
    try:
        first(ref, body, **options)
    except (ConflictError, NotFoundError):  # An answer was lost, or another run has dropped this one as too old.
        second(ref, body, **options)


def note_follower(cluster: Cluster, ref: ObjectRef, ending: Ending) -> None:
    """Note on a run that a later one has changed nothing, and how that has ended."""
    if body := cluster.get(ref):
        body["metadata"].setdefault("annotations", {})[_FOLLOWED_BY] = ending.value
        cluster.replace(ref, body)


def note_beginning(request: Request) -> None:
    """Note on this machine that a run begins, since it may leave no trace in a cluster."""
    with contextlib.suppress(OSError, RuntimeError):  # There may be no home to write to.
        file = _note_of(request)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()


def forget_beginning(request: Request) -> None:
    with contextlib.suppress(OSError, RuntimeError):
        _note_of(request).unlink()


def noted_beginning(request: Request) -> float:
    """Return when this machine last began a run that has stored nothing, or that was killed."""
    with contextlib.suppress(OSError, RuntimeError):
        return _note_of(request).stat().st_mtime
    return 0


def _note_of(request: Request) -> Path:
    course = (os.path.realpath(request.file.path), request.file.environment)
    where = (*course, request.options.overrides.context, request.env.get("KUBECONFIG"))
    return cache_folder(request.env) / "runs" / hashlib.sha256(ascii(where).encode()).hexdigest()[:32]


def as_object(kind: Kind, run: PastRun, part: Part) -> Json:
    document = {
        "format": _FORMAT,
        "part": part.number,
        **{name: getattr(run, name) for name in _RUN_FIELDS},
        "course": run.course._asdict(),
        "entries": [_plain(each) for each in run.entries],
    }
    encoded = payload.encode(document)
    return {
        "apiVersion": "v1",
        "kind": kind.name,
        "metadata": {"name": ref_of_part(kind, run, part).name, "labels": {_RUN_OF: run.course.key}},
        "data": {"run": (base64.b64encode(encoded) if kind == SECRET else encoded).decode()},
        **({"type": "reckoner-ng/run"} if kind == SECRET else {}),
    }


def from_object(kind: Kind, body: Json, context: str) -> PastRun:
    """Read a part of a run, which anyone may have edited. Keys that a later version has added are passed over."""
    text, metadata = dig(body, "data", "run", default=""), body["metadata"]
    try:
        stored = payload.decode(base64.b64decode(text) if kind == SECRET else text.encode())
    except ValueError:
        raise UnreadableRunError("its data cannot be decoded") from None
    if (version := _typed(int, stored.get("format"), "format")) != _FORMAT:
        raise UnreadableRunError(f"it has format {version}, which this version of reckoner-ng does not know")
    mark, entries = _typed(dict, stored.get("course"), "course"), _typed(list, stored.get("entries"), "entries")
    known = dict.fromkeys(_REQUIRED) | {name: stored[name] for name in _RUN_FIELDS if name in stored}
    follower = annotation(body, _FOLLOWED_BY)
    run = PastRun(
        **_fields(PastRun, known | {"course": [mark.get(name) for name in ("key", "place", "releases")]}),
        stored_at=timestamp(metadata["creationTimestamp"]),
        followed_by=next((each for each in Ending if each == follower), Ending.FAILED) if follower else None,
        parts=(Part(_typed(int, stored.get("part"), "part"), context, metadata["namespace"]),),
        entries=tuple(_entry(each, context) for each in entries),
    )
    if ref_of_part(kind, run, run.parts[0]).name != metadata["name"]:
        raise UnreadableRunError("its name is not that of the run in it")
    if any(len({getattr(each, name) for each in run.entries}) < len(entries) for name in ("release", "number")):
        raise UnreadableRunError("it has an entry twice")
    return run


def _plain(entry: RunEntry) -> Json:
    """Leave out the context: it is the cluster that holds the entry, whatever a kubeconfig calls that."""
    return {name: getattr(entry, name) for name in _ENTRY_FIELDS} | {"release": entry.release[1:]}


def _entry(stored: object, context: str) -> RunEntry:
    given = _typed(dict, stored, "entries")
    release = _typed(tuple[str, str], given.get("release"), "release")
    if not all(map(_NAME.fullmatch, release)):
        raise _invalid("release")
    known = {name: given[name] for name in _ENTRY_FIELDS if name in given and name != "release"}
    entry = RunEntry(release=ReleaseId(context, *release), **_fields(RunEntry, known))
    if any(each >= entry.number for each in entry.follows):  # The order could have a cycle.
        raise _invalid("follows")
    if "target" not in given or (entry.before and entry.before.status != "uninstalled" and not entry.target):
        raise _invalid("target")  # An undo would take the release for one that the run has installed.
    return entry


def _fields(owner: type, values: Json) -> Json:
    return {name: _typed(_hints(owner)[name], value, name) for name, value in values.items()}


def _typed(hint: Any, value: Any, name: str) -> Any:
    """Turn JSON into the type of a field, or raise."""
    arguments = get_args(hint)
    if isinstance(hint, UnionType):  # It is optional.
        return None if value is None else _typed(arguments[0], value, name)
    if get_origin(hint) is tuple or hint in (RecordState, CourseMark, Adoption, Origin, CourseVersion):
        items = _typed(list, value, name)
        hints = arguments[:1] * len(items) if ... in arguments else arguments or tuple(_hints(hint).values())
        if len(hints) != len(items):
            raise _invalid(name)
        typed = [_typed(*each, name) for each in zip(hints, items, strict=True)]
        return tuple(typed) if arguments else hint(*typed)
    if hint is Ending and value in list(Ending):
        return Ending(value)
    is_of_type = type(value) is hint or (hint is float and type(value) is int)
    if (
        not is_of_type
        or (hint is str and not value.isprintable())
        or (hint in (int, float) and not abs(value) < _LARGEST)
    ):
        raise _invalid(name)
    return value


_hints = cache(get_type_hints)


def _invalid(name: str) -> UnreadableRunError:
    return UnreadableRunError(f'its field "{name}" is missing or not valid')
