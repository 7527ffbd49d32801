"""A report suggests commands, which must reach the same course, cluster and release as this run."""

import shlex
from dataclasses import dataclass
from functools import cached_property

from reckoner_ng.model.course import Course, Overrides, ReleaseId, Remediation
from reckoner_ng.model.names import Names, escape_commas


@dataclass(frozen=True)
class CourseCommandLine:
    verb: str
    course: Course
    overrides: Overrides

    @cached_property
    def _names(self) -> Names:
        return Names(release.id for release in self.course.releases)

    def name_of(self, release: ReleaseId) -> str:
        return self._names.for_command(release, self.overrides.context)

    def with_flag(self, release: ReleaseId, flag: Remediation) -> str:
        return f"{self.for_only(release)} --remediation {flag}"

    def for_only(self, release: ReleaseId) -> str:
        return self._with("-o", escape_commas(self.name_of(release)))

    def _with(self, *selection: str) -> str:
        overrides = self.overrides
        path = str(self.course.path)
        if path.startswith("-") and path != "-":
            path = f"./{path}"
        words = ["reckoner-ng", self.verb, path, *selection]
        if self.course.environment:
            words += ["-e", self.course.environment]
        if overrides.context:
            words += ["--context", overrides.context]
        if overrides.stale_after is not None:
            words += ["--stale-after", f"{overrides.stale_after:g}s"]
        words += [f"--helm-args={word}" for word in overrides.helm_args or ()]
        return shlex.join(words)


@dataclass(frozen=True)
class UndoCommandLine(CourseCommandLine):
    """An undo is about a whole run, so its commands name that."""

    run: str

    def for_only(self, release: ReleaseId) -> str:
        return self.for_run()

    def for_run(self) -> str:
        return self._with("--run", self.run)
