"""Read all the sources of a release's values, and settle which of them wins.

Among the keys of one place the order is fixed. An environment is the more particular place, so its `values` win over
all that it did not name itself, and its `set-values` over the release's `values-strings`. A release stands
likewise over its templates.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from reckoner_ng.course.keys.helm_args import HelmWords
from reckoner_ng.course.keys.set_flags import without_paths
from reckoner_ng.course.keys.value_files import read_files, read_secret_files, read_source
from reckoner_ng.course.keys.values import assigned_nodes, read_assignment, read_data, read_layers
from reckoner_ng.course.tree.nodes import Layered, Map
from reckoner_ng.course.variables import VariableScope
from reckoner_ng.helm_yaml.values import overlap, steps_of
from reckoner_ng.model.course import SetValue, Values, ValuesSource

_Data = Mapping[str, Any]


class HelmArgs(NamedTuple):
    """The words that a release gets from its course, and its own."""

    shared: HelmWords
    own: HelmWords
    are_chosen: bool  # The command line or an environment gave the shared ones, which then keep the last word.


def read_values(
    release: Map, namespace: str, course: Map, scope: VariableScope, helm_args: HelmArgs, *, v1: bool
) -> tuple[Values, tuple[str, ...]]:
    """Return the values, and the `helm_args` without what a more particular place sets anew."""
    precedence = scope.known("values_precedence", course)
    layers = release.layers if isinstance(release, Layered) else (release,)
    # Reading these notes no unset variable: what still counts of them is read as part of `inline`.
    changes = [read_data(layer.map("values"), scope.fork(), v1_files=scope.files.v1) for layer in layers[1:]]
    files = read_files(release, scope)
    inline = read_data(release.map("values"), scope, v1_files=scope.files.v1)
    assignments = _assignments(release, layers, changes, scope)
    secret_files = read_secret_files(release, scope)
    sources = _sources(release, namespace, changes[_last_to_set("values_from", layers) :], scope)
    whole = [source for source in sources if not source.target]
    documents = {"files": files, "secret_files": secret_files, "values_from": whole}
    overlays = _overlays(changes, {key: _last_to_set(key, layers) for key, found in documents.items() if found})
    own_layer = release.own_layer if isinstance(release, Layered) else 0
    levels = [
        (helm_args.shared, len(layers) if helm_args.are_chosen else own_layer),
        (helm_args.own, _last_to_set("helm_args", layers)),
    ]
    if with_files := [level for words, level in levels if words.has_files]:
        overlays |= _overlays(changes, {"helm_args": max(with_files)})
    words = tuple(
        word for each, level in levels for word in _outlasting(each.words, layers[level + 1 :], changes[level:], scope)
    )
    values = Values(
        files=files,
        inline=inline,
        files_win=precedence == "files" if precedence else not v1,
        precedence_is_explicit=bool(precedence),
        assignments=assignments,
        secret_files=secret_files,
        sources=sources,
        overlays=overlays,
        layers=partial(read_layers, release, course, scope),
    )
    return values, words


def _outlasting(
    words: Sequence[str], later: Sequence[Map], changes: Sequence[_Data], scope: VariableScope
) -> list[str]:
    """Drop each `--set` that the later layers replace, since Helm lets it beat every document."""
    if not (words and later):
        return list(words)
    paths = [each.path for layer in later for each in assigned_nodes(layer, scope)]
    secrets = [scope.variables[name] for name in scope.secrets if name in scope.variables]
    return without_paths(
        words, lambda path: _is_set_in(changes, path) or any(overlap(path, each) for each in paths), secrets
    )


def _overlays(changes: Sequence[_Data], named_in: Mapping[str, int]) -> dict[str, tuple[_Data, ...]]:
    """Place each layer's values after the strongest key that a layer below it named."""
    overlays: dict[str, tuple[_Data, ...]] = {}
    for number, change in enumerate(changes, 1):
        below = [key for key, layer in named_in.items() if layer < number]
        if below and change:
            overlays[below[-1]] = (*overlays.get(below[-1], ()), change)
    return overlays


def _assignments(
    release: Map, layers: Sequence[Map], changes: Sequence[_Data], scope: VariableScope
) -> tuple[SetValue, ...]:
    """Read what goes to `--set`. That beats every document, so what a later layer's `values` replace is left out."""
    merged = set(assigned_nodes(release, scope))
    assignments: dict[str, SetValue] = {}
    for number, layer in enumerate(layers):
        leaves = [each for each in assigned_nodes(layer, scope) if each in merged]
        # Helm applies these flags by type and not in order, so what lies below a path that is set anew must go.
        below = tuple(each.path + joint for each in leaves for joint in ".[")
        assignments = {path: each for path, each in assignments.items() if not path.startswith(below)}
        for leaf in leaves:
            for assignment in [] if _is_set_in(changes[number:], leaf.path) else read_assignment(leaf, scope):
                assignments.pop(assignment.path, None)
                assignments[assignment.path] = assignment
    return tuple(assignments.values())


def _sources(release: Map, namespace: str, later: Sequence[_Data], scope: VariableScope) -> tuple[ValuesSource, ...]:
    """Read `values_from`. A target reaches Helm as `--set`, so it is left out where the `later` values replace it."""
    sources = (read_source(entry, namespace, scope) for entry in release.maps("values_from"))
    return tuple(source for source in sources if not (source.target and _is_set_in(later, source.target)))


def _last_to_set(key: str, layers: Sequence[Map]) -> int:
    return max((number for number, layer in enumerate(layers) if key in layer.entries), default=0)


def _is_set_in(documents: Sequence[_Data], path: str) -> bool:
    """Tell whether a document has a value at the path, or replaces something that the path leads through."""

    def sets(data: Any) -> bool:
        for step in steps_of(path):
            if not isinstance(data, dict) or isinstance(step, int):
                return True
            if step not in data:
                return False
            data = data[step]
        return True

    return any(map(sets, documents))
