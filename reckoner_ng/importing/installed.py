"""This is what the import knows of one installed release."""

from dataclasses import dataclass, field

from reckoner_ng.importing.revisions import Choice
from reckoner_ng.importing.secrets import Secrets
from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.objects import Json, dig
from reckoner_ng.model.records import Record, RecordHead


@dataclass(frozen=True, slots=True)
class Installed:
    id: ReleaseId
    last: RecordHead
    choice: Choice
    record: Record  # This is the chosen revision.
    chart: Json = field(repr=False)  # This is the chart as the record holds it.
    secrets: Secrets = field(repr=False)

    @property
    def chart_name(self) -> str:
        return str(dig(self.chart, "metadata", "name", default=""))

    @property
    def chart_version(self) -> str:
        return str(dig(self.chart, "metadata", "version", default=""))
