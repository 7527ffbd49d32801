"""Put live values in the place of rendered ones: a password that the chart has generated anew, or a replica count.

Helm generates other values each time that it renders, so a pin names a place, and the post-renderer fills it in.
"""

import base64
import contextlib
import hashlib
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from reckoner_ng.model.objects import CONFIG_MAP, SECRET, Json, Kind, ObjectRef, dig
from reckoner_ng.model.uses import containers_of

SHORTEST_TRACEABLE = 6  # A shorter text may stand elsewhere by chance.
MARKER = re.compile("zq[0-9a-f]{6}", re.IGNORECASE)


class TextPlace(NamedTuple):
    """A key of a Secret or a ConfigMap, or a variable that a container sets literally."""

    ref: ObjectRef
    name: str
    container: str = ""

    def __str__(self) -> str:
        return f'{"the variable" if self.container else "the key"} "{self.name}" of {self.ref}'


@dataclass(frozen=True, slots=True)
class Pins:
    texts: Mapping[TextPlace, str] = field(default_factory=dict, repr=False)
    counts: Mapping[ObjectRef, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.texts or self.counts)

    def to_json(self) -> Json:
        return {"texts": list(self.texts.items()), "counts": list(self.counts.items())}

    @classmethod
    def from_json(cls, data: Json) -> "Pins":
        texts = {TextPlace(_ref(ref), *names): text for (ref, *names), text in data["texts"]}
        return cls(texts, {_ref(ref): count for ref, count in data["counts"]})


def texts_of(ref: ObjectRef, body: Json) -> dict[TextPlace, str]:
    """Return the texts in which an object may hold a password. Those of a Secret are decoded."""
    return {place: _read(holder[key], is_encoded) for place, holder, key, is_encoded in _places(ref, body)}


def with_pins(objects: Sequence[tuple[ObjectRef, Json]], pins: Pins) -> list[Json]:
    """Return the objects with the pinned values, also wherever the chart has repeated what it generated."""
    rendered = {place: text for ref, body in objects for place, text in texts_of(ref, body).items()}
    replacements: dict[str, str] = {}
    for place, live in pins.texts.items():
        if len(generated := rendered.get(place, "")) >= SHORTEST_TRACEABLE:
            replacements = dict(zip(spellings_of(generated), spellings_of(live), strict=True)) | replacements
    ordered = sorted(replacements.items(), key=lambda pair: -len(pair[0]))

    def substitute(text: str) -> str:
        for generated, live in ordered:
            text = text.replace(generated, live)
        return text

    return [_pinned(ref, body, pins, substitute) for ref, body in objects]


def spellings_of(text: str) -> list[str]:
    """Return the forms in which charts repeat a value: b64enc, urlquery, sha1sum, sha256sum, and as it is."""
    raw = text.encode(errors="surrogateescape")
    digests = (hashlib.new(name, raw, usedforsecurity=False).hexdigest() for name in ("sha1", "sha256"))
    return [base64.b64encode(raw).decode(), quote_plus(raw), *digests, text]


def readable(text: str) -> str:
    """Return a text, followed by what the base64 in it decodes to."""
    parts = [text]
    for run in re.findall(r"[A-Za-z0-9+/]{8,}={0,2}", text):
        with contextlib.suppress(ValueError):
            parts.append(base64.b64decode(run).decode(errors="replace"))
    return "\0".join(parts)


def marker_of(call: str) -> str:
    """Return what one call of a random function gives in an experiment. It is short, since charts cut such texts."""
    return f"zq{zlib.crc32(call.encode(errors='surrogatepass')) >> 8:06x}"


def _pinned(ref: ObjectRef, body: Json, pins: Pins, substitute: Callable[[str], str]) -> Json:
    rendered = texts_of(ref, body)
    result: Json = with_texts(body, substitute)
    for place, holder, key, is_encoded in _places(ref, result):
        text = pins.texts[place] if place in pins.texts else substitute(rendered.get(place, ""))
        if place in rendered and text != _read(holder[key], is_encoded):
            holder[key] = base64.b64encode(text.encode(errors="surrogateescape")).decode() if is_encoded else text
    if ref in pins.counts and isinstance(result.get("spec"), dict):
        result["spec"]["replicas"] = pins.counts[ref]
    return result


def _places(ref: ObjectRef, body: Json) -> Iterator[tuple[TextPlace, Json, str, bool]]:
    """Yield each place with the map and the key that hold it, and whether it is in base64."""
    for section in {SECRET: ("data", "stringData"), CONFIG_MAP: ("data",)}.get(ref.kind, ()):
        entries = body.get(section)
        for key in entries if isinstance(entries, dict) else ():
            yield TextPlace(ref, str(key)), body[section], key, (ref.kind, section) == (SECRET, "data")
    for container, _ in containers_of(ref.kind, body):
        variables = container.get("env")
        for each in variables if isinstance(variables, list) else ():
            if dig(each, "value") is not None:
                yield TextPlace(ref, str(each.get("name")), str(container.get("name"))), each, "value", False


def _read(value: Any, is_encoded: bool) -> str:
    text = "" if value is None else str(value)
    try:
        return base64.b64decode(text).decode(errors="surrogateescape") if is_encoded else text
    except ValueError:  # The API server will refuse it.
        return text


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _ref(data: Any) -> ObjectRef:
    return ObjectRef(Kind(*data[0]), *data[1:])
