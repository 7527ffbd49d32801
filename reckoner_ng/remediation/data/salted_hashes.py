"""Tell which random lines of a rendering also depend on the user's values, as the salted hash of a password does.

Such a line differs each time, like a generated password. So the chart is rendered without chance, with today's values
and with the earlier ones. Each rendering is made only when it is needed.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from reckoner_ng.model.pins import MARKER, TextPlace, readable, spellings_of
from reckoner_ng.model.records import Content
from reckoner_ng.model.secret_names import is_credential, name_of_entry, named_leaves

Texts = Mapping[TextPlace, str]
Values = Mapping[str, Any]

_ABSENT = object()


class Experiments(Protocol):
    def has_salt(self, values: Values) -> bool:
        """Tell whether the chart or the values call one of Helm's functions that salt."""

    def render(self, values: Values, fixed: Set[str] | None = None, attempt: int = 0) -> Content | None:
        """Render with no salt, and with a marker for each random call, or only for those whose markers are `fixed`.

        Return None if the chart refuses. Another `attempt` is another rendering.
        """


class RandomLine(NamedTuple):
    place: TextPlace
    number: int


class Causes:
    """What the lines depend on in which two renderings, `one` and `other`, differ."""

    def __init__(
        self,
        one: Texts,
        other: Texts,
        values: Values,
        earlier: Sequence[Values],
        secrets: Set[str],
        experiments: Experiments,
        texts_in: Callable[[Content], Texts],
    ) -> None:
        """`earlier` are the values that the live objects may come from. It is empty if they are unknown."""
        self._one = {place: text.split("\n") for place, text in one.items()}
        self._lines = [RandomLine(place, at) for place in one for at in differing(one[place], other[place])]
        self._values, self._earlier, self._secrets = values, earlier, secrets
        self._experiments, self._texts_in = experiments, texts_in

    @cached_property
    def only_salted(self) -> set[RandomLine]:
        """Return the lines in which nothing is random but the salt of one of Helm's functions."""
        if not (self._lines and self._experiments.has_salt(self._values)):
            return set()
        return self._reproduced(self._lines, frozenset())

    @cached_property
    def generated(self) -> list[RandomLine]:
        return [each for each in self._lines if each not in self.only_salted]

    @cached_property
    def outdated(self) -> set[RandomLine]:
        """Return the lines whose live version was made from other values."""
        if not self._earlier:
            return set()
        return self._with_new_password | self._changed(lambda _, text: True, if_refused=())

    def rehashed(self) -> set[RandomLine]:
        """Return the hashes of a changed password, with their salts.

        A hash is of use only if its salt is on show. Any other such line is taken for a password.
        """
        hashes = set(filter(self._is_a_hash, self._with_new_password))
        others = [each for each in self.generated if each not in hashes]
        salts = [each for each in others if "salt" in f"{each.place.name} {self._text(each)[:40]}".lower()]
        found: set[RandomLine] = set()
        for line in hashes:
            for group in ({line}, *({line, salt} for salt in salts)):
                own = self._markers(group)
                if own.isdisjoint(self._markers(set(others) - group)) and self._reproduced([line], own):
                    found |= group
                    break
        return found

    def made_from(self, places: Iterable[TextPlace], kept: Iterable[TextPlace]) -> set[TextPlace]:
        """Pick the places that hold a hash or the like of what is generated in the `kept` ones."""
        places, kept = set(places), set(kept)
        hidden = [each for each in self.generated if kept and each.place in places and not self._markers([each])]
        markers = self._markers(each for each in self.generated if hidden and each.place in kept)
        return {each.place for each in self._reproduced(hidden, markers)} if markers else set()

    @cached_property
    def _without_chance(self) -> Texts | None:
        return self._render(self._values)

    @cached_property
    def _with_new_password(self) -> set[RandomLine]:
        return self._changed(self._is_password, if_refused=self.generated if self._earlier else ())

    def _is_password(self, name: str, text: str) -> bool:
        return is_credential(name, text) or any(each in text for each in self._secrets)

    def _changed(self, counts: Callable[[str, str], bool], if_refused: Iterable[RandomLine]) -> set[RandomLine]:
        """Return the lines that come out otherwise if the values that count are set back."""
        changed: set[RandomLine] = set()
        for earlier in self._earlier or [{}] if self.generated else ():
            values = self._set_back("", dict(self._values), earlier, counts)
            if values == self._values:
                continue
            if (now := self._without_chance) is None or (then := self._render(values)) is None:
                changed.update(if_refused)
                continue
            for line in (each for each in self.generated if each.place in then and each.place in now):
                old = MARKER.sub("", then[line.place]).split("\n")
                if any(MARKER.sub("", each) not in old for each in self._fixed(line)):
                    changed.add(line)
        # A private key is random even without chance.
        return self._reproduced(changed, None) if changed and self._without_chance is not None else changed

    def _set_back(self, name: str, new: Any, old: Any, counts: Callable[[str, str], bool]) -> Any:
        """Return a value as it was. A new password gets a stand-in, and one that was removed stays so."""
        if isinstance(new, dict):
            old = old if isinstance(old, Mapping) else {}
            entries = (
                (key, self._set_back(name_of_entry(name, new, key), each, old.get(key, _ABSENT), counts))
                for key, each in new.items()
            )
            return {key: each for key, each in entries if each is not _ABSENT}
        if isinstance(new, list):
            items = dict(enumerate(old)) if isinstance(old, list) else {}
            versions = [self._set_back(name, each, items.get(at, _ABSENT), counts) for at, each in enumerate(new)]
            return [each if version is _ABSENT else version for each, version in zip(new, versions, strict=True)]
        if new == old or not any(text and counts(name, text) for _, text in named_leaves(name, new)):
            return new
        return f"{new}0" if old in (_ABSENT, None, "") and self._is_password(name, str(new)) else old

    def _is_a_hash(self, line: RandomLine) -> bool:
        """Tell whether a line spells out no password, and chance goes into more of it than the salt."""
        text = self._text(line)
        passwords = (each for name, each in named_leaves("", dict(self._values)) if self._is_password(name, each))
        if any(len(each) > 3 and form in readable(text) for each in passwords for form in spellings_of(each)):
            return False
        frames = [[*map(re.escape, MARKER.split(each))] for each in self._fixed(line)]
        return bool(frames) and not any(re.fullmatch(".*".join(frame), text) for frame in frames)

    def _reproduced(self, lines: Iterable[RandomLine], fixed: Set[str] | None) -> set[RandomLine]:
        """Pick the lines that are the same each time once these calls are fixed."""
        texts = self._render(self._values, fixed, attempt=1) or {}
        return {
            line
            for line in lines
            if (expected := self._fixed(line)) and set(expected) <= set(texts.get(line.place, "").split("\n"))
        }

    def _markers(self, lines: Iterable[RandomLine]) -> frozenset[str]:
        texts = (readable(text) for line in lines for text in self._fixed(line))
        return frozenset(marker.lower() for text in texts for marker in MARKER.findall(text))

    def _fixed(self, line: RandomLine) -> list[str]:
        """Return a line without chance. If its text has other lines then, all of them stand for it."""
        text = (self._without_chance or {}).get(line.place)
        lines = [] if text is None else text.split("\n")
        return [lines[line.number]] if len(lines) == len(self._one[line.place]) else lines

    def _text(self, line: RandomLine) -> str:
        return self._one[line.place][line.number]

    def _render(self, values: Values, fixed: Set[str] | None = None, attempt: int = 0) -> Texts | None:
        content = self._experiments.render(values, fixed, attempt)
        return None if content is None else self._texts_in(content)


def differing(one: str, other: str) -> Iterator[int]:
    """Yield the numbers of the lines of one text that the other does not have in the same place."""
    twins = other.split("\n")
    return (at for at, line in enumerate(one.split("\n")) if [line] != twins[at : at + 1])
