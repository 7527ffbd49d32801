"""This module reads a course or a values file, which may be a pipe."""

import io
import json
import os
import re
from pathlib import Path

from reckoner_ng.helm_yaml.errors import YamlError

MAX_FILE_SIZE = 32 * 2**20

_DESCRIPTOR = re.compile(r"-|/dev/stdin|/(?:dev|proc/self)/fd/([0-9]{1,9})")

# A pipe that we inherited gives its content only once, however often it is asked for. The key is its device and inode.
_drained: dict[tuple[int, int], bytes] = {}


def descriptor_of(path: Path) -> int | None:
    """Return the descriptor of this process that a path such as `-` or `/dev/fd/63` stands for."""
    found = _DESCRIPTOR.fullmatch(str(path))
    return int(found[1] or 0) if found else None


def read_bytes(path: Path) -> bytes:
    """Return the whole content. Raise OSError, or YamlError past the limit."""
    descriptor = descriptor_of(path)
    if descriptor is None:
        with path.open("rb", buffering=0) as file:
            return _read_to_the_end(file)
    with open(descriptor, "rb", buffering=0, closefd=False) as file:
        if file.seekable():
            file.seek(0)
            return _read_to_the_end(file)
        status = os.fstat(descriptor)
        identity = (status.st_dev, status.st_ino)
        if identity not in _drained:
            _drained[identity] = _read_to_the_end(file)
        return _drained[identity]


def decode(content: bytes) -> str:
    """Return the text with no byte order mark, and with \\n for every line end."""
    try:
        # YAML tells UTF-8, UTF-16 and UTF-32 apart as JSON does.
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read().lstrip("\ufeff")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, errors="replace")
        cause = f"the file is not valid {error.encoding.upper()}: this character has another encoding"
        raise YamlError.after(before, f"{cause}. Save it as UTF-8.") from None


def _read_to_the_end(file: io.FileIO) -> bytes:
    content = bytearray()
    while chunk := file.read(2**16):
        content += chunk
        if len(content) > MAX_FILE_SIZE:
            raise YamlError(f"the file is larger than {MAX_FILE_SIZE // 2**20} MiB, which is the limit. Split it.")
    return bytes(content)
