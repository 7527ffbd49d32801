"""Store what a run is about to change, so that the run can be undone even if it is killed."""

import contextlib
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from reckoner_ng.charts.git import commit_time
from reckoner_ng.executor.actions.writer import Bookkeeper, Writer
from reckoner_ng.executor.context.connection import Connection
from reckoner_ng.executor.observe.desired import Desired
from reckoner_ng.executor.run.execute import ReportBuilder
from reckoner_ng.executor.run.prepared import CourseRun
from reckoner_ng.helm.storage import read_history
from reckoner_ng.helm_yaml.files import descriptor_of
from reckoner_ng.history import storage
from reckoner_ng.history.entries import first_entry, with_end, with_intent
from reckoner_ng.history.origin import origin_of
from reckoner_ng.history.past_runs import CourseIdentity, digest_of, joined, version_of
from reckoner_ng.history.runs import RUN_LABEL, RUNS_KEPT, Ending, Part, PastRun, RunEntry, run_label
from reckoner_ng.kube.errors import ApiError
from reckoner_ng.model.course import Course, Hooks, ReleaseId, Target
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.records import History, RecordHead
from reckoner_ng.planner.order import Graph
from reckoner_ng.pruning.membership import Membership, owner_in
from reckoner_ng.remediation.decision import Decision
from reckoner_ng.remediation.observation import Method, Observation

Entries = Mapping[ReleaseId, RunEntry]

_MOST_OF_ONE_FILE_NAME = 10 * RUNS_KEPT  # This also drops the runs that no course with that file name knows any more.
_LAST_WRITE = {"patience": 0, "timeout": 5}  # The run is over, and does not wait for a server that is away.
_HOOKS = ("init", "pre_install", "post_install", "post_ready")


def identity_of(course: Course) -> CourseIdentity:
    return CourseIdentity.of_course(course, socket.gethostname())


def with_origin(past: PastRun, run: CourseRun) -> PastRun:
    """Add who makes the run, and from which version of the course. This asks git."""
    course, env = run.course, run.runtime.env
    origin = origin_of(course.path, env, run.events.redactor)
    is_in_git = origin.commit and descriptor_of(course.path) is None
    variables = {name: run.variables.get(name, "") for name in run.file.placing_variables()}
    version = version_of(course.path.name, commit_time(course.folder, env) if is_in_git else 0, variables)
    return replace(past, origin=origin, version=version)


class Journal(Bookkeeper):
    """One run's entries. It makes no request until a release is about to change, and releases share requests."""

    def __init__(
        self,
        command: str,
        run: CourseRun,
        graph: Graph,
        desired: Mapping[ReleaseId, Desired] | None = None,
        *,
        undoes: PastRun | None = None,
    ) -> None:
        """Begin a run whose changes come in the order of `graph`. Only a deployment has `desired`, and runs hooks."""
        self._identity = identity_of(run.course)
        self._runtime = run.runtime
        self._course_run = run
        self._graph = graph
        self._desired = desired or {}
        self._owner = None if desired is None else Membership.of_course(run.course).owner
        self._undoes = undoes
        self._kind = storage.kind_for(run.runtime.env)
        self._events = run.events
        hooks = () if desired is None else self._due(run.course.hooks)
        mark = self._identity.mark
        self._run = PastRun(
            id=secrets.token_hex(4),
            command=command,
            course=mark,
            began=time.time(),
            undoes=undoes.id if undoes else "",
            all_or_nothing=digest_of(graph) if run.options.undo_on_failure and not undoes else "",
            hooks=hooks,
        )
        self._entries: dict[ReleaseId, RunEntry] = {}
        self._clusters: dict[ReleaseId, Connection] = {}
        self._parts: dict[Connection, Part] = {}
        self._stored: dict[ReleaseId, RunEntry] = {}  # The cluster has these, or has refused them.
        self._editing = threading.Lock()
        self._writing = threading.Lock()

    @property
    def id(self) -> str:
        return self._run.id

    @property
    def run(self) -> PastRun:
        return replace(self._run, entries=tuple(self._entries.values()), parts=tuple(self._parts.values()))

    @contextlib.contextmanager
    def kept(self, report: ReportBuilder) -> Iterator[None]:
        """Store, after the block, how the run has ended."""
        ending = Ending.FAILED
        try:
            yield
            if report.build().ok:
                ending = Ending.SUCCEEDED
        finally:
            is_cut_short = ending is Ending.FAILED and self._runtime.cancellation.requested
            self._close(Ending.INTERRUPTED if is_cut_short else ending)
            report.note(run=self.id if self._parts else "")

    def note_intent(self, writer: Writer, seen: Observation, decision: Decision) -> None:
        if seen.method is Method.UNINSTALL and seen.history.last is None:
            return
        release = writer.release.id
        desired = self._desired.get(release)
        hooks = self._due(desired.release.hooks) if desired else ()

        def make(entries: Entries) -> RunEntry:
            entry = entries.get(release) or replace(self._first_entry(release, seen.history, entries), hooks=hooks)
            return with_intent(entry, seen, decision, desired.chart if desired else None)

        self._add(self._runtime.clusters[release.context], release, make)

    def due_in_place(self, release: Target, head: RecordHead) -> str:
        is_moving = head.labels and self._owner not in (None, owner_in(head.labels))
        return "it moves to this course" if is_moving else ""

    def catch_up(self, writer: Writer) -> None:
        """Store whose a release is, before its labels change."""
        release = writer.release.id
        history = read_history(writer.storage, release)
        self._add(
            self._runtime.clusters[release.context],
            release,
            lambda entries: entries.get(release) or self._first_entry(release, history, entries),
        )

    def label(self, writer: Writer, seen: Observation) -> Mapping[str, str]:
        return {RUN_LABEL: run_label(seen.history.next_revision, self.id)}

    def note_end(self, writer: Writer, head: RecordHead | None, *, has_succeeded: bool) -> None:
        is_ours = head is not None and writer.is_our_doing(head)
        self._amend(writer.release.id, lambda old: with_end(old, head, is_ours=is_ours, has_succeeded=has_succeeded))

    def resume(self, run: PastRun) -> None:
        """Go on with an undo that did not succeed, so that it stays one run."""
        connections = self._runtime.clusters
        self._run = replace(run, ending=Ending.UNFINISHED)
        self._entries = {each.release: each for each in run.entries}
        self._stored = dict(self._entries)
        self._clusters = {release: connections[release.context] for release in self._entries}
        self._parts = {connections[part.context]: part for part in run.parts}

    def _first_entry(self, release: ReleaseId, history: History, entries: Entries) -> RunEntry:
        entry = first_entry(release, history, self._graph, entries)
        undone = self._undoes.entry_of(release) if self._undoes else None
        owner = undone.former_owner if undone and undone.moves else self._owner
        is_labelled = history.head is None or history.head.labels  # Records in a database have no labels.
        return replace(entry, owner=owner) if owner and is_labelled else entry

    def _due(self, hooks: Hooks) -> tuple[str, ...]:
        """Return the hooks that a deployment runs, since an undo cannot take their work back."""
        return tuple(name for name in _HOOKS if getattr(hooks, name) and self._runtime.options.run_hooks)

    def _add(self, connection: Connection, release: ReleaseId, make: Callable[[Entries], RunEntry]) -> None:
        """Store an entry. A fault that may pass is raised, since Helm must not start before this."""
        with self._editing:
            entry = make(self._entries)
            self._entries[release], self._clusters[release] = entry, connection
        with self._writing:
            if entry == self._stored.get(release):
                return
            entries, parts = self._entries_in(connection), len(self._parts)
            try:
                self._store(connection, release.namespace)
            except ApiError as error:
                self._warn_of(error)
            except ReckonerError:
                self._amend(release, lambda old: replace(old, begun=-1))  # Helm will not be started on that revision.
                raise
            self._stored |= entries
            is_first = len(self._parts) > parts
        if is_first:
            with contextlib.suppress(ReckonerError):  # The next run tries again.
                self._drop_old_runs(connection, release.namespace)

    def _amend(self, release: ReleaseId, change: Callable[[RunEntry], RunEntry]) -> None:
        """Change an entry, which is stored along with whatever comes next."""
        with self._editing:
            if release in self._entries:
                self._entries[release] = change(self._entries[release])

    def _close(self, ending: Ending) -> None:
        """Store the ending, or drop a run that has changed nothing after all."""
        self._run = replace(self._run, ending=ending)
        is_kept = bool(self.run.changes)
        for connection, part in list(self._parts.items()):
            try:
                if is_kept:
                    self._write(connection, part, is_new=False, **_LAST_WRITE)
                else:
                    connection.for_writing()[0].delete(storage.ref_of_part(self._kind, self._run, part))
                    del self._parts[connection]
            except ReckonerError as error:
                self._events.warn(f"The end of run {self.id} could not be stored in its history. {error}")

    def _store(self, connection: Connection, namespace: str) -> None:
        if part := self._parts.get(connection):
            self._write(connection, part, is_new=False)
            return
        if not self._parts:  # Git is asked only now, so that a run that changes nothing starts no process.
            self._run = with_origin(self._run, self._course_run)
        earlier = self._run
        part = Part(len(earlier.contexts), connection.context, namespace)
        self._run = replace(earlier, contexts=(*earlier.contexts, connection.context))
        try:
            self._write(connection, part, is_new=True)
        except ReckonerError:
            self._run = earlier
            raise
        others, self._parts = self._parts, {**self._parts, connection: part}
        for other, its_part in others.items():  # Each part must know of the others, or an undo could miss one.
            self._write(other, its_part, is_new=False)

    def _entries_in(self, connection: Connection) -> dict[ReleaseId, RunEntry]:
        with self._editing:
            return {release: each for release, each in self._entries.items() if self._clusters[release] is connection}

    def _write(self, connection: Connection, part: Part, *, is_new: bool, **options: Any) -> None:
        entries = tuple(self._entries_in(connection).values())
        cluster, _ = connection.for_writing()
        storage.store(cluster, self._kind, replace(self._run, entries=entries), part, is_new=is_new, **options)

    def _drop_old_runs(self, connection: Connection, namespace: str) -> None:
        cluster, _ = connection.for_writing()
        found = storage.find(cluster, self._kind, namespace, self._identity.keys)
        newest_first = joined(each.run for each in found if each.run)
        own = [each for each in newest_first if self._identity.owns(each.course)]
        old = {each.id for each in (*own[RUNS_KEPT:], *newest_first[_MOST_OF_ONE_FILE_NAME:])} - {self.id}
        for each in found:
            if each.run and each.run.id in old:
                cluster.delete(each.ref)

    def _warn_of(self, error: ApiError) -> None:
        opening = "This run could not be stored in the history, so a later `undo` will not know all that it changed."
        if not any(each.startswith(opening) for each in self._events.warnings):
            self._events.warn(f"{opening} {error}")
