import json

import pytest
from hypothesis import given, settings
from ruamel.yaml import YAML

from reckoner_ng.helm_yaml import YamlError, dump, load, to_json
from tests.support.yaml_samples import VALUES


@settings(max_examples=60)
@given(VALUES)
def test_what_is_written_reads_back(values):
    expected = json.dumps(values)
    assert json.dumps(load(dump(values))) == expected
    assert json.dumps(load(to_json(values))) == expected
    assert json.dumps(YAML(typ="safe", pure=True).load(dump(values))) == expected


def test_dump_is_readable():
    data = {"z": ["yes", "0755", "2020-01-01", "12:30", "100m"], "a": [{"script": "one\ntwo\n", "empty": {}}]}
    assert dump(data).splitlines() == [
        "z:",
        '  - "yes"',
        '  - "0755"',
        '  - "2020-01-01"',
        '  - "12:30"',
        "  - 100m",
        "a:",
        "  - script: |",
        "      one",
        "      two",
        "    empty: {}",
    ]


@pytest.mark.parametrize("value", [float("inf"), float("nan"), 10**400, "\udc80"], ids=["inf", "nan", "huge", "bytes"])
def test_what_helm_cannot_hold_is_refused(value):
    with pytest.raises(YamlError):
        to_json({"a": value})
