"""These functions read a status that may have any shape, because a CRD need not have a schema."""

from reckoner_ng.model.objects import Json, dig


def status_of(body: Json) -> Json:
    status = body.get("status")
    return status if isinstance(status, dict) else {}


def entries(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def conditions_in(status: Json) -> dict[str, Json]:
    """Return the conditions by type. Some operators append to the list, so the last of a type counts."""
    return {str(each.get("type")): each for each in entries(status.get("conditions"))}


def truth(found: Json) -> str:
    """Return a condition's status as `True`, `False` or another word, however the operator spells it."""
    return str(found.get("status", "Unknown")).capitalize()


def is_current(body: Json, found: Json) -> bool:
    """Tell whether a status or a condition is about the object as it is now, as far as it tells."""
    observed = str(found.get("observedGeneration", ""))
    return not observed.removeprefix("-").isdecimal() or int(observed) >= dig(body, "metadata", "generation", default=0)


def count(value: object, *path: str) -> int | None:
    found = dig(value, *path)
    return found if type(found) is int else None
