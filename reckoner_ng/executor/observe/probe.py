"""Read a release's objects, and all else that their verdicts depend on."""

import itertools
from collections.abc import Iterable

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.observe.workloads import find_lost_nodes, own_pods
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model import objects
from reckoner_ng.model.course import ReadyGate, Target
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json, Kind, ObjectRef, condition, dig, is_terminating, kind_of, other_owner
from reckoner_ng.model.wording import listing
from reckoner_ng.readiness.custom import may_owe_a_report
from reckoner_ng.readiness.needs import STORAGE_CLASS
from reckoner_ng.readiness.overrides import is_skipped, judge_gate
from reckoner_ng.readiness.pods import CRASHED, RESTARTING, RUNNING, has_restarted, is_ready, is_restarting
from reckoner_ng.readiness.remarks import hides_a_crash, remark_on
from reckoner_ng.readiness.rules import MISSING, called_services, has_rule, judge
from reckoner_ng.readiness.settling import Stability
from reckoner_ng.readiness.verdict import READY, State, Surroundings, Tracked, Verdict, waiting

_ENDPOINT_SLICE = Kind("discovery.k8s.io", "EndpointSlice")


class Probe:
    def __init__(
        self,
        reader: Reader,
        release: Target,
        tracked: Iterable[Tracked],
        *,
        leaves_later_services: bool = False,
        awaits_promises: bool = False,
    ) -> None:
        """Prepare to read the `tracked` objects.

        With `leaves_later_services`, a webhook passes whose Service is another release's to bring.
        With `awaits_promises`, a new custom resource does not pass before the report that its CRD promises.
        """
        self._leaves_later_services = leaves_later_services
        self._awaits_promises = awaits_promises
        self._pods: dict[ObjectRef, list[Json]] = {}
        self._cluster = reader.cluster
        self._lists = reader.lists
        self._release = release
        self.tracked = {each.ref: each for each in tracked}
        self.bodies: dict[ObjectRef, Json | None] = {}
        self.gates: dict[ObjectRef, list[ReadyGate]] = {}
        self._surroundings: dict[ObjectRef, Surroundings] = {}

    def read(
        self, only: Iterable[ObjectRef] | None = None, *, from_lists: bool = False, just_heard: ObjectRef | None = None
    ) -> None:
        """Read the objects and their pods. One that a watch has `just_heard` of is not fetched again."""
        self._resolve_gates()
        refs = [*self.tracked, *self.gates]
        if only is not None:
            wanted = set(only)
            refs = [ref for ref in refs if ref in wanted or ref not in self.bodies]
        self.bodies |= {ref: self._listed(ref) if from_lists else None for ref in refs if ref != just_heard}

        def complete(ref: ObjectRef) -> None:
            body = self.bodies[ref] = self.bodies[ref] or self._get(ref)
            self._surroundings[ref] = self._surroundings_of(ref, body or {})
            if ref.kind in objects.WORKLOADS and self._passes(ref):
                self._pods[ref] = self._lists.notable_pods(ref) if from_lists else self._read_pods(ref)

        is_listed = {ref: from_lists and self.bodies[ref] for ref in refs}
        for ref in filter(is_listed.get, is_listed):
            complete(ref)
        self._cluster.each(complete, itertools.filterfalse(is_listed.get, is_listed))

    def take(self, ref: ObjectRef, body: Json | None) -> bool:
        """Take an object from a watch, which may be behind what we have read. Tell whether it is surely not."""
        known = self.bodies.get(ref)
        is_later = _version(body) > _version(known)
        if body is None or is_later:
            self.bodies[ref] = body
        return is_later and known is not None

    def running_pods(self) -> dict[ObjectRef, list[Json]]:
        """Return the pods of each workload that is ready by its own status, and each such bare pod."""
        bare = {ref: [body] for ref in self.tracked if ref.kind == objects.POD and (body := self.bodies[ref])}
        pods = self._pods | bare
        return {
            ref: [pod for pod in pods[ref] if not is_terminating(pod) and is_ready(pod)]
            for ref in self.tracked
            if ref in pods and self._passes(ref)
        }

    def verdicts(self) -> dict[ObjectRef, Verdict]:
        """Judge each object as it is now. `unready` adds those whose pods are only between two crashes."""
        verdicts = {ref: self._verdict(tracked) for ref, tracked in self.tracked.items()}
        for ref, pods in self._pods.items():
            if verdicts[ref].passes and hides_a_crash(ref.kind, self.bodies[ref] or {}, pods):
                verdicts[ref] = CRASHED
        for ref, gates in self.gates.items():
            if self._cluster.catalog.find(ref.kind) is None:
                verdicts[ref] = waiting("is of a kind that the cluster does not serve")
                continue
            own = verdicts.get(ref, READY)
            candidates = [judge_gate(gate, self.bodies[ref]) for gate in gates]
            candidates += [own] if own.state is not State.UNREPORTED else []  # A gate is better than no word.
            verdicts[ref] = max(candidates, key=lambda verdict: (verdict.state.value, verdict.may_flicker))
        return verdicts

    def unready(self) -> dict[ObjectRef, Verdict]:
        now = self._cluster.client.now()
        restarting = (ref for ref, pods in self.running_pods().items() if any(is_restarting(pod, now) for pod in pods))
        verdicts = self.verdicts() | dict.fromkeys(restarting, RESTARTING)
        return {ref: verdict for ref, verdict in verdicts.items() if not verdict.passes}

    def unproven(self, since: float) -> list[ObjectRef]:
        """Return the workloads with a container that has restarted since then, and is yet to show that it stays up."""
        stability, now = Stability(self._release.stable_for, since, lambda: False), self._cluster.client.now()
        restarted = {ref: filter(has_restarted, pods) for ref, pods in self.running_pods().items()}
        return [ref for ref, pods in restarted.items() if stability.proof_due(pods, now)]

    def reasons(self) -> dict[ObjectRef, str]:
        return {ref: verdict.reason for ref, verdict in self.unready().items()}

    def warnings(self) -> list[str]:
        return [
            f"{ref} {verdict.reason}, so it counts as ready without proof. "
            "To check it, name it in ready_when. To silence this warning, name it in skip_wait_for."
            for ref, verdict in self.verdicts().items()
            if verdict.state is State.UNREPORTED
        ] + self.remarks()

    def remarks(self) -> list[str]:
        """Return a warning for each workload that passes, but does not run all that its chart says."""
        found = (
            remark_on(ref, self.bodies[ref] or {}, pods, self._surroundings[ref].lost_nodes)
            for ref, pods in self.running_pods().items()
        )
        return list(filter(None, found))

    def _passes(self, ref: ObjectRef) -> bool:
        is_judged = ref in self.tracked and not is_skipped(self._release, ref)
        return is_judged and self._verdict(self.tracked[ref]).passes

    def _read_pods(self, ref: ObjectRef) -> list[Json]:
        return own_pods(self._cluster, ref, self.bodies[ref] or {}, RUNNING)

    def _verdict(self, tracked: Tracked) -> Verdict:
        body = self.bodies[tracked.ref]
        if body and self._is_served_crd(tracked.ref) and not is_terminating(body):
            return READY
        if is_skipped(self._release, tracked.ref):
            return READY if body or tracked.expires else MISSING
        return judge(tracked, body, self._surroundings[tracked.ref])

    def _is_served_crd(self, ref: ObjectRef) -> bool:
        """Tell whether the catalog shows a CRD to be established, which spares fetching its megabytes."""
        return ref.kind == objects.CRD and ref.name in self._cluster.catalog.crd_names

    def _needs_body(self, ref: ObjectRef) -> bool:
        return ref in self.gates or (has_rule(ref.kind) and not self._is_served_crd(ref))

    def _listed(self, ref: ObjectRef) -> Json | None:
        is_brief = ref.kind == objects.CRD or not has_rule(ref.kind)
        return None if is_brief and self._needs_body(ref) else self._lists.get(ref)

    def _get(self, ref: ObjectRef) -> Json | None:
        version = next((gate.api_version for gate in self.gates.get(ref, ())), "")
        return self._cluster.get(ref, version, metadata_only=not self._needs_body(ref))

    def _resolve_gates(self) -> None:
        if self.gates and any(self._cluster.catalog.find(ref.kind) is None for ref in self.gates):
            self._cluster.rediscover()  # An operator may install its CRDs itself.
        self.gates = {}
        for gate in self._release.ready_when:
            self.gates.setdefault(self._ref_of(gate), []).append(gate)

    def _ref_of(self, gate: ReadyGate) -> ObjectRef:
        kind = kind_of(gate.api_version, gate.kind)
        if not gate.api_version:
            found = [resource.kind for resource in self._cluster.catalog.named(gate.kind)]
            found = [each for each in found if not each.is_custom][:1] or found
            if len(found) > 1:
                groups = listing(each.group for each in found)
                raise ReckonerError(
                    f"{groups} each have a {gate.kind}. Add api_version to the ready_when of {self._release.id}."
                )
            kind = found[0] if found else kind
        resource = self._cluster.catalog.find(kind)
        return ObjectRef(kind, gate.namespace if resource is None or resource.namespaced else "", gate.name)

    def _surroundings_of(self, ref: ObjectRef, body: Json) -> Surroundings:
        try:
            if ref.kind in objects.WEBHOOKS:
                ready = {each: self._has_endpoint(each) or self._comes_later(each) for each in called_services(body)}
                return Surroundings(endpoints_ready=ready)
            if ref.kind == objects.API_SERVICE and condition(body, "Available").get("status") == "False":
                return Surroundings(is_served_later=any(map(self._comes_later, called_services(body))))
            if ref.kind == objects.DAEMON_SET:
                return Surroundings(lost_nodes=find_lost_nodes(self._cluster, ref, body))
            if ref.kind == objects.CLAIM and dig(body, "status", "phase") != "Bound":
                name = dig(body, "spec", "storageClassName", default="")
                storage_class = self._cluster.get(ObjectRef(STORAGE_CLASS, "", name))
                return Surroundings(binding_mode=dig(storage_class, "volumeBindingMode", default="Immediate"))
        except ForbiddenError:
            return Surroundings()
        resource = self._cluster.catalog.find(ref.kind)
        is_asked = self._awaits_promises and ref.kind.is_custom and ref not in self.gates
        columns = self._cluster.columns(ref) if is_asked and may_owe_a_report(body, self._cluster.client.now()) else {}
        return Surroundings(has_status=bool(resource and resource.has_status), columns=columns)

    def _comes_later(self, service: ObjectRef) -> bool:
        if not self._leaves_later_services or service in self.tracked:
            return False
        body = self._cluster.get(service, metadata_only=True)
        return body is None or bool(other_owner(body, self._release.id))

    def _has_endpoint(self, service: ObjectRef) -> bool:
        slices = self._cluster.find(
            _ENDPOINT_SLICE, service.namespace, labels=f"kubernetes.io/service-name={service.name}"
        )
        endpoints = [endpoint for each in slices for endpoint in each.get("endpoints") or ()]
        if any(dig(endpoint, "conditions", "ready", default=True) for endpoint in endpoints):
            return True
        return not slices and dig(self._cluster.get(service), "spec", "type") == "ExternalName"


def _version(body: Json | None) -> int:
    text = dig(body, "metadata", "resourceVersion", default="")
    return int(text) if text.isdigit() else 0
