"""Hold one live object with its old and its new manifest, and work out what a faultless merge would make of them."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from reckoner_ng.model import objects
from reckoner_ng.model.objects import Json, Kind, kind_of
from reckoner_ng.remediation.merging import trees
from reckoner_ng.remediation.merging.list_keys import ListKeys, built_in_keys, has_strategic_patch, pod_spec_path
from reckoner_ng.remediation.merging.managers import keys_in_use
from reckoner_ng.remediation.merging.trees import Entries, Path, Tree

_SORTED_IN_ORDER = 12  # Go sorts a list up to this long by insertion, which we imitate.
_SHARED_MAPS = ("labels", "annotations", "data")  # Others add entries of their own to these.


@dataclass(frozen=True, slots=True)
class Refusal:
    message: str
    fields: tuple[str, ...] = ()  # These are the fields that the server complains of.


# This makes a dry run of a JSON merge patch on the live object, and returns the object that would result.
DryRun = Callable[[Json], Json | Refusal]


@dataclass(frozen=True)
class Update:
    before: Json | None = field(repr=False)  # It is None where Helm adopts the object.
    after: Json = field(repr=False)
    live: Json = field(repr=False)
    server_side: bool = False
    was_client_side: bool = False  # This tells how the old manifest was applied.
    replaces: bool = False  # Under its own --force, Helm merges nothing.
    spared: tuple[Path, ...] = ()  # The new manifest drops these fields, but leaves them to a controller.

    @property
    def kind(self) -> Kind:
        return kind_of(self.after["apiVersion"], self.after["kind"])

    @property
    def is_strategic(self) -> bool:
        return not self.server_side and has_strategic_patch(self.kind)

    @property
    def ignores_live(self) -> bool:
        """Tell whether Helm sends only the difference between the two manifests."""
        return not self.server_side and not self.is_strategic

    @cached_property
    def old(self) -> Tree:
        return trees.without(self.tree(_as_stored(self.kind, self.before or {})), self.spared)

    @cached_property
    def new(self) -> Tree:
        return self.tree(_as_stored(self.kind, self.after))

    @cached_property
    def current(self) -> Tree:
        return self.tree(self.live)

    @property
    def content(self) -> Tree:
        """Return the part of the live object that a manifest can set."""
        return self.tree(_content(self.live))

    @cached_property
    def wanted(self) -> Tree:
        """Return the live object with what the new manifest sets, and without what it drops."""
        tree: Tree = merged(self.old, self.new, self.current)
        return tree

    @cached_property
    def ambiguous_lists(self) -> list[Path]:
        """Return the lists in which a client-side Helm mixes up entries, such as port 53 for TCP and UDP."""
        if not self.is_strategic:
            return []
        lists = (each for tree in (self.old, self.new, self.current) for each in trees.keyed_lists(tree))
        paths = dict.fromkeys(path for path, entries in lists if entries.repeated_keys)
        return [path for path in paths if trees.value_at(self.new, path) and trees.value_at(self.current, path[:-1])]

    @property
    def is_unforeseeable(self) -> bool:
        """Tell whether chance decides which entries Helm compares, as it does in a long list with shared keys."""
        for path in self.ambiguous_lists:
            lists = [trees.value_at(tree, path) or {} for tree in (self.old, self.new, self.current, self.wanted)]
            old, new, current, wanted = map(trees.to_json, lists)
            if max(map(len, lists)) > _SORTED_IN_ORDER and (old != new or current != wanted):
                return True
        return False

    @cached_property
    def changes(self) -> list[Path]:
        """Return the places that need a write. The server leaves out most fields that are false or zero."""
        return self.ambiguous_lists + [
            path
            for path in trees.differences(self.current, self.wanted)
            if self.kind.is_custom or trees.value_at(self.current, path) or trees.value_at(self.wanted, path)
        ]

    @property
    def changes_nothing(self) -> bool:
        return not self.changes

    @property
    def new_labels(self) -> Json | None:
        """Return the labels that it sets to other values, if that is all that it does."""
        labels = {str(path[-1]): trees.value_at(self.wanted, path) for path in self.changes}
        are_labels = all(path[:-1] == ("metadata", "labels") for path in self.changes)
        return labels if labels and are_labels and None not in labels.values() else None

    def tree(self, body: Json) -> Tree:
        tree: Tree = trees.to_tree(body, self._keys)
        return tree

    def patch_to(self, tree: Tree) -> Json:
        """Return the JSON merge patch that turns the live object into this tree."""
        patch = trees.merge_patch(_content(self.live), _content(trees.to_json(tree)))
        return {**patch, "apiVersion": self.after["apiVersion"]}

    @cached_property
    def _keys(self) -> ListKeys:
        if self.kind.is_custom and self.server_side:
            return keys_in_use(self.live)
        return built_in_keys(self.kind)


def merged(old: Any, new: Any, live: Any) -> Any:
    if isinstance(new, Entries):
        return _merged_entries(_as(Entries, old), new, _as(Entries, live))
    if isinstance(new, dict):
        return _merged_map(_as(dict, old), new, _as(dict, live))
    if isinstance(new, list) and old in (None, new) and trees.covers(live, new):
        return live  # It has its defaults filled in.
    return new


def _merged_map(old: Tree, new: Tree, live: Tree) -> Tree:
    result = dict(live)
    for name, was in old.items():
        if was is None or name in new or name not in live:
            continue
        if isinstance(was, Entries) or (isinstance(was, dict) and name in _SHARED_MAPS):
            result[name] = merged(was, type(was)(), live[name])
        else:
            del result[name]
    for name, value in new.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = merged(old.get(name), value, live.get(name))
    return result


def _merged_entries(old: Entries, new: Entries, live: Entries) -> Entries:
    """Merge a keyed list in the manifest's order. What someone else added, such as a sidecar, keeps its place."""
    ours = {entry.key for entry in (*old, *new)}
    order = list(new)
    for place, entry in enumerate(live):
        if entry.key not in ours:
            order.insert(place, entry)
    repeated = old.repeated_keys | new.repeated_keys
    result = Entries()
    for entry in order:
        was = old.get(entry)
        if entry.helm_key in repeated:  # Helm may have mixed the fields of the entries that share this key.
            twins = (each for other, each in (*old.items(), *new.items()) if other.helm_key == entry.helm_key)
            was = {name: value for twin in twins for name, value in twin.items()}
        result[entry] = merged(was, new[entry], live.get(entry)) if entry in new else live[entry]
    return result


def _as(sort: type, value: Any) -> Any:
    return value if isinstance(value, sort) else sort()


def _content(body: Json) -> Json:
    """Leave out the status, and the metadata that is the server's or a controller's, such as finalizers."""
    metadata = _as(dict, body.get("metadata"))
    content = {name: value for name, value in body.items() if name not in ("apiVersion", "kind", "status")}
    return {**content, "metadata": {name: metadata[name] for name in ("labels", "annotations") if metadata.get(name)}}


def _as_stored(kind: Kind, manifest: Json) -> Json:
    """Spell a manifest as the server stores it, where the server knows one thing by two names."""
    body = _content(manifest)
    if kind == objects.SECRET:
        plain = _as(dict, body.pop("stringData", None))
        encoded = {name: base64.b64encode(str(text or "").encode()).decode() for name, text in plain.items()}
        body["data"] = {**_as(dict, body.get("data")), **encoded}
    if pod := pod_spec_path(kind):
        spellings = [(*pod, "serviceAccountName"), (*pod, "serviceAccount")]
        if account := trees.value_at(body, spellings[0]) or trees.value_at(body, spellings[1]):
            for path in spellings:
                body = trees.with_value(body, path, account)
    return body
