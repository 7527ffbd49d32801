"""Every expected failure. Each message names the place, the cause and the fix."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file. Lines and columns count from 1; 0 means the whole file."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Problem:
    location: Location
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


class ReckonerError(Exception):
    """A failure that is shown as its message, with no traceback."""


class CourseError(ReckonerError):
    """Everything that is wrong with a course, at once."""

    def __init__(self, problems: Iterable[Problem], heading: str = "") -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(filter(None, [heading, *map(str, self.problems)])))


class TransientError(ReckonerError):
    """A fault that may be gone on the next attempt."""


class CancelledError(ReckonerError):
    """The run was told to stop."""

    def __init__(self) -> None:
        super().__init__("Interrupted before it finished. Run the same command again to finish it.")
