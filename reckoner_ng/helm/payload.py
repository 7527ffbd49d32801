"""This module encodes and decodes a record, which is JSON, gzipped, in base64."""

import base64
import gzip
import json
import zlib

from reckoner_ng.model.objects import Json, dig
from reckoner_ng.model.records import RECORD_LIMIT


class PayloadError(ValueError):
    """The message says how far the decoding got."""


def decode(text: bytes) -> Json:
    """Refuse what Helm's decoder refuses. It passes over line breaks, and takes JSON that is not gzipped."""
    try:
        raw = base64.b64decode(text.translate(None, b"\r\n"), validate=True)
    except ValueError:
        raise PayloadError("its data is not base64, or is cut short") from None
    try:
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, zlib.error):
        raise PayloadError("its gzip data is cut short or corrupt") from None
    try:
        release = json.loads(raw.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise PayloadError("its data does not decode to JSON") from None
    if not isinstance(release, dict):
        raise PayloadError("its JSON is not a release")
    return release


def encode(release: Json) -> bytes:
    return base64.b64encode(gzip.compress(json.dumps(release, separators=(",", ":")).encode(), mtime=0))


def size_if_large(release: Json) -> int:
    """Return 0 for a release that would fit even uncompressed."""
    return len(encode(release)) if len(json.dumps(release)) > RECORD_LIMIT * 0.7 else 0


def largest_parts(release: Json) -> tuple[tuple[str, int], ...]:
    files = [*dig(release, "chart", "files", default=[]), *dig(release, "chart", "templates", default=[])]
    sizes = [(each["name"], len(each.get("data") or "") * 3 // 4) for each in files]
    sizes += [("the rendered manifest", len(release.get("manifest", "")))]
    sizes += [("the values", len(json.dumps(release.get("config"))))]
    return tuple(sorted(sizes, key=lambda entry: -entry[1])[:3])
