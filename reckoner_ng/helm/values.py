"""Hand a release's values to Helm, with no text on the command line and none in a named file."""

import contextlib
import csv
import functools
import io
import json
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from reckoner_ng.course.keys.set_flags import assigned_in
from reckoner_ng.course.keys.value_files import expand
from reckoner_ng.external.process import anonymous_file
from reckoner_ng.helm.arguments import values_of
from reckoner_ng.helm_yaml import YamlError, decode, files, to_json
from reckoner_ng.helm_yaml.reader import load_places
from reckoner_ng.helm_yaml.values import load_values, steps_of
from reckoner_ng.model.course import Expansion, SetValue, Values, ValuesFile
from reckoner_ng.model.errors import Places, ReckonerError


class Handover(NamedTuple):
    args: list[str]
    stdin: str
    descriptors: list[int]
    last_args: list[str]  # These follow the user's `helm_args`.


@contextlib.contextmanager
def handed_over(values: Values, *, through_plugin: bool = False) -> Iterator[Handover]:
    descriptors = []
    with contextlib.ExitStack() as stack:

        def path_of(text: str) -> str:
            descriptors.append(stack.enter_context(anonymous_file(text)))
            return f"/dev/fd/{descriptors[-1]}"

        def for_helm(file: ValuesFile) -> str:
            copy = _copy_for_helm(file, through_plugin)
            return _as_one_item(file.path) if copy is None else path_of(copy)

        args = []
        for layer in values.in_order(map(for_helm, values.files), values.decrypted, values.from_cluster):
            if layer is values.inline:
                args += ["--values", "-"] if layer else []
            else:
                args += ["--values", layer if isinstance(layer, str) else path_of(to_json(layer))]
        for assignment in values.assignments:
            value = assignment.value
            text = path_of(value) if isinstance(value, str) else json.dumps(value)
            args.append(f"{flag_for(assignment)}={assignment.path}={text}")
        last_args = [f"--values={path_of(to_json(each))}" for each in values.overlays.get("helm_args", ())]
        yield Handover(args, to_json(values.inline), descriptors, last_args)


def as_checked(values: Values, args: Sequence[str], merged: Mapping[str, Any]) -> tuple[Values, list[str]]:
    """Put what Helm has `merged` in a dry run in the place of every file, which may have changed since.

    The `--set` flags stay, since only they make integers.
    """
    texts = []
    for argument in values_of(args, "--set-file"):
        for path, _, _ in assigned_in("--set-file", argument):
            with contextlib.suppress(LookupError, TypeError):  # A stronger flag has replaced it.
                texts.append(SetValue(path, functools.reduce(operator.getitem, steps_of(path), cast(Any, merged))))
    others = [word for word in args if word.partition("=")[0] not in ("--values", "--set-file")]
    return Values(inline=merged, assignments=(*values.assignments, *texts)), others


def flag_for(assignment: SetValue) -> str:
    """Choose the flag that sets a value.

    Only --set makes an integer. From JSON it would be a float, and render as 1.234567e+06.
    """
    if isinstance(assignment.value, str):
        return "--set-file"
    return "--set-json" if isinstance(assignment.value, list | dict) else "--set"


def read_files(values: Values) -> list[bytes]:
    """Return each file's bytes as they are saved, or once expanded. For a remote file, return its address.

    The documents of `secret_files` and `values_from` follow, in a form that only a change of their values changes.
    """
    contents = []
    for file in values.files:
        with _explaining(file):
            if file.expansion:
                contents.append(_expanded(file, file.expansion).encode())
            else:
                contents.append(file.path.encode() if file.is_remote else _read(file))
    documents = (*values.decrypted, *values.from_cluster)
    return contents + ([json.dumps(documents, sort_keys=True).encode()] if documents else [])


def with_contents(values: Values) -> Values:
    """Read the local files into memory, so that a later edit changes neither what is checked nor what is deployed."""

    def read(file: ValuesFile) -> ValuesFile:
        with _explaining(file):
            return file if file.is_remote else replace(file, content=_read(file))

    return replace(values, files=tuple(map(read, values.files)))


def documents_of(file: ValuesFile) -> list[dict[str, Any]]:
    """Return the values in a local file."""
    with _explaining(file):
        text = _expanded(file, file.expansion) if file.expansion else decode(_read(file))
        return load_values(text)


def places_of(file: ValuesFile, name: str) -> list[Places]:
    """Return where the keys of a local file's documents stand, in a file of that name. sops leaves keys readable."""
    with _explaining(file):
        return load_places(decode(_read(file)), name)


def _copy_for_helm(file: ValuesFile, through_plugin: bool) -> str | None:
    """Return the text to give Helm, or None where it can read the file itself.

    It cannot read a pipe twice, and is sure only of UTF-8.
    """
    if file.is_remote:
        return None
    with _explaining(file):
        if file.expansion:
            return _expanded(file, file.expansion)
        content = _read(file)
        # A plugin may have to decrypt the bytes.
        if not through_plugin and (text := decode(content)).encode() != content:
            return text
        return (
            content.decode(errors="surrogateescape")
            if file.content is not None or files.is_stream(Path(file.path))
            else None
        )


def _expanded(file: ValuesFile, expansion: Expansion) -> str:
    documents = expand(decode(_read(file)), file.path, expansion)
    return "---\n".join(map(to_json, documents))


def _read(file: ValuesFile) -> bytes:
    if file.content is not None:
        return file.content
    path = Path(file.path)
    return files.read_bytes(path, again=True) if files.is_stream(path) else path.read_bytes()


@contextlib.contextmanager
def _explaining(file: ValuesFile) -> Iterator[None]:
    """Name the file in an error. A hook may have changed it since it was checked."""
    try:
        yield
    except OSError as error:
        raise ReckonerError(f"Cannot read the values file {file.path}: {error.strerror}. Restore it.") from None
    except YamlError as error:
        raise ReckonerError(f"Cannot read the values file {file.path}: {error}") from None


def _as_one_item(path: str) -> str:
    """Quote a path for --values, whose argument Helm reads as a line of CSV."""
    line = io.StringIO()
    csv.writer(line).writerow([path])
    return line.getvalue().removesuffix("\r\n")
