"""Verdicts over time."""

from reckoner_ng.readiness.settling import GRACE, STEADY, STEADY_AFTER_FLICKER, Settling
from reckoner_ng.readiness.verdict import READY, State, Verdict, waiting
from tests.support.objects import deployment
from tests.unit.builders import ref, table

A, B = ref(deployment("a")), ref(deployment("b"))
SAYS_READY, SILENT, UNREADY = Verdict(State.READY, may_flicker=True), Verdict(State.UNREPORTED, "silent"), waiting("no")


@table(
    "verdicts, ready_at",
    {
        "a custom resource must stay ready": ({0: UNREADY, 3: SAYS_READY}, 3 + STEADY),
        "hearing it again does not restart the clock": ({0: SAYS_READY, STEADY / 2: SAYS_READY}, STEADY),
        "a flicker is not ready": ({0: SAYS_READY, 0.5: UNREADY, 2: SAYS_READY}, 2 + STEADY_AFTER_FLICKER),
        "a workload can flicker too": ({0: READY, 1: UNREADY, 2: READY}, 2 + STEADY_AFTER_FLICKER),
        "silence gets a grace": ({0: SILENT, 1: SILENT}, GRACE),
        "one that appears late gets its grace too": ({0: UNREADY, 30: SILENT}, 30 + GRACE),
        "a report ends the grace": ({0: SILENT, 1: SAYS_READY}, 1 + STEADY),
        "a first report of unready is no flicker": ({0: SILENT, 1: UNREADY, 2: SAYS_READY}, 2 + STEADY),
    },
)
def test_when_an_object_counts_as_ready(verdicts, ready_at):
    settling = Settling(started=0)
    for now, verdict in verdicts.items():
        settling.note({A: verdict}, now)
    assert list(settling.outstanding(ready_at - 0.01)) == [A]
    assert settling.next_change(max(verdicts)) == ready_at
    assert settling.outstanding(ready_at) == {}


def test_a_workload_counts_the_moment_that_it_is_ready():
    settling = Settling(started=0)
    settling.note({A: UNREADY}, 0)
    settling.note({A: READY}, 1)
    assert settling.outstanding(1) == {}


def test_being_ready_by_turns_is_not_being_ready_at_once():
    settling = Settling(started=0)
    settling.note({A: READY, B: UNREADY}, 0)
    settling.note({A: UNREADY, B: READY}, 1)
    assert settling.outstanding(1000) == {A: "no"}
    assert settling.next_change(1) is None


def test_a_dependency_that_was_found_unready_has_flickered():
    settling = Settling(started=0, flickered=[A])
    settling.note({A: READY, B: READY}, 0)
    assert settling.outstanding(STEADY) == {A: "has been switching between ready and not ready"}
