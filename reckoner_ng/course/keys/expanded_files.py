"""This module expands the variables in a values file that has `expand: true`.

The course reads such a file only to learn which variables it needs. Helm gets it as it is when Helm runs, since a hook
may write it.
"""

import functools
import os
from pathlib import Path
from typing import Any

from reckoner_ng.course.keys.values import read_data
from reckoner_ng.course.tree.composing import scalar_of
from reckoner_ng.course.tree.nodes import Scalar
from reckoner_ng.course.tree.problems import Problems
from reckoner_ng.course.variables import Scope
from reckoner_ng.helm_yaml import YamlError
from reckoner_ng.helm_yaml.files import decode, descriptor_of, read_bytes
from reckoner_ng.helm_yaml.reader import load_expanding
from reckoner_ng.model.course import Expansion
from reckoner_ng.model.errors import CourseError


def expansion_for(path: str, entry: Scalar, scope: Scope) -> Expansion:
    """Note in `scope` what the file lacks, and return the variables that it will be given."""
    if os.path.isfile(path) and descriptor_of(Path(path)) is None:
        for node in _with_variables(path):
            read_data(node, scope)
    else:  # A pipe, or a file that a hook will write, may name any secret.
        for name in sorted(scope.secrets):
            scope.unset.extend(problem for problem in scope.lacks(name, entry) if problem.secret)
    known = {name: value for name, value in scope.variables.items() if name not in scope.incomplete}
    return Expansion(known, frozenset({*scope.secrets, *scope.incomplete}))


def expand(text: str, path: str, expansion: Expansion) -> list[Any]:
    """Return the file's documents. Raise YamlError, or CourseError with the lines of unset variables."""
    problems = Problems(path)
    scope = Scope(problems, expansion.variables, expansion.without_default)
    documents = load_expanding(text, lambda event: read_data(scalar_of(event, path), scope))
    if problems.has_errors:
        raise problems.failure()
    if scope.unset:
        raise CourseError(scope.unset)
    return documents


def _with_variables(path: str) -> list[Scalar]:
    try:
        return _scalars_with_variables(decode(read_bytes(Path(path))), path)
    except (OSError, YamlError):  # As for any values file, that is reported only if its release is selected.
        return []


@functools.lru_cache(maxsize=256)
def _scalars_with_variables(text: str, path: str) -> list[Scalar]:
    """A course is built several times in a run, and many releases may share one file."""
    found: list[Scalar] = []
    load_expanding(text, lambda event: found.append(scalar_of(event, path)))
    return found
