"""This module says which top-level keys an included file may set, and what it takes from the file above it."""

import re

from reckoner_ng.course.schema.rules import course_keys, release_keys
from reckoner_ng.course.tree.nodes import Map, Scalar, merge
from reckoner_ng.course.tree.problems import Problems, quoted

# These say which releases a file has. They are no settings.
STRUCTURE_KEYS = frozenset({"schema", "include", "releases", "charts", "_references"})
_FOR_ITS_RELEASES = frozenset({"repositories", "vars", "secrets", "environments", "values_precedence"})
_OTHER_MEANING_IN_A_RELEASE = frozenset({"name", "hooks"})
# Each file's own are read in turn, so these are not merged.
_READ_FILE_BY_FILE = frozenset({"helm_args", "context", "repositories", "vars", "secrets", "environments"})
# With another value of one of these, Helm would act somewhere other than where we look.
_CLUSTER_VARIABLE = re.compile(
    r"HOME|KUBECONFIG|KUBERNETES_SERVICE_(HOST|PORT)|HELM_(KUBE|DRIVER)\w*|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)"
)


def run_wide_keys() -> frozenset[str]:
    """A new top-level key is run-wide unless a release takes it too."""
    return (course_keys() - release_keys() - STRUCTURE_KEYS - _FOR_ITS_RELEASES) | _OTHER_MEANING_IN_A_RELEASE


def refuse_run_wide(top: Map, course: str, problems: Problems) -> None:
    """Check the top level and the environments of a file that `course` includes."""
    environments = top.map("environments")
    for place in (top, *map(environments.map, environments.entries)):
        for name in run_wide_keys() & place.keys.keys():
            fix = f"Move it to {course}, or into a release." if name == "hooks" else f"Move it to {course}."
            cause = f"{quoted(name)} applies to the whole run, so an included file cannot set it"
            problems.error(place.keys[name], f"{cause}. {fix}")
        for variable in _variables(place):
            if _CLUSTER_VARIABLE.fullmatch(variable.text):
                cause = f"{variable.text} says how the whole run reaches its clusters"
                problems.error(variable, f"{cause}, so an included file cannot set it. Move it to {course}.")


def inherit(above: Map, own: Map) -> Map:
    """Return the top level that an included file's releases see."""
    inherited = Map(own.location)
    for name in above.entries.keys() - STRUCTURE_KEYS - _READ_FILE_BY_FILE - run_wide_keys():
        if name != "repository" or name not in own.entries:  # Parts of two files' repositories would name a third.
            inherited.put(name, above.keys[name], above.entries[name])
    return merge(inherited, own)


def _variables(place: Map) -> list[Scalar]:
    secrets = (entry.scalar("name") for entry in place.maps("secrets"))
    return [*place.map("vars").keys.values(), *filter(None, secrets)]
