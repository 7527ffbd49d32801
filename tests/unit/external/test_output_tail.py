"""A hook's output is followed in bounded memory, and no cut shows half of a secret."""

import sys
import tracemalloc

import pytest

from reckoner_ng.external.output_tail import KEPT_LINES, LONGEST_LINE, OutputTail
from reckoner_ng.external.process import run


def lines_of(data, chunk_size, *shorten):
    lines = []
    tail = OutputTail(lines.append, *shorten)
    for start in range(0, len(data), chunk_size):
        tail.feed(data[start : start + chunk_size])
    tail.finish()
    return lines


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 100])
def test_lines_do_not_depend_on_how_the_output_arrives(chunk_size):
    data = "één\r\n\n10%\r99%\rlast".encode()
    assert lines_of(data, chunk_size) == ["één", "", "10%", "99%", "last"]


def test_a_line_is_cut_only_above_the_limit():
    data = b"a" * LONGEST_LINE + b"\n" + b"b" * (LONGEST_LINE + 1)
    assert lines_of(data, 1000) == ["a" * LONGEST_LINE, "[cut from 4,097 bytes] …"]


def test_every_line_is_handed_over_and_only_the_last_are_kept():
    lines = []
    done = run(["seq", "5000"], on_line=lines.append)
    assert lines == [str(number) for number in range(1, 5001)]
    assert done.stdout.splitlines() == lines[-KEPT_LINES:]


def test_a_huge_line_takes_little_memory():
    script = "import sys; sys.stdout.write('x' * 50_000_000 + '\\nthe reason')"
    tracemalloc.start()
    try:
        done = run([sys.executable, "-c", script], on_line=lambda line: None)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert done.stdout == "[cut from 50,000,000 bytes] …\nthe reason\n"
    assert peak < 5_000_000
