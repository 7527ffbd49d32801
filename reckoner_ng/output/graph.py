"""The order of a course as text, Graphviz or Mermaid."""

import json
import re

from reckoner_ng.model.names import titles
from reckoner_ng.planner.order import Graph


def as_text(graph: Graph) -> str:
    names = titles(graph)
    digits, room = len(str(len(graph))), min(max(map(len, names.values()), default=0), 40)
    lines = []
    for number, (release, dependencies) in enumerate(graph.items(), 1):
        after = f"  after {', '.join(names[each] for each in dependencies)}" if dependencies else ""
        lines.append(f"{number:>{digits}}. {names[release]:{room}}{after}".rstrip())
    return "\n".join(lines)


def as_dot(graph: Graph) -> str:
    names = {release: json.dumps(title, ensure_ascii=False) for release, title in titles(graph).items()}
    edges = (
        f"  {names[each]} -> {names[release]};" for release, dependencies in graph.items() for each in dependencies
    )
    return "\n".join(
        [
            "digraph course {",
            "  rankdir=LR;",
            "  node [shape=box];",
            *(f"  {name};" for name in names.values()),
            *edges,
            "}",
        ]
    )


def as_mermaid(graph: Graph) -> str:
    nodes = {release: f"r{index}" for index, release in enumerate(graph)}
    labels = (f'  {nodes[release]}["{_as_entities(title)}"]' for release, title in titles(graph).items())
    edges = (
        f"  {nodes[each]} --> {nodes[release]}" for release, dependencies in graph.items() for each in dependencies
    )
    return "\n".join(["flowchart LR", *labels, *edges])


def _as_entities(text: str) -> str:
    return re.sub(r"[^\w ./:@-]", lambda found: f"#{ord(found[0])};", text)


FORMATS = {"text": as_text, "dot": as_dot, "mermaid": as_mermaid}
