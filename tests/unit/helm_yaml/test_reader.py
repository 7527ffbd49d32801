import tracemalloc

import pytest

from reckoner_ng.helm_yaml import YamlError, load, parsing

READINGS = {
    "[yes, Y, On, OFF, n, yEs]": [True, True, True, False, False, "yEs"],
    "[0755, 0o17, 0x1F, -0b11, 1_000, 089]": [493, 15, 31, -3, 1000, 89.0],
    "[1e5, .5, 5., 1e999, ._5]": [100000.0, 0.5, 5.0, "1e999", "._5"],
    "a: 12:30\nb: 2020-01-01\nc: =": {"a": "12:30", "b": "2020-01-01", "c": "="},
    "[~, Null, '~']": [None, None, "~"],
    "[!!str 1, !!int '1', !!binary aGk=, !custom 1]": ["1", 1, "hi", "1"],
    "{a: 1, a: 2}": {"a": 2},
    "{on: a, 0x10: b, 1.50: c}": {"true": "a", "16": "b", "1.5": "c"},
    "{a: 1, <<: [{a: 2, b: 2}, {a: 4}], b: 3}": {"a": 2, "b": 3},
    "{image: nginx:1.2}": {"image": "nginx:1.2"},
    '{"a": "\\ud83d\\ude00\\/"}': {"a": "😀/"},
    "a: 1\n---\nb: 2": {"a": 1},
    "# nothing": None,
}


@pytest.mark.parametrize("parser", [parsing._events_from_c, parsing._events_from_python], ids=["c", "python"])
@pytest.mark.parametrize("text", READINGS)
def test_reads_as_helm_does(text, parser, monkeypatch):
    monkeypatch.setattr(parsing, "_events_from_c", parser)
    assert repr(load(text)) == repr(READINGS[text])


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a:\n\tb: 1", 2, "indented with a tab"),
        ("a: 1\nb: 'open\nc: 2", 2, "Close the quote"),
        ("a: [${TAG:-1}]", 1, "put quotes around a text such as ${NAME}"),
        ("a: {image: nginx:1, tag: ${TAG}}", 1, "put quotes around a text such as ${NAME}"),
        ("a:\xa01\nb: 2", 1, "no-break space"),
        ("```yaml\na: 1\n```", 1, "code fence"),
        ('// note\n{"a": 1}', 1, "no // comments"),
        ("a: 1\nb: \x00", 2, "U+0000"),
        ("a: *nowhere", 1, "no finished anchor"),
        ("a: &self [*self]", 1, "no finished anchor"),
        ("a: .inf", 1, "no infinite numbers"),
        ("a: {{ name }}", 1, "a key must be text"),
        ("<<: 1", 1, "merges a map"),
        ('a: "\\ud800"', 1, "escape"),
        pytest.param("[" * 200_000, 1, "128 deep", id="deep"),
    ],
)
def test_refusals_name_line_and_cause(text, line, cause):
    with pytest.raises(YamlError) as refusal:
        load(text)
    assert refusal.value.line == line
    assert cause in str(refusal.value)


def test_an_alias_is_a_copy():
    data = load("a: &shared {labels: {}}\nb: *shared")
    data["a"]["labels"]["new"] = "x"
    assert data["b"] == {"labels": {}}


def test_an_alias_bomb_is_refused_before_it_is_written_out():
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 9)}]" for level in range(1, 12)]
    tracemalloc.start()
    try:
        with pytest.raises(YamlError, match="Use fewer aliases"):
            load("\n".join(["l0: &l0 [a]", *levels]))
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
