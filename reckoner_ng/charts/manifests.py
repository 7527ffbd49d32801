"""Pack a release's `manifests` as a chart, in memory, since they may hold Secrets.

The objects are plain files, which a template only prints. They stand in a subchart, because Helm's record holds a
chart's files but not its subcharts', and would otherwise hold every object twice.
"""

import functools
import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from reckoner_ng.charts.contents import names_of_crds
from reckoner_ng.charts.files import write_archive
from reckoner_ng.charts.manifest_files import PlacedObject, build_kustomization, read_objects
from reckoner_ng.helm_yaml import YamlError, streams
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.chart import ManifestsChart
from reckoner_ng.model.course import ManifestsSource
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import CRD, kind_of

_NAME = "manifests"
_VERSION = "0.0.0"
_SUBCHART = "objects"


def chart_of(source: ManifestsSource, env: Mapping[str, str], cancellation: Cancellation) -> ManifestsChart:
    objects = read_objects(source.paths, functools.partial(build_kustomization, env, cancellation))
    if not objects:  # An upgrade to nothing would delete all that the release has.
        names = ", ".join(map(str, source.paths))
        raise ReckonerError(f'there is no object in {names}. Add a .yaml, .yml or .json file, or set "enabled: false".')
    return pack(objects, source.path)


def pack(objects: Sequence[PlacedObject], path: Path) -> ManifestsChart:
    """Make a chart of the objects. Its digest depends only on them and their order."""
    texts = [_text_of(each) for each in objects]
    own = {"Chart.yaml": _description(_SUBCHART)}
    crds = []
    for number, ((_, body), text) in enumerate(zip(objects, texts, strict=True), 1):
        name = f"{number:05}-{re.sub('[^a-z0-9]', '', body['kind'].lower())[:63]}.yaml"
        if kind_of(body["apiVersion"], body["kind"]) == CRD:  # Helm must know a kind before it reads objects of it.
            own[f"crds/{name}"] = text
            crds.append(text)
        else:
            own[f"files/{name}"] = text
            own[f"templates/{name}"] = f'{{{{ .Files.Get "files/{name}" }}}}'
    files = {f"charts/{_SUBCHART}/{name}": text.encode() for name, text in own.items()}
    files["Chart.yaml"] = _description(_NAME).encode()
    return ManifestsChart(
        path,
        _NAME,
        _VERSION,
        digest=hashlib.sha256("---\n".join(texts).encode()).hexdigest(),
        has_hooks=any("helm.sh/hook" in text for text in texts),
        has_crds=bool(crds),
        crd_names=names_of_crds(map(str.encode, crds)),
        archive=write_archive(_NAME, files),
        crds=tuple(crds),
    )


def _text_of(found: PlacedObject) -> str:
    try:
        return streams.write_object(found.body)
    except YamlError as error:
        raise ReckonerError(f"{found.place}: {error}") from None


def _description(name: str) -> str:
    return f"apiVersion: v2\nname: {name}\nversion: {_VERSION}\n"
