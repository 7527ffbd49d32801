"""The one place where secrets are taken out of text. Every event, report and log line passes through it."""

import base64
import binascii
import dataclasses
import json
import re
import threading
from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import quote

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import SECRET, Document, Json
from reckoner_ng.model.report import Change, ReleaseReport, Repair, Report

MASK = "[redacted]"
_SHORT = 6  # anything shorter is masked only as a whole word
_T = TypeVar("_T")

_PATTERNS = (
    # Errors can quote a Secret whose values we never saw, such as a fresh random password.
    # JSON ends at a closing quote that is escaped as deeply as the key's: a value can be JSON itself.
    re.compile(r"""((\\*)"(?:data|stringData)\2":\s*\{)(?= *\2").*?(?=(?<![\\:])(?<!: )\2"\s*\}|$)""", re.MULTILINE),
    # Go prints values unquoted, so only the Secret's next key, or else the last bracket, surely ends them.
    re.compile(
        r"(\b(?:[dD]ata|[sS]tringData):map\[(?:string\]\S*?\{)?)(?:.*?(?=\] (?:immutable|kind|type):)|.*(?=[\]}])|.*)"
    ),
    re.compile(r"(\.(?:data|stringData)\b[^\n]*?valueUnstructured\{).*"),
    re.compile(r"(://[^/@\s:]*:)[^/\s]+(?=@)"),
    re.compile(
        r"(--password[= ]|\b(?:stringData|data)\[[^\]]*\]: Invalid value: )"
        r'(?:"(?:\\.|[^"\\\n])*"|\[redacted\](?=:)|\S+)'
    ),
)

# Programs match on these, and none can hold a secret.
_IDENTIFIERS: dict[type, frozenset[str]] = {
    Report: frozenset({"command"}),
    ReleaseReport: frozenset({"status", "health"}),
    Repair: frozenset({"action"}),
    Change: frozenset({"change", "impacts"}),
}


def secret_contents(body: Json) -> dict[str, str]:
    """A Secret's values, decoded, with stringData on top as the API server merges it."""
    contents = {}
    for field in ("data", "stringData"):
        entries = body.get(field)
        for key, value in entries.items() if isinstance(entries, dict) else ():
            text = "" if value is None else str(value)
            contents[str(key)] = _decoded(text) if field == "data" else text
    return contents


class Redactor:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._secrets: set[str] = set()
        self._longest_first: tuple[str, ...] | None = ()
        self._public: set[str] = set()

    def add(self, secret: str) -> None:
        """Mask a value, and the forms that it takes when quoted, encoded or printed line by line."""
        raw = secret.encode(errors="surrogateescape")
        quoted = json.dumps(secret, ensure_ascii=False)[1:-1]
        as_go_quotes = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", quoted)
        forms = {secret, secret.strip(), secret.replace("'", "''"), quote(raw, safe=""), json.dumps(secret)[1:-1]}
        for once in (quoted, as_go_quotes):
            forms |= {once, json.dumps(once)[1:-1], json.dumps(once, ensure_ascii=False)[1:-1]}
        forms |= {base64.b64encode(each).decode() for each in (raw, raw + b"\n") if raw}
        forms |= {line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORT}
        with self._lock:
            if new := {form for form in forms if form.strip()} - self._secrets:
                self._secrets |= new
                self._longest_first = None

    def allow(self, names: Iterable[str]) -> None:
        """Names that are on show anyway. A Secret often repeats a part of one, as its user or host."""
        with self._lock:
            self._public.update(names)

    def learn(self, secret: Json) -> None:
        with self._lock:
            public = "\0".join([*self._public, "true", "false"])
        for value in secret_contents(secret).values():
            if len(value) > 3 and value not in public:
                self.add(value)

    def learn_from(self, documents: Iterable[Document]) -> None:
        documents = tuple(documents)
        self.allow(document.ref.name for document in documents)
        for document in documents:
            if document.ref.kind == SECRET:
                self.learn(document.body)

    def learn_replaced(self, before: Any, after: Any) -> None:
        """What stood in the values where a secret stands now was a secret too, and a diff would show it."""
        if isinstance(before, dict) and isinstance(after, dict):
            for key in before.keys() & after.keys():
                self.learn_replaced(before[key], after[key])
        elif isinstance(before, list) and isinstance(after, list):
            for old, new in zip(before, after, strict=False):
                self.learn_replaced(old, new)
        elif before and before != after and self.text(str(after)) != str(after):
            self.add(str(before))

    def text(self, text: str) -> str:
        with self._lock:
            if self._longest_first is None:
                self._longest_first = tuple(sorted(self._secrets, key=len, reverse=True))
            secrets = self._longest_first
        for secret in secrets:
            if secret in text:
                pattern = re.escape(secret) if len(secret) >= _SHORT else rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])"
                text = re.sub(pattern, "\0", text)  # not the mask itself, which a short secret could match
        for each in _PATTERNS:
            text = each.sub("\\1\0", text)
        return text.replace("\0", MASK)

    def scrub(self, value: _T) -> _T:
        """A copy of an event or a report with all of its text redacted."""
        scrubbed: _T = self._scrub(value)
        return scrubbed

    def _scrub(self, value: Any) -> Any:
        if type(value) is str:
            return self.text(value) if value else value
        if isinstance(value, ReleaseId):  # programs match on it, so it goes only if it is itself a secret
            return ReleaseId(*(MASK if part in self._secrets else part for part in value))
        if isinstance(value, tuple):
            return tuple(self._scrub(item) for item in value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            exempt = _IDENTIFIERS.get(type(value), frozenset())
            names = (field.name for field in dataclasses.fields(value) if field.name not in exempt)
            fields = {name: self._scrub(getattr(value, name)) for name in names}
            fields |= self._scrub(value.id)._asdict() if isinstance(value, ReleaseReport) else {}
            return dataclasses.replace(value, **fields)
        return value


def _decoded(text: str) -> str:
    try:
        return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="surrogateescape")
    except (binascii.Error, ValueError):
        return text
