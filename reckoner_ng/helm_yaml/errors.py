"""This module holds the limits on a YAML document, and the errors that courses and values files share."""

from typing import Any

from reckoner_ng.model.errors import ReckonerError

MAX_DEPTH = 128
MAX_NODES = 5_000_000
CHARACTERS_PER_NODE = 32  # A long text counts as several nodes.


class YamlError(ReckonerError):
    """Lines and columns count from 1, and 0 means the whole text. The reason never quotes a value."""

    def __init__(self, reason: str, line: int = 0, column: int = 0) -> None:
        super().__init__(f"line {line}: {reason}" if line else reason)
        self.reason = reason
        self.line = line
        self.column = column

    @classmethod
    def at(cls, event: Any, reason: str) -> "YamlError":
        """Place the error where a parser's event starts."""
        return cls(reason, event.start_mark.line + 1, event.start_mark.column + 1)

    @classmethod
    def after(cls, text: str, reason: str) -> "YamlError":
        """Place the error at the character that follows `text`."""
        return cls(reason, text.count("\n") + 1, len(text) - text.rfind("\n"))


def too_deep(event: Any) -> YamlError:
    return YamlError.at(event, f"maps and lists nest more than {MAX_DEPTH} deep, which is the limit. Flatten them.")


def too_large(event: Any, subject: str = "the file") -> YamlError:
    reason = f"with its aliases written out, {subject} exceeds the limit of {MAX_NODES:,} nodes. Use fewer aliases."
    return YamlError.at(event, reason)


def unknown_alias(event: Any) -> YamlError:
    reason = "this alias has no finished anchor above it. Define the anchor first, or quote a text that starts with *."
    return YamlError.at(event, reason)


def bad_merge(event: Any) -> YamlError:
    return YamlError.at(event, '"<<" merges a map or a list of maps, and this is neither. Point it at a map.')


def bad_key(event: Any) -> YamlError:
    return YamlError.at(event, "a key must be text, not a map or a list. Put quotes around a text such as {{ name }}.")
