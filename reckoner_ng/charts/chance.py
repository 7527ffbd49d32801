"""Take chance out of a chart, so that two renderings differ only where their values do."""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Mapping, Set
from functools import cached_property
from typing import Any

from reckoner_ng.charts.contents import contents_of
from reckoner_ng.charts.files import write_archive
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.helm_yaml import YamlError, load, to_json
from reckoner_ng.model.chart import Chart, PackedChart
from reckoner_ng.model.course import Values
from reckoner_ng.model.pins import marker_of, with_texts
from reckoner_ng.model.records import Content

_TEXT = r'"(?:\\.|[^"\\\n])*"|`[^`]*`'
_ACTION = re.compile(rf"{{{{-? ?/\*.*?\*/|{{{{(?>{_TEXT}|.)*?}}}}", re.DOTALL)  # A quote in a comment starts no text.
_UNSALTED = {
    "encryptAES": 'printf "%x0a%x"',
    "decryptAES": 'printf "%.0s%s"',
    "htpasswd": 'printf "%s:%x"',
    "bcrypt": 'printf "%x"',
}
# `coalesce` returns its first argument, and so swallows the length.
_FIXED = {
    **dict.fromkeys(("randAlphaNum", "randAlpha", "randNumeric", "randAscii"), 'coalesce "{marker}"'),
    "randBytes": 'coalesce "{encoded}"',
    "randInt": "coalesce 7",
    "uuidv4": '"{marker}"',
    "shuffle": "toString",
    "now": '(toDate "2006" "2000")',
}
_TEXT_OR_CALL = re.compile(rf"{_TEXT}|(?<![.$\w])(?:{'|'.join(_UNSALTED | _FIXED)})\b")
_VALUE_FLAGS = ("--set", "--values=", "-f=")


def without_values(helm_args: list[str]) -> list[str]:
    """Drop the flags that give values, since an experiment brings them all, already merged."""
    return [word for word in helm_args if not word.startswith(_VALUE_FLAGS)]


def without_chance(text: str, source: str, fixed: Set[str] | None) -> str:
    """Rewrite a template as `Experiments.render` describes. `source` tells its calls from those of another."""

    def in_action(action: re.Match[str]) -> str:
        def call(word: re.Match[str]) -> str:
            marker = marker_of(f"{source}:{action.start() + word.start()}")
            if word[0] in _FIXED and (fixed is None or marker in fixed):
                return _FIXED[word[0]].format(marker=marker, encoded=base64.b64encode(marker.encode()).decode())
            return _UNSALTED.get(word[0], word[0])

        return _TEXT_OR_CALL.sub(call, action[0])

    return _ACTION.sub(in_action, text)


class ChartExperiments:
    """Render one chart for `salted_hashes.Experiments`, each time only once. The results are never shown."""

    def __init__(self, chart: Chart, render: Callable[[Chart, Values], Content]) -> None:
        self._chart = chart
        self._render = render
        self._results: dict[str, Content | None] = {}

    def has_salt(self, values: Mapping[str, Any]) -> bool:
        return self._rewritten(values, frozenset()) != (self._files, values)

    def render(self, values: Mapping[str, Any], fixed: Set[str] | None = None, attempt: int = 0) -> Content | None:
        key = json.dumps([values, fixed if fixed is None else sorted(fixed), attempt])
        if key not in self._results:
            files, inline = self._rewritten(values, fixed)
            archive = write_archive("chart", files)
            chart = PackedChart(self._chart.path, self._chart.name, self._chart.version, "", archive=archive)
            result = None
            with contextlib.suppress(HelmError, YamlError):
                result = self._render(chart, Values(inline=inline))
            self._results[key] = result
        return self._results[key]

    @cached_property
    def _files(self) -> dict[str, bytes]:
        """Return the chart without its schemas, which earlier values need not meet."""
        files = contents_of(self._chart).all_files()
        return {name: content for name, content in files.items() if not name.endswith("values.schema.json")}

    def _rewritten(self, values: Mapping[str, Any], fixed: Set[str] | None) -> tuple[dict[str, bytes], Any]:
        """Rewrite the values too, and those of the chart, since `tpl` can render any of them."""

        def in_values(data: Any) -> Any:
            return with_texts(data, lambda text: without_chance(text, text, fixed))

        def in_file(name: str, content: bytes) -> bytes:
            text = content.decode(errors="surrogateescape")
            if name.rpartition("/")[2] != "values.yaml":
                return without_chance(text, name, fixed).encode(errors="surrogateescape")
            with contextlib.suppress(YamlError):
                if (changed := in_values(defaults := load(text))) != defaults:
                    return to_json(changed).encode()
            return content

        calls = [each.encode() for each in (*_UNSALTED, *(_FIXED if fixed != frozenset() else ()))]
        due = {name: text for name, text in self._files.items() if b"{{" in text and any(map(text.__contains__, calls))}
        changed = {name: in_file(name, content) for name, content in due.items() if not name.endswith(".md")}
        return self._files | changed, in_values(dict(values))
