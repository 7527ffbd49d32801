"""The threaded scheduler, on seeded random graphs with random failures."""

import random
import signal
import sys
import threading
from collections import Counter

import pytest

from reckoner_ng.executor.run.scheduler import Scheduler
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.planner.order import ordered_graph
from tests.unit.builders import named, release

HANG = 60  # seconds after which a wait counts as a deadlock


@pytest.fixture(autouse=True)
def frequent_thread_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def random_course(chance):
    names = [f"r{index}" for index in range(chance.randint(1, 14))]
    density = chance.choice([0, 0.1, 0.3])
    releases = [
        release(name, [other for other in names[:index] if chance.random() < density])
        for index, name in enumerate(names)
    ]
    chance.shuffle(releases)
    return releases


def stable_order(releases):
    """Always the first in the file whose dependencies are placed."""
    order = []
    while len(order) < len(releases):
        order.append(next(each.id for each in releases if each.id not in order and set(each.depends_on) <= set(order)))
    return order


class RandomRun:
    def __init__(self, seed, concurrency, keep_going):
        chance = random.Random(seed)
        self.releases = random_course(chance)
        self.needs = {each.id: set(each.depends_on) for each in self.releases}
        failure_rate = chance.choice([0, 0.15, 0.4])
        self.doomed = {each for each in self.needs if chance.random() < failure_rate}
        known_rate = chance.choice([0, 0, 0.7])
        self.known_to_fail = [each for each in self.needs if each in self.doomed and chance.random() < known_rate]
        moves = ["wait", "work", "work", "pass turn"]
        self.scripts = {each: chance.choices(moves, k=chance.randint(0, 5)) for each in self.needs}
        self.announces = {each for each in self.needs if chance.random() < 0.5}
        self.log, self.blocked, self.holders, self.most_holders = [], [], set(), 0
        self._lock = threading.Lock()
        self.scheduler = Scheduler(ordered_graph(self.releases, self.releases), concurrency, keep_going, Cancellation())
        self._log_the_schedules_decisions()
        self.unstarted = self.scheduler.run(
            self._work, lambda *pair: self.blocked.append(pair), self.known_to_fail, starts_early=lambda: seed % 2
        )

    def those_that(self, what):
        return [release for event, release in self.log if event == what]

    def _log_the_schedules_decisions(self):
        """A thread runs some time after it is started, so only these calls tell what came before a failure."""
        schedule = self.scheduler.schedule
        take_next, fail = schedule.take_next, schedule.fail

        def logged_take():
            if taken := take_next():
                self.log.append(("taken", taken))
            return taken

        def logged_fail(failed):
            self.log.append(("failure known", failed))
            return fail(failed)

        schedule.take_next, schedule.fail = logged_take, logged_fail

    def _work(self, release, slot):
        if slot.turn_at is None:
            with slot:  # It renders, which takes no slot yet.
                self._let_others_run()
        slot.await_turn()
        self.log.append(("began", release))
        self._hold(release)
        for move in self.scripts[release]:
            if move == "pass turn":
                self.log.append(("passed", release))
                slot.pass_turn()
                continue
            with slot:
                self._hold(release)
                if move == "wait":
                    with slot.idle():
                        self._let_others_run()
                    self._hold(release)
        if release in self.doomed and release in self.announces:
            slot.expect_failure()
            self.log.append(("failure known", release))
            slot.pass_turn()
            self._let_others_run()
        self.log.append(("failed" if release in self.doomed else "succeeded", release))
        return release not in self.doomed

    def _hold(self, release):
        with self._lock:
            self.holders.add(release)
            self.most_holders = max(self.most_holders, len(self.holders))
        self._let_others_run()
        self.holders.discard(release)

    @staticmethod
    def _let_others_run():
        threading.Event().wait(1e-5)


@pytest.mark.parametrize("keep_going", [False, True], ids=["stopping", "going on"])
@pytest.mark.parametrize("concurrency", [1, 2, 5])
def test_random_graphs_with_random_failures(concurrency, keep_going):
    for seed in range(40):
        print("seed", seed)
        run = RandomRun(seed, concurrency, keep_going)
        assert run.most_holders <= concurrency
        assert run.scheduler.free_slots == concurrency
        check_starts(run, keep_going)
        check_outcomes(run, keep_going)
        if concurrency == 1:
            check_file_order(run)


def check_starts(run, keep_going):
    succeeded, has_failed = set(), False
    for event, each in run.log:
        if event in ("taken", "began"):
            assert run.needs[each] <= succeeded
        assert not (event == "taken" and has_failed and not keep_going)
        has_failed |= event == "failure known"
        succeeded |= {each} if event == "succeeded" else set()


def check_outcomes(run, keep_going):
    failed, blocked = [*run.known_to_fail, *run.those_that("failed")], [each for each, _ in run.blocked]
    assert Counter([*run.those_that("succeeded"), *failed, *blocked, *run.unstarted]) == Counter(list(run.needs))
    lost = set(failed)
    for each in stable_order(run.releases):
        lost |= {each} if run.needs[each] & lost else set()
    assert set(blocked) == lost - set(failed)
    assert all(cause in run.needs[each] & lost for each, cause in run.blocked)
    if keep_going or not failed:
        assert run.unstarted == []


def check_file_order(run):
    taken = run.those_that("taken")
    assert taken == [each for each in stable_order(run.releases) if each in taken]
    has_turn = None
    for event, each in run.log:
        if event == "taken":
            assert has_turn is None
            has_turn = each
        elif event != "began" and each == has_turn:
            has_turn = None


def run_all(releases, work, concurrency, cancellation=None):
    scheduler = Scheduler(ordered_graph(releases, releases), concurrency, True, cancellation or Cancellation())
    return scheduler.run(work, lambda *pair: None)


@pytest.mark.parametrize("concurrency", [1, 2])
def test_waiting_takes_no_slot_and_there_are_no_waves(concurrency):
    last_has_begun, waits = threading.Event(), []

    def work(each, slot):
        if each.name == "web":
            last_has_begun.set()
        elif each.name.startswith("slow"):
            slot.pass_turn()
            waits.append(last_has_begun.wait(HANG))
        return True

    run_all([release("slow-1"), release("slow-2"), release("db"), release("web", ["db"])], work, concurrency)
    assert waits == [True, True]


def test_the_limit_is_used_in_full():
    meeting, met = threading.Barrier(3), []
    run_all([release(name) for name in "abc"], lambda each, slot: met.append(meeting.wait(HANG)) or True, 3)
    assert sorted(met) == [0, 1, 2]


def test_nothing_starts_after_a_signal():
    cancellation = Cancellation()

    def work(each, slot):
        cancellation.request(signal.SIGTERM)
        return True

    assert run_all([release("a"), release("b")], work, 1, cancellation) == [named("b")]


def test_a_crash_in_a_worker_ends_the_run():
    begun = []

    def work(each, slot):
        begun.append(each.name)
        raise KeyError("a bug")

    with pytest.raises(KeyError, match="a bug"):
        run_all([release("a"), release("b")], work, 1)
    assert begun == ["a"]


def test_a_release_that_is_known_to_fail_is_not_also_blocked():
    releases, blocked = [release("a"), release("b", ["a"]), release("c", ["b"])], []
    scheduler = Scheduler(ordered_graph(releases, releases), 1, True, Cancellation())
    assert scheduler.run(lambda each, slot: True, lambda *pair: blocked.append(pair), [named("a"), named("b")]) == []
    assert blocked == [(named("c"), named("b"))]


def test_as_many_again_begin_early_and_none_of_them_starts_after_a_failure():
    releases, early, began = [release(name) for name in "abcdef"], threading.Semaphore(0), []
    both = threading.Barrier(2)

    def work(each, slot):
        if slot.turn_at is None:
            began.append(each.name)
            early.release()
            slot.await_turn()
        assert each.name in "ab"
        assert early.acquire(timeout=HANG)
        both.wait(HANG)
        return False

    scheduler = Scheduler(ordered_graph(releases, releases), 2, False, Cancellation())
    unstarted = scheduler.run(work, lambda *pair: None, starts_early=lambda: True)
    assert (sorted(began), [each.name for each in unstarted]) == (["c", "d"], list("cdef"))
