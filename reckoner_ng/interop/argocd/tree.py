"""Write rendered releases as a tree of files, with an Argo CD Application for each."""

import contextlib
import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from reckoner_ng import helm_yaml
from reckoner_ng.commands.manifests import Manifest
from reckoner_ng.external.files import publish
from reckoner_ng.model.course import Release, ReleaseId
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Document, Json, dig

_APPLICATIONS = "argocd-apps"
_SOURCE = "# Source: "  # Helm begins each object with this, and by it we know our files.
_WAVE = "argocd.argoproj.io/sync-wave"


def lay_out(manifests: Iterable[Manifest], waves: Mapping[ReleaseId, int]) -> dict[Path, str]:
    """Return each file's text, by its path inside the output folder."""
    files: dict[Path, str] = {}
    owners: dict[str, Release] = {}
    for manifest in manifests:
        release = manifest.release
        first = owners.setdefault(release.id.name, release)
        if first is not release or release.id.name == _APPLICATIONS:
            raise ReckonerError(
                f"{release.location}: {release.id} would share the folder {release.id.name}/. "
                "Rename it, or write it to another --output-dir with --only."
            )
        for document in manifest.documents:
            path = Path(release.id.name, _file_name(document))
            source = "" if document.text.startswith(_SOURCE) else f"{_SOURCE}{release.id.name}\n"
            files[path] = files.get(path, "") + f"---\n{source}{document.text}"  # A hook may have an object's name.
        if release.argocd is not None:
            body = application(release, waves.get(release.id))
            path = Path(_APPLICATIONS, f"{_safe(str(body['metadata']['name']))}.yaml")
            if path in files:
                raise ReckonerError(
                    f"{release.location}: two Applications are named {path.stem}. Set metadata.name for each release."
                )
            files[path] = helm_yaml.dump(body)
    return files


def write_tree(folder: Path, files: Mapping[Path, str], releases: Iterable[Release]) -> None:
    """Write the files, and remove ours of what the releases no longer render, which Argo CD would go on deploying."""
    release_folders = [Path(release.id.name) for release in releases]
    try:
        for path in (*release_folders, *files):
            if not (folder / path).resolve().is_relative_to(folder.resolve()):
                raise ReckonerError(f"{folder / path} is a link to outside {folder}. Remove the link.")
        publish({folder / path: text.encode() for path, text in files.items()})
        for each in release_folders:
            for old in (folder / each).glob("*_*.yaml"):
                if old.relative_to(folder) not in files and _is_ours(old):
                    old.unlink()
            with contextlib.suppress(OSError):  # It goes only if it is empty.
                (folder / each).rmdir()
    except OSError as error:
        raise ReckonerError(f"Cannot write {error.filename}: {error.strerror}. Choose another --output-dir.") from None


def earlier_export(folder: Path, release: Release) -> str:
    """Return the manifest that the folder has of a release, with what sops has encrypted since."""
    try:
        paths = filter(Path.is_file, sorted((folder / release.id.name).glob("*_*.yaml")))
        texts = {path: path.read_text(errors="replace") for path in paths}
        return "".join(f"---\n{text}\n" for path, text in texts.items() if _is_ours(path) or "\nsops:" in text)
    except OSError as error:
        raise ReckonerError(f"Cannot read {error.filename}: {error.strerror}. Make it readable.") from None


def warnings_about(folder: Path, releases: Sequence[Release]) -> list[str]:
    """Warn of what has left the course. It stays on disk, since deleting an Application could take its data with it."""
    names = {release.id.name for release in releases}
    rendered = {path.parent.name for path in folder.glob("*/*_*.yaml") if _is_ours(path)}
    warnings = [
        f"{folder / name} is of no enabled release of the course. Remove it, and its Application, if it is to go."
        for name in sorted(rendered - names)
    ]
    for release in releases:
        spec = dig(release.argocd, "spec")
        if release.argocd is not None and not (dig(spec, "sources") or dig(spec, "source", "repoURL")):
            warnings.append("An Application has no repository to sync from. Set gitops.argocd.spec.source.repoURL.")
    return warnings


def empty_applications(files: Iterable[Path], releases: Iterable[Release]) -> list[str]:
    """Warn of each Application that has nothing to deploy, since git keeps no empty folder."""
    filled = {path.parent.name for path in files}
    return [
        f"{release.id} renders nothing, so Argo CD will not find its folder. Remove its Application, if it is to go."
        for release in releases
        if release.argocd is not None and release.id.name not in filled
    ]


def _is_ours(path: Path) -> bool:
    """Know our file by its start, whose line ending git may have changed."""
    return path.is_file() and path.read_bytes().replace(b"\r", b"", 1).startswith(f"---\n{_SOURCE}".encode())


def application(release: Release, wave: int | None) -> Json:
    body: Json = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        **copy.deepcopy(dict(release.argocd or {})),
    }
    _section(release, body, "metadata").setdefault("name", release.id.name)
    if wave is not None:
        _section(release, body, "metadata", "annotations").setdefault(_WAVE, str(wave))
    spec = _section(release, body, "spec")
    spec.setdefault("project", "default")
    if "sources" not in spec:
        _section(release, spec, "source").setdefault("path", release.id.name)
    destination = _section(release, spec, "destination")
    if "name" not in destination:  # Argo CD takes a cluster's name or its address, not both.
        destination.setdefault("server", "https://kubernetes.default.svc")
    destination["namespace"] = release.id.namespace
    return body


def _section(release: Release, body: Json, *path: str) -> Json:
    for key in path:
        body[key] = body.get(key) or {}
        if not isinstance(body[key], dict):
            raise ReckonerError(f"{release.location}: `{key}` under gitops.argocd is not a map. Make it one.")
        body = body[key]
    return body


def _file_name(document: Document) -> str:
    ref = document.ref
    parts = (ref.namespace, ref.kind.name, ref.name or "generated")
    return _safe("_".join(filter(None, parts))) + ".yaml"


def _safe(name: str) -> str:
    return re.sub(r"[^a-z0-9._-]|^\.", "_", name.lower())[:240]
