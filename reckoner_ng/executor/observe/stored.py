"""Observe a release by what Helm has stored of it, where there is no chart."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.observe.health import not_ready
from reckoner_ng.executor.observe.observer import DryRuns, Observer
from reckoner_ng.executor.observe.probe import Probe
from reckoner_ng.executor.observe.views import Refusals
from reckoner_ng.helm.manifests import stand_in
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.course import ReleaseId, Values
from reckoner_ng.model.objects import SECRET, ObjectRef, by_ref
from reckoner_ng.model.pins import Pins, with_pins
from reckoner_ng.model.records import Content, DamagedRecordError, History, Record, Rendering
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.planner.former_secrets import former_values
from reckoner_ng.planner.release_secrets import Secrets
from reckoner_ng.planner.tracing import derived_pieces
from reckoner_ng.readiness.verdict import State, Tracked, inventory
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.good_revisions import choose_good_revision
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.remediation.without_chart import with_recurring_hooks


@dataclass(frozen=True, slots=True)
class StoredGoal:
    """A goal that the records tell: to return to a revision, to uninstall, or to deploy the last one again."""

    method: Method
    content: Content
    helm_args: Sequence[str] = ()

    def add_to(self, seen: Observation) -> Observation:
        return replace(seen, method=self.method, rendering=Rendering(self.content))

    def with_live_values(self, seen: Observation) -> Observation:
        """Put an autoscaler's counts into a rollback's revision as stand-ins, since no post-renderer runs on it."""
        if self.method is not Method.ROLLBACK or not seen.pins:
            return replace(seen, pins=Pins())
        documents = tuple(
            stand_in(each, with_pins([(each.ref, each.body)], seen.pins)[0]) if each.ref in seen.pins.counts else each
            for each in seen.wanted.objects
        )
        return replace(seen, rendering=Rendering(replace(seen.wanted, objects=documents)))


def with_stored_objects(reader: Reader, seen: Observation, redactor: Redactor) -> Observation:
    """Inspect the release as if its next upgrade rendered what its last revision stores."""
    last = seen.history.last
    if last is None or last.head.status == "uninstalled":
        return replace(seen, method=Method.INSTALL_AGAIN)
    goal = StoredGoal(Method.UPGRADE, last.content)
    seen = Observer(reader, seen.release, redactor).inspect(goal, DryRuns.NEVER, begun=seen)
    hooks = last.content.hooks_for(*Method.UPGRADE.hook_events)
    if not any(each.document.ref in seen.live and not each.is_replaced_by_helm for each in hooks):
        return seen
    earlier = (_read(reader, seen.release.id, seen.history, head.revision) for head in seen.history.heads[-2:-1])
    before = next(earlier, None)
    return replace(seen, rendering=Rendering(with_recurring_hooks(last.content, before.content if before else None)))


def find_unready(reader: Reader, seen: Observation, refusals: Refusals) -> tuple[list[Finding], list[str]]:
    """Return a finding for each object that is not ready, and a warning for each that is unverified."""
    probe = Probe(reader, seen.release, (each for each in _expected(seen) if each.ref not in refusals.objects))
    probe.read(from_lists=True)
    silent = {ref: each for ref, each in probe.verdicts().items() if each.state is State.UNREPORTED}
    warnings = [f"{ref} {verdict.reason}, so it counts as ready without proof." for ref, verdict in silent.items()]
    advice = "Correct the cause, and deploy the release again."
    return not_ready(reader.cluster, probe.bodies, probe.reasons(), advice), [*warnings, *probe.remarks()]


def good_revision(reader: Reader, seen: Observation, unready: Iterable[Finding]) -> int | None:
    release, history = seen.release.id, seen.history
    only_lacks_objects = all(each.ref not in seen.live for each in unready)
    read = partial(_read, reader, release, history)
    return choose_good_revision(release.name, history.heads, read, only_lacks_objects=only_lacks_objects)


def learn_secrets(reader: Reader, records: Iterable[Record | None], redactor: Redactor) -> None:
    """Tell from the release itself which secrets a log or an error may quote, since no course declares them."""
    secrets: set[ObjectRef] = set()
    for record in filter(None, records):
        learn_derived(record, redactor)
        documents, values = record.content.documents, record.content.values
        redactor.learn_record(record)
        redactor.learn(Secrets(documents, values).as_secret(values))
        secrets |= {each.ref for each in documents if each.ref.kind == SECRET}
    for ref in secrets:
        with contextlib.suppress(ForbiddenError):
            redactor.learn(reader.cluster.get(ref) or {})


def learn_derived(record: Record, redactor: Redactor) -> None:
    """Mask what a revision's chart seems to have made of its secret values."""
    former = former_values(record, Values(), {})
    redactor.add_pieces(derived_pieces(record.content.documents, former))


def _expected(seen: Observation) -> tuple[Tracked, ...]:
    """Return what must exist. After an unfinished upgrade, what only one revision has may be absent."""
    base, last = seen.base_objects, seen.wanted_objects
    documents = by_ref([*base.values(), *last.values()])
    return inventory(each for ref, each in documents.items() if ref in seen.live or (ref in base and ref in last))


def _read(reader: Reader, release: ReleaseId, history: History, revision: int) -> Record | None:
    for record in (history.last, history.base):
        if record and record.head.revision == revision:
            return record
    try:
        return reader.records.read(release, revision)
    except DamagedRecordError:
        return None
