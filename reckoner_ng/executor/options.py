"""How a command is to be run."""

from dataclasses import dataclass

from reckoner_ng.model.course import Overrides
from reckoner_ng.planner.selection import Selection


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    command: str
    selection: Selection = Selection()
    overrides: Overrides = Overrides()
    dry_run: bool = False
    continue_on_error: bool = False
    drift: bool = False
    create_namespaces: bool = True
    update_repos: bool = True
    in_sandbox: bool = False  # the current context then wins over every other
    run_hooks: bool = True  # and send notifications

    @property
    def skips_unchanged(self) -> bool:
        return self.command != "plot"
