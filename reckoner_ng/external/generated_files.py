"""This module keeps generated files up to date. It knows them by their first line, and touches no others."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.wording import listing


def replace_generated(folder: Path, files: Mapping[str, str], header: str, patterns: Iterable[str]) -> list[Path]:
    """Write the files, remove the earlier ones that `patterns` find, and return those."""
    targets = {folder / path: text for path, text in files.items()}
    try:
        _refuse_others(folder, list(targets), header)
        earlier = {path for pattern in patterns for path in folder.glob(pattern) if _is_ours(folder, path, header)}
        for path in targets:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, text in targets.items():
            path.write_text(text, encoding="utf-8")
        gone = sorted(earlier - targets.keys())
        for path in gone:
            path.unlink()
    except OSError as error:
        raise ReckonerError(f"Cannot write {error.filename}: {error.strerror}. Choose another --output-dir.") from None
    return gone


def _refuse_others(folder: Path, paths: list[Path], header: str) -> None:
    others = [
        path for path in paths if not _is_inside(folder, path) or (path.exists() and not _is_ours(folder, path, header))
    ]
    if others:
        raise ReckonerError(
            f"Nothing was written, since this would replace what reckoner-ng did not write: {listing(others)}. "
            "Move that away, or choose another --output-dir."
        )


def _is_inside(folder: Path, path: Path) -> bool:
    return path.resolve() == folder.resolve() / path.relative_to(folder)


def _is_ours(folder: Path, path: Path, header: str) -> bool:
    """Git may have changed the line's ending."""
    return _is_inside(folder, path) and path.is_file() and path.read_bytes().startswith(header.rstrip().encode())
