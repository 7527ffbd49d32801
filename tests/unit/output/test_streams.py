"""What happens to our output when its reader is slow, has left, or has no room."""

import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from reckoner_ng.output import streams
from reckoner_ng.output.streams import Destination

COURSE = "schema: v2\nnamespace: shop\nrepository: ./charts\nreleases: [{name: web}]\n"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "course.yml").write_text(COURSE)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}

    def start(*args, **streams):
        return subprocess.Popen([sys.executable, "-m", "reckoner_ng", *args], cwd=tmp_path, env=env, **streams)

    return start


@pytest.mark.parametrize("is_blocking", [True, False])
def test_a_stalled_reader_loses_the_oldest_progress_and_none_of_the_result(is_blocking):
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, is_blocking)
    destination = Destination(write_end, backlog=10_000)
    for number in range(50_000):
        destination.put(b"progress %d\n" % number, is_droppable=True)
    destination.put(b"result\n" * 50_000 + b"end\n", is_droppable=False)
    destination.drain(patience=0)

    with open(read_end, "rb") as reader:
        lines = list(iter(reader.readline, b"end\n"))
    os.close(write_end)

    assert any(b"bytes are left out here" in line for line in lines)
    assert lines[-50_001:] == [b"progress 49999\n", *[b"result\n"] * 50_000]


def test_a_long_silence_of_ours_does_not_count_against_the_reader(monkeypatch):
    read_end, write_end = os.pipe()
    destination = Destination(write_end)
    an_hour_later = time.monotonic() + 3600
    monkeypatch.setattr(streams, "time", SimpleNamespace(monotonic=lambda: an_hour_later))
    destination.put(b"the last error\n", is_droppable=True)
    destination.drain(patience=5)
    os.close(write_end)
    with open(read_end, "rb") as reader:
        assert reader.read() == b"the last error\n"


@pytest.mark.parametrize("args", [["lint", "--json"], ["graph"], ["version"], ["--help"]], ids=" ".join)
def test_a_result_that_cannot_be_written_is_a_failure(start, args):
    with open("/dev/full", "w") as full:
        child = start(*args, stdout=full, stderr=subprocess.PIPE, text=True)
    assert "Cannot write to stdout: No space left on device." in child.communicate()[1]
    assert child.returncode == 1


@pytest.mark.parametrize(("args", "code"), [(["lint", "--json"], 0), (["plot", "--json"], 1)])
def test_a_reader_who_has_left_does_not_change_the_exit_code(start, args, code):
    read_end, write_end = os.pipe()
    os.close(read_end)
    child = start(*args, stdout=write_end, stderr=write_end)
    os.close(write_end)
    assert child.wait() == code


def test_ctrl_c_ends_the_wait_for_a_reader(start, tmp_path):
    releases = "".join(f"\n  - name: a-release-with-rather-a-long-name-{number}" for number in range(2000))
    (tmp_path / "course.yml").write_text(COURSE.replace(" [{name: web}]", releases))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on ignoring it.
    child = start("graph", stdout=subprocess.PIPE, bufsize=0)
    signal.signal(signal.SIGINT, usual)
    with child:
        child.stdout.read(1)
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 130
