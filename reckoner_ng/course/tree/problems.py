"""The errors and warnings of one course, gathered so that the user sees them all at once."""

import json

from reckoner_ng.course.tree.nodes import Map, Node
from reckoner_ng.model.errors import CourseError, Location, Problem

INVALID_COURSE = "Course file has schema validation errors"
_LONGEST_QUOTE = 100

_Place = tuple[int, int, bool]


class Problems:
    def __init__(self, file: str) -> None:
        self.file = file
        # One for each place, however many releases inherit it or reach it through an alias.
        self._errors: dict[_Place, Problem] = {}
        self._warnings: dict[_Place, Problem] = {}

    def locate(self, node: Node) -> Location:
        return Location(self.file, node.line, node.column)

    def error(self, node: Node, message: str) -> None:
        self._errors.setdefault(_place(node), Problem(self.locate(node), message))

    def warn(self, node: Node, message: str) -> None:
        self._warnings.setdefault(_place(node), Problem(self.locate(node), message))

    def copy(self) -> "Problems":
        other = Problems(self.file)
        other._errors, other._warnings = dict(self._errors), dict(self._warnings)
        return other

    @property
    def has_errors(self) -> bool:
        return bool(self._errors)

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return _in_file_order(self._warnings)

    def name_environment(self, environment: str, without_it: "Problems") -> None:
        for place, problem in self._errors.items():
            if without_it._errors.get(place) != problem:
                message = f"in environment {quoted(environment)}: {problem.message}"
                self._errors[place] = Problem(problem.location, message)

    def failure(self) -> CourseError:
        """Its text has the warnings too, since one of them may explain an error."""
        error = CourseError(_in_file_order(self._errors), INVALID_COURSE)
        error.args = ("\n".join([str(error), *(f"warning: {warning}" for warning in self.warnings)]),)
        return error


def _place(node: Node) -> _Place:
    return node.line, node.column, isinstance(node, Map)  # a map starts where its first key does


def _in_file_order(problems: dict[_Place, Problem]) -> tuple[Problem, ...]:
    return tuple(problems[place] for place in sorted(problems))


def quoted(text: str) -> str:
    """Short, on one line, and with nothing that a terminal would act on or hide."""
    short = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
    return f'"{short}"' if short.isprintable() else json.dumps(short)
