"""A file's bytes as text, however an editor saved it."""

import codecs
import re
from pathlib import Path
from typing import BinaryIO

from reckoner_ng.helm_yaml.yaml_events import YamlError

MAX_FILE_SIZE = 32 * 2**20

# UTF-32 first: its mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path) -> bytes:
    """Raises OSError, or YamlError past the limit."""
    with path.open("rb") as file:
        return read_limited(file)


def read_limited(file: BinaryIO) -> bytes:
    content = file.read(MAX_FILE_SIZE + 1)
    if len(content) > MAX_FILE_SIZE:
        raise YamlError(f"the file is larger than {MAX_FILE_SIZE // 2**20} MiB, which is the limit. Split it.")
    return content


def decode(content: bytes) -> str:
    """With no byte order mark, and with \\n for every line end."""
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        before = content[: error.start].decode(encoding, errors="replace")
        reason = f"the file is not valid {encoding.upper()}: this character has another encoding. Save it as UTF-8."
        raise YamlError(reason, before.count("\n") + 1, len(before) - before.rfind("\n")) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def refuse_false_indentation(text: str) -> None:
    """Text pasted from a web page may hold no-break spaces, which YAML would take as the start of a top-level key."""
    if found := re.search("(?m)^\xa0", text):
        reason = "this line is indented with a no-break space (U+00A0). Use ordinary spaces."
        raise YamlError(reason, text.count("\n", 0, found.start()) + 1, 1)


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    if content[:2].count(0) == 1:  # a first character in ASCII shows the byte order
        return "utf-16-le" if content[0] else "utf-16-be"
    return "utf-8"
