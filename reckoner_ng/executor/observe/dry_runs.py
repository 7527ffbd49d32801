"""This module tries a release's objects in dry runs against the API server."""

from collections.abc import Callable
from dataclasses import replace

from reckoner_ng.kube.cluster import ClusterReader
from reckoner_ng.kube.errors import ApiError
from reckoner_ng.model import objects
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import Document, Json, ObjectRef, by_ref, dig, is_terminating, other_owner
from reckoner_ng.planner.footprints import NO_EARLIER_CHANGES, EarlierChanges, changed_crds, kinds_defined
from reckoner_ng.remediation import patches
from reckoner_ng.remediation.messages import is_by_admission, read_refusal
from reckoner_ng.remediation.observation import Method, Observation, Trial
from reckoner_ng.remediation.teardown import plan_teardown

_NAMED_BY_RULE = (objects.CRD, objects.API_SERVICE)  # these cannot be tried under another name

_ADMISSION_RULES = ("LimitRange", "ResourceQuota", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


def with_dry_runs(
    cluster: ClusterReader, seen: Observation, earlier: EarlierChanges = NO_EARLIER_CHANGES
) -> Observation:
    documents = dict(seen.wanted_objects)
    if seen.method is Method.REINSTALL:  # a hook that is refused would leave the release uninstalled
        hooks = (hook.document for hook in seen.wanted.hooks_for(*seen.method.hook_events))
        documents |= by_ref(each for each in hooks if seen.catalog.serves(each.api_version, each.ref.kind.name))
    documents = {ref: each for ref, each in documents.items() if ref.name and ref.kind.name and each.api_version}
    answers = cluster.each(_Trials(cluster, seen, earlier).of, documents.values())
    return replace(seen, trials=dict(zip(documents, answers, strict=True)))


class _Trials:
    def __init__(self, cluster: ClusterReader, seen: Observation, earlier: EarlierChanges) -> None:
        self._cluster = cluster
        self._seen = seen
        self._earlier = earlier
        self._purged = by_ref(plan_teardown(seen, purge=True).deleted) if seen.method is Method.REINSTALL else {}
        self._own_kinds = kinds_defined(changed_crds(seen), (ref.kind for ref in seen.wanted_objects))
        unknown = [ref.kind for ref in seen.wanted_objects if seen.catalog.find(ref.kind) is None]
        self._bundled_kinds = kinds_defined(seen.bundled_crds, unknown)
        rules = (each for each in seen.wanted.objects if each.ref.kind.name in _ADMISSION_RULES)
        self._new_rule = next((each.ref for each in rules if each not in seen.base_objects.values()), None)

    def of(self, document: Document) -> Trial:
        ref, catalog = document.ref, self._seen.catalog
        definer = self._earlier.kinds.get(ref.kind) or ("the chart" if ref.kind in self._bundled_kinds else "")
        if not catalog.serves(document.api_version, ref.kind.name):
            if document.api_version in catalog.unavailable:
                return Trial(deferred=f"the server of {document.api_version} does not answer")
            return Trial(deferred=f"its CRD comes from {definer}") if definer else Trial(unserved=True)
        trial = self._try(document)
        if trial.is_refusal and (definer or ref.kind in self._own_kinds):
            return Trial(deferred="its CRD changes first")
        if self._new_rule and is_by_admission(trial.rejected):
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
        earlier = patches.as_helm_sends(before, self._seen.release.id) if before else None
        if (ref in self._purged or ref not in self._seen.wanted_objects) and ref.kind not in _NAMED_BY_RULE:
            proof = self._create_beside(ref, body, live)
            # A rule of uniqueness, as on an Ingress's host, refuses the twin but not the object itself.
            return Trial() if proof.rejected and not self._update(ref, body, live, earlier).is_refusal else proof
        trial = self._update(ref, body, live, earlier)
        if trial.immutable and ref.kind not in (*_NAMED_BY_RULE, *objects.DATA_HOLDERS):
            proof = self._create_beside(ref, body, live)
            return proof if proof.rejected else trial
        return trial

    def _create(self, ref: ObjectRef, body: Json) -> Trial:
        if self._seen.wanted.server_side:
            trial = _answer(lambda: self._cluster.dry_apply(ref, body, force=True))
        else:
            trial = _answer(lambda: self._cluster.dry_create(ref, body))
        if f'namespaces "{ref.namespace}" not found' not in trial.deferred:
            return trial
        namespace = ObjectRef(objects.NAMESPACE, "", ref.namespace)
        if ref.namespace in self._earlier.namespaces or namespace in self._seen.wanted_objects:
            return Trial(deferred=f"the run creates {namespace}")
        return Trial(rejected=f"{namespace} does not exist")

    def _create_beside(self, ref: ObjectRef, body: Json, live: Json) -> Trial:
        """The proof before something is deleted. No answer is no proof."""
        other = patches.under_another_name(body, live)
        trial = self._create(ref._replace(name=other["metadata"]["name"]), other)
        if "exceeded quota" in trial.rejected:  # only because the old one still counts
            return Trial()
        if trial.deferred.startswith("the API server"):
            raise TransientError(f"{ref} cannot be shown to be valid: {trial.deferred}")
        return Trial(rejected=trial.immutable) if trial.immutable else trial

    def _update(self, ref: ObjectRef, body: Json, live: Json, before: Json | None) -> Trial:
        if not ref.kind.is_custom:
            patch = patches.client_side_patch(before, body, live)
        elif before and not self._seen.wanted.server_side:
            patch = patches.difference_patch(before, body)
        else:
            patch = patches.completing_patch(before, body)
        is_in_place = patches.changes_nothing(patch, live)
        if not self._seen.wanted.server_side:
            return Trial() if is_in_place else _answer(lambda: self._cluster.dry_patch(ref, patch))
        managers = dig(live, "metadata", "managedFields", default=[])
        if is_in_place and all(each["manager"] == "helm" or each.get("subresource") == "status" for each in managers):
            return Trial()
        trial = _answer(lambda: self._cluster.dry_apply(ref, body, force=self._seen.takes_fields))
        if trial.conflicts:  # they hide whatever else is wrong
            forced = _answer(lambda: self._cluster.dry_apply(ref, body, force=True))
            return replace(forced, conflicts=trial.conflicts)
        return trial


def _answer(request: Callable[[], Json]) -> Trial:
    try:
        request()
    except ApiError as error:
        return read_refusal(error.status, error.message, error.causes)
    except TransientError as error:
        return Trial(deferred=f"the API server could not check it ({error})")
    return Trial()
