"""Read and write a saved plan, which `schemas/plan.schema.json` describes."""

import json
import os
from importlib import resources
from pathlib import Path
from typing import Any

from reckoner_ng.external.files import damaged, read_document, write_document
from reckoner_ng.helm_yaml.files import descriptor_of
from reckoner_ng.model.chart import Pin
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.report import Action
from reckoner_ng.review.saved_plan import (
    CURE,
    FORMAT,
    SavedCluster,
    SavedPlan,
    SavedRecord,
    SavedRelease,
    SavedRepair,
)

_KIND = "saved plan"


def read_plan(path: Path) -> SavedPlan:
    from jsonschema import Draft202012Validator  # It is slow to import, and only this needs it.
    from jsonschema.exceptions import best_match

    document = read_document(path, _KIND, FORMAT, CURE)
    if document.get("kind") != _KIND:
        raise ReckonerError(f"{path} is not a saved plan. Name the file that `reckoner-ng plan --out` wrote.")
    schema = json.loads(resources.files("reckoner_ng.schemas").joinpath("plan.schema.json").read_bytes())
    if fault := best_match(Draft202012Validator(schema).iter_errors(document)):
        raise damaged(path, _KIND, f"{fault.json_path} is not valid ({fault.message[:200]})", CURE)
    return SavedPlan(
        path=str(path),
        id=document["id"],
        course=document["course"],
        flags=document["flags"],
        inputs=document["inputs"],
        clusters={context: SavedCluster(**cluster) for context, cluster in document["clusters"].items()},
        releases={_id_of(entry): _release_from(entry) for entry in document["releases"]},
        prunes={_id_of(entry): SavedRecord(**entry["record"]) for entry in document["prunes"]},
        format=document["format"],
    )


def write_plan(plan: SavedPlan) -> None:
    document = {
        "format": plan.format,
        "kind": _KIND,
        "id": plan.id,
        "course": plan.course,
        "flags": plan.flags,
        "clusters": {context: cluster._asdict() for context, cluster in plan.clusters.items()},
        "inputs": plan.inputs,
        "releases": [{**release._asdict(), **_entry_of(saved)} for release, saved in plan.releases.items()],
        "prunes": [{**release._asdict(), "record": record._asdict()} for release, record in plan.prunes.items()],
    }
    write_document(Path(plan.path), document)


def discard_old_plan(path: Path) -> None:
    """Delete an earlier plan, which must not outlive a failure to make the new one. Leave any other file alone."""
    if descriptor_of(path) is not None or (os.path.exists(path) and not os.path.isfile(path)):
        raise ReckonerError(f"--out {path}: this is not a regular file. Name one, such as plan.json.")
    if not os.path.exists(path):
        return
    if path.stat().st_size and not _holds_a_plan(path):
        raise ReckonerError(f"--out {path}: the file exists, and is not a saved plan. Name another, or delete it.")
    path.resolve().unlink()


def _holds_a_plan(path: Path) -> bool:
    try:
        return read_document(path, _KIND, FORMAT, CURE).get("kind") == _KIND
    except ReckonerError:
        return False


def _id_of(entry: dict[str, Any]) -> ReleaseId:
    return ReleaseId(entry["context"], entry["namespace"], entry["name"])


def _entry_of(saved: SavedRelease) -> dict[str, Any]:
    return {
        "action": saved.action,
        "repairs": [each._asdict() for each in saved.repairs],
        "record": saved.record._asdict() if saved.record else None,
        "pin": saved.pin.to_dict(),
        "inputs": saved.inputs,
        "key_from": saved.key_from,
    }


def _release_from(entry: dict[str, Any]) -> SavedRelease:
    return SavedRelease(
        action=Action(entry["action"]),
        repairs=tuple(SavedRepair(**each) for each in entry["repairs"]),
        record=SavedRecord(**entry["record"]) if entry["record"] else None,
        pin=Pin.from_dict(entry["pin"]),
        inputs=entry["inputs"],
        key_from=entry.get("key_from", ""),
    )
