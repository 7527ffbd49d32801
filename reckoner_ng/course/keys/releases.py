"""Read one release, with the course's defaults and the command line's flags applied."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reckoner_ng.course.keys import settings
from reckoner_ng.course.keys.dependencies import UnlinkedRelease
from reckoner_ng.course.keys.helm_args import HelmWords, given_helm_args, read_helm_args
from reckoner_ng.course.keys.lifecycle import hook_folders, read_gate, read_hooks, read_namespace_settings
from reckoner_ng.course.keys.patches import read_patches
from reckoner_ng.course.keys.precedence import HelmArgs, read_values
from reckoner_ng.course.keys.sources import SourceReader, read_manifests
from reckoner_ng.course.keys.values import read_data
from reckoner_ng.course.tree.nodes import EMPTY, NOWHERE, Map, Scalar, merge
from reckoner_ng.course.variables import RELEASE_NAME, RELEASE_NAMESPACE, Text, VariableScope
from reckoner_ng.model import names
from reckoner_ng.model.course import CrdPolicy, Hooks, Included, LocalSource, Overrides, Release, ReleaseId, Values
from reckoner_ng.model.errors import Problem

_CURRENT_CONTEXT = Text("", Scalar(NOWHERE, ""))


@dataclass(frozen=True, slots=True)
class Defaults:
    """What the releases of one file share."""

    course: Map  # The file's top level, over what it inherits.
    folder: Path
    v1: bool
    overrides: Overrides
    repositories: dict[str, Map | Scalar]
    above: "Defaults | None" = None  # These belong to the file that includes this one.
    included: Included | None = None

    def helm_args(self, scope: VariableScope, folder: Path | None = None) -> HelmWords:
        """Return the words of the files above and then its own, for a Helm in `folder`. The context is its own."""
        folder = folder or self.folder
        if self.overrides.helm_args is not None:
            return given_helm_args(self.overrides.helm_args, scope, folder)
        own = read_helm_args(self.course, scope, folder)
        return own._replace(words=self.above.helm_args(scope, folder).words + own.words) if self.above else own

    @property
    def has_chosen_helm_args(self) -> bool:
        """Tell whether the command line or an environment gave the shared `helm_args`."""
        environments, node = self.course.map("environments"), self.course.entries.get("helm_args")
        of_environments = (environments.map(name).entries.get("helm_args") for name in environments.entries)
        if self.overrides.helm_args is not None or (node is not None and node in of_environments):
            return True
        return self.above is not None and self.above.has_chosen_helm_args

    def context(self, helm_args: HelmWords, scope: VariableScope) -> Text:
        flag = self.overrides.context
        if flag is not None:
            return Text(flag, Scalar(NOWHERE, flag))
        if own := _context(self.course, helm_args, scope):
            return own
        return self.above.context(self.above.helm_args(scope), scope) if self.above else _CURRENT_CONTEXT


def read_release(node: Map, defaults: Defaults, scope: VariableScope) -> UnlinkedRelease:
    """Read a release.

    `scope` is the release's own: what it inherits is read again, to learn which variables that needs.
    """
    course = defaults.course
    flags = defaults.overrides
    name, namespace, scope = _identity(node, course, scope)
    shared_args = defaults.helm_args(scope)
    own_args = read_helm_args(node, scope, defaults.folder)
    helm_args = HelmArgs(shared_args, own_args, bool(shared_args.words) and defaults.has_chosen_helm_args)

    without_context = ReleaseId("", namespace.value, name.value)
    is_moved = flags.context is not None and names.is_named_in_any_context(without_context, flags.named)
    own_context = None if is_moved else _context(node, own_args, scope)
    context = own_context or defaults.context(shared_args, scope)
    release_id = ReleaseId(context.value, namespace.value, name.value)

    dependencies = [scope.needed(entry) for entry in node.scalars("depends_on")]
    manifests = read_manifests(node, scope)
    source = manifests or SourceReader(node, name, scope, defaults.repositories).read(course)
    values, words = read_values(node, namespace.value, course, scope, helm_args, v1=defaults.v1)
    fields = {
        "id": release_id,
        "source": source,
        "location": name.node.location,
        "values": values,
        "depends_on": (),  # `link` fills this in, once every release is known.
        "ready_when": tuple(read_gate(gate, namespace.value, scope) for gate in node.maps("ready_when")),
        "hooks": read_hooks(node, scope),
        "hook_folders": hook_folders(node, scope) if defaults.included else {},
        "included": _with_own_vars(node, defaults, scope),
        "helm_args": words,
        "patches": read_patches(node, scope),
        "plugin": _plugin(node, scope),
        "namespace_settings": read_namespace_settings(node, course, scope),
        "argocd": _argocd(node, course, scope),
    }
    is_named = names.is_named(release_id, flags.named)
    all_fields = settings.read_release(fields, node, course, flags, scope, is_named=is_named)
    if manifests:
        all_fields.setdefault("crds", CrdPolicy.UPGRADE)  # Whoever edits the file of a CRD means it to be applied.
    return UnlinkedRelease(
        release=Release(**all_fields, unset_variables=scope.unset_variables),
        name_node=name.node,
        typed_id=ReleaseId(context.node.text, namespace.node.text, name.node.text),
        is_id_known=name.known and namespace.known and context.known,
        depends_on=tuple(word for word in dependencies if word.value),
    )


def read_defaults(defaults: Defaults, scope: VariableScope) -> Release:
    """Return a release that sets nothing of its own. It has no name and no chart."""
    course = defaults.course
    fields = {
        "id": ReleaseId("", scope.known("namespace", course), ""),
        "source": LocalSource(Path()),
        "location": NOWHERE,
        "values": Values(),
        "depends_on": (),
        "ready_when": (),
        "patches": (),
        "hooks": Hooks(),
        "helm_args": defaults.helm_args(scope).words,
    }
    return Release(**settings.read_release(fields, EMPTY, course, defaults.overrides, scope, is_named=False))


def only_reckoner_accepts(name: str) -> bool:
    """Tell whether Helm refuses a name that Reckoner loads. The rest of such a course can still be deployed."""
    return bool(re.fullmatch(r"\w[\w-]{0,62}", name, re.ASCII) and re.search("[A-Z_]", name))


def _identity(node: Map, course: Map, outer: VariableScope) -> tuple[Text, Text, VariableScope]:
    """Read the name, then the namespace, and return the scope for all else. Each sees the release's `vars`."""
    declared = node.map("vars")

    def with_vars(scope: VariableScope, *, are_needed: bool = True) -> VariableScope:
        return scope.with_vars(declared, ()) if declared.entries and are_needed else scope.fork()

    first = with_vars(outer, are_needed="$" in node.typed("name"))
    name = _name(node, first)
    named = outer.with_built_in(RELEASE_NAME, name, first.unset_variables)
    second = with_vars(named, are_needed="$" in node.typed("namespace") + course.typed("namespace"))
    namespace = _namespace(node, name, course, second)
    scope = with_vars(named.with_built_in(RELEASE_NAMESPACE, namespace, second.unset_variables))
    scope.unset += [*first.unset, *second.unset]
    return name, namespace, scope


def _with_own_vars(node: Map, defaults: Defaults, scope: VariableScope) -> Included | None:
    """Add the release's `vars` to what its programs get. One that lacks a value still hides another of its name."""
    names = node.map("vars").entries
    if not names:
        return defaults.included
    file = defaults.included or Included(defaults.folder)
    own = {name: "" if name in scope.incomplete else scope.variables[name] for name in names}
    return replace(file, variables={**file.variables, **own}, incomplete_variables=scope.incomplete)


def _name(node: Map, scope: VariableScope) -> Text:
    name = scope.setting("name", node)
    if name is None:
        return Text("", node.scalar("name") or Scalar(node.location, ""), known=False)
    if name.known and only_reckoner_accepts(name.value):
        message = f'Helm refuses the release name {name.shown}. Use only lower-case letters, digits, "-" and ".".'
        scope.problems.warn(name.node, message)
        scope.unset.append(Problem(name.node.location, message))
    return name


def _namespace(node: Map, name: Text, course: Map, scope: VariableScope) -> Text:
    if namespace := scope.setting("namespace", node, course):
        return namespace
    if name.node.text:
        message = f'release {name.shown} has no namespace. Set "namespace" in it, or at the top of the course.'
        scope.problems.error(name.node, message)
    return Text("", Scalar(NOWHERE, ""), known=False)


def _context(place: Map, helm_args: HelmWords, scope: VariableScope) -> Text | None:
    context = scope.setting("context", place)
    flag = helm_args.context
    if context and flag and context.known and flag.known and context.value != flag.value:
        message = '"context" and --kube-context in the arguments for Helm name different clusters. Remove one.'
        scope.problems.error(context.node, message)
    return context or flag


def _plugin(node: Map, scope: VariableScope) -> tuple[str, ...]:
    words = []
    for text in map(scope.text, node.scalars("plugin")):
        words += text.value.split()
        if text.known and any(word.startswith("-") for word in text.value.split()):
            message = f'the plugin {text.shown} holds a flag. Name only the plugin, and put flags in "helm_args".'
            scope.problems.error(text.node, message)
    return tuple(words)


def _argocd(node: Map, course: Map, scope: VariableScope) -> dict[str, Any] | None:
    gitops = merge(course.map("gitops"), node.map("gitops"))
    if "argocd" not in gitops.entries:
        return None
    application: dict[str, Any] = read_data(gitops.map("argocd"), scope)
    return application
