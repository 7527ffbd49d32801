"""A course that comes from standard input or another open descriptor, and so has no folder of its own."""

import os
import re
import stat
from pathlib import Path

from reckoner_ng.helm_yaml.decoding import read_limited

_DESCRIPTOR = re.compile(r"-|/dev/stdin|/(?:dev|proc/self)/fd/([0-9]{1,9})")

# A pipe can be read only once, but a course is read for each of its environments.
_drained: dict[tuple[int, int, int], bytes] = {}


def descriptor_of(path: Path) -> int | None:
    found = _DESCRIPTOR.fullmatch(str(path))
    return int(found[1] or 0) if found else None


def read_stream(descriptor: int) -> bytes:
    """Raises OSError, or YamlError past the limit."""
    status = os.fstat(descriptor)
    identity = (descriptor, status.st_dev, status.st_ino)
    with open(descriptor, "rb", closefd=False) as file:
        if stat.S_ISREG(status.st_mode):
            file.seek(0)
            return read_limited(file)
        if identity not in _drained:
            _drained[identity] = read_limited(file)
    return _drained[identity]
