"""This module finds the helmfile that the user means, and tells a helmfile from a course."""

import os
import re
from pathlib import Path

from reckoner_ng.model.errors import ReckonerError

_USUAL_NAMES = ("helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d")
_COURSE_KEY = re.compile(rb"^(?:charts|schema):", re.MULTILINE)


def is_named_like_a_helmfile(argument: str) -> bool:
    name = Path(argument).name
    return name.startswith("helmfile.") or name.endswith(".gotmpl")


def find_helmfile(argument: str | None) -> Path:
    """A folder stands for the helmfile in it or, if it is named and has none, for all of its YAML files."""
    given = Path(os.path.abspath(argument or "."))
    if given.is_file():
        if _COURSE_KEY.search(given.read_bytes()) and not is_named_like_a_helmfile(given.name):
            raise ReckonerError(f"{argument} is a course, and --output-dir is for a helmfile. Leave it out, or use -i.")
        return given.parent.resolve() / given.name
    if not given.is_dir():
        raise ReckonerError(
            f"{argument} is neither a file nor a folder. Name a helmfile, or a folder such as helmfile.d."
        )
    given = given.resolve()
    found = [name for name in _USUAL_NAMES if (given / name).exists()]
    if len(found) > 1 and given.name != "helmfile.d":
        raise ReckonerError(f"{given} holds {' and '.join(found)}. Name the one to convert.")
    if found and given.name != "helmfile.d":
        return given / found[0]
    if argument and any(given.glob("*.y*ml*")):
        return given
    raise ReckonerError(f"There is no {', '.join(_USUAL_NAMES)} in {given}. Name the helmfile after the command.")
