"""Courses from text."""

import textwrap

import pytest

from reckoner_ng.course.file import CourseFile
from reckoner_ng.model.course import Overrides
from reckoner_ng.model.errors import CourseError


@pytest.fixture
def load(tmp_path):
    def load(text, variables=None, environment="", **overrides):
        source = CourseFile.parse(textwrap.dedent(text).lstrip("\n"), tmp_path / "course.yml", environment)
        return source.build(variables or {}, Overrides(**overrides))

    return load


@pytest.fixture
def release(load):
    """The release "web", with `body` as its keys and `top` at the top level. The body starts on line 3."""

    def release(body="", variables=None, *, top="", v1=False, **options):
        head = "charts:\n  web:\n" if v1 else "releases:\n  - name: web\n"
        text = head + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ") + f"\nnamespace: shop\n{top}\n"
        if not top.startswith("repository:"):
            text += "repository: https://charts.example\n"
        return load(text, variables, **options).releases[0]

    return release


@pytest.fixture
def errors():
    """What a call refuses, as "line:column: message"."""

    def errors(call, *arguments, **options):
        with pytest.raises(CourseError) as refusal:
            call(*arguments, **options)
        return [f"{found.location.line}:{found.location.column}: {found.message}" for found in refusal.value.problems]

    return errors
