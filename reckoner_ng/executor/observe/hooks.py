"""Follow a chart's hooks and tests while Helm runs them.

Helm may delete a hook the moment that it has failed. A kubelet reports a container's end before the end of its pod,
so the log is read at each report, and kept. If the pod is one that may be deleted, its log is also followed from its
start, in case that read comes too late.
"""

import contextlib
import contextvars
import queue
import sys
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from reckoner_ng.executor.context.budget import Slot
from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.executor.context.events import Recorder
from reckoner_ng.executor.observe.wait import probe_of
from reckoner_ng.executor.observe.workloads import look_at
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.kube import evidence
from reckoner_ng.kube.cluster import ref_of
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.course import Target
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import (
    JOB,
    POD,
    SECRET,
    Json,
    Kind,
    ObjectRef,
    annotation,
    controller_uid,
    is_terminating,
)
from reckoner_ng.model.records import Content, Hook
from reckoner_ng.model.report import Code
from reckoner_ng.model.uses import used_by
from reckoner_ng.readiness.patience import Outlook, Patience
from reckoner_ng.readiness.pods import Sight, Trouble, describe, worst_trouble
from reckoner_ng.readiness.verdict import inventory
from reckoner_ng.remediation import hooks
from reckoner_ng.remediation.faults.liveness import is_running
from reckoner_ng.remediation.findings import RUN_AGAIN, Finding

_POLL = 2.0
_LAST_WORDS = 10  # When Helm has failed, the reads that are under way get this many seconds.
_LONGEST_LINE = 500
# The pods of Deployments, StatefulSets and DaemonSets are most of a namespace, and no hook's.
_SELECTORS = {JOB: "", POD: "!pod-template-hash,!controller-revision-hash"}


@dataclass(slots=True)
class _Run:
    """One Job or pod that Helm has made from a hook, as it was last seen."""

    hook: Hook
    title: str
    ref: ObjectRef
    body: Json
    patience: Patience
    pods: dict[str, Json] = field(default_factory=dict)
    is_gone: bool = False
    trouble: Trouble | None = None
    log: list[str] = field(default_factory=list)
    log_of_failure: list[str] = field(default_factory=list)
    why_no_log: str = ""
    known_secrets: set[ObjectRef] = field(default_factory=set)
    is_announced_over: bool = False

    @property
    def is_running(self) -> bool:
        return not self.is_gone and is_running(self.ref, self.body)


class Hopeless(NamedTuple):
    ref: ObjectRef
    body: Json
    finding: Finding


class HookWatch:
    def __init__(
        self,
        reader: Reader,
        release: Target,
        recorder: Recorder,
        slot: Slot,
        content: Content,
        events: Collection[str],
        revision: int = 0,
    ) -> None:
        """With `revision`, Helm renders the chart anew, and its record has the random names and passwords."""
        self.hopeless: Hopeless | None = None
        self._reader = reader
        self._cluster = reader.cluster
        self._release = release
        self._recorder = recorder
        self._slot = slot
        self._content = content
        self._events = events
        self._unread_revision = revision
        self._earlier: set[str] = set()  # These uids were there before Helm.
        self._runs: dict[str, _Run] = {}
        self._strays: dict[str, Json] = {}  # A pod may be heard of before its Job. These are by their owner's uid.
        self._changes: queue.SimpleQueue[tuple[ObjectRef, Json, bool] | None] = queue.SimpleQueue()
        self._is_deleted_on_failure: dict[str, bool] = {}  # This has the uid of each hook.
        self._readers = ThreadPoolExecutor(sys.maxsize, "hook-log")  # One that follows a log holds its thread.
        self._failure_logs: dict[tuple[str, hooks.LogSource], Future[list[str]]] = {}  # These are by their pod's uid.
        self._followed_logs: dict[tuple[str, str, int], Future[list[str]]] = {}
        self._is_closed = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        awaited = [each.document.ref for each in hooks.awaited_hooks(self._content, self._events)]
        scopes = {(kind, ref.namespace) for ref in awaited for kind in (ref.kind, POD)}
        self._earlier.update(*self._cluster.each(lambda scope: self._uids_in(*scope), scopes))
        thread = threading.Thread(target=contextvars.copy_context().run, args=(self._follow,), daemon=True)
        try:
            with contextlib.ExitStack() as stack:
                stack.callback(self._changes.put, None)
                for kind, namespace in scopes:
                    stack.enter_context(self._reader.watches.to_all(kind, namespace, _SELECTORS[kind], self._hear))
                thread.start()
                yield
        except HelmError:
            thread.join(_LAST_WORDS)
            raise
        finally:
            self._is_closed = True

    def evidence(self) -> tuple[str, ...]:
        """Return the reason, the events and the log of each hook that did not succeed."""
        lines: list[str] = []
        with contextlib.suppress(ReckonerError):  # Helm may have been quicker than the watch.
            for ref in {each.document.ref for each in hooks.awaited_hooks(self._content, self._events)}:
                if (body := self._cluster.get(ref)) and body["metadata"]["uid"] not in self._runs:
                    self._begin(ref, body)
        for run in list(self._runs.values()):
            with contextlib.suppress(ReckonerError):
                self._read(run)
            if not hooks.has_succeeded(run.ref, run.body):
                if run.is_gone and run.pods and not run.log_of_failure:  # The watch may not have told of its end.
                    self._read_logs(run, list(run.pods.values())[-1])
                lines += [describe(run.ref, "did not succeed", self._last_trouble(run)), *self._events_and_log(run)]
                lines += [f"{order.cause} {order.advice}"] if (order := self._wrong_order(run)) else []
        return tuple(lines)

    def _events_and_log(self, run: _Run) -> tuple[str, ...]:
        trouble = self._last_trouble(run)
        pods = [trouble.pod] if trouble and trouble.pod else list(run.pods.values())[-1:]
        bodies = {each["metadata"]["uid"]: each for each in (run.body, *pods)}
        events = [line for each in bodies.values() for line in evidence.warnings_about(self._cluster, each)]
        log = run.log_of_failure or run.log or ([f"not available. {run.why_no_log}"] if run.why_no_log else [])
        return (*dict.fromkeys(events), *(f"log: {line}" for line in log))

    def _uids_in(self, kind: Kind, namespace: str) -> list[str]:
        with contextlib.suppress(ForbiddenError):
            found = self._cluster.find(kind, namespace, labels=_SELECTORS[kind], metadata_only=True)
            return [each["metadata"]["uid"] for each in found]
        return []

    def _hear(self, ref: ObjectRef, body: Json, is_gone: bool) -> None:
        uid = body["metadata"]["uid"]
        if uid in self._earlier:
            return
        if annotation(body, hooks.ANNOTATION) and not controller_uid(body):
            self._is_deleted_on_failure[uid] = hooks.is_deleted_on_failure(body)
        hook_uid = controller_uid(body) or uid
        if ref.kind == POD and not is_gone and hook_uid in self._is_deleted_on_failure:
            for source in hooks.log_sources(body):
                run = (uid, source.container, source.restarts)
                if source.is_failure and (uid, source) not in self._failure_logs:
                    self._failure_logs[uid, source] = self._readers.submit(self._fetch_log, body, source)
                elif not source.is_failure and self._is_deleted_on_failure[hook_uid] and run not in self._followed_logs:
                    self._followed_logs[run] = self._readers.submit(evidence.follow_log, self._cluster, body, run[1])
        self._changes.put((ref, body, is_gone))

    def _fetch_log(self, pod: Json, source: hooks.LogSource) -> list[str]:
        return evidence.read_log(self._cluster, pod, source.container, previous=source.is_previous)

    def _log_of(self, pod: Json, source: hooks.LogSource, *, has_ended: bool) -> list[str]:
        uid = pod["metadata"]["uid"]
        followed = self._followed_logs.get((uid, source.container, source.restarts - source.is_previous))
        for early in filter(None, (self._failure_logs.get((uid, source)), followed if has_ended else None)):
            with contextlib.suppress(ReckonerError, TimeoutError):
                if lines := early.result(_LAST_WORDS / 2):
                    return lines
        return self._fetch_log(pod, source)

    def _follow(self) -> None:
        next_poll = time.monotonic() + _POLL
        while not self._is_closed:
            with contextlib.suppress(queue.Empty, ReckonerError):  # Helm will tell if the cluster is away.
                if time.monotonic() >= next_poll:
                    next_poll = time.monotonic() + _POLL
                    self._poll()
                if (change := self._changes.get(timeout=max(next_poll - time.monotonic(), 0))) is None:
                    return
                self._take(*change)

    def _take(self, ref: ObjectRef, body: Json, is_gone: bool = False) -> None:
        uid = body["metadata"]["uid"]
        if run := self._runs.get(uid) or self._begin(ref, body):
            if run.is_running:  # A watch may be behind what we have read.
                run.body = body
            run.is_gone |= is_gone
        elif ref.kind == POD and not (run := self._runs.get(controller_uid(body))):
            self._strays[controller_uid(body)] = body
        if run is None:
            return
        if pod := body if ref.kind == POD else self._strays.pop(uid, None):
            known = run.pods.get(pod["metadata"]["uid"])
            has_failed = any(each.is_failure for each in hooks.log_sources(pod))
            is_news = known is None or hooks.log_sources(known) != hooks.log_sources(pod)
            if is_news or (has_failed and not run.log_of_failure):  # A poll may have seen it, too late for its log.
                run.trouble = None  # The next poll tells whether it still has one.
                self._read_logs(run, pod)
            run.pods[pod["metadata"]["uid"]] = pod
        self._announce(run)

    def _begin(self, ref: ObjectRef, body: Json) -> _Run | None:
        if body["metadata"]["uid"] in self._earlier or not annotation(body, hooks.ANNOTATION) or controller_uid(body):
            return None
        self._read_record()
        hook = next((each for each in self._content.hooks if hooks.is_made_from(each, ref, body)), None)
        if hook is None:
            return None
        run = _Run(hook, hooks.title_of(hook, ref, self._events), ref, body, Patience(began_at=0))
        self._runs[body["metadata"]["uid"]] = run
        return run

    def _read_record(self) -> None:
        """Read the record of the revision under way.

        Helm writes it before it makes the first hook. Until then, a hook can only be another release's.
        """
        with contextlib.suppress(ReckonerError):
            if self._unread_revision:
                record = self._reader.records.read(self._release.id, self._unread_revision)
                self._recorder.redactor.learn_record(record)
                self._content, self._unread_revision = record.content, 0

    def _poll(self) -> None:
        for run in [each for each in self._runs.values() if each.is_running and not self.hopeless]:
            sight = self._read(run)
            if run.is_running:
                self._judge(run, sight)
            self._announce(run)

    def _read(self, run: _Run) -> Sight:
        """Bring a run up to date."""
        body = self._cluster.get(run.ref)
        if body is None or body["metadata"]["uid"] != run.body["metadata"]["uid"]:
            run.is_gone = True
            return Sight()
        sight = look_at(self._cluster, run.ref, body)
        pods = sorted(sight.pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
        run.body, run.trouble = body, sight.worst
        run.pods |= {pod["metadata"]["uid"]: pod for pod in pods}
        if pods:
            self._read_logs(run, pods[-1])
        return sight

    def _read_logs(self, run: _Run, pod: Json) -> None:
        for source in hooks.log_sources(pod):
            if source.is_failure and run.log_of_failure and is_terminating(pod):
                continue  # A Job that gives up stops its last attempt, which then has less to tell.
            try:
                self._learn_secrets(run, pod)
                lines = self._log_of(pod, source, has_ended=source.is_failure or run.is_gone)
            except ReckonerError as error:
                run.why_no_log = str(error)
                continue
            # A line is masked before it is cut, so that no half of a secret is left.
            if lines := [_shortened(self._recorder.redactor.text(line)) for line in lines if line.strip()]:
                run.log = run.log if source.is_previous else lines
                run.log_of_failure = lines if source.is_failure else run.log_of_failure

    def _learn_secrets(self, run: _Run, pod: Json) -> None:
        """Mask what the pod is given, which an operator or an earlier hook may have made."""
        for ref in set(used_by(ref_of(POD, pod), pod, SECRET)) - run.known_secrets:
            with contextlib.suppress(ForbiddenError):
                self._recorder.redactor.learn(self._cluster.get(ref) or {})
            run.known_secrets.add(ref)

    def _judge(self, run: _Run, sight: Sight) -> None:
        sights = {run.ref: sight, **self._unready_objects(run)}
        trouble = run.patience.hopeless(sights, self._cluster.client.now(), self._slot.compare).get(run.ref)
        order = self._wrong_order(run)
        trouble = run.trouble if order and order.is_certain else trouble
        if trouble and self._release.fail_fast:
            code = Code.TEST_FAILED if "test" in self._events else Code.ERROR
            advice = order.advice if order else trouble.advice or RUN_AGAIN
            message = f"Its {run.title} cannot go on: {_about(run, trouble)}"
            finding = Finding(code, message, run.ref, advice=advice, evidence=self._events_and_log(run))
            self.hopeless = Hopeless(run.ref, run.body, finding.followed_by(order.cause) if order else finding)

    def _unready_objects(self, run: _Run) -> dict[ObjectRef, Sight]:
        """Look at what a hook with a fault may be waiting for, if it can come after the release's objects."""
        if not (run.trouble and run.trouble.cause and hooks.may_follow_objects(run.hook, self._events)):
            return {}
        probe = probe_of(self._reader, self._release, inventory(self._content.objects))
        probe.read()
        return {ref: look_at(self._cluster, ref, body) for ref in probe.unready() if (body := probe.bodies[ref])}

    def _wrong_order(self, run: _Run) -> hooks.WrongOrder | None:
        missing = run.trouble.missing if run.trouble else None
        return hooks.wrong_order(self._content, run.hook, self._events, missing) if missing else None

    def _last_trouble(self, run: _Run) -> Trouble | None:
        """Return the worst trouble of any of its pods, even if that has been deleted since."""
        if run.trouble and not run.is_gone:
            return run.trouble
        return worst_trouble(run.pods.values(), self._cluster.client.now()) or run.trouble

    def _announce(self, run: _Run) -> None:
        if self._is_closed or self.hopeless or run.is_announced_over:
            return
        line = f": {run.log[-1]}" if run.log else ""
        if hooks.has_succeeded(run.ref, run.body):
            self._recorder.say(Topic.STEP, f"its {run.title} has succeeded{line}", f"{run.ref} has succeeded")
            self._slot.compare(Outlook.COMING)
            run.is_announced_over = True
        elif run.trouble and run.trouble.is_fault:
            cause = f": {_about(run, run.trouble)}"
            text, brief = f"its {run.title}{cause}", f"{run.ref}{line or cause}"
            self._recorder.say(Topic.WAITING, f"{text}. Its log ends{line}" if line else text, brief)
        else:
            self._recorder.say(Topic.WAITING, f"its {run.title}{line}", f"{run.ref}{line}")


def _about(run: _Run, trouble: Trouble) -> str:
    return f"its pod {trouble.reason}" if trouble.pod and run.ref.kind == JOB else f"it {trouble.reason}"


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
