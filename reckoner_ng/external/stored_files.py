"""This module reads and writes the JSON files that we keep for later runs."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

from reckoner_ng.helm_yaml.errors import YamlError
from reckoner_ng.helm_yaml.files import read_bytes
from reckoner_ng.model.errors import ReckonerError


def read_document(path: Path, kind: str, newest_format: int, cure: str) -> dict[str, Any]:
    """Return the object in the file, if its `format` is one that we know. `cure` is the fix for a damaged one."""
    try:
        document = json.loads(read_bytes(path))
    except OSError as error:
        raise ReckonerError(f"{path}: cannot read the {kind}: {error.strerror}. {cure}") from None
    except json.JSONDecodeError as error:
        raise ReckonerError(f"{path}:{error.lineno}:{error.colno}: the {kind} is not valid JSON. {cure}") from None
    except (YamlError, ValueError, RecursionError):
        raise damaged(path, kind, "it cannot be read as JSON", cure) from None
    found = document.get("format") if isinstance(document, dict) else None
    if type(found) is not int or found < 1:
        raise damaged(path, kind, 'it has no valid "format"', cure)
    if found > newest_format:
        cause = f"the {kind} has format {found}, and this reckoner-ng reads only up to {newest_format}"
        raise ReckonerError(f"{path}: {cause}. Upgrade reckoner-ng.")
    return dict(document)


def damaged(path: Path, kind: str, cause: str, cure: str) -> ReckonerError:
    return ReckonerError(f"{path}: the {kind} is damaged: {cause}. {cure}")


def write_document(path: Path, document: dict[str, Any]) -> None:
    """Write it aside and rename it, so that a reader finds the old file or the new one, whole."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".reckoner-ng-{secrets.token_hex(8)}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("x", encoding="utf-8") as file:
                file.write(json.dumps(document, indent=2) + "\n")
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ReckonerError(f"Cannot write {path}: {error.strerror}. Check the folder and the free space.") from None
