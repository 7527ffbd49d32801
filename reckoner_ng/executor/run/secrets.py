"""Build a request's course with the secrets that its command needs."""

import os
from dataclasses import fields
from typing import NamedTuple

from reckoner_ng.executor.context.request import Request
from reckoner_ng.external.secrets.fetching import Fetched, fetch_secrets
from reckoner_ng.external.secrets.needs import Purpose, without_unused_variables
from reckoner_ng.kube import kubeconfig
from reckoner_ng.model.course import Course, Hooks
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.secret_values import SHORT
from reckoner_ng.planner.selection import select

_ALL_HOOKS = tuple(each.name for each in fields(Hooks))


class Uses(NamedTuple):
    """The parts of a course that a command uses. A command that does not say gets all of their secrets."""

    charts: bool = True
    cluster: bool = True
    hooks: tuple[str, ...] = _ALL_HOOKS
    notifications: bool = True
    needs_all_variables: bool = True  # Otherwise, one that only the other parts name may be unset.


EVERYTHING = Uses()


def with_secrets(request: Request, uses: Uses) -> Fetched:
    options = request.options
    # A variable such as GOOGLE_APPLICATION_CREDENTIALS only says where the secret is.
    shell = {name: value for name, value in request.env.items() if len(value) >= SHORT and not os.path.exists(value)}
    request.events.redactor.learn_credentials("", shell)
    course = request.file.build(request.env, options.overrides)
    select(course, options.selection)  # A mistyped name should not cost a secret's prompt.
    if not course.secrets and uses.needs_all_variables:
        return Fetched(course, {})
    purpose = Purpose(
        select=lambda built: select(built, options.selection),
        renders=uses.charts,
        hooks=uses.hooks if options.run_hooks else (),
        notifies=uses.notifications and options.run_hooks,
        runs_login_plugin=uses.cluster and _may_run_login_plugin(request, course),
    )
    events = request.events
    fetched = fetch_secrets(
        request.file,
        request.env,
        options.overrides,
        purpose,
        request.cancellation,
        on_value=events.redactor.add,
        warn=events.warn,
    )
    if uses.needs_all_variables:
        return fetched
    variables = {**request.env, **fetched.values}
    course = without_unused_variables(request.file, fetched.course, variables, options.overrides, purpose)
    return Fetched(course, fetched.values)


def _may_run_login_plugin(request: Request, course: Course) -> bool:
    try:
        config = kubeconfig.read({**request.env, **course.variables})
    except ReckonerError:  # The `init` hook may yet repair it. Otherwise, connecting reports it.
        return False
    return any(user.has("exec") for user in config.users.values())
