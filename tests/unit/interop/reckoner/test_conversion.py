import json
import random
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reckoner_ng import helm_yaml
from reckoner_ng.course.file import CourseFile
from reckoner_ng.interop.importing.integers import ValueFiles
from reckoner_ng.interop.importing.layout import release_as_yaml
from reckoner_ng.interop.reckoner.conversion import convert, convert_in_place, meaning
from tests.support.yaml_samples import VALUES

V1 = """\
# The shop
namespace: shop
secrets:
  - {name: TOKEN, backend: ShellExecutor, script: echo $$}
_references:
  common: &common
    dns:
      chart: coredns
charts:  # in order
  <<: *common
  # The database
  db: &db  # shared
    files: db.yml
    values:
      backup: Yes
      $$key: $TOKEN
    hooks:
      pre_install: touch /tmp/lock.$$
  replica: *db
  web:
"""
V2 = """\
# The shop
schema: v2
values_precedence: values
namespace: shop
secrets:
  - {name: TOKEN, backend: ShellExecutor, script: echo $$}
_references:
  common: &common
    dns: &dns
      chart: coredns
releases:  # in order
  - name: dns
    <<: *dns
  # The database
  - &db
    name: db  # shared
    files: db.yml
    values:
      backup: true
      $key: $TOKEN
    hooks:
      pre_install: touch /tmp/lock.$$$$
  - name: replica
    <<: *db
  - name: web
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "course.yml"


@pytest.mark.parametrize("text", [V1, V2], ids=["v1", "v2"])
def test_only_what_must_change_does(path, text):
    path.write_text(text)
    assert convert(path) == V2


def test_json_stays_json(path):
    path.write_text(json.dumps({"namespace": "a", "charts": {"db": {"chart": "pg"}, "web": None}}, indent=2))
    releases = [{"name": "db", "chart": "pg"}, {"name": "web"}]
    assert json.loads(convert(path)) == {"schema": "v2", "namespace": "a", "releases": releases}


def test_in_place_keeps_link_mode_and_line_ends(path, tmp_path):
    target = tmp_path / "real.yml"
    target.write_bytes(V1.replace("\n", "\r\n").encode())
    target.chmod(0o640)
    path.symlink_to(target)
    assert convert_in_place(path)
    assert target.read_bytes() == V2.replace("\n", "\r\n").encode()
    assert (path.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    assert sorted(tmp_path.iterdir()) == [path, target]
    assert not convert_in_place(path)


@pytest.mark.parametrize(
    ("charts", "cause"),
    [
        ("{a: {values: {$KEY: 1}}}", "would not expand the variable"),
        ("{a: {values: {b: &word Yes}, labels: {c: *word}}}", "would mean something else"),
        ("{a: {wiat: 1}}", "unknown key"),
        ("{dev_secrets: }", "Helm refuses this release's name"),
    ],
)
def test_it_refuses_rather_than_change_the_meaning(path, errors, charts, cause):
    text = f"namespace: a\ncharts: {charts}"
    path.write_text(text)
    assert cause in errors(convert_in_place, path)[0]
    assert path.read_text() == text


BODY_PARTS = [
    "chart: other # NOTE",
    "version: 1.10",
    "labels: {pure: parser:only}\nwait:",
    "files:\n- a.yml\n# NOTE\n- b.yml",
    "repository: {git: /srv/charts}",
    "set-values:\n>a.$A[0]: $$B",
    "hooks:\n>pre_install: |\n>>echo $$ $$$A\n\n>>  # NOTE\n>post_install: ['$$', \"$A\"]",
]
VALUE_PARTS = ["a: [Y, n, On, 'NO', yes]", "b: $A", "$$c: '$A é😀'", "d: |+\n>x\n>  \n", "e: one\n>two", "<<: *values"]


def random_course(chance):
    step = " " * chance.randint(1, 5)
    references = (
        "x-values: &values {z: NO}\nx-common: &common\n>shared:\n>>test: true # NOTE\n>flow: {wait: no}\n>bare:\n"
    )
    entries, anchors = [], []
    for name in chance.sample(["a", "'b'", "123", "no", "shared", "r-$A"], chance.randint(1, 5)):
        parts = chance.sample(BODY_PARTS, chance.randint(1, 3))
        parts += ["values:\n" + textwrap.indent("\n".join(chance.sample(VALUE_PARTS, 3)), ">")] * chance.randint(0, 1)
        parts += [f"<<: *{anchor}" for anchor in anchors[-1:] * chance.randint(0, 1)]
        block = " # NOTE\n" + textwrap.indent("\n".join(chance.sample(parts, len(parts))), ">")
        body = chance.choice([block, block, block, "", " {}", " ~ # NOTE", " { chart: x, values: {a: Yes} }"])
        if anchors and chance.random() < 0.2:
            body = f" *{chance.choice(anchors)}"
        elif "chart" in body and chance.random() < 0.5:
            anchors.append(f"anchor{len(anchors)}")
            body = f" &{anchors[-1]}{body}"
        entries.append(f"{name}:{body}")
    entries.insert(chance.randint(0, len(entries)), chance.choice(["<<: *common", "# NOTE"]))
    charts = "charts:\n" + textwrap.indent("\n".join(entries), ">") if chance.random() < 0.9 else "charts: *common"
    start = chance.choice(["", "---\n", "# NOTE\n", "schema: v1\n"])
    end = chance.choice(["", "\n", "\nhooks: {init: echo $$}\n"])
    return f"{start}namespace: a\n{references}{charts}{end}".replace(">", step)


@settings(max_examples=80)
@given(seed=st.integers(0, 2**32))
def test_conversion_keeps_meaning_and_comments(tmp_path_factory, seed):
    path, text = tmp_path_factory.getbasetemp() / "generated.yml", random_course(random.Random(seed))
    path.write_text(text)
    converted = convert(path)
    before, after = CourseFile.parse(text, path), CourseFile.parse(converted, path)
    assert isinstance(helm_yaml.load(converted)["releases"], list)
    assert meaning(after.build({"A": "12"})) == meaning(before.build({"A": "12"}))
    assert converted.count("# NOTE") == text.count("# NOTE")


@settings(max_examples=40)
@given(VALUES)
def test_an_imported_release_loads_back(tmp_path_factory, values):
    item = release_as_yaml("123", "no", "web", "1.10", "https://charts.example/$a", ValueFiles(values, {}, {}))
    course = CourseFile.parse(f"releases:\n{item}", tmp_path_factory.getbasetemp() / "c.yml").build({"A": "x"})
    (web,) = course.releases
    assert json.dumps(web.values.inline) == json.dumps(values)
    assert (str(web.id), web.source.version, web.source.url) == ("no/123", "1.10", "https://charts.example/$a")


@pytest.mark.parametrize("number", [1.2345678901234567e19, 12345678901234567000, -98765432109876540000, 1e21, 1e-7])
def test_an_imported_number_is_the_same_float_to_helm(load, number):
    item = release_as_yaml("web", "shop", "web", "1.0.0", "./charts", ValueFiles({"n": number}, {}, {}))
    assert float(load(f"releases:\n{item}").releases[0].values.inline["n"]) == float(number)
