"""A run without a Lease still tells its own records from those of another run."""

from reckoner_ng.executor.context.lock import Lock
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.records import STARTED_LABEL, RecordHead, Started


def head(label, revision=2):
    return RecordHead(revision, "pending-upgrade", {STARTED_LABEL: label})


def test_two_runs_that_set_out_to_make_the_same_revision():
    winner, loser = Lock(None, Cancellation()), Lock(None, Cancellation())
    loser.begin_operation(2)
    record = head(winner.begin_operation(2))
    assert (record.started, winner.made(record), loser.made(record)) == (Started.UNLEASED, True, False)
    assert not loser.made(head(Started.APPLY.at(2)))


def test_a_label_that_helm_has_copied_into_a_later_revision_is_nobodys():
    lock = Lock(None, Cancellation())
    assert not lock.made(head(lock.begin_operation(2), revision=3))


def test_an_unsigned_label_is_still_read():
    assert head("2-unleased").started is Started.UNLEASED
