"""Keep the passwords that a chart generates anew each time, since the data beside them still needs the old ones.

What differs between two renderings of the same inputs is generated, unless only a salt makes it differ.
"""

import itertools
import json
import re
import string
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace
from typing import Any, NamedTuple

from reckoner_ng.model.course import Release, Values
from reckoner_ng.model.objects import (
    CLAIM,
    CONFIG_MAP,
    SECRET,
    STATEFUL_SET,
    Document,
    Json,
    ObjectRef,
    annotation,
    dig,
    is_terminating,
)
from reckoner_ng.model.pins import SHORTEST_TRACEABLE, Pins, TextPlace, readable, spellings_of, texts_of, with_pins
from reckoner_ng.model.records import Content
from reckoner_ng.model.report import Code
from reckoner_ng.model.secret_names import has_login, is_secret_name, named_leaves
from reckoner_ng.model.secret_places import placed_leaves
from reckoner_ng.model.uses import Via, may_run_pods, template_claims, used_by, uses_of
from reckoner_ng.model.wording import listing
from reckoner_ng.remediation.data.in_use import data_beside, data_takers
from reckoner_ng.remediation.data.salted_hashes import Causes, Experiments, RandomLine, Texts, differing
from reckoner_ng.remediation.findings import Finding
from reckoner_ng.remediation.observation import Method, Observation

_SHORTEST_ANCHOR = 3  # Two random texts may start or end alike for less than this.
_SHORTEST_INPUT = 4  # A shorter value may stand in a random text by chance.
_MOUNTED_ON = "volume.kubernetes.io/selected-node"
_CERTIFICATES = ("-----BEGIN CERTIFICATE", "LS0tLS1CRUdJTiBDRVJUSUZJQ0FU")
_TIME = re.compile(r"\d\d:\d\d:\d\d[.\d]*|m=\+[.\d]+|\b1\d{9}\b")
_WORD = re.compile(r"[A-Za-z0-9]{5,}")


class Generated(NamedTuple):
    kept: Texts  # These places get their live values.
    lost: tuple[TextPlace, ...]  # These cannot, and something with data takes them.


def may_replace_a_password(seen: Observation) -> bool:
    """Tell whether a second rendering is worth its cost."""
    if seen.method not in (Method.UPGRADE, Method.INSTALL, Method.INSTALL_AGAIN):
        return False
    if not (seen.neighbours or data_beside(seen, ObjectRef(SECRET, "", ""))):
        return False
    return bool(_at_stake(seen, _texts(_applied(seen, seen.wanted))))


def find_generated(
    seen: Observation, again: Content, experiments: Experiments, *, knows_values: bool = True
) -> Generated:
    """Decide which generated values are kept. `again` is a second rendering of what is wanted.

    `knows_values` says whether the records have the values of their revisions.
    """

    def texts_in(content: Content) -> Texts:
        return _texts(_applied(seen, content))

    one, other = texts_in(seen.wanted), texts_in(again)
    random = _random_texts(seen.wanted, again, one, other)
    former = _at_stake(seen, random)
    if not former:
        return Generated({}, ())
    records = filter(None, (seen.history.base, seen.history.last) if knows_values else ())
    earlier = [each.content.values for each in records]
    values = seen.release.values if isinstance(seen.release, Release) else Values()
    secrets = {each for each in (*values.course_secrets, *values.secret_scalars) if len(each) >= _SHORTEST_INPUT}
    causes = Causes(random, other, seen.wanted.values, earlier, secrets, experiments, texts_in)
    rehashed = causes.rehashed()
    settled = _settled(one, other, causes.only_salted | rehashed)
    other, again = {**other, **settled}, pinned(again, Pins(settled))
    due = [place for place in former if one[place] != other[place]]
    changes = _changed_values(seen)
    candidates = [place for place in due if former[place] and place.ref in seen.wanted_objects]
    while True:
        kept = _pins_for(candidates, seen.wanted, again, former, causes.outdated)
        unsafe = _not_consistent(seen, kept, one, other)
        unsafe += (place for place, text in kept.items() if _drops_any(changes, text, one[place], other[place]))
        if not unsafe:
            break
        candidates = [place for place in candidates if place not in unsafe]
    after = [texts_in(pinned(each, Pins(kept))) for each in (seen.wanted, again)]
    new = [place for place in due if after[0][place] != after[1][place]]
    lost = [place for place in new if not former[place] or any(data_takers(seen, place.ref))]
    lost += sorted(causes.made_from(set(new) - set(lost), kept))  # These would not fit what is kept.
    if any(each.place in kept for each in rehashed):  # Helm would make another salt than the pinned hash has.
        kept = {each.place: one[each.place] for each in rehashed} | kept
    return Generated(kept, tuple(lost))


def may_have_passwords(content: Content) -> bool:
    return any(_is_password(place, text, "") for place, text in _texts(content.documents).items())


def generated_secrets(first: Content, second: Content, experiments: Experiments) -> list[TextPlace]:
    """Return where a chart makes up a password or a key, whether or not any data depends on it."""

    def texts_in(content: Content) -> Texts:
        return {place: _TIME.sub("", text) for place, text in _texts(content.documents).items()}

    one, other = texts_in(first), texts_in(second)
    random = {place: text for place, text in one.items() if _is_password(place, text, other.get(place, text))}
    causes = Causes(random, other, first.values, (), set(), experiments, texts_in)
    return list(dict.fromkeys(each.place for each in causes.generated))


def _random_texts(first: Content, second: Content, one: Texts, other: Texts) -> dict[TextPlace, str]:
    """Return the texts that differ between two renderings, but for the key that goes with a new certificate."""
    texts = {each.text for each in second.documents}
    has_certificate = any(
        mark in each.text for each in first.documents if each.text not in texts for mark in _CERTIFICATES
    )
    random = {place: text for place, text in one.items() if other.get(place, text) != text}
    return {place: text for place, text in random.items() if not (has_certificate and "-----BEGIN " in text)}


def pinned(content: Content, pins: Pins) -> Content:
    """Return a rendering as the post-renderer will leave it."""
    if not pins:
        return content
    bodies = with_pins([(each.ref, each.body) for each in content.objects], pins)
    documents = (
        each if body == each.body else replace(each, text=json.dumps(body), parse=body.copy)
        for each, body in zip(content.objects, bodies, strict=True)
    )
    return replace(content, objects=tuple(documents))


def replaced_passwords(seen: Observation) -> Iterator[Finding]:
    if seen.release.allow_data_loss:
        return
    gone: list[TextPlace] = []
    for ref in dict.fromkeys(place.ref for place in seen.lost_passwords):
        lost = [place for place in seen.lost_passwords if place.ref == ref]
        if not _former_texts(seen, lost) and _claims_from_before(seen, ref):
            gone += lost
            continue
        yield Finding(
            Code.DATA_AT_RISK,
            f"The chart generates {listing(lost, 3)} anew, "
            f"which could lock {listing(data_takers(seen, ref), 3) or 'the release'} out of its data. The live "
            "value cannot be kept: a hook has it, or the text around it or a value that goes into it has changed.",
            ref,
            advice=f"Set {_values_for(seen, lost)} to the live value, as with `secret_files`. "
            "To let it change, set allow_data_loss.",
        )
    if gone:
        claims = dict.fromkeys(claim for place in gone for claim in _claims_from_before(seen, place.ref))
        old, new = ("value", "a new one") if len(gone) == 1 else ("values", "new ones")
        unnamed = [each.ref for each in gone if not (seen.lost_passwords[each] or each.container)]
        restore = (
            f"Where the chart has no such value, create {listing(dict.fromkeys(unnamed))} yourself. " if unnamed else ""
        )
        yield Finding(
            Code.DATA_AT_RISK,
            f"The chart generates {listing(gone)} anew, "
            f"but the data in {listing(claims)} is from an earlier install, and may need the old {old}.",
            gone[0].ref,
            advice=f"Set {_values_for(seen, gone)} to the old {old}, or to {new} if the data does not depend on that. "
            f"{restore}To start with no data, delete the release's claims. allow_data_loss skips this check.",
        )


def _values_for(seen: Observation, places: list[TextPlace]) -> str:
    names = list(dict.fromkeys(filter(None, (seen.lost_passwords[each] for each in places))))
    if unnamed := [each.name for each in places if not seen.lost_passwords[each]]:
        names.append(f"the chart's value for {listing(unnamed)}")
    return listing(names, len(names))


def kept_passwords(seen: Observation) -> Iterator[str]:
    if places := list(seen.pins.texts):
        yield (
            f"The chart generates {listing(places, 3)} anew each time. The live "
            f"{'value is' if len(places) == 1 else 'values are'} kept, since data may depend on that."
        )


def values_to_try(defaults: Mapping[str, Any], templates: Iterable[str]) -> list[str]:
    """Return the paths of the values that may stand for a generated password: unset ones with a name to match."""
    named = {path for text in templates for path in re.findall(r"\.Values\.([\w.]*\w)", text)}
    paths = named | {".".join(map(str, place)) for place, leaf in placed_leaves(defaults) if leaf == ""}
    likely = (path for path in paths if re.fullmatch(r"[\w.-]+", path) and is_secret_name(path.rpartition(".")[2]))
    unset = (
        path for path in likely if dig(defaults, *path.split("."), default="") == "" and not re.search(r"\.\d", path)
    )
    leaves = sorted(path for path in unset if not any(each.startswith(f"{path}.") for each in named))
    # A global value would win over its local twin, and reach other subcharts too.
    local = {path.rpartition(".")[2] for path in leaves if "global" not in path.split(".")}
    return [path for path in leaves if "global" not in path.split(".") or path.rpartition(".")[2] not in local]


def places_with(seen: Observation, content: Content, text: str) -> set[TextPlace]:
    return {place for place, each in _texts(_applied(seen, content)).items() if text in each}


def _applied(seen: Observation, content: Content) -> list[Document]:
    return [*content.objects, *(hook.document for hook in content.hooks_for(*seen.method.hook_events))]


def _texts(documents: Iterable[Document]) -> dict[TextPlace, str]:
    holders = (each for each in documents if each.ref.kind in (SECRET, CONFIG_MAP) or may_run_pods(each.ref.kind))
    return {place: text for each in holders for place, text in texts_of(each.ref, each.body).items()}


def _at_stake(seen: Observation, texts: Texts) -> dict[TextPlace, str]:
    """Return the passwords that data may depend on and that the texts would replace. One that is gone is empty."""
    former = _former_texts(seen, texts)
    orphans = {ref for ref in {place.ref for place in texts if place not in former} if _claims_from_before(seen, ref)}
    former |= {place: "" for place in texts if place not in former and place.ref in orphans}
    changing = (place for place, live in former.items() if _is_password(place, texts[place], live))
    return {place: former[place] for place in changing if data_beside(seen, place.ref)}


def _claims_from_before(seen: Observation, source: ObjectRef) -> list[ObjectRef]:
    """Return the claims with data that an install finds in place, and that may need what an object held."""
    used = [claim for claim in claims_to_inherit(seen) if dig(seen.live[claim], "status", "phase") == "Bound"]
    if not used:
        return []
    sources = {source, *(() if source in seen.live else _secrets_taken_with(seen, source))}
    takers = [
        seen.wanted_objects[ref] for each in sources for ref in data_takers(seen, each) if ref in seen.wanted_objects
    ]
    return [claim for claim in used if any(claim in used_by(each.ref, each.body, CLAIM) for each in takers)]


def _secrets_taken_with(seen: Observation, source: ObjectRef) -> Iterator[ObjectRef]:
    """Yield the Secrets of an object's users. One that shares a Secret with a database keeps its own data there."""
    for each in (each for each in seen.wanted.objects if may_run_pods(each.ref.kind)):
        uses = uses_of(each.ref, each.body)
        if source in (each.ref, *(use.ref for use in uses)):
            yield from (use.ref for use in uses if use.ref.kind == SECRET and use.via is not Via.PULL_SECRET)


def claims_to_inherit(seen: Observation) -> list[ObjectRef]:
    """Return the claims that an install finds from an earlier one, or that a pod has used. Others may be empty."""
    if seen.method not in (Method.INSTALL, Method.INSTALL_AGAIN):
        return []
    claims = {ref: body for ref, body in seen.live.items() if ref.kind == CLAIM and not is_terminating(body)}
    sets = (each for each in seen.wanted.objects if claims and each.ref.kind == STATEFUL_SET)
    own = {*seen.wanted_objects, *(claim for each in sets for claim in template_claims(each.ref, each.body, claims))}
    return [ref for ref, body in claims.items() if ref in own or annotation(body, _MOUNTED_ON)]


def _former_texts(seen: Observation, places: Iterable[TextPlace]) -> dict[TextPlace, str]:
    """Return what each place has held until now, even if its Secret is missing, or had another name."""
    record = seen.base or seen.history.last
    known = _texts(record.content.documents if record else ())
    known |= {place: text for ref, body in seen.live.items() for place, text in texts_of(ref, body).items()}
    moved = dict(_moved_places(seen, known))
    found = {place: known.get(place) or known.get(moved.get(place, place)) for place in places}
    return {place: text for place, text in found.items() if text}


def _moved_places(seen: Observation, known: Texts) -> Iterator[tuple[TextPlace, TextPlace]]:
    """Pair the places from which a workload takes the same thing after and before the change."""
    for before, after in _successions(seen):
        old, new = (_variables(each.ref, each.body) for each in (before, after))
        old_secrets, new_secrets = (set(used_by(each.ref, each.body, SECRET)) for each in (before, after))
        for place in (each for each in known if each.ref in old_secrets - new_secrets):
            yield from ((place._replace(ref=secret), place) for secret in new_secrets - old_secrets)
        yield from ((place, old[variable]) for variable, place in new.items() if variable in old)


def _successions(seen: Observation) -> Iterator[tuple[Document, Document]]:
    """Pair each workload with its next version. If it goes, that is a new workload that mounts its claim."""
    new = [each for ref, each in seen.wanted_objects.items() if may_run_pods(ref.kind) and ref not in seen.base_objects]
    for ref, before in ((ref, each) for ref, each in seen.base_objects.items() if may_run_pods(ref.kind)):
        if ref in seen.wanted_objects:
            yield before, seen.wanted_objects[ref]
        elif claims := set(used_by(ref, before.body, CLAIM)):
            yield from ((before, each) for each in new if claims.intersection(used_by(each.ref, each.body, CLAIM)))


def _variables(ref: ObjectRef, body: Json) -> dict[str, TextPlace]:
    taken = (use for use in uses_of(ref, body) if use.via is Via.ENVIRONMENT)
    literal = {place.name: place for place in texts_of(ref, body)}
    return literal | {use.place: TextPlace(use.ref, key) for use in taken for key in use.keys or ()}


def _is_password(place: TextPlace, new: str, live: str) -> bool:
    """Tell whether a change may be that of a password. Outside a Secret, a name has to say so."""
    if new == live or place.ref.kind == SECRET:
        return new != live
    lines = set(new.splitlines()) - set(live.splitlines())
    names = (name for line in lines for name in re.findall(r"([\w.-]{3,80})\W{1,5}\S", line[:300]))
    return is_secret_name(place.name) or any(map(has_login, lines)) or any(map(is_secret_name, names))


def _settled(one: Texts, other: Texts, lines: Set[RandomLine]) -> dict[TextPlace, str]:
    """Return the texts of `other` that have one of these lines, with those as `one` has them."""
    settled = {}
    for place in {each.place for each in lines}:
        rows = enumerate(itertools.zip_longest(one[place].split("\n"), other[place].split("\n")))
        chosen = (line if line is None or (place, at) in lines else twin for at, (line, twin) in rows)
        settled[place] = "\n".join(each for each in chosen if each is not None)
    return settled


def _changed_values(seen: Observation) -> set[str]:
    if seen.base is None:
        return set()
    old, new = (set(named_leaves("", dict(each.values))) for each in (seen.base.content, seen.wanted))
    return {text for _, text in new - old if len(text) >= _SHORTEST_INPUT}


def _drops_any(values: Iterable[str], kept: str, one: str, other: str) -> bool:
    """Tell whether a kept text lacks one of the values that both renderings have, as it is or within base64."""
    kept, one, other = map(readable, (kept, one, other))
    return any(each in one and each in other and each not in kept for each in values)


def _pins_for(
    places: list[TextPlace], first: Content, second: Content, former: Texts, outdated: Set[RandomLine]
) -> dict[TextPlace, str]:
    """Pin the values that are generated whole, which mends their copies, and then the texts that still differ."""

    def is_current(place: TextPlace) -> bool:
        return outdated.isdisjoint((place, at) for at in differing(one[place], other[place]))

    one, other = _texts(first.objects), _texts(second.objects)
    kept = {place: former[place] for place in places if _is_whole(one[place], other[place]) and is_current(place)}
    one, other = (_texts(pinned(each, Pins(kept)).objects) for each in (first, second))
    for place in (each for each in places if one[each] != other[each] and is_current(each)):
        if (text := _transplanted(one[place], other[place], former[place])) is not None:
            kept[place] = text
    return kept


def _not_consistent(seen: Observation, kept: Texts, one: Texts, other: Texts) -> list[TextPlace]:
    """Return the places whose generated value would live on elsewhere, as in a hook, which no pin reaches."""
    documents = _applied(seen, pinned(seen.wanted, Pins(kept)))
    left = "\n".join([*(each.text for each in documents), *_texts(documents).values()])
    return [
        place
        for place in kept
        if any(form in left for part in _random_parts(one[place], other[place]) for form in spellings_of(part))
    ]


def _random_parts(one: str, other: str) -> Iterator[str]:
    for line, twin in zip(one.split("\n"), other.split("\n"), strict=False):
        prefix, suffix = _anchors(line, twin)
        if line != twin and len(part := line.removeprefix(prefix).removesuffix(suffix)) >= SHORTEST_TRACEABLE:
            yield part


def _is_whole(one: str, other: str) -> bool:
    """Tell whether a text has nothing in it that the user may have set."""
    is_one_value = "\n" not in one.strip() and _anchors(one, other) == ("", "")
    is_binary = any("\udc80" <= each <= "\udcff" for each in one)
    return is_one_value or is_binary or one.startswith("-----BEGIN ")


def _transplanted(one: str, other: str, live: str) -> str | None:
    """Return the new text with each generated line as the live text has it, or None if one cannot be found there."""
    lines, twins, old = one.split("\n"), other.split("\n"), live.split("\n")
    if len(lines) != len(twins):
        return None
    for index, (line, twin) in enumerate(zip(lines, twins, strict=True)):
        if line != twin:
            prefix, suffix = _anchors(line, twin)
            words = set(_WORD.findall(line)) & set(_WORD.findall(twin))
            alike = [each for each in old if each.startswith(prefix) and each.endswith(suffix) and each not in twins]
            alike = [each for each in alike if words <= set(_WORD.findall(each))]
            is_in_place = len(old) == len(lines) and old[index] in alike
            if not is_in_place and len(set(alike)) != 1:
                return None
            lines[index] = old[index] if is_in_place else alike[0]
    return "\n".join(lines)


def _anchors(one: str, other: str) -> tuple[str, str]:
    """Return the fixed text before and after what is generated."""

    def common(first: str, second: str) -> str:
        pairs = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
        shared = "".join(each for each, _ in pairs).rstrip(string.ascii_letters + string.digits)
        return shared if len(shared) >= _SHORTEST_ANCHOR else ""

    return common(one, other), common(one[::-1], other[::-1])[::-1]
