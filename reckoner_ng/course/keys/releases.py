"""One release, with the course's defaults and the command line's flags applied."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reckoner_ng.course.keys.dependencies import Draft
from reckoner_ng.course.keys.gates import read_gate
from reckoner_ng.course.keys.helm_args import HelmArgs, given_helm_args, read_helm_args
from reckoner_ng.course.keys.hooks import read_hooks
from reckoner_ng.course.keys.namespaces import read_namespace_settings
from reckoner_ng.course.keys.sources import SourceReader
from reckoner_ng.course.keys.values import read_assignments, read_data, read_files
from reckoner_ng.course.tree.nodes import Map, Scalar, merge
from reckoner_ng.course.variables import Scope, Text
from reckoner_ng.model.course import CrdPolicy, Overrides, Release, ReleaseId, Remediation, Values
from reckoner_ng.model.durations import parse_duration
from reckoner_ng.model.errors import Problem

_SWITCHES = ("wait", "fail_fast", "test", "preflight", "rollback")  # the top level can set these for all
_OWN_SWITCHES = ("allow_data_loss", "enabled")


@dataclass(frozen=True, slots=True)
class Defaults:
    """What the releases of one course share."""

    course: Map
    folder: Path
    v1: bool
    overrides: Overrides
    repositories: dict[str, Map | Scalar]

    def helm_args(self, scope: Scope) -> HelmArgs:
        if self.overrides.helm_args is not None:
            return given_helm_args(self.overrides.helm_args, scope)
        return read_helm_args(self.course, scope)

    def context(self, helm_args: HelmArgs, scope: Scope) -> Text | None:
        if self.overrides.context is not None:
            return Text(self.overrides.context, Scalar(0, 0, self.overrides.context))
        return _context(self.course, helm_args, scope)


def read_release(node: Map, defaults: Defaults, scope: Scope) -> Draft:
    """`scope` is the release's own: what it inherits is read again, to learn which variables that needs."""
    course = defaults.course
    place = node.scalar("name") or Scalar(node.line, node.column, "")
    name = scope.setting("name", node) or Text("", place, known=False)
    if name.known and is_only_reckoners(name.value):
        message = f'Helm refuses the release name {name.shown}. Use only lower-case letters, digits, "-" and ".".'
        scope.problems.warn(place, message)
        scope.unset.append(Problem(scope.problems.locate(place), message))
    namespace = _namespace(node, name, course, scope)
    is_named = not {name.value, f"{namespace.value}/{name.value}"}.isdisjoint(defaults.overrides.named)
    shared_args, own_args = defaults.helm_args(scope), read_helm_args(node, scope)
    own_context = None if is_named and defaults.overrides.context is not None else _context(node, own_args, scope)
    context = own_context or defaults.context(shared_args, scope) or Text("", Scalar(0, 0, ""))
    wanted = tuple(word for word in map(scope.needed, node.scalars("depends_on")) if word.value)
    release = Release(
        id=ReleaseId(context.value, namespace.value, name.value),
        source=SourceReader(node, name, scope, defaults.folder, defaults.repositories).read(course),
        location=scope.problems.locate(place),
        values=_values(node, defaults, scope),
        ready_when=tuple(read_gate(gate, namespace.value, scope) for gate in node.maps("ready_when")),
        hooks=read_hooks(node, scope, v1=defaults.v1),
        labels=scope.strings(node.map("labels")),
        helm_args=shared_args.words + own_args.words,
        plugin=_plugin(node, scope),
        namespace_settings=read_namespace_settings(node, course, scope),
        argocd=_argocd(node, course, scope),
        **_settings(node, defaults, is_named, scope),
        unset_variables=tuple(dict.fromkeys(scope.unset)),
    )
    typed = ReleaseId(context.node.text, namespace.node.text, name.node.text)
    return Draft(release, place, typed, name.known and namespace.known and context.known, wanted)


def is_only_reckoners(name: str) -> bool:
    """Reckoner loads a chart of such a name, so the other releases of its course can be deployed."""
    return bool(re.fullmatch(r"\w[\w-]{0,62}", name, re.ASCII) and re.search("[A-Z_]", name))


def read_timeout(scope: Scope, *places: Map) -> float | None:
    text = scope.setting("timeout", *places)
    seconds = parse_duration(text.value) if text and text.known else None
    if text and seconds == 0:
        scope.problems.error(text.node, '"timeout" cannot be zero. Give it time or, not to wait, set "wait: false".')
    return seconds


def _settings(node: Map, defaults: Defaults, is_named: bool, scope: Scope) -> dict[str, Any]:
    """Only those that are set somewhere: the model holds the defaults."""
    course, flags = defaults.course, defaults.overrides

    def places(flag: object) -> tuple[Map, ...]:
        return (node, course) if flag is None else () if is_named else (node,)

    remediation = scope.known("remediation", *places(flags.remediation))
    stale_after = scope.known("stale_after", *places(flags.stale_after))
    retries = scope.known("retries", node, course)
    crds = scope.known("crds", node, course)
    skipped = map(scope.text, node.scalars("skip_wait_for"))
    settings = {
        "crds": CrdPolicy(crds) if crds else None,
        "skip_wait_for": tuple(text.value for text in skipped if text.known and text.value),
        "remediation": Remediation(remediation) if remediation else flags.remediation,
        "timeout": read_timeout(scope, *places(flags.timeout)) or flags.timeout,
        "stale_after": parse_duration(stale_after) if stale_after else flags.stale_after,
        "retries": int(retries) if retries else None,
        **{name: scope.boolean(name, node, course) for name in _SWITCHES},
        **{name: scope.boolean(name, node) for name in _OWN_SWITCHES},
    }
    return {name: value for name, value in settings.items() if value is not None}


def _namespace(node: Map, name: Text, course: Map, scope: Scope) -> Text:
    if namespace := scope.setting("namespace", node, course):
        return namespace
    if name.node.text:
        message = f'release {name.shown} has no namespace. Set "namespace" in it, or at the top of the course.'
        scope.problems.error(name.node, message)
    return Text("", Scalar(0, 0, ""), known=False)


def _context(place: Map, helm_args: HelmArgs, scope: Scope) -> Text | None:
    context, flag = scope.setting("context", place), helm_args.context
    if context and flag and context.known and flag.known and context.value != flag.value:
        message = '"context" and --kube-context in the arguments for Helm name different clusters. Remove one.'
        scope.problems.error(context.node, message)
    return context or flag


def _values(node: Map, defaults: Defaults, scope: Scope) -> Values:
    precedence = scope.known("values_precedence", defaults.course)
    return Values(
        files=read_files(node, scope, defaults.folder),
        inline=read_data(node.map("values"), scope, v1=defaults.v1),
        files_win=precedence == "files" if precedence else not defaults.v1,
        precedence_is_explicit=bool(precedence),
        assignments=read_assignments(node, scope),
    )


def _plugin(node: Map, scope: Scope) -> tuple[str, ...]:
    words = []
    for text in map(scope.text, node.scalars("plugin")):
        words += text.value.split()
        if text.known and any(word.startswith("-") for word in text.value.split()):
            message = f'the plugin {text.shown} holds a flag. Name only the plugin, and put flags in "helm_args".'
            scope.problems.error(text.node, message)
    return tuple(words)


def _argocd(node: Map, course: Map, scope: Scope) -> dict[str, Any] | None:
    gitops = merge(course.map("gitops"), node.map("gitops"))
    return read_data(gitops.map("argocd"), scope, v1=False) if "argocd" in gitops.entries else None
