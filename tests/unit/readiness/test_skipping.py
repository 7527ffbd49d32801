"""What `skip_wait_for` names."""

import pytest

from reckoner_ng.readiness.skipping import can_be_unready, idle_entries
from tests.support.objects import deployment, job
from tests.unit.builders import ref, release

REFS = [ref(job("migrate")), ref(job("reindex")), ref(deployment("migrate"))]


@pytest.mark.parametrize(
    ("entry", "awaited"),
    [
        ("Job", ["Deployment migrate"]),
        ("job", ["Deployment migrate"]),
        ("Job/migrate", ["Job reindex", "Deployment migrate"]),
        ("Job/migr", ["Job migrate", "Job reindex", "Deployment migrate"]),
    ],
)
def test_an_entry_names_a_kind_or_one_object(entry, awaited):
    assert [str(each) for each in REFS if can_be_unready(release(skip_wait_for=(entry,)), each)] == awaited


def test_an_entry_that_names_nothing_is_pointed_out():
    (warning,) = idle_entries(release(skip_wait_for=("Job", "Jobs", "deployment/migrate")), iter(REFS))
    assert '"Jobs"' in warning
