"""This module makes the complaint of a login program fit to be shown. Such programs often quote their input."""

import re
from collections.abc import Iterable

SECRET_NAME = re.compile(r"secret|token|passw|passphrase|key|credential", re.IGNORECASE)

_MASK = "[redacted]"
_LONGEST = 2000
_SHORTEST_SECRET = 4
_KEY_BLOCK = re.compile(r"-----BEGIN .*?(?:-----END [A-Z ]+-----|\Z)", re.DOTALL)
# Each pattern's group is kept, and the rest of its match is masked.
_SHAPES = (
    r"(://)[^/\s]+(?=@)",
    r"(?i)(\b(?:bearer|authorization: basic) )\S+",
    r"""(?i)((?:secret|token|password|passphrase|key|keydata)\\?["']?(?:=|:\s*(?=\\?["'])))(?:\\?"[^"]*"|'[^']*'|\S+)""",
    r"(?im)((?:secret|token|password|passphrase|key): )\S+$",
    r"(?i)(--[\w-]{0,40}(?:secret|token|password) )\S+",
    r"(?<![\w+/.:-])()(?!/)(?=[\w+/.-]*\d)[\w+/.-]{20,}=*",
    r"(?<![\w+-])()(?=[\w+-]*\d)[\w+-]{32,}=*",
)


def masked(text: str, known: Iterable[str] = ()) -> str:
    """Mask the known values and whatever has the shape of a credential, and keep only the end of a long text."""
    for value in sorted(set(known), key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, _MASK)
    text = _KEY_BLOCK.sub(_MASK, text).strip()
    if len(text) > _LONGEST:
        text = text[-_LONGEST:].partition("\n")[2]  # The cut line may have lost the name that marks a secret.
    for shape in _SHAPES:
        text = re.sub(shape, rf"\1{_MASK}", text)
    return text
