from reckoner_ng.interop.importing.integers import guesses, likeliest


def test_values_without_numbers_have_one_reading():
    assert list(guesses({"a": "1", "b": True, "c": 1.5}, {}, "")) == [({"a": "1", "b": True, "c": 1.5}, {}, {})]


def test_the_file_is_tried_first_then_large_numbers_as_integers_then_all():
    values = {"small": 3, "large": 1234567, "float": 7654321, "round": -2000000}
    tried = list(guesses(values, {}, "1234567 7.654321e+06 -2e+06"))
    assert [each.integers for each in tried] == [{}, {"large": 1234567}, {"small": 3, "large": 1234567}]
    assert tried[2].plain == {"float": 7654321, "round": -2000000}


def test_a_number_that_no_float_holds_is_always_an_integer():
    first = next(guesses({"a.b": [0, {"c[": 2**53 + 1}], "huge": 10**30}, {}, ""))
    assert first == ({"a.b": [0, {}], "huge": 10**30}, {}, {r"a\.b[1].c\[": 2**53 + 1})


def test_a_secret_number_never_goes_to_the_course():
    tried = list(guesses({}, {"pin": 12345678, "short": 4711}, "12345678"))
    assert tried == [({}, {"pin": 12345678, "short": 4711}, {}), ({}, {"pin": "12345678", "short": 4711}, {})]


def test_without_a_trial_only_a_large_number_that_was_printed_in_full_is_an_integer():
    rest = {"small": 3, "float": 7654321, "both": 2000000, "unused": 5555555}
    values = {"limits": {"bytes": 1234567}, "ids": [1, -(2**53) - 1], **rest}
    guess = likeliest(values, "3 1234567 -9007199254740993 7.654321e+06 2000000 2e+06")
    assert guess.integers == {"limits.bytes": 1234567, "ids[1]": -(2**53) - 1}
    assert guess.plain == {"limits": {}, "ids": values["ids"], **rest}
