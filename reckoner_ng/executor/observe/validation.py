"""This module tells when Helm's own validation of a manifest would check nothing.

For each object, Helm parses the OpenAPI document of its group, only to learn that the server can validate fields. It
then leaves the object to the server. That takes two thirds of Helm's time for a small chart, and more for a large one.
"""

import re
from collections.abc import Sequence

from reckoner_ng.executor.context.connection import Reader
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.objects import API_SERVICE, Document

_SERVER_VALIDATES_SINCE = (1, 27)  # Before that, a feature gate could turn it off.
_OF_THE_SERVER_ITSELF = "kube-aggregator.kubernetes.io/automanaged"


def is_left_to_server(reader: Reader, documents: Sequence[Document]) -> bool:
    """Helm validates a `List` itself, and may do so for an API that another server provides."""
    version = tuple(map(int, re.findall("[0-9]+", reader.cluster.catalog.version)[:2]))
    if version < _SERVER_VALIDATES_SINCE:
        return False
    if any(each.is_list_item or not (each.api_version and each.ref.kind.name) for each in documents):
        return False
    groups = {each.ref.kind.group for each in documents if each.ref.kind.is_custom}
    try:
        return not groups or groups.isdisjoint(_aggregated_groups(reader))
    except ForbiddenError:
        return False


def _aggregated_groups(reader: Reader) -> set[str]:
    """An APIService is named `version.group`."""
    services = (each["metadata"] for each in reader.lists.metadata(API_SERVICE, ""))
    return {each["name"].partition(".")[2] for each in services if _OF_THE_SERVER_ITSELF not in each.get("labels", {})}
