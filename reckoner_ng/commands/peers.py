"""Tell each release what the others of its course are going to consist of, so that objects can move between them."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property

from reckoner_ng.charts.contents import contents_of
from reckoner_ng.charts.fetch import fetch_charts
from reckoner_ng.charts.pinning.locked import locked_pins
from reckoner_ng.executor.observe.desired import Desired, with_foreseen_values
from reckoner_ng.executor.observe.health import read_revision
from reckoner_ng.executor.release.context import ReleaseContext
from reckoner_ng.executor.run.each import read_each
from reckoner_ng.executor.run.look_ahead import render_ahead
from reckoner_ng.executor.run.prepared import PreparedRun
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.helm.secret_args import off_the_command_line
from reckoner_ng.helm.storage import last_head
from reckoner_ng.helm.values import read_files
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.course import Release, ReleaseId, Target
from reckoner_ng.model.errors import CancelledError, ReckonerError, TransientError
from reckoner_ng.model.objects import ObjectRef
from reckoner_ng.model.records import Content, RecordHead, Rendering
from reckoner_ng.planner.fingerprint import Match, match, read_mark
from reckoner_ng.pruning import search
from reckoner_ng.pruning.membership import Membership
from reckoner_ng.pruning.orphans import is_installed
from reckoner_ng.remediation.handovers import Prospect, names_in_text


def with_peers(run: PreparedRun) -> PreparedRun:
    return replace(run, peers=CoursePeers(run))


class CoursePeers:
    """Nothing is read or rendered until a release asks, and then each other release at most once."""

    is_undo = False

    def __init__(self, run: PreparedRun) -> None:
        self._run = run
        self._membership = Membership.of_course(run.course)
        self._prospects: dict[ReleaseId, Prospect] = {}
        self._texts: dict[ReleaseId, str] = {}  # A chart that cannot render yet is judged by this.
        self._locks: dict[ReleaseId, threading.RLock] = {}

    def sharing(self, release: ReleaseId, render: Callable[[], Rendering]) -> Rendering:
        with self._locks.setdefault(release, threading.RLock()):
            rendering = render()
            self._prospects[release] = Prospect.of(rendering.content)
        return rendering

    def possible_takers(self, giver: ReleaseId, refs: Collection[ObjectRef]) -> Mapping[ReleaseId, Prospect]:
        """Return the releases that may take these objects.

        One that is not selected needs its chart fetched, so it is asked only if it is near the objects.
        """
        run = self._run
        namespaces = {giver.namespace, *(ref.namespace for ref in refs)}
        near = (each.id for each in run.targets.values() if each.enabled and {"", each.id.namespace} & namespaces)
        others = [
            each for each in dict.fromkeys([*run.graph, *near]) if each != giver and self._are_beside(each, giver)
        ]
        prospects = self._prospects_of(others)
        for each, text in list(self._texts.items()):
            if each in prospects and prospects[each].objects is None:
                prospects[each] = prospects[each]._replace(objects=names_in_text(text, refs))
        return prospects

    def others(self, release: ReleaseId) -> Mapping[ReleaseId, tuple[Target, bool]]:
        return self._run.others(release)

    def prospect_of(self, owner: ReleaseId) -> Prospect | None:
        run = self._run
        entries = [each for each in run.targets if each[1:] == owner[1:] and self._are_beside(each, owner)]
        if selected := [each for each in entries if each in run.graph][:1]:
            return self._prospects_of(selected)[selected[0]]
        try:
            head = last_head(run.reader(owner).records, owner)
        except ForbiddenError:
            return None
        if head is None or not is_installed(head):
            return None
        if not (self._membership.includes(head.labels) or (entries and not Membership.of_record(head.labels).name)):
            return None
        is_pruned = run.options.prune and any(
            each[1:] == owner[1:] and self._are_beside(each, owner) for each in self._orphans
        )
        return Prospect(frozenset()) if is_pruned else Prospect(is_selected=False)

    @cached_property
    def _orphans(self) -> Collection[ReleaseId]:
        return search.search(self._run)

    def _are_beside(self, one: ReleaseId, other: ReleaseId) -> bool:
        return self._run.clusters.get(one.context) is self._run.connection(other)

    def _prospects_of(self, releases: Collection[ReleaseId]) -> dict[ReleaseId, Prospect]:
        unknown = [self._run.context_of(each) for each in releases if each not in self._prospects]
        for error in filter(None, read_each(self._run, unknown, self._find_out) if unknown else ()):
            raise error
        return {each: self._prospects[each] for each in releases}

    def _find_out(self, context: ReleaseContext) -> None:
        release = context.target.id
        with self._locks.setdefault(release, threading.RLock()):
            if release not in self._prospects:
                prospect = self._foresee(context)._replace(is_selected=release in self._run.graph)
                self._prospects.setdefault(release, prospect)

    def _foresee(self, context: ReleaseContext) -> Prospect:
        release, reader = context.target.id, context.reader
        is_selected = release in self._run.graph
        head: RecordHead | None = None
        desired: Desired | None = None
        try:
            head = reader.lists.head(release)
            desired = self._run.desired[release] if is_selected else self._fetch(self._run.targets[release])
            redactor = context.recorder.redactor
            desired = with_foreseen_values(desired, reader.cluster, redactor, (), hook_runs_first=True)
            if head and match(head, read_mark(head), desired.inputs(reader.cluster.catalog))[0] is Match.SAME:
                return Prospect(frozenset(each.ref for each in read_revision(reader, release, head).objects))
            return Prospect.of(self._render(context, desired, is_selected=is_selected))
        except (CancelledError, TransientError):
            raise
        except ForbiddenError:
            return Prospect()
        except ReckonerError as error:
            if isinstance(error, HelmError) and desired and is_selected and _depends_on_the_run(desired):
                self._texts[release] = _text_of(desired)
                return Prospect()
            return Prospect(doubt=str(error) if is_selected or head is None else "")

    def _render(self, context: ReleaseContext, desired: Desired, *, is_selected: bool) -> Content:
        """Render another release. Where it can, the release gets this very rendering when its turn comes."""
        renderer = context.renderer(desired)
        if is_selected and (rendering := render_ahead(context, desired)):
            return renderer.content_of(rendering)
        seen = renderer.with_rendering(context.observer().records())
        if seen.rendering is None:
            raise HelmError(seen.render_error)
        return seen.wanted

    def _fetch(self, release: Release) -> Desired:
        run = self._run
        secrets = [run.variables[name] for name in run.file.secret_names if name in run.variables]
        release = off_the_command_line(release, secrets)
        pins = locked_pins(run.file, run.course, [release.id])
        charts = fetch_charts(
            [release], run.runtime.helm, update_repos=run.options.update_repos, progress=lambda text: None, pins=pins
        )
        return Desired(release, charts[release.id], pins.get(release.id))


def _text_of(desired: Desired) -> str:
    values = desired.release.values
    files = (content for each in contents_of(desired.chart).with_descendants() for content in each.files.values())
    texts = (each.decode(errors="replace") for each in (*files, *read_files(values)))
    return "\n".join([*texts, repr(values.inline), *(f"{each.path}: {each.value}" for each in values.assignments)])


def _depends_on_the_run(desired: Desired) -> bool:
    release = desired.release
    return bool(desired.chart.looks_at_cluster or release.values.has_stand_ins or release.hooks.pre_install)
