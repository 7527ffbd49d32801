"""This package fetches the values of a course's `secrets`. `backends` says how to add a source of them."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from reckoner_ng.external.secrets.fetching import _fetch_some
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import Course


def fetch_secrets(
    course: Course, env: Mapping[str, str], cancellation: Cancellation, on_value: Callable[[str], None]
) -> dict[str, str]:
    """Fetch every secret of the course."""
    values = {}
    secrets = [replace(secret, unset_variables=()) for secret in course.secrets]
    for secret, result in _fetch_some(secrets, course, {**env, **course.variables}, cancellation):
        if not isinstance(result, str):
            raise result
        on_value(result)
        values[secret.name] = result
    return values
