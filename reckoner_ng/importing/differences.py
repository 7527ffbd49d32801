"""This module says how a rendering differs from a stored revision. It names objects and fields, and never a value."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from reckoner_ng.model.objects import Document, ObjectRef, by_ref
from reckoner_ng.model.records import Content
from reckoner_ng.model.wording import listing

_SUBCHART_IN_SOURCE = re.compile(r"^# Source: [^/\n]+/charts/([^/\n]+)/", re.MULTILINE)


def describe(stored: Content, paths: Iterable[Sequence[Any]]) -> list[str]:
    """Give one line for each object. A path starts with an object, or else is about the hooks."""
    documents = by_ref(stored.objects)
    fields: dict[ObjectRef | None, list[str]] = {}
    for first, *steps in paths:
        fields.setdefault(first if isinstance(first, ObjectRef) else None, []).append(_spelt(steps))
    lines = []
    for ref, names in fields.items():
        if ref is None:
            lines.append(
                f"The hooks differ. The release has {listing(each.document.ref for each in stored.hooks) or 'none'}."
            )
        elif ref not in documents:
            lines.append(f"{ref} would be added.")
        elif names == [""]:
            origin = f" It came from the subchart {name}." if (name := subchart_of(documents[ref])) else ""
            lines.append(f"{ref} is not rendered.{origin}")
        else:
            lines.append(f"{ref} differs in {listing(names)}.")
    return lines


def subchart_of(document: Document) -> str:
    found = _SUBCHART_IN_SOURCE.search(document.text)
    return found[1] if found else ""


def objects_of_subcharts(stored: Content) -> list[str]:
    """Give one line for each subchart that has objects in the release."""
    refs: dict[str, list[ObjectRef]] = {}
    for document in stored.objects:
        refs.setdefault(subchart_of(document), []).append(document.ref)
    return [f"The subchart {name} gave {listing(own, 12)}." for name, own in refs.items() if name]


def _spelt(steps: Iterable[Any]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
