"""A command tells the views which kind of report it has made, so that none has to know the commands' names."""

from enum import Enum, auto


class ReportKind(Enum):
    RUN = auto()  # It says what was done.
    DRY_RUN = auto()  # It is the plan of a command that would have written.
    PLAN = auto()
    DIFF = auto()
    STATUS = auto()  # It says how the releases are now.

    @property
    def is_plan(self) -> bool:
        return self in (ReportKind.DRY_RUN, ReportKind.PLAN)
