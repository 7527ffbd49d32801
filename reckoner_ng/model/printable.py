"""Text from a hook, a chart or a pod's log must not steer the terminal or reorder what a reader sees."""

import re

_CONTROLS = re.compile(r"\x1b\[[0-9;?]*+[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NOT_TEXT = re.compile(r"[\ud800-\udfff\ufffe\uffff]")  # XML and UTF-8 cannot hold these.
# These are the characters that have Unicode's Bidi_Control property.
_BIDI_CONTROLS = re.compile(r"[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Drop escape sequences and control characters, and spell out the bidirectional controls."""
    return spell_out_bidi(_NOT_TEXT.sub("?", _CONTROLS.sub("", text)))


def spell_out_bidi(text: str) -> str:
    """Show each bidirectional control by its code point. If it were dropped, a diff would hide the change."""
    return _BIDI_CONTROLS.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def without_invisibles(text: str) -> str:
    """Return the characters that a reader sees."""
    return _BIDI_CONTROLS.sub("", _CONTROLS.sub("", text))
