"""Tell from the mark on a finished revision, without Helm, that nothing has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from reckoner_ng.model.chart import Chart
from reckoner_ng.model.course import Release
from reckoner_ng.model.objects import Kind, ObjectRef
from reckoner_ng.model.records import FINISHED_ANNOTATION, READY_LABEL, STARTED_LABEL, RecordHead
from reckoner_ng.readiness.verdict import Tracked

CHART_CHANGED = "the chart has changed"
SETTINGS_CHANGED = "its values or arguments have changed"

_FORMAT = 1
# What these bring in is outside the course, so only rendering shows whether it has changed.
_OUTSIDE_INPUTS = ("-f", "--values", "--set-file", "--post-renderer", "--enable-dns")


@dataclass(frozen=True, slots=True)
class Inputs:
    chart_digest: str
    settings: str  # The values and arguments hold secrets, so they are stored only salted and hashed.
    is_complete: bool
    cluster_digest: str  # This is empty if the chart does not look at the cluster's APIs.
    chart_version: str
    crds: str = ""  # This sums up the `crds` key, and which of the chart's CRDs are served.
    hooks: str = ""  # These are the commands that a deployment runs. It is empty if there are none.

    def digest(self, salt: str) -> str:
        return _salted(salt, self.settings)

    def hooks_digest(self, salt: str) -> str:
        return _salted(salt, self.hooks)


def _salted(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}\0{text}".encode(errors="surrogatepass")).hexdigest()


def inputs_of(release: Release, chart: Chart, file_digests: Sequence[str]) -> Inputs:
    values = release.values
    files_win = values.files_win and bool(values.files and values.inline)
    assignments = [(each.path, each.value) for each in values.assignments]
    settings = [values.inline, file_digests, files_win, assignments, release.helm_args, release.plugin]
    # Where `values` win over files anyway, an environment's change nothing.
    settings += [each for each in values.overlays.items() if values.files_win or each[0] != "files"]
    commands = (release.hooks.pre_install, release.hooks.post_install, release.hooks.post_ready)
    text, hooks = json.dumps(settings, sort_keys=True), json.dumps(commands) if any(commands) else ""
    return Inputs(chart.digest, text, sees_all_inputs(release), "", chart.version, hooks=hooks)


def sees_all_inputs(release: Release) -> bool:
    """Tell whether Helm gets nothing for the release but what we read ourselves."""
    return not (
        release.plugin
        or any(file.is_remote for file in release.values.files)
        or any(word.partition("=")[0] in _OUTSIDE_INPUTS for word in release.helm_args)
    )


@dataclass(frozen=True, slots=True)
class Mark:
    revision: int
    salt: str
    chart_digest: str
    settings_digest: str
    cluster_digest: str  # This is empty if the chart does not look at the cluster's APIs.
    chart_version: str
    tested: bool
    objects: tuple[Tracked, ...]
    crds: str = ""
    hooks_digest: str = ""  # A mark of version 0.2 has none.

    def lacks_hooks_of(self, inputs: Inputs) -> bool:
        return bool(inputs.hooks) and self.hooks_digest not in ("", inputs.hooks_digest(self.salt))

    def encode(self) -> str:
        objects = [[*each.ref.kind, each.ref.namespace, each.ref.name, int(each.expires)] for each in self.objects]
        fields = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        if paused := [index for index, each in enumerate(self.objects) if each.is_paused]:
            fields["paused"] = paused
        fields |= {name: value for name in _OPTIONAL_FIELDS if (value := getattr(self, name))}
        return json.dumps({"format": _FORMAT, **fields, "objects": objects}, separators=(",", ":"))


_PLAIN_FIELDS = ("revision", "salt", "chart_digest", "settings_digest", "cluster_digest", "chart_version", "tested")
_OPTIONAL_FIELDS = ("crds", "hooks_digest")


def read_mark(head: RecordHead) -> Mark | None:
    """Return None also for a mark that is damaged, of a later format, or copied from another revision."""
    try:
        stored = json.loads(head.annotations[FINISHED_ANNOTATION])
        if stored["format"] != _FORMAT or stored["revision"] != head.revision:
            return None
        objects = tuple(
            Tracked(ObjectRef(Kind(group, kind), namespace, name), bool(expires), index in stored.get("paused", ()))
            for index, (group, kind, namespace, name, expires) in enumerate(stored["objects"])
        )
        optional = {name: stored.get(name, "") for name in _OPTIONAL_FIELDS}
        return Mark(**{name: stored[name] for name in _PLAIN_FIELDS}, **optional, objects=objects)
    except (KeyError, TypeError, ValueError):
        return None


class Match(Enum):
    SAME = auto()
    RENDER_TO_TELL = auto()
    DIFFERENT = auto()


def match(head: RecordHead | None, mark: Mark | None, inputs: Inputs) -> tuple[Match, str]:
    """Tell whether the last revision was made from these inputs, and if not, why."""
    if head is None:
        return Match.DIFFERENT, "it is not installed"
    if head.status != "deployed":
        return Match.DIFFERENT, f"revision {head.revision} is {head.status}"
    if mark is None:
        return _unmarked(head)
    if not mark.chart_digest:
        return Match.DIFFERENT, "a run changed its CRDs, and did not finish"
    if mark.chart_digest != inputs.chart_digest:
        return Match.DIFFERENT, CHART_CHANGED
    if mark.settings_digest != inputs.digest(mark.salt):
        return Match.DIFFERENT, SETTINGS_CHANGED
    if mark.lacks_hooks_of(inputs):
        return Match.DIFFERENT, "its hooks have changed"
    if mark.cluster_digest != inputs.cluster_digest:
        return Match.RENDER_TO_TELL, "the chart renders differently now that the cluster's APIs have changed"
    return (Match.SAME, "") if inputs.is_complete else (Match.RENDER_TO_TELL, "it renders differently")


def _unmarked(head: RecordHead) -> tuple[Match, str]:
    if head.was_seen_ready:  # A manual `helm test` drops our annotation.
        return Match.RENDER_TO_TELL, "it renders differently"
    if head.started:
        return Match.DIFFERENT, f"the run that made revision {head.revision} never finished"
    if STARTED_LABEL in head.labels or READY_LABEL in head.labels:
        return Match.DIFFERENT, f"revision {head.revision} was made outside reckoner-ng"
    return Match.RENDER_TO_TELL, "it differs from what another tool deployed"


def may_have_moved(release: Release, head: RecordHead, inputs: Inputs) -> bool:
    """Tell, without the record, whether a finished revision of this version was made from other files or keys."""
    mark, values = read_mark(head), release.values
    if head.status != "deployed" or mark is None or not mark.chart_digest or mark.lacks_hooks_of(inputs):
        return False
    if mark.chart_version != inputs.chart_version or mark.settings_digest == inputs.digest(mark.salt):
        return False
    has_more = values.inline or values.secret_files or values.sources or release.helm_args or release.patches
    sets_only_integers = all(type(each.value) is int for each in values.assignments)
    return bool(values.files) and inputs.is_complete and sets_only_integers and not has_more


def are_stored(documents: Iterable[Mapping[str, Any]], stored: Mapping[str, Any]) -> bool:
    """Tell whether the record has all that these values files hold. If it does not, Helm need not be asked."""
    return all(_is_part(each, stored) for each in documents)


def _is_part(part: Any, whole: Any) -> bool:
    if isinstance(part, Mapping) and isinstance(whole, Mapping):
        return all(key in whole and _is_part(value, whole[key]) for key, value in part.items())
    return bool(part == whole)
