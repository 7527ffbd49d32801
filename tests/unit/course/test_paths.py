from pathlib import Path

import pytest

from reckoner_ng.course.paths import find_course
from reckoner_ng.model.errors import ReckonerError


def test_finding_the_course(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ReckonerError, match="RECKONER_COURSE_FILE"):
        find_course(None, {})
    for name in ("course.yml", "course.yaml"):
        (tmp_path / name).touch()
        assert find_course(None, {"RECKONER_COURSE_FILE": ""}) == Path(name)
    assert find_course(None, {"RECKONER_COURSE_FILE": "a.yml"}) == Path("a.yml")
    assert find_course("b.yml", {"RECKONER_COURSE_FILE": "a.yml"}) == Path("b.yml")
    assert find_course(str(tmp_path), {}) == tmp_path / "course.yaml"


@pytest.mark.parametrize("argument", [None, "course.yml", "-"])
def test_a_working_directory_that_is_gone(tmp_path, monkeypatch, argument):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    with pytest.raises(ReckonerError, match="working directory no longer exists"):
        find_course(argument, {})
