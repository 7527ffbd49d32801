"""Hold one release against a saved plan."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from reckoner_ng.executor.actions.writer import Bookkeeper, Writer
from reckoner_ng.executor.context.failures import OvertakenError, ReleaseError
from reckoner_ng.executor.release.plan import Draft
from reckoner_ng.executor.run.planning import refine_each
from reckoner_ng.executor.run.prepared import PreparedRun
from reckoner_ng.helm import arguments
from reckoner_ng.helm.commands import ATOMIC_FLAGS, Commands, HelmError
from reckoner_ng.helm.storage import RecordReader, last_head
from reckoner_ng.kube.namespaces import uid_of
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import ReleaseId, Remediation, Target
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.records import FINISHED_ANNOTATION, DamagedRecordError, RecordHead
from reckoner_ng.model.report import Code
from reckoner_ng.model.wording import listing
from reckoner_ng.planner.plan import ReleasePlan
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.review import digests, moves
from reckoner_ng.review.saved_plan import CURE, PLAN_LABEL, SavedPlan, SavedRelease

_MERGED_VALUES = "values that Helm reads itself"
_uid_of = lru_cache(maxsize=1024)(uid_of)  # Each run has readers of its own.


@dataclass(frozen=True)
class AsReviewed(Bookkeeper):
    """Check again, under the Lease, what may have moved while earlier releases and hooks were at work."""

    run: PreparedRun
    saved: SavedPlan

    def confirm(self, writer: Writer, plan: ReleasePlan, chart: Chart | None) -> None:
        saved, release = self.saved, writer.release.id
        if chart is None:
            moved = moves.of_pruning(saved.prunes.get(release), last_head(writer.storage, release))
        else:
            moved = moves_of_record(writer.release, saved, last_record(writer.storage, writer.helm, saved))
        if moved:
            raise OvertakenError(self._finding(Code.OVERTAKEN, moved))
        if chart is None:
            return
        planned = saved.releases[release]
        moved = moves_of_inputs(self.run, release, saved) or moves_of_entries(self.run, saved, plan)
        moved = (
            ["its chart changed"] if chart.digest != planned.pin.digest else moved or moves.of_skipping(planned, plan)
        )
        if moved:
            raise ReleaseError(self._finding(Code.ERROR, moved))

    def label(self, writer: Writer, seen: Observation) -> Mapping[str, str]:
        """Return the label by which a second run of the plan knows a revision as its own."""
        return {} if seen.method is Method.ROLLBACK else {PLAN_LABEL: self.saved.label_at(seen.history.next_revision)}

    def _finding(self, code: Code, moved: Sequence[str]) -> Finding:
        message = f"It no longer matches {self.saved.path}, so it was not changed: {'; '.join(moved)}."
        return Finding(code, message, advice=CURE)


def key_source(run: PreparedRun, release: ReleaseId) -> str:
    """Choose the namespace whose uid keys a release's digests. That of kube-system is in the file."""
    candidates = (each for each in (release.namespace, "default") if each != "kube-system")
    return next((each for each in candidates if _uid_of(run.reader(release).cluster, each)), "")


def salt_from(run: PreparedRun, release: ReleaseId, plan_id: str, key_from: str) -> str:
    uid = key_from and _uid_of(run.reader(release).cluster, key_from)
    if key_from and not uid:
        raise ReckonerError(
            f"The plan of {release} cannot be checked, since the namespace {key_from} is gone or this user may not "
            f"read it. Nothing was changed. Allow `get` on it, or make the plan as this user."
        )
    return plan_id + uid


def salt_of(run: PreparedRun, release: ReleaseId, saved: SavedPlan) -> str:
    return salt_from(run, release, saved.id, saved.releases[release].key_from)


def inputs_to_save(run: PreparedRun, release: ReleaseId, salt: str) -> dict[str, str]:
    return digests.of_release(run.targets[release], run.course.folder, salt) | _merged_values(run, release, salt)


def moves_of_inputs(run: PreparedRun, release: ReleaseId, saved: SavedPlan, *, asks_helm: bool = False) -> list[str]:
    entries = set(map(str, run.targets[release].values.sources))
    salt = salt_of(run, release, saved)
    now = digests.of_release(run.targets[release], run.course.folder, salt)
    inputs = digests.with_defaults(saved.releases[release].inputs, now, salt)
    then = {name: each for name, each in inputs.items() if name not in entries and not digests.is_of_rendering(name)}
    merged = then.pop(_MERGED_VALUES, "")
    if then == now and merged and asks_helm:
        return moves.of_inputs({_MERGED_VALUES: merged}, _merged_values(run, release, salt))
    return moves.of_inputs(then, now)


def moves_of_entries(run: PreparedRun, saved: SavedPlan, now: ReleasePlan) -> list[str]:
    """Compare the entries of `values_from` that were known then and are known now."""
    then = saved.releases[now.release.id].inputs
    salt = salt_of(run, now.release.id, saved)
    known = {name: each for name, each in digests.of_entries(now.entries, salt).items() if name in then}
    return moves.of_inputs({name: then[name] for name in known}, known)


def renderings_of(
    run: PreparedRun, drafts: Sequence[Draft], salt_for: Callable[[ReleaseId], str]
) -> dict[ReleaseId, dict[str, str]]:
    """Digest what the charts render that look at the cluster, since their other inputs do not settle that."""
    found: dict[ReleaseId, dict[str, str]] = {}

    def render_again(draft: Draft) -> Draft:
        assert draft.seen is not None
        again = draft.context.renderer(draft.desired).add_to(draft.seen)
        if again.rendering and not again.render_error:
            with_values = not draft.desired.chart.uses_clock  # Both renderings may have read the same time.
            found[draft.context.target.id] = digests.of_rendering(
                draft.seen.wanted, again.wanted, salt_for(draft.context.target.id), with_values=with_values
            )
        return draft

    rendered = [each for each in drafts if each.seen and each.seen.rendering]
    due = [each for each in rendered if each.desired.chart.looks_at_cluster and not each.desired.release.values.doubts]
    with run.events.muted():
        refine_each(run, due, render_again)
    return found


def moves_of_rendering(saved: SavedRelease, now: Mapping[str, str]) -> list[str]:
    then = {name: each for name, each in saved.inputs.items() if digests.is_of_rendering(name)}
    changed = [name.partition(" ")[2] for name in {**then, **now} if then.get(name) != now.get(name)]
    if not (then and now and changed):
        return []
    return [f"its chart looks at the cluster, and now renders other objects of the kind {listing(changed)}"]


def moves_of_record(release: Target, saved: SavedPlan, head: RecordHead | None) -> list[str]:
    return moves.of_record(saved, saved.releases[release.id], head, may_purge=release.remediation is Remediation.PURGE)


def last_record(records: RecordReader, helm: Commands, saved: SavedPlan) -> RecordHead | None:
    """Return the last record, but for the rollback of a revision that this plan made and did not finish."""
    release = helm.release
    heads = records.heads(release.id)
    if not heads:
        return None
    rolls_back = release.rollback or arguments.is_on(helm.user_args, *ATOMIC_FLAGS)
    own = next((head for head in reversed(heads) if saved.made(head)), None)
    if rolls_back and own and not own.was_seen_ready and FINISHED_ANNOTATION not in own.annotations:
        later = [head for head in heads if head.revision > own.revision]
        if all(_is_rollback(records, release.id, head) for head in later):
            return own
    return heads[-1]


def _is_rollback(records: RecordReader, release: ReleaseId, head: RecordHead) -> bool:
    """Tell by the description, which starts with this word whether the rollback is pending, done or failed."""
    with contextlib.suppress(DamagedRecordError):
        return records.read(release, head.revision).description.startswith("Rollback ")
    return False


def _merged_values(run: PreparedRun, release: ReleaseId, salt: str) -> dict[str, str]:
    """Ask Helm for the values, if a remote file or a plugin gives it some that we cannot read."""
    renderer = run.context_of(release).renderer(run.desired[release])
    if not renderer.inputs().is_complete:
        with contextlib.suppress(HelmError):  # It may render only after an earlier release is there.
            return {_MERGED_VALUES: digests.digest(renderer.render(None).content.values, run.course.folder, salt)}
    return {}
