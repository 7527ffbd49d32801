"""The errors and warnings of one course, gathered so that the user sees them all at once."""

import json

from reckoner_ng.course.nodes import Node
from reckoner_ng.model.errors import CourseError, Location, Problem

INVALID_COURSE = "Course file has schema validation errors"
_LONGEST_QUOTE = 100


class Findings:
    def __init__(self, file: str) -> None:
        self.file = file
        # One for each place, however many releases inherit it or reach it through an alias.
        self._errors: dict[Location, Problem] = {}
        self._warnings: dict[Location, Problem] = {}

    def locate(self, node: Node) -> Location:
        return Location(self.file, node.line, node.column)

    def error(self, node: Node, message: str) -> None:
        location = self.locate(node)
        self._errors.setdefault(location, Problem(location, message))

    def warn(self, node: Node, message: str) -> None:
        location = self.locate(node)
        self._warnings.setdefault(location, Problem(location, message))

    def copy(self) -> "Findings":
        other = Findings(self.file)
        other._errors, other._warnings = dict(self._errors), dict(self._warnings)
        return other

    @property
    def has_errors(self) -> bool:
        return bool(self._errors)

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return _in_file_order(self._warnings)

    def failure(self) -> CourseError:
        return CourseError(_in_file_order(self._errors), INVALID_COURSE)


def _in_file_order(problems: dict[Location, Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(problems.values(), key=lambda problem: (problem.location.line, problem.location.column)))


def quoted(text: str) -> str:
    """Short, on one line, and with nothing that a terminal would act on or hide."""
    short = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
    return f'"{short}"' if short.isprintable() else json.dumps(short)
