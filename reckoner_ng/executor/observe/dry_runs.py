"""Try a release's objects in dry runs against the API server."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.observe import merges
from reckoner_ng.kube import namespaces
from reckoner_ng.kube.cluster import ClusterReader
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model import objects
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.events import Notice
from reckoner_ng.model.objects import API_SERVICE, Document, Json, ObjectRef, by_ref, is_terminating, other_owner
from reckoner_ng.model.records import Content, Rendering
from reckoner_ng.planner.footprints import NO_EARLIER_CHANGES, EarlierChanges, changed_crds, kinds_defined
from reckoner_ng.remediation import patches
from reckoner_ng.remediation.crds.rules import dropped_fields
from reckoner_ng.remediation.data.teardown import plan_teardown
from reckoner_ng.remediation.faults.recreation import is_never_recreated
from reckoner_ng.remediation.merging.update import Update
from reckoner_ng.remediation.observation import Method, Observation, Trial

_NAMED_BY_RULE = (objects.CRD, objects.API_SERVICE)  # These cannot be tried under another name.

_POD_SECURITY_WARNING = "would violate PodSecurity"
_ADMISSION_RULES = ("LimitRange", "ResourceQuota", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


def with_dry_runs(
    cluster: ClusterReader,
    seen: Observation,
    earlier: EarlierChanges = NO_EARLIER_CHANGES,
    *,
    after_failed_update: bool = False,
    before_crds: Observation | None = None,
) -> Observation:
    """Add the API server's answer for each wanted object.

    What has passed `before_crds` were written is not tried again, unless it is of a custom kind or has changed.
    """
    documents = dict(seen.wanted_objects)
    if seen.method is Method.REINSTALL:  # A hook that is refused would leave the release uninstalled.
        hooks = (hook.document for hook in seen.due_hooks)
        documents |= by_ref(each for each in hooks if seen.catalog.serves(each.api_version, each.ref.kind.name))
    documents = {ref: each for ref, each in documents.items() if ref.name and ref.kind.name and each.api_version}
    trials = _Trials(cluster, seen, earlier, after_failed_update)
    # Pod Security is judged next, and asking for its labels now saves a round trip.
    places = list(dict.fromkeys(ref.namespace for ref in documents if ref.kind in objects.POD_RUNNERS))
    known = _still_passing(before_crds, seen) if before_crds else {}
    documents = {ref: each for ref, each in documents.items() if ref not in known}
    requests: list[Callable[[], Any]] = [partial(trials.of, each) for each in documents.values()]
    requests += (partial(namespaces.labels_of, cluster, each) for each in places)
    answers = cluster.each(lambda request: request(), requests)
    labels = dict(zip(places, answers[len(documents) :], strict=True))
    return replace(seen, trials=known | dict(zip(documents, answers, strict=False)), namespace_labels=labels)


def _still_passing(before: Observation, now: Observation) -> dict[ObjectRef, Trial]:
    def state(seen: Observation, ref: ObjectRef) -> object:
        return seen.method, seen.history.next_revision, seen.wanted_objects.get(ref), seen.live.get(ref)

    passed = (ref for ref, trial in before.trials.items() if trial.result and not (trial.conflicts or trial.loss))
    return {
        ref: before.trials[ref]
        for ref in passed
        if ref in now.wanted_objects and not ref.kind.is_custom and state(before, ref) == state(now, ref)
    }


class _Trials:
    def __init__(
        self, cluster: ClusterReader, seen: Observation, earlier: EarlierChanges, after_failed_update: bool
    ) -> None:
        self._cluster = cluster
        self._seen = seen
        self._earlier = earlier
        self._after_failed_update = after_failed_update
        self._purged = by_ref(plan_teardown(seen, purge=True).deleted) if seen.method is Method.REINSTALL else {}
        self._own_kinds = kinds_defined(changed_crds(seen), (ref.kind for ref in seen.wanted_objects))
        self._bundled_kinds = kinds_defined(seen.bundled_crds, (ref.kind for ref in seen.wanted_objects))
        rules = (each for each in seen.wanted.objects if each.ref.kind.name in _ADMISSION_RULES)
        self._trying: dict[str, threading.Lock] = {}
        self._passed: set[str] = set()
        self._new_rule = next((each.ref for each in rules if each not in seen.base_objects.values()), None)

    def of(self, document: Document) -> Trial:
        ref, catalog = document.ref, self._seen.catalog
        definer = self._earlier.kinds.get(ref.kind) or ("the chart" if ref.kind in self._bundled_kinds else "")
        if not catalog.serves(document.api_version, ref.kind.name):
            if document.api_version in catalog.unavailable:
                return Trial(deferred=f"the server of {document.api_version} does not answer")
            return Trial(deferred=f"its CRD comes from {definer}") if definer else Trial(unserved=True)
        trial = self._try(document)
        if definer or ref.kind in self._own_kinds:  # The CRD that is there may lack a field that the new one has.
            trial = replace(trial, warnings=())
        if trial.is_refusal and (definer or ref.kind in self._own_kinds):
            return Trial(deferred="its CRD changes first")
        if self._new_rule and trial.is_by_admission:
            return Trial(deferred=f"{self._new_rule} changes first")
        return trial

    def _try(self, document: Document) -> Trial:
        ref, live = document.ref, self._seen.live.get(document.ref)
        before = self._seen.base_objects.get(ref)
        if live and (other_owner(live, self._seen.release.id) or is_terminating(live)):
            return Trial()
        if live and before and ref.kind == objects.CRD and before.text == document.text:
            return Trial()
        body = patches.as_helm_sends(document, self._seen.release.id)
        if live is None:
            return self._create(ref, body)
        if ref.kind == objects.CRD and self._seen.wanted.server_side:  # Its old manifest is large, and plays no part.
            return self._update(ref, Update(None, body, live, server_side=True, replaces=self._seen.replaces_objects))
        update = patches.update_of(self._seen, document)
        if (ref in self._purged or ref not in self._seen.wanted_objects) and ref.kind not in _NAMED_BY_RULE:
            proof = self._prove(ref, update)
            # A rule of uniqueness, as on an Ingress's host, refuses the twin but not the object itself.
            return Trial() if proof.rejected and not self._update(ref, update).is_refusal else proof
        trial = self._update_unless_alike(ref, update)
        if trial.is_refusal:
            return trial if ref.kind in _NAMED_BY_RULE else self._explained(ref, update, trial)
        if self._after_failed_update and update.is_unforeseeable:
            return merges.with_way_out(self._cluster, ref, update, trial, is_rollback=False)
        return merges.with_loss(self._cluster, ref, patches.update_to_check(self._seen, document, update), trial)

    def _explained(self, ref: ObjectRef, update: Update, refused: Trial) -> Trial:
        """Find the way out of a refused update. Only an object that is valid alone can be merged or recreated."""
        if refused.immutable and not is_never_recreated(self._seen, ref):
            proof = self._prove(ref, update)
            if proof.rejected:
                return proof
        else:
            proof = self._create_twin(ref, update)
            if proof.rejected and not proof.is_by_admission:  # Admission may refuse the twin only for being one.
                return refused
        is_rollback = self._seen.method is Method.ROLLBACK
        return merges.with_way_out(self._cluster, ref, update, refused, is_rollback=is_rollback)

    def _create(self, ref: ObjectRef, body: Json) -> Trial:
        if self._seen.wanted.server_side:
            trial = merges.answer_to(lambda: self._cluster.dry_apply(ref, body, force=True))
        else:
            trial = merges.answer_to(lambda: self._cluster.dry_create(ref, body))
        if not trial.lacks_namespace:
            return trial
        namespace = ObjectRef(objects.NAMESPACE, "", ref.namespace)
        if ref.namespace in self._earlier.namespaces or namespace in self._seen.wanted_objects:
            return Trial(deferred=f"the run creates {namespace}", warnings=trial.warnings)
        return Trial(rejected=f"{namespace} does not exist")

    def _create_twin(self, ref: ObjectRef, update: Update) -> Trial:
        twin = patches.under_another_name(update.after, update.live)
        trial = self._create(ref._replace(name=twin["metadata"]["name"]), twin)
        if trial.is_over_quota:  # That is only because the old one still counts.
            return Trial()
        return Trial(rejected=trial.immutable) if trial.immutable else trial

    def _prove(self, ref: ObjectRef, update: Update) -> Trial:
        """Show that the object is valid, before the old one is deleted. No answer is no proof."""
        trial = self._create_twin(ref, update)
        if trial.is_unanswered:
            raise TransientError(f"{ref} cannot be shown to be valid: {trial.deferred}")
        return trial

    def _update_unless_alike(self, ref: ObjectRef, update: Update) -> Trial:
        """Let one object stand for all of its kind and namespace that only get the same new labels, if it passes."""
        is_plain = ref.kind not in objects.POD_RUNNERS and ref not in self._seen.arriving
        labels = update.new_labels if is_plain and not self._after_failed_update else None
        if labels is None or not merges.is_comparable(ref, update):
            return self._update(ref, update)
        likeness = repr((ref.kind, ref.namespace, sorted(labels.items())))
        with self._trying.setdefault(likeness, threading.Lock()):
            if likeness in self._passed:
                metadata = update.live["metadata"]
                return Trial(result={**update.live, "metadata": {**metadata, "labels": metadata["labels"] | labels}})
            trial = self._update(ref, update)
            if trial.result and not (trial.conflicts or trial.warnings):
                self._passed.add(likeness)
            return trial

    def _update(self, ref: ObjectRef, update: Update) -> Trial:
        trial = merges.try_update(self._cluster, ref, update, takes_fields=self._seen.takes_fields)
        if ref not in self._seen.arriving:
            return trial
        # The owner will have been changed by then.
        return replace(trial, conflicts=tuple(each for each in trial.conflicts if "meta.helm.sh/" not in each.field))


def refuse_dropped_fields(cluster: ClusterReader, seen: Observation, content: Content) -> None:
    """Try the custom resources of a first install, which is not inspected. Server-side, Helm refuses by itself."""
    custom = tuple(each for each in content.objects if each.ref.kind.is_custom and each.ref.name)
    if custom and not content.server_side:
        tried = with_dry_runs(cluster, replace(seen, rendering=Rendering(replace(content, objects=custom))))
        if findings := list(dropped_fields(tried)):
            raise ReleaseError(*findings)


def api_notices(cluster: ClusterReader, seen: Observation) -> list[Notice]:
    """Return what the server says of the APIs that a release uses."""
    return [
        Notice(text, (seen.name_of(each.ref),))
        for each in seen.wanted.documents
        for text in cluster.api_warnings(each.ref, each.api_version)
    ]


def server_notices(cluster: ClusterReader, seen: Observation, explained: Collection[ObjectRef] = ()) -> list[Notice]:
    """Return the warnings of the dry runs too. What Pod Security has against the `explained` is said elsewhere."""
    outdated = {each.kind for each in seen.crds if each.differs}  # That is a fault or a warning of its own.
    warnings = [
        (ref, text) for ref, trial in seen.trials.items() if ref.kind not in outdated for text in trial.warnings
    ]
    warnings += [(each.ref, text) for each in seen.crds for text in each.warnings]
    return api_notices(cluster, seen) + [
        Notice(text, (seen.name_of(ref),))
        for ref, text in warnings
        if not (ref in explained and text.startswith(_POD_SECURITY_WARNING))
    ]


def with_hook_warnings(cluster: ClusterReader, seen: Observation) -> Observation:
    """Add the warnings about the hooks that will run. A refusal tells nothing, as earlier hooks may prepare for one.

    The server warns before it finds that the last run's hook is still there.
    """
    hooks = (hook.document for hook in seen.due_hooks)
    due = by_ref(each for each in hooks if not each.ref.kind.is_custom and each.ref not in seen.trials)

    def trial_of(hook: Document) -> Trial:
        if not seen.catalog.serves(hook.api_version, hook.ref.kind.name):
            return Trial()
        return Trial(warnings=merges.answer_to(lambda: cluster.dry_create(hook.ref, hook.body)).warnings)

    return replace(seen, trials={**seen.trials, **dict(zip(due, cluster.each(trial_of, due.values()), strict=True))})


_OF_THE_SERVER_ITSELF = "kube-aggregator.kubernetes.io/automanaged"


def is_left_to_server(reader: Reader, documents: Sequence[Document]) -> bool:
    """Tell whether Helm's own validation of a manifest would check nothing.

    For each object, Helm parses the OpenAPI document of its group, only to learn that the server can validate fields.
    That takes two thirds of its time for a small chart. It does validate a `List` itself, and may do so for an API
    that another server provides.
    """
    if any(each.is_list_item or not (each.api_version and each.ref.kind.name) for each in documents):
        return False
    groups = {each.ref.kind.group for each in documents if each.ref.kind.is_custom}
    try:
        return not groups or groups.isdisjoint(_aggregated_groups(reader))
    except ForbiddenError:
        return False


def _aggregated_groups(reader: Reader) -> set[str]:
    """Return the groups that other servers provide. An APIService is named `version.group`."""
    services = (each["metadata"] for each in reader.lists.metadata(API_SERVICE, ""))
    return {each["name"].partition(".")[2] for each in services if _OF_THE_SERVER_ITSELF not in each.get("labels", {})}
