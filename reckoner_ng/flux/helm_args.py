"""This module sorts a release's `helm_args` by what Flux can do with them. It asks no Helm."""

from collections.abc import Iterator, Sequence

from reckoner_ng.charts.options import PullOptions
from reckoner_ng.flux.objects import Remarks
from reckoner_ng.helm import arguments

_HANDLED = {
    *(f"--{field.replace('_', '-')}" for field in PullOptions._fields),
    *("--history-max", "--timeout", "--atomic", "--rollback-on-failure", "--no-hooks", "--force", "--force-replace"),
    *("--cleanup-on-fail", "--disable-openapi-validation", "--skip-schema-validation", "--take-ownership"),
    *("--reuse-values", "--reset-values", "--skip-crds", "--wait", "--wait-for-jobs", "--install"),
    *("--create-namespace", "--dependency-update", "--debug"),
}
# Without these, other objects would be deployed.
_FIXES = {
    **dict.fromkeys(("--set", "--set-json"), "Move it to set-values."),
    **dict.fromkeys(("--set-string", "--set-literal", "--set-file"), "Move it to values-strings."),
    **dict.fromkeys(("--values", "-f"), "Move it to files."),
    "--post-renderer": "Write its changes as patches.",
    "--reset-then-reuse-values": "Write all the values into the course.",
}


class HelmArgs:
    def __init__(self, words: Sequence[str], remarks: Remarks) -> None:
        self._words = list(_joined(words))
        for flag in dict.fromkeys(word.partition("=")[0] for word in self._words):
            if flag in _FIXES:
                remarks.gaps.append(f"helm_args: Flux has no {flag}. {_FIXES[flag]}")
            elif flag not in _HANDLED:
                remarks.notes.append(f"helm_args: {flag} is dropped.")

    def is_on(self, *names: str) -> bool:
        return arguments.is_on(self._words, *names)

    def values_of(self, name: str) -> list[str]:
        return arguments.values_of(self._words, name)

    @property
    def history_limit(self) -> int:
        return arguments.history_limit(self._words, {})


def _joined(words: Sequence[str]) -> Iterator[str]:
    """Yield each flag with its value as one word."""
    for word, following in zip(words, (*words[1:], "-"), strict=False):
        if word.startswith("-"):
            yield word if "=" in word or following.startswith("-") else f"{word}={following}"
