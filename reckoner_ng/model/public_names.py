"""The names of releases and objects are on show anyway, so a weak password must not garble them."""

import re
import threading
from collections.abc import Iterable

from reckoner_ng.model.objects import Document, dig

_JOINED_BEFORE = re.compile(r"(?<=[a-z0-9][.-])")
_JOINED_AFTER = re.compile(r"[.-][a-z0-9]")
_INTRODUCTION = re.compile(r"([\w:-]+)(?: \"?|/)\Z")
_LONGEST_INTRODUCTION = 66
_NAMING_WORDS = frozenset({"-o", "name:", "namespace:", "namespace", "release", "Release", "pod"})


class PublicNames:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._names: set[str] = set()
        self._kinds: set[str] = set()
        self._joined: str | None = ""

    def add(self, names: Iterable[str]) -> None:
        with self._lock:
            if new := set(names) - self._names:
                self._names |= new
                self._joined = None

    def add_object(self, document: Document) -> None:
        labels = dig(document.body, "metadata", "labels")
        label_keys = map(str, labels) if isinstance(labels, dict) else ()
        self.add([document.ref.name, document.ref.namespace, *label_keys])
        self._kinds.add(document.ref.kind.name)

    def contain(self, value: str) -> bool:
        """Say whether the value is a part of any name."""
        with self._lock:
            if self._joined is None:
                self._joined = "\0".join(self._names)
            return value in self._joined

    def is_used_as_name(self, text: str, start: int, end: int) -> bool:
        """Recognise a name by what leads up to it, as in `Service postgres` and `shop/postgres`."""
        name = text[start:end]
        if name not in self._names:
            return False
        found = _INTRODUCTION.search(text, max(start - _LONGEST_INTRODUCTION, 0), start)
        if found is None:
            return False
        if found[0].endswith("/"):
            return found[1] != name and found[1] in self._names  # The text admin/admin is a login.
        return found[1] in _NAMING_WORDS or found[1] in self._kinds


def is_inside_longer_name(text: str, start: int, end: int) -> bool:
    """Say whether a dot or a hyphen joins the stretch to more of a name, as in `aggregate-to-admin`."""
    return bool(_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end))
