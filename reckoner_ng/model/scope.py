"""A scope says where a command that has no course looks for releases."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    context: str = ""  # It is empty for the current context.
    namespaces: tuple[str, ...] = ()  # With none, the context's own is meant.
    all_namespaces: bool = False
