"""Make the other secrets for a second rendering of the helmfile. Whatever differs from the first comes from a secret.

A stand-in keeps the form of what it stands for, so that a template can still split, decode or parse it.
"""

import base64
import binascii
import json
import os
import re
import string
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reckoner_ng import helm_yaml
from reckoner_ng.helm_yaml.values import load_values
from reckoner_ng.interop.helmfile.secrets import REFERENCE
from reckoner_ng.interop.helmfile.side_effects import is_helmfile
from reckoner_ng.model.secret_names import holds_credential, is_credential, is_switch, named_leaves

_READS_VARIABLE = re.compile(r"""\b(?:env|requiredEnv)\s+["`](\w+)["`]|["`](\w+)["`]\s*\|\s*(?:env|requiredEnv)\b""")
_COMPUTES_NAME = re.compile(
    r"\{\{[^{}]*(?:(?<![.$\w])(?:env|requiredEnv)\s+[($.]|[^\"`\s]\s*\|\s*(?:env|requiredEnv)\b)"
)
_UNMISTAKABLE = 12
_PLAIN_WORD = re.compile(
    r"(?:[A-Z]?[a-z]{0,15}(?:[A-Z][a-z]{2,15}){0,3}|[A-Z]{1,12})\d{0,2}[a-z]?|\d{1,12}[A-Za-z]{0,2}"
)
_NEXT = str.maketrans(
    string.ascii_lowercase + string.ascii_uppercase + string.digits,
    "bcdefahijklmnopqrstuvwxyzg" + "BCDEFAHIJKLMNOPQRSTUVWXYZG" + "5234567891",
)
_NO_SEPARATOR = re.compile(r"[^A-Za-z0-9\s:/@.,;=|_-]")
# In a line, the key stays, and so do the actions of a template, files' names and references to secrets.
_KEY = re.compile(r"""[ \t-]*(?:export )?["']?[\w./-]+["']?(?::(?!\S)|=(?=[^=\s]))""")
_ACTION_OR_WORD = re.compile(rf"(\{{\{{.*?\}}\}})|({REFERENCE.pattern}|[\w./*-]+\.(?:ya?ml|gotmpl)\b)|[^\W_]+")
_PRINTED_TEXT = re.compile(
    r"""((?:\{\{-?|:?=|\bdefault)\s*")([^"\\]*)(?="(?!\s*\|\s*(?:env|requiredEnv|readFile)\b))"""
)
_STRUCTURE = re.compile(
    r"[ \t-]*(?:(?:name|namespace|chart|version|kubeContext|condition|needs|events|missingFileHandler):|<<:|\w+: &)"
)
# Helm reads such a key as true or false, and helmfile as text.
_KEY_LIKE_A_SWITCH = re.compile(r"(?i)(?<![^\s{,])(y|n|yes|no|on|off)(?=:\s)")
_HOLD_VALUES = ("values", "valuesTemplate", "jsonPatches", "strategicMergePatches")


def secret_variables(templates: Iterable[str], env: Mapping[str, str], values: Iterable[Any] = ()) -> dict[str, str]:
    """Return the variables that look like credentials, and those that the templates put into `values` as one.

    Under any name, a value counts unless it is made of plain words and numbers.
    """
    read = variables_read(templates)
    used_as_one = {text for data in values for name, text in named_leaves("", data) if is_credential(name, text)}
    return {
        name: value
        for name, value in sorted(env.items())
        if (name in read and (value in used_as_one or not _is_plain(value)))
        # A template may compute a name.
        or ((name in read or len(value) >= _UNMISTAKABLE) and holds_credential(name, value))
    }


def variables_read(templates: Iterable[str]) -> set[str]:
    return {first or second for text in templates for first, second in _READS_VARIABLE.findall(text)}


def _is_plain(value: str) -> bool:
    return os.path.isdir(value) or all(map(_PLAIN_WORD.fullmatch, re.split(r"[\s.,:/@_=-]+", value)))


def for_variables(templates: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """Stand in for each credential that a template may read. The others stay, as programs may log in with them."""
    text = "\n".join(templates)
    words = set(re.findall(r"\w+", text))
    reads_any = _COMPUTES_NAME.search(text) is not None
    return {name: for_text(value) for name, value in env.items() if reads_any or name in words}


def for_text(text: str) -> str:
    """Change every letter, digit and sign that separates nothing. JSON stays JSON, and base64 stays base64."""
    if text.lstrip().startswith(("{", "[")):
        try:
            return json.dumps(_for_data(json.loads(text)))
        except ValueError:
            pass
    try:
        decoded = base64.b64decode(text.strip(), validate=True).decode()
    except (binascii.Error, ValueError):
        decoded = ""
    if len(decoded) > 3 and "".join(decoded.split()).isprintable():
        return base64.b64encode(for_text(decoded).encode()).decode()
    other = _NO_SEPARATOR.sub("w", text).translate(_NEXT)
    return other if other != text else f"x{text}"


def for_file(path: Path, text: str) -> str:
    """Change the values in a file that git ignores. Its keys and switches stay, since templates steer by them."""
    is_template = path.suffix in (".gotmpl", ".tpl") and "{{" in text
    try:
        documents = [] if is_template else load_values(_KEY_LIKE_A_SWITCH.sub(r'"\1"', text))
    except helm_yaml.YamlError:
        documents = []
    if "\0" in text or any("sops" in document for document in documents):
        return text
    if documents and is_helmfile(text):
        return "\n---\n".join(helm_yaml.dump(_for_helmfile(document)) for document in documents)
    if documents:
        write = helm_yaml.to_json if text.lstrip().startswith("{") else helm_yaml.dump
        return "\n---\n".join(write(_for_data(document)) for document in documents)
    if is_helmfile(text):
        return "".join(line if _STRUCTURE.match(line) else _for_line(line) for line in text.splitlines(keepends=True))
    if is_template or _KEY.match(text.lstrip()) or text.startswith("#"):
        return "".join(map(_for_line, text.splitlines(keepends=True)))
    return for_text(text)


def _for_data(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _for_data(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_for_data(item) for item in data]
    if isinstance(data, str):
        is_word_for_a_switch = is_switch(data) and not data.isdigit()
        return data if not data or is_word_for_a_switch or REFERENCE.fullmatch(data) else for_text(data)
    return data if data is None or isinstance(data, bool) else data * 2 + 1 if data != -1 else 1


def _for_helmfile(data: Any, key: str = "") -> Any:
    """Change only what can be secret, so that names and paths still lead somewhere."""
    if key in _HOLD_VALUES and isinstance(data, list):
        return [item if isinstance(item, str) else _for_data(item) for item in data]
    if key in ("value", "args", "username", "password"):
        return _for_data(data)
    if isinstance(data, dict):
        return {name: _for_helmfile(item, name) for name, item in data.items()}
    return [_for_helmfile(item) for item in data] if isinstance(data, list) else data


def _for_line(line: str) -> str:
    def changed(found: re.Match[str]) -> str:
        if found[1]:
            return _PRINTED_TEXT.sub(lambda text: text[1] + _for_data(text[2]), found[1])
        return found[0] if found[2] else str(_for_data(found[0]))

    start = key.end() if (key := _KEY.match(line)) else 0
    return line[:start] + _ACTION_OR_WORD.sub(changed, line[start:])


def with_other_references(text: str) -> str:
    """Spell each reference to a secret store in the other way that means the same."""
    return re.sub(r"\b(secret)?ref\+", lambda found: "ref+" if found[1] else "secretref+", text)
