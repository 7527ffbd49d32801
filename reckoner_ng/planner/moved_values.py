"""Values that have only moved to other files, as `import --all` moves them, are no reason to deploy."""

from collections.abc import Iterable, Mapping
from typing import Any

from reckoner_ng.model.course import Release
from reckoner_ng.model.records import RecordHead
from reckoner_ng.planner.fingerprint import Inputs, read_mark


def may_have_moved(release: Release, head: RecordHead, inputs: Inputs) -> bool:
    """Tell, without the record, whether a finished revision of this version was made from other files or keys."""
    mark, values = read_mark(head), release.values
    if head.status != "deployed" or mark is None or not mark.chart_digest:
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
