"""Tell who will still use an object once a change has been made, and which Secrets stand beside data."""

import re
from collections.abc import Iterable, Iterator, Mapping

from reckoner_ng.model import objects
from reckoner_ng.model.objects import CLAIM, SECRET, Json, Kind, ObjectRef, dig
from reckoner_ng.model.records import RETIRED_LABEL
from reckoner_ng.model.redactor import secret_contents
from reckoner_ng.model.secret_names import is_secret_name, words_of
from reckoner_ng.model.uses import (
    folders_of,
    may_run_pods,
    needs_of,
    secrets_named_by,
    stores_of,
    template_claims,
    used_by,
)
from reckoner_ng.remediation.data.data_holders import holds_data
from reckoner_ng.remediation.data.teardown import volumes_of
from reckoner_ng.remediation.faults.liveness import is_running
from reckoner_ng.remediation.observation import Method, Observation

# Without one of these, no new pod starts. A role or a Service that a chart drops is meant to go.
NEEDED_KINDS = frozenset(
    {
        CLAIM,
        SECRET,
        objects.CONFIG_MAP,
        objects.SERVICE_ACCOUNT,
        Kind("scheduling.k8s.io", "PriorityClass"),
        Kind("node.k8s.io", "RuntimeClass"),
    }
)
_CERTIFICATE = "-----BEGIN CERTIFICATE"
_BCRYPT = re.compile(r"(?:[^\s:]+:)?\$2[abxy]?\$\d\d\$[./A-Za-z0-9]{53}")  # As `bcrypt` and `htpasswd` write it.
_COMMENT = re.compile(r"(?:#+|;|//)(?:\s.*)?")
_SETTING = re.compile(r"([\w.-]+)(?:\s*=|:\s)\s*(.*)")
_PLAIN = re.compile(r"(?:[A-Za-z][a-z]{0,14}+(?![A-Za-z0-9])|[0-9]{1,6}+[a-z]{0,2}+(?![A-Za-z0-9])|[\s\"',./:_-])*+")


def users_after(seen: Observation, staying: Iterable[ObjectRef]) -> dict[ObjectRef, list[ObjectRef]]:
    """Return what will be needed, each with its users. `staying` has left the chart, but not the cluster."""
    wanted = (each for each in seen.wanted.lasting_documents if each.ref.kind != objects.CRD)
    bodies = {**seen.neighbours, **{ref: seen.live[ref] for ref in staying}, **{each.ref: each.body for each in wanted}}
    users: dict[ObjectRef, list[ObjectRef]] = {}
    for user, body in bodies.items():
        optional = used_by(user, body, SECRET) if _keeps_data(seen, user, body) else ()
        for ref in dict.fromkeys([*needs_of(user, body), *secrets_named_by(user, body), *optional]):
            if ref.kind in NEEDED_KINDS:
                users.setdefault(ref, []).append(user)
    return users


def namespaces_to_search(seen: Observation) -> set[str]:
    """Return where it matters what other workloads use: where an object goes, or a Secret changes."""
    if seen.rendering is None or seen.method in (Method.REINSTALL, Method.UNINSTALL):
        return set()
    dropped = (each.ref for each in seen.history.stored if each.ref not in seen.wanted_objects)
    refs = [*(ref for ref in dropped if ref in seen.live and ref.kind in NEEDED_KINDS), *secrets_losing_values(seen)]
    return {ref.namespace or seen.release.id.namespace for ref in refs}


def neighbours_among(seen: Observation, workloads: Mapping[ObjectRef, Json]) -> dict[ObjectRef, Json]:
    """Pick the live workloads that are not the release's, and that may start a pod again."""
    hooks = (hook for record in (seen.history.last, seen.history.base) if record for hook in record.content.hooks)
    own = {each.ref for each in seen.history.stored if each.ref in seen.live}
    own |= {each.ref for each in (*seen.wanted.documents, *(hook.document for hook in hooks))}
    uids = {dig(body, "metadata", "uid") for body in (*seen.live.values(), *workloads.values())}

    def is_spoken_for(body: Json) -> bool:
        return any(each["uid"] in uids for each in dig(body, "metadata", "ownerReferences", default=[]))

    return {
        ref: body
        for ref, body in workloads.items()
        if ref not in own and not is_spoken_for(body) and may_start_again(ref, body)
    }


def may_start_again(ref: ObjectRef, body: Json) -> bool:
    """Tell whether a live workload still needs what it names. A Deployment speaks for its pods."""
    owners = dig(body, "metadata", "ownerReferences", default=[])
    has_ended = ref.kind in (objects.JOB, objects.POD) and not is_running(ref, body)
    is_going = objects.is_terminating(body) or dig(body, "metadata", "labels", RETIRED_LABEL)
    return not (has_ended or is_going or any(each["kind"] == objects.REPLICA_SET.name for each in owners))


def secrets_losing_values(seen: Observation) -> list[ObjectRef]:
    """Return the live Secrets in which a value is replaced or removed. A certificate and its key can be made anew."""
    hooks = (hook.document for hook in seen.due_hooks)
    losing = []
    for document in (*seen.wanted.objects, *hooks):
        if document.ref.kind == SECRET and document.ref in seen.live:
            live, wanted = secret_contents(seen.live[document.ref]), secret_contents(document.body)
            stored = (each.body for each in seen.history.documents if each.ref == document.ref)
            dropped = {key for body in stored for key in secret_contents(body)} - wanted.keys()
            lost = [value for key, value in live.items() if key in dropped or wanted.get(key, value) != value]
            losing += [document.ref] if _cannot_be_made_anew(lost) else []
    return losing


def replaced_keys(seen: Observation, secret: ObjectRef) -> list[str]:
    """Return the keys of a live Secret that will not have their values after the change."""
    wanted = next((secret_contents(each.body) for each in seen.wanted.documents if each.ref == secret), {})
    return [key for key, value in secret_contents(seen.live[secret]).items() if wanted.get(key) != value]


def may_lock_out(seen: Observation, secret: ObjectRef) -> bool:
    """Tell whether data may need what a live Secret loses. It needs no salted hash, and no plain setting in a file."""
    live = secret_contents(seen.live[secret])
    wanted = next((secret_contents(each.body) for each in seen.wanted.documents if each.ref == secret), {})

    def is_harmless(key: str) -> bool:
        old, new = (texts.get(key, "").strip().splitlines() for texts in (live, wanted))
        gone = set(filter(None, map(str.strip, old))) - set(map(str.strip, new))
        is_a_file = len(old) > 1 and not is_secret_name(key)
        return bool(new) and all(_BCRYPT.fullmatch(each) or (is_a_file and _is_plain_setting(each)) for each in gone)

    return _cannot_be_made_anew([live[key] for key in replaced_keys(seen, secret) if not is_harmless(key)])


def _is_plain_setting(line: str) -> bool:
    """Tell whether a line is a comment, or gives a few words or numbers to a name that suggests no credential."""
    if not (setting := _SETTING.fullmatch(line)):
        return bool(_COMMENT.fullmatch(line))
    name, value = setting.groups()
    is_unclear = words_of(name)[-1:] in (["key"], ["value"])  # The line above may say what it is.
    return not (is_unclear or is_secret_name(name)) and bool(_PLAIN.fullmatch(value))


def holds_credentials(secret: Json) -> bool:
    return _cannot_be_made_anew(list(secret_contents(secret).values()))


def data_beside(seen: Observation, secret: ObjectRef) -> list[ObjectRef]:
    """Return the data that may be useless without a Secret: the release's, and that of others who take the Secret."""
    others = (pair for pair in seen.neighbours.items() if secret in used_by(*pair, SECRET))
    theirs = [each.ref for pair in others for each in stores_of(*pair)]
    return list(dict.fromkeys([*volumes_of(seen), *seen.existing_claims, *theirs]))


def data_takers(seen: Observation, source: ObjectRef) -> Iterator[ObjectRef]:
    """Yield the workloads and resources with data that are this object, or take something from it."""
    bodies = {each.ref: each.body for each in seen.wanted.objects if may_run_pods(each.ref.kind)} | dict(
        seen.neighbours
    )
    for ref, body in bodies.items():
        taken = (ref, *used_by(ref, body, source.kind), *secrets_named_by(ref, body))
        if source in taken and _keeps_data(seen, ref, body):
            yield ref


def _keeps_data(seen: Observation, ref: ObjectRef, body: Json) -> bool:
    if ref in seen.neighbours:
        return bool(stores_of(ref, body))
    if folders_of(ref, body) or (ref.kind.is_custom and ref in seen.live and holds_data(seen, ref)):
        return True
    existing = seen.existing_claims
    return any(each in existing for each in used_by(ref, body, CLAIM)) or bool(template_claims(ref, body, existing))


def _cannot_be_made_anew(values: list[str]) -> bool:
    has_certificate = any(_CERTIFICATE in each for each in values)
    return any(each and not (has_certificate and "-----BEGIN " in each) for each in values)
