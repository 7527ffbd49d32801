"""Gathering the observation on which a release is decided. It writes nothing."""

from collections.abc import Iterable
from dataclasses import replace

from reckoner_ng.executor.trials import try_objects
from reckoner_ng.executor.work import Work
from reckoner_ng.helm import arguments, payload
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.helm.manifests import read_content
from reckoner_ng.helm.storage import read_history
from reckoner_ng.kube.cluster import ref_of
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.kube.lease import Lease
from reckoner_ng.model import objects
from reckoner_ng.model.errors import TransientError
from reckoner_ng.model.objects import Document, Json, ObjectRef
from reckoner_ng.model.records import Content, Record, Rendering
from reckoner_ng.model.report import Code
from reckoner_ng.planner.foresight import Foresight
from reckoner_ng.remediation.liveness import running_hook
from reckoner_ng.remediation.messages import codes_in
from reckoner_ng.remediation.observation import Method, Observation
from reckoner_ng.remediation.stuck_records import choose_method, is_stuck


class Observer:
    def __init__(self, work: Work) -> None:
        self._work, self._cluster = work, work.cluster
        self._renderings: dict[int | None, Rendering] = {}
        self._hook_seen_at = 0.0  # remembered, since Helm may delete a hook as soon as it ends

    def records(self, method: Method | None = None, *, later_by: float = 0) -> Observation:
        """The release's history, and whether anyone is at work on it."""
        work = self._work
        history = read_history(work.storage, work.id)
        if self._has_unknown_kinds(history.stored):  # a stale catalog must not pass for a removed API
            self._cluster.rediscover()
            history = read_history(work.storage, work.id)
        for record in filter(None, (history.last, history.base)):
            work.run.voice.redactor.learn_from(record.content.documents)
        work.note_head(history.last.head if history.last else None)
        seen = Observation(work.release, self._cluster.client.now() + later_by, self._cluster.catalog, history)
        seen = self._with_lease(seen)
        if history.last and is_stuck(history.last):
            hooks = [each.document for each in history.last.content.hooks]
            seen = replace(seen, live=self._read(each for each in hooks if each.ref.kind in (objects.JOB, objects.POD)))
            if running_hook(seen):
                self._hook_seen_at = seen.now
            seen = replace(seen, hook_seen_at=self._hook_seen_at)
        return replace(seen, method=method or choose_method(seen))

    def rendered(self, seen: Observation) -> Observation:
        after = seen.history.last if seen.method is Method.UPGRADE else None
        key = after.head.revision if after else None
        try:
            if key not in self._renderings:
                self._renderings[key] = self.render(after)
        except HelmError as error:
            if Code.TRANSIENT in codes_in(str(error)):
                raise TransientError(str(error)) from None
            return replace(seen, render_error=str(error))
        if seen.history.last:
            self._work.run.voice.redactor.learn_replaced(
                seen.history.last.content.values, self._renderings[key].content.values
            )
        rendering = self._renderings[key]
        if arguments.is_on(self._work.commands.user_args, "--no-hooks"):
            rendering = replace(rendering, content=replace(rendering.content, hooks=()))
        return replace(seen, rendering=rendering, catalog=self._cluster.catalog)

    def render(self, after: Record | None) -> Rendering:
        work = self._work
        defaults = (
            work.storage.chart_defaults(work.id, after.head.revision) if after and work.commands.reuses_values else {}
        )
        release = work.commands.render(work.chart, work.limits(), after, defaults)
        return Rendering(self.content_of(release), payload.size_if_large(release), payload.largest_parts(release))

    def content_of(self, release: Json) -> Content:
        """Of Helm's JSON."""
        content = read_content(release, self._cluster.catalog)
        if self._has_unknown_kinds(content.documents):
            content = read_content(release, self._cluster.rediscover())
        self._work.run.voice.redactor.learn_from(content.documents)
        return content

    def forget_renderings(self) -> None:
        """What a chart looks up may have changed."""
        self._renderings.clear()

    def with_objects(self, seen: Observation, *, dry_runs: bool, foresight: Foresight | None = None) -> Observation:
        foresight = foresight or Foresight()
        hooks = seen.wanted.hooks_for(*seen.method.hook_events)
        secrets = [each for each in seen.wanted.documents if each.ref.kind == objects.SECRET]
        live = {
            **seen.live,
            **self._read([*seen.history.stored, *seen.wanted.objects, *secrets, *(each.document for each in hooks)]),
        }
        live |= self._claims([*seen.history.stored, *seen.wanted.objects], live)
        for ref, foreseen in foresight.objects.items():
            if foreseen is None:
                live.pop(ref, None)
            else:
                live.setdefault(ref, foreseen)
        takes_ownership = arguments.is_on(self._work.commands.user_args, "--take-ownership")
        seen = replace(seen, live=live, takes_ownership=takes_ownership)
        return replace(seen, trials=try_objects(self._work, seen, foresight)) if dry_runs else seen

    def _with_lease(self, seen: Observation) -> Observation:
        if not self._work.run.options.dry_run:
            return replace(seen, leases_work=self._work.lease is not None, own_revision=self._work.started_revision)
        try:
            is_unfinished = seen.history.last is not None and seen.history.last.head.is_unfinished
            return replace(
                seen, lease_holder=Lease(self._cluster, self._work.id).living_holder() if is_unfinished else ""
            )
        except ForbiddenError:
            return replace(seen, leases_work=False)

    def _has_unknown_kinds(self, documents: Iterable[Document]) -> bool:
        return not all(self._cluster.catalog.serves(each.api_version, each.ref.kind.name) for each in documents)

    def _read(self, documents: Iterable[Document]) -> dict[ObjectRef, Json]:
        versions = {each.ref: each.api_version for each in documents}

        def read(ref: ObjectRef) -> Json | None:
            return self._cluster.get(ref, versions[ref], metadata_only=ref.kind == objects.CRD)

        live = {ref: body for ref, body in zip(versions, self._work.target.each(read, versions), strict=True) if body}
        for ref, body in live.items():
            if ref.kind == objects.SECRET:
                self._work.run.voice.redactor.learn(body)
        return live

    def _claims(self, documents: Iterable[Document], live: dict[ObjectRef, Json]) -> dict[ObjectRef, Json]:
        """A StatefulSet's claims are in no manifest."""
        namespaces = {each.ref.namespace for each in documents if each.ref.kind == objects.STATEFUL_SET}
        try:
            found = [
                claim for each in namespaces for claim in self._cluster.find(objects.CLAIM, each, metadata_only=True)
            ]
        except ForbiddenError:
            return {}
        return {ref: claim for claim in found if (ref := ref_of(objects.CLAIM, claim)) not in live}
