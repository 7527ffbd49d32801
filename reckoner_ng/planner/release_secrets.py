"""Tell which of a release's values are secret. In doubt a value is, since that costs only a second file."""

import base64
import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property
from typing import Any

from reckoner_ng.model.objects import SECRET, Document, Json
from reckoner_ng.model.redactor import secret_contents
from reckoner_ng.model.secret_names import has_login, is_credential, is_switch, named_leaves
from reckoner_ng.model.secret_values import (
    SHORT,
    Secrecy,
    forms_of,
    is_ordinary_line,
    is_plain_word,
    lines_of,
    secrecy_of,
)

_BASE64_RUN = re.compile(r"[A-Za-z0-9+/]{8,}={0,2}")
_SETTING = re.compile(r"""^[ -]*+([\w.-]++): ["']?([^\s"'{|>]++)["']?$""", re.MULTILINE)
# Capitals, small letters and digits alternate so often only by chance. A digest or an id has letters of one case.
_TOKEN = re.compile(r"(?=(?:.*?[a-z][A-Z]){3})(?!.*[a-z]{6})(?=\D*\d)[\w+.-]{16,200}")
_SEPARATORS = re.compile(r"""[\s:@/=,;&?"']+""")

Values = Mapping[str, Any]


class Secrets:
    """What one release keeps secret."""

    def __init__(self, documents: Iterable[Document], values: Values) -> None:
        bodies = (each.body for each in documents if each.ref.kind == SECRET)
        self._entries = [(key, text.strip()) for body in bodies for key, text in secret_contents(body).items()]
        texts = [text for _, text in self._entries]
        self.text = "\0".join([*texts, *(decoded for text in texts for decoded in _decoded_runs(text))])
        self._whole = {form for text in texts for form in forms_of(text)}
        guarded = {text for key, text in self._entries if secrecy_of(key, text) is not Secrecy.ORDINARY}
        self.passwords = {text for key, text in self._entries if secrecy_of(key, text) is Secrecy.PASSWORD}
        self.passwords |= {text for key, text in named_leaves("", values) if is_credential(key, text)}
        self._guarded = guarded | self.passwords
        self._forms = {form for text in self._guarded if len(text) >= SHORT for form in forms_of(text)}

    @cached_property
    def strong_passwords(self) -> set[str]:
        """Return those that do not turn up anywhere by chance."""
        return {text for text in self.passwords if len(text) >= SHORT and not is_plain_word(text)}

    def as_secret(self, values: Values) -> Json:
        """Return the secret values in the form from which the redactor learns, since Helm's errors quote values."""
        texts = {text for key, text in named_leaves("", values) if self.is_secret(key, text)}
        entries = {f"{'password' if text in self.passwords else 'value'}-{n}": text for n, text in enumerate(texts)}
        return {"stringData": entries}

    def split(self, values: Values, of_others: Set[str] = frozenset()) -> tuple[dict[str, Any], dict[str, Any]]:
        """Part the values into the plain and the secret. Helm merges no lists, so a list stays whole."""
        plain: dict[str, Any] = {}
        secret: dict[str, Any] = {}
        for key, value in values.items():
            if key in of_others or (key in self._guarded and key in self.strong_passwords):
                secret[key] = value
            elif isinstance(value, dict) and value:
                for part, target in zip(self.split(value, of_others), (plain, secret), strict=True):
                    if part:
                        target[key] = part
            else:
                is_secret = any(self.is_secret(*leaf, of_others) for leaf in named_leaves(key, value))
                (secret if is_secret else plain)[key] = value
        return plain, secret

    def is_secret(self, key: str, text: str, of_others: Set[str] = frozenset()) -> bool:
        """Judge one value. `of_others` are the strong passwords of other releases, such as its database's."""
        text = text.strip()
        if not text or is_switch(text):
            return False
        words = {text, *_SEPARATORS.split(text)}
        if not (words.isdisjoint(of_others) and words.isdisjoint(self.passwords)) or has_login(text):
            return True
        if any(map(_TOKEN.fullmatch, words)):
            return True
        if text in self._guarded or (text in self._whole and not text.isdigit()):
            return True
        return self._is_part_of_an_entry(key, text) or any(_stands_in(form, text) for form in self._forms)

    def are_in_file(self, content: bytes, of_others: Set[str] = frozenset()) -> bool:
        """Tell whether a chart's file is an entry of a Secret, or spells out a password."""
        text = content.decode(errors="surrogateescape").strip()
        if text in self._guarded or not of_others.isdisjoint(_SEPARATORS.split(text)):
            return True
        settings = (found.groups() for found in _SETTING.finditer(text))
        if any(is_credential(key, value) and _stands_in(value, self.text) for key, value in settings):
            return True  # Even a weak password counts where its key says what it is.
        return any(_stands_in(form, text) for each in self.strong_passwords for form in forms_of(each))

    def _is_part_of_an_entry(self, key: str, text: str) -> bool:
        """Tell whether a chart has written the value into a file, an address or a login, quoted or indented."""
        if not self.text or secrecy_of(key, text) is Secrecy.ORDINARY:
            return False
        lines = (line for line in lines_of(text) if not is_ordinary_line(line)) if "\n" in text else ()
        return any(_stands_in(part, self.text) for part in (*forms_of(text), *lines))


def _stands_in(part: str, text: str) -> bool:
    """Tell whether one text is in another. A short text or a plain word counts only where it stands alone."""
    if part not in text:
        return False
    if len(part) >= SHORT and not is_plain_word(part):
        return True
    return re.search(rf"(?<![A-Za-z0-9]){re.escape(part)}(?![A-Za-z0-9])", text) is not None


def _decoded_runs(text: str) -> Iterator[str]:
    """Decode the base64 inside a text, since a registry's login is encoded once more inside its Secret."""
    for run in _BASE64_RUN.findall(text):
        with contextlib.suppress(ValueError):
            yield base64.b64decode(run, validate=True).decode()
