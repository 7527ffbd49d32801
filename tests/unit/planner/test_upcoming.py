"""Which releases are rendered ahead."""

from reckoner_ng.planner.order import ordered_graph
from reckoner_ng.planner.schedule import Schedule
from tests.unit.builders import named, release


def schedule_of(*releases, in_order=False):
    return Schedule(ordered_graph(releases, releases), in_order=in_order, keep_going=False)


def test_a_release_is_upcoming_once_helm_has_run_for_all_that_it_needs():
    schedule = schedule_of(release("db"), release("cache"), release("web", ["db", "cache"]))
    first, second = schedule.take_next(), schedule.take_next()
    for _ in range(2):
        schedule.pass_turn(first)
    assert schedule.take_upcoming(4) is None
    schedule.pass_turn(second)
    assert [schedule.take_upcoming(4) for _ in range(2)] == [named("web"), None]
    assert schedule.take_next() is None


def test_only_so_many_wait_with_their_renderings():
    schedule = schedule_of(*map(release, "abcd"))
    assert [schedule.take_upcoming(2) for _ in range(3)] == [named("a"), named("b"), None]
    assert schedule.take_next() == named("a")
    assert [schedule.take_upcoming(2) for _ in range(2)] == [named("c"), None]


def test_nothing_is_upcoming_in_file_order_or_after_a_failure():
    assert schedule_of(release("a"), release("b"), in_order=True).take_upcoming(1) is None
    schedule = schedule_of(release("a"), release("b"))
    schedule.fail(schedule.take_next())
    assert schedule.take_upcoming(2) is None
