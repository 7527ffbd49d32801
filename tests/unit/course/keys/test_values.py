import pytest

from reckoner_ng.model.course import SetValue

VARIABLES = {"N": "123", "Z": "0123", "P": "p$ss: #1", "EMPTY": "", "LINES": "a\n- b: c"}
SECRET = "secrets: [{name: TOKEN, backend: ShellExecutor, script: 'true'}]"


@pytest.mark.parametrize("v1", [True, False])
@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("${N}", 123),
        ('"${N}"', "123"),
        ("${Z}", "0123"),
        ("${P}", "p$ss: #1"),
        ("$$N", "$N"),
        ('"#fff"', "#fff"),
        ("$(POD_NAME)", "$(POD_NAME)"),
        ('"on"', "on"),
        ("0755", 493),
        ("2020-01-01", "2020-01-01"),
        ("$N-$1-$", "123-$1-$"),
        ("$$$N", "$123"),
        ("${LINES}", "a\n- b: c"),
        ("${EMPTY}", ""),
        ("${EMPTY:-7}", 7),
        ("${UNSET:-}", ""),
        ("${UNSET:-${N}}", 123),
        ("${N:-$UNSET}", 123),
        ("${log.level}", "${log.level}"),
        ("!!str ${N}", "123"),
        ("|\n    ${N}", "123\n"),
    ],
)
def test_a_value_as_typed(release, typed, value, v1):
    web = release(f"values:\n  key: {typed}", VARIABLES, v1=v1)
    assert repr(web.values.inline) == repr({"key": value})
    assert web.unset_variables == ()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("yes", True), ("False", False), ("-5", -5), ("1.5", 1.5)],
        *[(text, text) for text in ("1.10", "1.0", "1e5", "+1", "0x1F", "null", "NO", "9007199254740993")],
    ],
)
def test_an_unquoted_variable_changes_type_only_without_loss(release, text, value):
    assert repr(release("values:\n  key: $V", {"V": text}).values.inline["key"]) == repr(value)


def test_v1_has_all_of_helms_booleans_and_expands_keys(release):
    body = "values: {a: Yes, b: n, c: off, on: 1, 1.10: x, $N: y, a.b: 1}"
    same = {"c": False, "on": 1, "1.10": "x", "a.b": 1}
    assert release(body, VARIABLES, v1=True).values.inline == {"a": True, "b": False, "123": True, **same}
    assert release(body, VARIABLES).values.inline == {"a": "Yes", "b": "n", "$N": "y", **same}


def test_a_key_beside_a_merge_wins_wherever_it_stands(release):
    assert release("values: {a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}]}").values.inline == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize(
    ("entry", "assignments"),
    [
        ("a.b[0].c: 1", {"a.b[0].c": 1}),
        ("a\\.b: text", {"a\\.b": "text"}),
        ("a: {b: [x, {c: true}]}", {"a.b[0]": "x", "a.b[1].c": True}),
        ("a: [[], {}, null]", {"a[0]": [], "a[1]": {}, "a[2]": None}),
        ("a: ['7', 'False', 'NULL']", {"a[0]": 7, "a[1]": False, "a[2]": None}),
        ("a: [1.10, yes, 0755, !!str 1]", {"a[0]": "1.10", "a[1]": "yes", "a[2]": "0755", "a[3]": "1"}),
        ("a: '{x,2}'", {"a[0]": "x", "a[1]": 2}),
        ("a: x\\,y,z", {"a": "x,y,z"}),
        ("a=b,c: 1", {"a\\=b\\,c": 1}),
        ("k$N: '${N}'", {"k123": 123}),
        ("a: [$TOKEN, $DERIVED]", {"a[0]": "42", "a[1]": "142"}),
    ],
)
def test_set_values(release, entry, assignments):
    web = release(f"set-values:\n  {entry}", {**VARIABLES, "TOKEN": "42"}, top=SECRET + "\nvars: {DERIVED: 1$TOKEN}")
    assert repr({found.path: found.value for found in web.values.assignments}) == repr(assignments)


def test_values_strings_are_text_and_win(release):
    web = release("values-strings: {a: 1, c: null}\nset-values: {a: 2, b: 2}")
    assert web.values.assignments == (SetValue("b", 2), SetValue("a", "1"), SetValue("c", "null"))


@pytest.mark.parametrize(
    ("v1", "top", "files_win", "explicit"),
    [
        (True, "", False, False),
        (False, "", True, False),
        (True, "values_precedence: files", True, True),
        (False, "values_precedence: Values", False, True),
    ],
)
def test_precedence(release, v1, top, files_win, explicit):
    values = release(top=top, v1=v1).values
    assert (values.files_win, values.precedence_is_explicit) == (files_win, explicit)


def test_files_start_at_the_course(release, tmp_path):
    files = release("files: [a b/../é.yml, /etc/v.yml, 'secrets://v.yml']").values.files
    assert [file.path for file in files] == [f"{tmp_path}/é.yml", "/etc/v.yml", "secrets://v.yml"]
