"""A course as a tree that remembers where each part stands, and how each scalar was typed."""

from dataclasses import dataclass, field

from reckoner_ng.helm_yaml.scalars import NULLS


@dataclass(slots=True, eq=False)
class Scalar:
    line: int
    column: int
    text: str
    plain: bool = False  # no quotes, no block, no tag
    tag: str = ""

    @property
    def is_null(self) -> bool:
        return self.text in NULLS and (self.plain or self.tag == "tag:yaml.org,2002:null")


@dataclass(slots=True, eq=False)
class Sequence:
    line: int
    column: int
    items: list["Node"] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Map:
    """Its accessors give an empty answer for a key that is missing, or that holds another kind of node."""

    line: int
    column: int
    entries: dict[str, "Node"] = field(default_factory=dict)
    keys: dict[str, Scalar] = field(default_factory=dict)

    def put(self, name: str, key: Scalar, node: "Node") -> None:
        self.entries[name] = node
        self.keys[name] = key

    def scalar(self, name: str) -> Scalar | None:
        node = self.entries.get(name)
        return node if isinstance(node, Scalar) else None

    def typed(self, name: str) -> str:
        node = self.scalar(name)
        return node.text if node else ""

    def map(self, name: str) -> "Map":
        node = self.entries.get(name)
        return node if isinstance(node, Map) else EMPTY

    def scalars(self, name: str) -> list[Scalar]:
        node = self.entries.get(name)
        return [item for item in node.items if isinstance(item, Scalar)] if isinstance(node, Sequence) else []

    def maps(self, name: str) -> list["Map"]:
        node = self.entries.get(name)
        return [item for item in node.items if isinstance(item, Map)] if isinstance(node, Sequence) else []


Node = Scalar | Sequence | Map

EMPTY = Map(0, 0)


def merge(base: Map, overlay: Map) -> Map:
    """Maps merge, all else replaces. Neither argument changes, since aliases share nodes."""
    if not base.entries or not overlay.entries:
        return base if base.entries else overlay
    merged = Map(base.line, base.column, dict(base.entries), dict(base.keys))
    for name, node in overlay.entries.items():
        below = base.entries.get(name)
        both = merge(below, node) if isinstance(below, Map) and isinstance(node, Map) else node
        merged.put(name, overlay.keys[name], both)
    return merged
