"""Long and hostile text neither stalls the redactor nor makes it show a part of a secret."""

import pytest

from reckoner_ng.external.output_tail import OutputTail
from reckoner_ng.model.redactor import MASK, Redactor

SECRET = "Qz7 Wx9,Kj3/Vb5"


@pytest.fixture
def redactor():
    redactor = Redactor()
    redactor.add(SECRET)
    return redactor


@pytest.mark.parametrize("unit", ["a.data.b;", "\\", "data[", '"data":', "://a:", "--password", "\x1b[1", " "])
def test_a_long_line_of_near_misses_is_left_alone(redactor, unit):
    """Quadratic matching would take many minutes here."""
    text = unit * (1_000_000 // len(unit))
    assert redactor.text(f"{text}\n{SECRET}") == f"{text}\n{MASK}"


@pytest.mark.parametrize("size", [1, 8, 20, 1000])
def test_no_cut_shows_a_part_of_a_secret(redactor, size):
    text = f"{SECRET} .. {SECRET}{SECRET} {'.' * 20} {SECRET} end"
    for cut in range(len(text) - 20):
        shown = redactor.end_of(text[cut:], size)
        assert not set(shown) & set(SECRET.replace(" ", ""))
        assert len(shown) <= size
    assert f" {MASK} end".endswith(redactor.end_of(text, size)[-15:])


def test_the_end_of_a_hooks_long_line_is_shown_without_its_secrets(redactor):
    tail = OutputTail(lambda line: None, redactor.end_of)
    tail.feed(f"{SECRET * 10_000}: the reason".encode())
    line = tail.finish()
    assert line.startswith("[cut from 150,012 bytes] …")
    assert line.endswith(f"{MASK}: the reason\n")
    assert "Vb5" not in line


def test_secrets_that_overlap_are_both_masked(redactor):
    redactor.add("Vb5-and-more")
    assert redactor.text(f"<{SECRET}-and-more>") == f"<{MASK}>"


@pytest.mark.parametrize("invisible", ["\x1b[31m", "\0", "\u202e"])
def test_a_secret_is_masked_across_what_a_terminal_does_not_show(redactor, invisible):
    assert redactor.text(f"got {SECRET[:5]}{invisible}{SECRET[5:]}") == f"got {MASK}"
