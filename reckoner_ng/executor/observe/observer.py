"""Read a release's records and live objects into an Observation: the one way to one, for every command."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Protocol

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.observe.crds import with_needed_crds_tried
from reckoner_ng.executor.observe.dry_runs import with_dry_runs
from reckoner_ng.executor.observe.merges import with_additions
from reckoner_ng.executor.observe.neighbours import with_autoscalers, with_neighbours, with_readers
from reckoner_ng.executor.observe.owners import (
    OtherReleases,
    find_claims,
    find_former_owners,
    find_owned_data,
    owners_of_unseen,
)
from reckoner_ng.executor.observe.views import SharedLists
from reckoner_ng.executor.observe.workloads import find_scaled_by_hand, pods_that_may_be_stuck
from reckoner_ng.helm import arguments
from reckoner_ng.helm.storage import read_history
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import living_holder
from reckoner_ng.model import objects
from reckoner_ng.model.course import Target
from reckoner_ng.model.objects import Document, Json, ObjectRef, without_owner
from reckoner_ng.model.records import History
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.model.uses import may_run_pods
from reckoner_ng.planner.footprints import NO_EARLIER_CHANGES, EarlierChanges
from reckoner_ng.remediation.decision import decide
from reckoner_ng.remediation.faults.liveness import running_hook, seconds_until_stale
from reckoner_ng.remediation.faults.stuck_records import choose_method, diagnose_record, is_stuck
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.handovers import Peers, with_handovers
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.remediation.steering import count_of


class Holding(Protocol):
    """What an observer may know of the run's lock on the release."""

    @property
    def has_lease(self) -> bool: ...

    @property
    def own_revision(self) -> int | None: ...


class Goal(Protocol):
    """What a release is to become: what a chart renders, an earlier revision, or nothing."""

    @property
    def helm_args(self) -> Sequence[str]: ...

    def add_to(self, seen: Observation) -> Observation:
        """Add to an observation of the records what is wanted, and by which method."""

    def with_live_values(self, seen: Observation) -> Observation:
        """Keep the live values that it would replace only by accident, now that the objects have been read."""


class DryRuns(Enum):
    """When an inspection tries the wanted objects against the API server."""

    NEVER = auto()
    BEFORE_REPAIRS = auto()  # Nothing is deleted before the new release is shown to be valid.
    ALWAYS = auto()
    AFTER_FAILED_UPDATE = auto()  # An object whose patch cannot be foreseen then counts as the cause.


class Observer:
    def __init__(
        self,
        reader: Reader,
        release: Target,
        redactor: Redactor,
        holding: Holding | None = None,
        peers: Peers | None = None,
        *,
        checks_drift: bool = False,
    ) -> None:
        self._checks_drift = checks_drift
        self._peers = peers  # Without them, no object moves but in a rollback.
        self._reader = reader
        self._cluster = reader.cluster
        self._records = reader.records
        self._lists = reader.lists
        self._release = release
        self._redactor = redactor
        self._holding = holding  # A command that writes nothing holds nothing.
        self._listing = reader.cluster if holding else SharedLists(reader)  # Before a write, lists must be fresh.
        self._counts: dict[ObjectRef, int] = {}  # These are remembered, since a repair may delete a workload.
        self._before_crds: Observation | None = None
        self._hook_seen_at = 0.0  # This is remembered, since Helm may delete a hook as soon as it ends.

    def inspect(self, goal: Goal, dry_runs: DryRuns, *, begun: Observation | None = None) -> Observation:
        """Return all that a decision needs. `begun` has the records, if the caller has needed them first."""
        return self.complete(goal.add_to(begun or self.records()), goal, dry_runs)

    def complete(
        self,
        seen: Observation,
        goal: Goal,
        dry_runs: DryRuns,
        earlier: EarlierChanges = NO_EARLIER_CHANGES,
    ) -> Observation:
        """Take the second half of `inspect`, for a plan, which first needs the goals of the `earlier` releases."""
        seen = self._with_objects(seen, goal.helm_args, earlier)
        seen = with_handovers(seen, self._peers, OtherReleases(self._records, self._redactor).look_up)
        seen = with_readers(self._reader, with_neighbours(self._cluster, seen, self._peers), self._peers)
        self._counts |= {ref: count for ref, body in seen.live.items() if (count := count_of(body))}
        seen = goal.with_live_values(with_autoscalers(self._cluster, seen, self._counts))
        seen = replace(seen, crds=tuple(each for each in seen.crds if each.kind not in earlier.kinds))
        if self._checks_drift and seen.method is Method.UPGRADE:
            seen = with_additions(self._cluster, seen)
        if dry_runs is not DryRuns.NEVER and (dry_runs is not DryRuns.BEFORE_REPAIRS or decide(seen).repairs):
            has_failed = dry_runs is DryRuns.AFTER_FAILED_UPDATE
            before, self._before_crds = self._before_crds, None
            seen = with_dry_runs(self._cluster, seen, earlier, after_failed_update=has_failed, before_crds=before)
        return with_needed_crds_tried(self._cluster, seen)

    def note_crds_written(self, seen: Observation) -> None:
        """Let the next inspection keep those of this one's dry runs that no CRD can change."""
        self._before_crds = seen

    def records(self, method: Method | None = None, *, later_by: float = 0, thorough: bool = False) -> Observation:
        """Read the release's history, and whether anyone is at work on it."""
        history = self._history(thorough)
        if not self._cluster.catalog.serves_all(history.stored):  # A stale catalog must not pass for a removed API.
            self._cluster.rediscover()
            history = self._history(thorough)
        for record in filter(None, (history.last, history.base)):
            self._redactor.learn_record(record)
        now = self._cluster.client.now() + later_by
        seen = self._with_lease(Observation(self._release, now, self._cluster.catalog, history))
        if history.last and is_stuck(history.last):
            hooks = [each.document for each in history.last.content.hooks]
            seen = replace(seen, live=self._read(each for each in hooks if each.ref.kind in (objects.JOB, objects.POD)))
            if running_hook(seen):
                self._hook_seen_at = seen.now
            seen = replace(seen, hook_seen_at=self._hook_seen_at)
        return replace(seen, method=method or choose_method(seen))

    def records_after_waiting(self, timeout: float) -> tuple[Observation, tuple[Finding, ...]]:
        """Read the records as they will be once an operation in progress has gone stale, if it will in time.

        Also return that operation's finding.
        """
        seen = self.records()
        record, seconds = diagnose_record(seen), seconds_until_stale(seen)
        if record and record.wait and 0 < seconds < timeout:
            return self.records(later_by=seconds + 1), (record,)
        return seen, ()

    def _with_objects(self, seen: Observation, helm_args: Sequence[str], earlier: EarlierChanges) -> Observation:
        """Add the live objects that the records or the rendering name."""
        hooks = [each.document for each in seen.due_hooks]
        secrets = [each for each in seen.wanted.documents if each.ref.kind == objects.SECRET]
        own = [*seen.history.stored, *seen.wanted.objects]
        live = {**seen.live, **self._read([*own, *secrets, *hooks])}
        workloads = [(each.ref, each.body) for each in own if may_run_pods(each.ref.kind)]
        workloads += [(ref, live[ref]) for ref, _ in workloads if ref in live]
        claims, unseen = find_claims(self._listing, workloads)
        gone = () if seen.history.writable else earlier.dropped
        live = {ref: body for ref, body in (claims | live).items() if ref not in gone}
        coming = {each.ref: live[each.ref] for each in (*seen.wanted.objects, *hooks) if each.ref in live}
        former_owners = find_former_owners(self._reader, seen, coming)
        live |= {ref: without_owner(live[ref]) for ref in former_owners}
        going = _may_be_deleted(seen, live)
        owned_data = find_owned_data(self._listing, going)
        if not self._release.allow_data_loss:
            # A repair may recreate a StatefulSet that is merely updated.
            stateful_sets = {ref: body for ref, body in live.items() if ref.kind == objects.STATEFUL_SET}
            owned_data |= owners_of_unseen(going | stateful_sets, unseen)
        for ref, foreseen in earlier.objects.items():
            live.setdefault(ref, foreseen)
        return replace(
            seen,
            live=live,
            pods=pods_that_may_be_stuck(self._cluster, live) if self._release.wait else {},
            scaled_by_hand=find_scaled_by_hand(self._cluster, self._release, live, lambda: seen.base_objects),
            former_owners=former_owners,
            owned_data=owned_data,
            unseen_claims=unseen,
            takes_ownership=arguments.is_on(helm_args, "--take-ownership"),
            takes_fields=arguments.is_on(helm_args, "--force-conflicts"),
            replaces_objects=arguments.is_on(helm_args, "--force", "--force-replace"),
        )

    def _history(self, thorough: bool) -> History:
        # After a Helm of ours has failed, the cause may be a record that no list of Helm's shows.
        has_failed = self._holding is not None and self._holding.own_revision is not None
        thorough = thorough or has_failed or self._lists.is_suspect(self._release.id)
        known = self._reader.ahead.record(self._release.id, self._cluster.catalog)
        heads = self._reader.ahead.take_heads(self._release.id) if self._holding else None
        return read_history(self._records, self._release.id, thorough=thorough, known=known, heads=heads)

    def _with_lease(self, seen: Observation) -> Observation:
        if self._holding:
            return replace(seen, leases_work=self._holding.has_lease, own_revision=self._holding.own_revision)
        last = seen.history.last
        if last is None or not last.head.is_unfinished:
            return seen
        try:
            return replace(seen, lease_holder=living_holder(self._cluster, self._release.id))
        except ForbiddenError:
            return replace(seen, leases_work=False)

    def _read(self, documents: Iterable[Document]) -> dict[ObjectRef, Json]:
        versions = {each.ref: each.api_version for each in documents}

        def read(ref: ObjectRef) -> Json | None:
            return self._cluster.get(ref, versions[ref], metadata_only=ref.kind == objects.CRD)

        bodies = self._cluster.each(read, versions)
        live = {ref: body for ref, body in zip(versions, bodies, strict=True) if body}
        for ref, body in live.items():
            if ref.kind == objects.SECRET:
                self._redactor.learn(body)
        return live


def _may_be_deleted(seen: Observation, live: dict[ObjectRef, Json]) -> dict[ObjectRef, Json]:
    """Leave out what an upgrade merely updates, unless a stuck record may lead to a purge."""
    if seen.history.last and is_stuck(seen.history.last):
        return live
    return {ref: body for ref, body in live.items() if not (ref in seen.base_objects and ref in seen.wanted_objects)}
