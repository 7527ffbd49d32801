"""Values that YAML parsers are known to disagree about."""

from hypothesis import strategies as st

AWKWARD_PLAIN = """
    y Y yes Yes YES yEs n N no No NO on On ON oN off Off OFF true True TRUE tRUE false False FALSE ~ null Null NULL nULL
    0 -0 +1 007 0755 089 0o17 0O17 0x1F 0X1f -0x1f 0b11 -0b11 0b-11 1_000 _1 1_ 0_7 +_1 0x 1234567 9007199254740993
    99999999999999999999 0xFFFFFFFFFFFFFFFF 0x1FFFFFFFFFFFFFFFF 1.0 1.10 .5 +.5 5. ._5 .5_0 1e5 1E+5 1e-7 1e999 .e5
    12:30 1:2:3 2020-01-01 2020-01-01T10:00:00Z 1.2.3 = << -a a#b a:b 100m é 😀
""".split()  # noqa: SIM905
AWKWARD_TEXTS = [
    *AWKWARD_PLAIN,
    *["", " ", " a", "a ", "a: b", "a #b", "a:", "- a", "-", "---", "...", "? a", "*a", "&a", "!a", "%a", "@a", "#fff"],
    *["{a}", "[a]", "'", '"', "\\", ".inf", ".NaN", "$A", "${A}", "$$", "$", "$(A)", "k" * 1100],
    *["a\nb", "a\nb\n", "a\n\n", "\na", " a\nb", "a\n b\n  ", "a\n\tb", "a\r\nb", "a\n---\nb", "a\n# b"],
    *["\x00", "\x1b[0m", "\x7f", "\x85", "\xa0", "\u2028", "a \u2029 b", "\ufeff", "\uffff", "\U0010ffff"],
]

_TEXTS = st.sampled_from(AWKWARD_TEXTS) | st.text("a1 .:#-_e\n\t'\"$é", max_size=6)
_LEAVES = _TEXTS | st.sampled_from([None, True, False, 0, -7, 2**53, 1.5, 1e30, 1e-7, [], {}])
_NESTED = _LEAVES | st.lists(_LEAVES | st.lists(_LEAVES, max_size=2), max_size=3)
VALUES = st.dictionaries(
    _TEXTS, _NESTED | st.lists(st.dictionaries(_TEXTS, _NESTED, max_size=2), max_size=2), max_size=5
)
