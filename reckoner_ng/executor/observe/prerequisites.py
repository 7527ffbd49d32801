"""Find, before Helm runs, why a release's pods will not start: Pod Security forbids them, or they lack something."""

from collections.abc import Collection, Iterator, Sequence

from reckoner_ng.executor.observe.workloads import find_lacks, try_pod
from reckoner_ng.kube import namespaces
from reckoner_ng.kube.cluster import ClusterReader
from reckoner_ng.model import objects, uses
from reckoner_ng.model.course import NamespaceSettings
from reckoner_ng.model.objects import Document, ObjectRef, dig
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import listing, sentence
from reckoner_ng.readiness.needs import (
    RUN_PODS,
    Requirement,
    foreseen_violations,
    may_make,
    needs_of,
    pod_of,
    starts_pods,
    wants_special_nodes,
)
from reckoner_ng.readiness.obstacles import POD_SECURITY, POD_SECURITY_ADVICE
from reckoner_ng.readiness.overrides import is_skipped
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Observation

_ENFORCE = "pod-security.kubernetes.io/enforce"
# The release may bring what these name, and admission looks for that before it looks at security.
_NAMES_OF_OTHERS = ("serviceAccountName", "serviceAccount", "priorityClassName")
_COUNTS_OF_NEW_PODS = ("updatedReplicas", "updatedNumberScheduled", "fullyLabeledReplicas", "active", "succeeded")


def forbidden_pods(
    cluster: ClusterReader, seen: Observation, settings: NamespaceSettings
) -> tuple[list[Finding], dict[ObjectRef, str]]:
    """Return a finding for each workload that is bound to fail by Pod Security, and a warning for each that may.

    `settings` are those of the release's namespace, which the run applies first.
    """
    workloads = [each for each in _starting(seen) if each.ref.kind != objects.POD]  # A bare pod has its own dry run.
    findings, warnings = [], {}
    for namespace in dict.fromkeys(each.ref.namespace for each in workloads):
        level, next_level = _levels(cluster, seen, namespace, settings)
        for document in (each for each in workloads if each.ref.namespace == namespace):
            ref = document.ref
            if level != next_level:
                if broken := foreseen_violations(next_level or "", uses.pod_spec(ref.kind, document.body)):
                    warnings[ref] = (
                        f'{ref} will not be able to create its pods: they violate PodSecurity "{next_level}" '
                        f"({listing(broken)}). {POD_SECURITY_ADVICE}"
                    )
            elif level not in ("", "privileged") and (refusal := _refusal(cluster, document)):
                message = f"{ref} cannot create its pods: {refusal}"
                if _is_bound_to_fail(seen, document):
                    findings.append(Finding(Code.NOT_READY, message, ref, advice=POD_SECURITY_ADVICE))
                else:
                    warnings[ref] = f"{sentence(message)} {POD_SECURITY_ADVICE}"
    return findings, warnings


def missing_needs(
    cluster: ClusterReader,
    seen: Observation,
    coming: Sequence[Document],
    going: Collection[ObjectRef],
    commands: Sequence[str],
) -> list[str]:
    """Return a warning for each thing that a pod needs, and that neither exists nor comes.

    The run brings `coming`, removes `going`, and runs the hook `commands`.
    """
    claims = [each for each in seen.wanted.objects if each.ref.kind == objects.CLAIM and each.ref not in seen.live]
    kept = [each for each in seen.wanted.objects if each.ref.kind in objects.WORKLOADS and starts_pods(each.body)]
    users: dict[Requirement, ObjectRef] = {}
    for document in (*_starting(seen), *kept, *claims):
        users = dict.fromkeys(needs_of(document.ref, document.body), document.ref) | users
    wanted = {need.ref for need in users}
    brought = {each.ref: each for each in coming if each.ref in wanted}
    lacks = find_lacks(cluster, [need for need in users if need.ref not in brought and need.ref not in going])
    lacks |= {need: need.lack_in(None) for need in users if need.ref in going and need.ref not in brought}
    lacks |= {need: need.lack_in(brought[need.ref].body) for need in users if need.ref in brought}
    return list(
        dict.fromkeys(
            f"{users.get(need, 'A claim that it mounts')} needs {lack}, and nothing in this run is known to make that."
            for need, lack in lacks.items()
            if lack
            if not any(need.ref.name in each for each in commands)
            if not any(may_make(each, need.ref) for each in coming)
        )
    )


def _starting(seen: Observation) -> Iterator[Document]:
    """Yield the workloads and hooks that will ask for new pods."""
    hooks = (hook.document for hook in seen.due_hooks)
    for document in (*seen.wanted.objects, *hooks):
        if document.ref.kind in RUN_PODS and starts_pods(document.body) and not _has_its_pods(seen, document):
            yield document


def _has_its_pods(seen: Observation, document: Document) -> bool:
    ref, template = document.ref, dig(document.body, "spec", "template")
    before, live = seen.base_objects.get(ref), seen.live.get(ref)
    has_made_any = any(dig(live, "status", each) for each in _COUNTS_OF_NEW_PODS)
    return bool(before and has_made_any and template == dig(before.body, "spec", "template"))


def _levels(
    cluster: ClusterReader, seen: Observation, name: str, settings: NamespaceSettings
) -> tuple[str | None, str | None]:
    """Return the standard that a namespace enforces now, and the one that it will. None means that it is unknown."""
    ref = ObjectRef(objects.NAMESPACE, "", name)
    labels = seen.namespace_labels[name] if name in seen.namespace_labels else namespaces.labels_of(cluster, name)
    level = next_level = None if labels is None else labels.get(_ENFORCE, "")
    if name == seen.release.id.namespace and (settings.overwrite or level == ""):
        next_level = settings.labels.get(_ENFORCE, level)
    if document := seen.wanted_objects.get(ref):
        next_level = dig(document.body, "metadata", "labels", _ENFORCE, default=next_level)
    return level, next_level


def _refusal(cluster: ClusterReader, document: Document) -> str:
    pod = pod_of(document.ref, document.body)
    pod["spec"] = {key: value for key, value in pod["spec"].items() if key not in _NAMES_OF_OTHERS}
    _, found, details = try_pod(cluster, pod).rejected.partition(POD_SECURITY)
    return found and f"each {found}{details}"


def _is_bound_to_fail(seen: Observation, document: Document) -> bool:
    """Tell whether a refusal is certain: a hook may relabel, a DaemonSet may fit no node, and old pods may stay."""
    ref, body = document.ref, document.body
    is_picky = ref.kind == objects.DAEMON_SET and wants_special_nodes(uses.pod_spec(ref.kind, body))
    strategy = dig(body, "spec", "updateStrategy")
    keeps_pods = dig(strategy, "type") == "OnDelete" or dig(strategy, "rollingUpdate", "partition")
    may_relabel = any(
        hook.document.ref.kind == objects.NAMESPACE or _ENFORCE in hook.document.text for hook in seen.wanted.hooks
    )
    is_awaited = ref not in seen.wanted_objects or (seen.release.wait and not is_skipped(seen.release, ref))
    return is_awaited and not (is_picky or may_relabel or (keeps_pods and ref in seen.live))
