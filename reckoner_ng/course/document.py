"""This module holds one file of a course, together with the files that it includes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from reckoner_ng.course.tree.nodes import Map


@dataclass(frozen=True, slots=True)
class Document:
    """This is a file with its environment merged in. Its releases have the same shape in both schemas."""

    path: Path
    folder: Path
    environment: str
    v1: bool
    top: Map
    releases: list[Map]
    included: tuple["Document", ...] = ()
    depth: int = 0  # This counts the files above it.
    from_course: str = ""  # This is an included file's path from the course's folder, which is alike in every checkout.

    @property
    def secret_keys(self) -> dict[str, str]:
        """Map its secrets to keys that no other file has, since two files may give a secret the same name."""
        names = (entry.typed("name") for entry in self.top.maps("secrets"))
        return {name: f"{name} in {self.from_course}" if self.depth else name for name in names}

    def walk(self) -> Iterator["Document"]:
        """Yield it, and then all that it includes."""
        yield self
        for document in self.included:
            yield from document.walk()

    def reduced(self, part: Callable[[Map], Map]) -> "Document":
        """Keep only a part of each top level and of each release."""
        releases = [part(release) for release in self.releases]
        included = tuple(document.reduced(part) for document in self.included)
        return replace(self, top=part(self.top), releases=releases, included=included)
