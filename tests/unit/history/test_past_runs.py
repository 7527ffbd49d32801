"""Whether a course that lacks a release is a later edit of the one that had it."""

from reckoner_ng.history.past_runs import version_of, why_not_removed
from reckoner_ng.history.runs import CourseMark, Origin, PastRun
from tests.unit.builders import table


def run(releases, commit="", at=0, *, edited=False, place="here", file="course.yml", **variables):
    mark, origin = CourseMark("key", place, tuple(releases)), Origin(commit=commit, uncommitted=edited)
    return PastRun(id="1", command="update", course=mark, origin=origin, version=version_of(file, at, variables))


@table(
    "then, now, descends, words",
    {
        "an edit outside git": (run("ab"), run("a"), None, ""),
        "a later commit": (run("ab", "c1", 1), run("a", "c2", 2), True, ""),
        "one with a clock that is behind": (run("ab", "c1", 2), run("a", "c2", 1), True, ""),
        "a later commit in a shallow clone": (run("ab", "c1", 1), run("a", "c2", 2, place="ci"), None, ""),
        "an edit that is not committed": (run("ab", "c1", 1), run("a", "c1", 1, edited=True), True, ""),
        "a commit that only CI names": (run("ab", "c1"), run("a", "c1"), None, ""),
        "all releases renamed in place": (run("ab"), run("cd"), None, ""),
        "the only release renamed": (run("a"), run("b", place="ci"), None, ""),
        "a variable that is new": (run("ab", PR="1"), run("a", PR="1", TEAM="x"), None, ""),
        "a branch that forked earlier": (run("ab", "c1", 1), run("a", "c2", 2), False, "checkout lacks"),
        "an earlier commit in a shallow clone": (run("ab", "c2", 2), run("a", "c1", 1), None, "checkout lacks"),
        "the same commit": (run("ab", "c1", 1), run("a", "c1", 1), True, "this very commit"),
        "another pull request": (run("ab", "c1", 1, PR="1"), run("ac", "c2", 2, PR="2"), True, "value of PR"),
        "another folder's course": (run("ab"), run("cd", place="there"), None, "no release in common"),
        "another file's": (run("ab"), run("cd", file="blog.yml"), None, "no release in common"),
    },
)
def test_what_counts_as_removed(then, now, descends, words):
    why = why_not_removed(then, now, descends, is_near=True)
    assert words in why
    assert bool(why) == bool(words)
