"""Find what a chart makes of secrets: render it again with stand-ins, and whatever differs comes from them."""

import base64
import contextlib
import re
import string
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from reckoner_ng.model.course import Release, Values, ValuesFile
from reckoner_ng.model.objects import SECRET, Document, annotation, dig
from reckoner_ng.model.secret_names import is_switch
from reckoner_ng.model.secret_pieces import Piece, pieces_beyond, pieces_of, words_in
from reckoner_ng.model.secret_places import key_at, placed_leaves
from reckoner_ng.model.secret_values import SHORT, Secrecy, forms_of, is_a_choice, is_prose, secrecy_of
from reckoner_ng.planner.hook_pairs import pair_up

Render = Callable[[Values], Sequence[Document] | None]  # It returns None if the chart refuses the values.

# Each character becomes another of its class, so that a stand-in passes the checks that the secret passes.
_CLASSES = (string.digits[1:], "abcdef", string.ascii_lowercase[6:], "ABCDEF", string.ascii_uppercase[6:])
_NEXT = {old: new for each in _CLASSES for old, new in zip(each, each[1:] + each[0], strict=True)} | {"0": "7"}
# A chart may parse a secret, so its keys, its scheme, its escapes and the frame of a PEM block stay.
_STRUCTURE = re.compile(
    r'("[\w.-]{1,64}"\s*:|(?<=:) ?(?:true|false|null)\b|^[ -]{0,64}[\w.-]{1,64}:(?=\s)|\A[a-z+]{2,16}://'
    r"|\\u[0-9a-fA-F]{4}|\\.|-----[A-Z ]{1,64}-----)",
    re.MULTILINE,
)
_MOST_RENDERINGS = 24
_LONGEST_FILLER = 3  # Any text has words that are this short.
# It mixes letters with digits or escapes, or it has the padding or the run of capitals of base64.
_LOOKS_COMPUTED = re.compile(r"(?<!\w)(?=[\w%+]*(?:[\d%+]|=$|[a-z][A-Z]{2}[a-z][A-Z]))(?=[\w%+]*[A-Za-z])[\w%+=]{8,}")
_KEY = object()  # This last step of a place means the key itself.

_Texts = dict[tuple[Any, ...], tuple[str, str]]  # For each place in a manifest, the key above it and its text.


def secrets_in(values: Values) -> list[str]:
    """Return the secrets to trace. One that picks a branch is left alone, or all of that branch would be masked."""
    if not values.course_secrets and not values.secret_scalars:
        return []
    leaves = list(_named_texts(values))
    # The release may name a secret only for a hook or a repository.
    everything = "\0".join(text for _, text in leaves if text not in values.lookalikes)
    expands = any(file.expansion for file in values.files)
    named = (each for each in values.course_secrets if (expands or each in everything) and not is_switch(each))
    own = (text for key, text in leaves if text in values.secret_scalars and not is_a_choice(key, text))
    return list(dict.fromkeys([*named, *own]))


def secrets_beside_values(release: Release, manifest: str, secrets: Iterable[str]) -> list[str]:
    """Return the secrets that stand as they are in a release's manifest or Application, by whichever way they came.

    A weak one may be there by chance, so it counts only where the course has put it.
    """
    settings = [release.id.name, release.id.namespace, release.argocd, [list(p.documents) for p in release.patches]]
    spelt = "\0".join(str(leaf) for _, leaf in placed_leaves(settings))

    def is_there(secret: str) -> bool:
        if secret in release.values.course_secrets and secret in spelt:
            return True
        is_strong = len(secret) >= SHORT and not is_prose(secret) and secrecy_of("", secret) > Secrecy.ORDINARY
        return is_strong and any(form in manifest for form in forms_of(secret))

    return list(filter(is_there, secrets))


def stand_ins_for(secrets: Iterable[str]) -> dict[str, str]:
    return {each: stand_in(each) for each in secrets}


def stand_in(secret: str) -> str:
    """Return a text of the same shape that differs in every word."""
    with contextlib.suppress(ValueError):
        if (decoded := base64.b64decode(secret, validate=True).decode()).strip().replace("\n", "").isprintable():
            return base64.b64encode(stand_in(decoded).encode()).decode()
    parts = _STRUCTURE.split(secret)
    other = "".join(part if index % 2 else "".join(map(_next, part)) for index, part in enumerate(parts))
    return other if other != secret else "x" + "".join(map(_next, secret[1:]))


def with_stand_ins(values: Values, stand_ins: Mapping[str, str]) -> Values:
    """Return the values with these secrets replaced, through whichever key they come."""
    inner = sorted((each for each in values.course_secrets if each in stand_ins), key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, inner)) or "(?!)")

    def swapped(data: Any) -> Any:
        if isinstance(data, Mapping):
            return {key: swapped(child) for key, child in data.items()}
        if isinstance(data, list | tuple):
            return type(data)(map(swapped, data))
        if isinstance(data, str):
            if data in values.lookalikes:
                return data
            return stand_ins.get(data) or pattern.sub(lambda found: stand_ins[found[0]], data)
        is_number = isinstance(data, int | float) and not isinstance(data, bool)
        return type(data)(data * 1.1 + 1) if is_number and swapped(str(data)) != str(data) else data

    def swapped_file(file: ValuesFile) -> ValuesFile:
        if file.expansion is None:
            return file
        return replace(file, expansion=replace(file.expansion, variables=swapped(file.expansion.variables)))

    return replace(
        values,
        files=tuple(map(swapped_file, values.files)),
        inline=swapped(values.inline),
        overlays=swapped(values.overlays),
        assignments=tuple(replace(each, value=swapped(each.value)) for each in values.assignments),
        decrypted=swapped(values.decrypted),
        from_cluster=swapped(values.from_cluster),
    )


def trace(
    values: Values, real: Sequence[Document], render: Render, shown: Sequence[Document] | None = None
) -> list[Piece]:
    """Return the pieces of `real` that come from secrets.

    For a stored manifest, give that as `shown`, and a fresh rendering of its values as `real`.
    """
    secrets = secrets_in(values)
    if not secrets and shown is None:
        return []
    real_texts = _texts(real)
    shown_texts = real_texts if shown is None else _texts(shown, real)
    pieces = [] if shown is None else list(_unaccounted(shown_texts, real_texts))
    untraced: list[str] = []
    # If the chart refuses a group of stand-ins, each half is tried, and at last one that is nearly the secret.
    attempts = deque([(secrets, False)] if secrets else [])
    renderings = 0
    while attempts:
        renderings += 1
        group, is_close = attempts.popleft()
        make = _close_stand_in if is_close else stand_in
        is_due = renderings <= _MOST_RENDERINGS
        twin = render(with_stand_ins(values, {each: make(each) for each in group})) if is_due else None
        if twin is not None:
            pieces += _pieces(shown_texts, real_texts, _texts(twin, real), whole_lines=is_close)
        elif is_close or not is_due:
            untraced += group
        elif half := len(group) // 2:
            attempts += [(group[:half], False), (group[half:], False)]
        else:
            attempts += [(group, True)]
    return pieces + (_suspects(shown_texts.values(), untraced) if untraced else [])


def suspect_pieces(documents: Sequence[Document], secrets: Iterable[str]) -> list[Piece]:
    """Return what may come from secrets that cannot be traced: what looks computed, and their words in any case."""
    return _suspects(_texts(documents).values(), secrets)


def derived_pieces(documents: Sequence[Document], values: Values) -> list[Piece]:
    """Return what a stored manifest may have made of secrets, for a command that has no chart to render.

    A log may quote such a piece alone, so it is masked wherever it stands. Images, names and plain values are not.
    """
    if not (secrets := secrets_in(values)):
        return []
    texts = _texts(documents)
    plain = [text for _, text in _named_texts(values) if not any(each in text for each in secrets)]
    plain += (text for place, (key, text) in texts.items() if key in ("image", "apiVersion") or place[-1] is _KEY)
    plain += (part for each in documents for part in (each.ref.name, each.ref.namespace))
    pieces = _suspects(texts.values(), secrets, {word for text in plain for word in words_in(text)})
    words = (piece._replace(text=word) for piece in pieces for word in words_in(piece.text) if len(word) >= SHORT)
    return [_rated(each, True) for each in (*pieces, *words)]


def pieces_of_error(error: str, twin: str, secrets: Iterable[str]) -> list[Piece]:
    """Return what an error has from secrets. A twin that is worded otherwise is another error, and tells nothing."""
    if len(words_in(error)) != len(words_in(twin)):
        return _suspects([("", error)], secrets)
    return [_rated(each, True) for each in pieces_of(error, twin)]


def replaced_pieces(live: Any, expected: Any, holds_secret: Callable[[str], bool]) -> Iterator[Piece]:
    """Yield what someone has put by hand where a secret belongs, since that is a secret too."""
    before = dict(_places(live, ()))
    for place, (key, text) in _places(expected, ()):
        if place in before and before[place][1] != text and holds_secret(text):
            yield from pieces_of(before[place][1], text, key)


def _named_texts(values: Values) -> Iterator[tuple[str, str]]:
    assigned = {each.path: each.value for each in values.assignments}
    for place, leaf in placed_leaves([values.inline, *values.decrypted, *values.from_cluster, assigned]):
        yield key_at(place), str(leaf)


def _next(character: str) -> str:
    return _NEXT.get(character) or ("x" if character.isalnum() else character)


def _close_stand_in(secret: str) -> str:
    """Change only the last letter or digit, for a chart that demands a prefix or a pattern."""
    return re.sub(r"[^\W_](?=[\W_]*+\Z)", lambda found: _next(found[0]), secret, count=1)


def _pieces(shown: _Texts, real: _Texts, twin: _Texts, *, whole_lines: bool) -> Iterator[Piece]:
    public = _words(twin)
    for place in (place for place, text in real.items() if twin.get(place) != text and place in shown):
        key, text = shown[place]
        if place not in twin:
            yield from (
                _rated(each, bool(_LOOKS_COMPUTED.search(each.text))) for each in pieces_beyond(text, public, key)
            )
            continue
        other = twin[place][1]
        if whole_lines:  # Most words of the stand-in are the secret's own.
            same = set(other.split("\n"))
            pieces = pieces_beyond("\n".join(line for line in text.split("\n") if line not in same), set(), key)
        else:
            pieces = pieces_of(text, other, key)
        yield from (_rated(each, each.text not in public) for each in pieces)


def _unaccounted(stored: _Texts, rendered: _Texts) -> Iterator[Piece]:
    """Yield what looks computed in the places that cannot be rendered again, as a record has no subcharts."""
    public = _words(rendered)
    for key, text in (each for place, each in stored.items() if place not in rendered):
        yield from (each for each in pieces_beyond(text, public, key) if _LOOKS_COMPUTED.search(each.text))


def _suspects(texts: Iterable[tuple[str, str]], secrets: Iterable[str], known: Set[str] = frozenset()) -> list[Piece]:
    """Return the words that look computed, or are a part of a secret in any case, unless they are `known`."""
    spelt = "\0".join(secrets).lower()

    def is_suspect(word: str) -> bool:
        return (len(word) > _LONGEST_FILLER and word.lower() in spelt) or bool(_LOOKS_COMPUTED.search(word))

    pieces: list[Piece] = []
    for key, text in texts:
        pieces += pieces_beyond(text, {word for word in words_in(text) if word in known or not is_suspect(word)}, key)
    return pieces


def _rated(piece: Piece, is_rare: bool) -> Piece:
    is_long = len(piece.text) >= SHORT and secrecy_of("", piece.text) is not Secrecy.ORDINARY
    return piece._replace(is_distinctive=is_rare and is_long)


def _words(texts: _Texts) -> set[str]:
    return {word for _, text in texts.values() for word in words_in(text)}


def _texts(documents: Sequence[Document], like: Sequence[Document] = ()) -> _Texts:
    """Take a manifest apart. The contents of Secrets are masked as such.

    A hook that has another name in each rendering gets the place of its counterpart in `like`.
    """
    own, others = {each.ref for each in documents}, {each.ref for each in like}
    old, new = [each for each in like if each.ref not in own], [each for each in documents if each.ref not in others]
    old, new = ([each for each in side if annotation(each.body, "helm.sh/hook")] for side in (old, new))
    counterparts = {new[after].ref: old[before].ref for after, before in pair_up(old, new).items()}
    texts: _Texts = {}
    for document in documents:
        body = document.body
        if document.ref.kind == SECRET:
            body = {key: body.get(key) for key in ("kind", "metadata")}
        place: tuple[Any, ...] = (counterparts.get(document.ref, document.ref),)
        while (*place, "kind") in texts:  # A hook may have an object's name.
            place += ("again",)
        texts.update(_places(body, place))
    return texts


def _places(data: Any, place: tuple[Any, ...], key: str = "") -> Iterator[tuple[tuple[Any, ...], tuple[str, str]]]:
    if isinstance(data, dict):
        for name, child in data.items():
            yield (*place, name, _KEY), ("", str(name))
            yield from _places(child, (*place, name), str(name))
    elif isinstance(data, list):
        names = [dig(item, "name") for item in data]
        are_named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
        for step, item in zip(names if are_named else range(len(data)), data, strict=True):
            yield from _places(item, (*place, step))
    elif data is not None and not isinstance(data, bool):
        yield place, (key, str(data))
