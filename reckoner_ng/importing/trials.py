"""A trial says how well a chart fits an installed release. These rules choose among the trials, and explain."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from reckoner_ng.importing import differences
from reckoner_ng.importing.layout import Entry, Repository
from reckoner_ng.importing.rebuilding import RebuiltChart
from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Release
from reckoner_ng.model.records import Content
from reckoner_ng.model.report import Code, Diagnosis
from reckoner_ng.model.wording import count, listing, sentence

_MOST_DETAILS = 20
_THEN = "Then remove its `enabled: false`, and check with `reckoner-ng diff`."


class Verdict(IntEnum):
    """The earlier members are the better."""

    FITS = auto()
    DIFFERS = auto()
    DOES_NOT_RENDER = auto()
    NO_CHART = auto()
    INVALID = auto()  # It cannot even be written into a course.


@dataclass(frozen=True, slots=True)
class Trial:
    entry: Entry
    verdict: Verdict
    details: tuple[str, ...] = ()
    release: Release | None = None  # This is the entry as a course loads it.
    chart: Chart | None = None
    differing_fields: int = 0


def best(trials: Sequence[Trial]) -> Trial:
    """Of equals take the earliest, except that a rebuilt chart which lacks something is better than none."""

    def rank(trial: Trial) -> tuple[Verdict, bool]:
        return trial.verdict, trial.verdict is Verdict.NO_CHART and isinstance(trial.entry.origin, Repository)

    return min(trials, key=rank)


def why_passed_over(repository: Repository, trial: Trial) -> str:
    cause = "It renders differently. " if trial.verdict is Verdict.DIFFERS else ""
    return f"Its chart is not taken from {repository.name}. {cause}{sentence(trial.details[0])}"


def what_is_left(trial: Trial, stored: Content, chart_folder: str) -> Diagnosis:
    """`chart_folder` is where the rebuilt chart is written, if the trial is about that."""
    evidence = trial.details
    message = {
        Verdict.DIFFERS: f"Its chart and values do not render what revision {stored.revision} holds.",
        Verdict.DOES_NOT_RENDER: "Its chart does not render with its values.",
    }.get(trial.verdict, "Its chart, or a subchart, cannot be loaded.")
    fix = "Set its `repository` to where the chart came from, or add the `helm_args` that it was installed with."
    if isinstance(rebuilt := trial.entry.origin, RebuiltChart):
        is_unfetched = trial.verdict is Verdict.NO_CHART
        undeclared = {differences.subchart_of(each) for each in stored.objects} - {"", *rebuilt.subchart_names}
        missing = [*rebuilt.missing_subcharts, *sorted(undeclared)]
        if missing:
            message = f"A record holds no subcharts, so its rebuilt chart lacks {listing(missing, _MOST_DETAILS)}."
        if missing or is_unfetched:
            fix = f"Put each subchart into {chart_folder}/charts/, or set its `repository` and `chart`."
        if is_unfetched:
            evidence = (*(() if rebuilt.missing_subcharts else evidence), *differences.objects_of_subcharts(stored))
    if len(evidence) > _MOST_DETAILS:
        evidence = (*evidence[:_MOST_DETAILS], f"And {count(len(evidence) - _MOST_DETAILS, 'more object')}.")
    return Diagnosis(code=Code.ERROR, message=message, evidence=evidence, fix=f"{fix} {_THEN}")
