"""Run git: check out the commit that a remote's ref means, and ask about the user's own checkout."""

import base64
import contextlib
import os
import re
import shutil
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from reckoner_ng.charts.cache import Cache, Once
from reckoner_ng.charts.remotes import DOWNLOAD_TIMEOUT, Address, download_error, shown, was_refused
from reckoner_ng.external import process
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import ReckonerError

_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$CHART_USERNAME" "$CHART_PASSWORD"; }; f"""
_COMMIT = re.compile(r"[0-9a-fA-F]{4,64}")
_REMOTE_TRACKING_NAME = re.compile(r"(?:(?:refs/)?remotes/)?origin/(.+)")
# These give the same files on every machine, and keep git from starting other programs.
_SETTINGS = (
    "core.autocrlf=false",
    "core.eol=lf",
    "core.symlinks=true",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
)
# These are set when we run inside a git hook. They point into the user's own repository.
_OF_ANOTHER_REPOSITORY = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|QUARANTINE_PATH|\w*OBJECT_DIRECTOR\w+)"
)
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "force"}
_DEFAULT_BRANCH = "ref: HEAD"  # Among the refs, this key gives the branch that HEAD names.
_terminal = threading.Lock()
_TIMEOUT = 60


def logins(url: str, env: Mapping[str, str]) -> tuple[str, list[dict[str, str]]]:
    """Return the URL to give git, and the variables for each way to log in, in the order to try them."""
    address = Address.parse(url)
    if not (url.startswith(("http://", "https://")) and (address.username or address.password)):
        return url, [{}]
    site = f"{url.partition('://')[0]}://{address.host}"
    if address.password:
        settings = _as_variables({"credential.helper": "", f"credential.{site}.helper": _HELPER}, env)
        return address.url, [settings | {"CHART_USERNAME": address.username, "CHART_PASSWORD": address.password}]
    # A lone name is a token, or else someone whose password a helper knows.
    # The token goes as a header, because git does not send a helper's answer if its password is empty.
    header = f"Authorization: Basic {base64.b64encode(f'{address.username}:'.encode()).decode()}"
    return address.url, [
        _as_variables({"credential.helper": "", f"http.{site}.extraHeader": header}, env),
        _as_variables({f"credential.{site}.username": address.username}, env),
    ]


def _as_variables(settings: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """Spell settings as GIT_CONFIG variables, after those that the user has set in the same way."""
    count = env.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for index, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables


def is_full_commit(ref: str) -> bool:
    return len(ref) in (40, 64) and _COMMIT.fullmatch(ref) is not None


class GitRepository:
    def __init__(
        self,
        url: str,
        env: Mapping[str, str],
        cancellation: Cancellation,
        cache: Cache,
        progress: Callable[[str], None],
    ) -> None:
        self._cancellation = cancellation
        self._cache = cache
        self._progress = progress
        self._env = {name: value for name, value in env.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(name)}
        self._password = Address.parse(url).password
        self._url, self._logins = logins(url, env)
        self._refs: Once[dict[str, str]] = Once()
        self._folders: Once[Path] = Once()

    def commit_of(self, ref: str) -> str:
        if is_full_commit(ref):
            return ref.lower()
        if name := self._listed_name(ref):
            refs = self._refs.get("all", self._list_refs)
            return refs.get(f"{name}^{{}}") or refs[name]
        if _COMMIT.fullmatch(ref) and (commit := self._find(self._history(), ref)):
            return commit
        if not ref:
            raise ReckonerError("The repository has no default branch. Set `version` to a branch, tag or commit.")
        raise ReckonerError(f'The repository has no branch, tag or commit "{ref}". Correct `version`.')

    def full_name_of(self, ref: str) -> str:
        """Return a name such as refs/heads/main, or nothing for a commit."""
        name = "" if is_full_commit(ref) else self._listed_name(ref)
        return self._refs.get("all", self._list_refs).get(_DEFAULT_BRANCH, "") if name == "HEAD" else name

    def tags(self) -> list[str]:
        refs = self._refs.get("all", self._list_refs)
        tags = (name.removeprefix("refs/tags/") for name in refs if name.startswith("refs/tags/"))
        return [tag for tag in tags if not tag.endswith("^{}")]

    def checkout(self, commit: str) -> Path:
        """Return a folder of the commit's files. It has no .git, and lasts until the cache is closed."""
        return self._folders.get(commit, lambda: self._check_out(commit))

    def _listed_name(self, ref: str) -> str:
        names = [ref or "HEAD", f"refs/heads/{ref}", f"refs/tags/{ref}", f"refs/{ref}"]
        if tracked := _REMOTE_TRACKING_NAME.fullmatch(ref):
            names.append("HEAD" if tracked[1] == "HEAD" else f"refs/heads/{tracked[1]}")
        return next(filter(self._refs.get("all", self._list_refs).__contains__, names), "")

    def _list_refs(self) -> dict[str, str]:
        self._progress(f"Reading the branches and tags of {shown(self._url)}")
        listing = self._check(self._run_on_remote(self._cache.new_folder(), "ls-remote", "--symref", "--", self._url))
        refs = {}
        for target, _, name in (line.partition("\t") for line in listing.splitlines()):
            refs[f"ref: {name}" if target.startswith("ref: ") else name] = target.removeprefix("ref: ")
        return refs

    def _check_out(self, commit: str) -> Path:
        self._progress(f"Fetching commit {commit[:12]} of {shown(self._url)}")
        store = self._new_store()
        files = self._cache.new_folder()
        fetched = self._run_on_remote(store, "fetch", "--quiet", "--no-tags", "--depth=1", "--", self._url, commit)
        if not fetched.ok:
            if fetched.timed_out or was_refused(fetched.stderr):
                self._check(fetched)
            store = self._history()  # Not every server hands out a single commit.
            if not self._find(store, commit):
                raise ReckonerError(f"The repository has no commit {commit}. Correct `version`, or push the commit.")
        own_index = {"GIT_INDEX_FILE": str(self._cache.new_folder() / "index"), "GIT_WORK_TREE": str(files)}
        self._check(self._run(store, "read-tree", "--reset", "-u", commit, env=own_index))
        return files

    def _history(self) -> Path:
        def fetch() -> Path:
            self._progress(f"Fetching the history of {shown(self._url)}")
            store = self._new_store()
            self._check(
                self._run_on_remote(store, "fetch", "--quiet", "--tags", "--", self._url, "refs/heads/*:refs/all/*")
            )
            return store

        return self._folders.get("history", fetch)

    def _find(self, store: Path, commit: str) -> str:
        return self._run(store, "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}").stdout.strip()

    def _new_store(self) -> Path:
        store = self._cache.new_folder()
        self._check(self._run(store, "init", "--quiet", "--bare", "--template="))
        return store

    def _run_on_remote(self, store: Path, *args: str) -> process.Completed:
        """Run git with each login in turn.

        Fetches run side by side, so one may ask for a password only on a last try, with the terminal to itself.
        """
        silent = {name: value for name, value in _NO_PROMPTS.items() if name not in self._env}
        for login in self._logins:
            completed = self._run(store, *args, env=silent | login)
            if completed.ok or not was_refused(completed.stderr):
                return completed
        if os.isatty(0) and os.isatty(2):
            with _terminal:
                return self._run(store, *args, env=self._logins[-1], foreground=True)
        return completed

    def _run(
        self, store: Path, *args: str, env: Mapping[str, str] | None = None, foreground: bool = False
    ) -> process.Completed:
        self._cancellation.check()
        program = shutil.which("git", path=self._env.get("PATH"))
        if program is None:
            raise ReckonerError("git was not found on PATH. Install it.")
        completed = process.run(
            [program, *(word for setting in _SETTINGS for word in ("-c", setting)), *args],
            env={**self._env, "GIT_DIR": str(store), "LC_ALL": "C", **(env or {})},
            timeout=DOWNLOAD_TIMEOUT,
            stop=self._cancellation.signal_for_children,
            foreground=foreground,
        )
        self._cancellation.check()
        return completed

    def _check(self, completed: process.Completed) -> str:
        if completed.ok:
            return completed.stdout
        lines = [line for line in completed.stderr.partition("\n\n")[0].splitlines() if "askpass" not in line]
        cause = "git was stopped at the timeout" if completed.timed_out else " ".join(lines).replace("fatal: ", "")
        raise download_error(cause or "git failed", "git", self._password)


class GitPlace(NamedTuple):
    path: str  # It starts at the repository's root.
    url: str = ""  # The remote `origin`, if there is one.
    branch: str = ""  # This is that remote's default branch, or else the current one.


def place_in_git(path: Path, env: Mapping[str, str]) -> GitPlace | None:
    """Return where a folder or file lies in its checkout, or None if it is in none."""
    folder = path if path.is_dir() else path.parent
    if not _ask(folder, env, "rev-parse", "--show-toplevel"):
        return None
    inside = _ask(folder, env, "rev-parse", "--show-prefix") + ("" if folder == path else path.name)
    default = _ask(folder, env, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    branch = default or _ask(folder, env, "symbolic-ref", "--short", "HEAD")
    return GitPlace(inside.rstrip("/"), _ask(folder, env, "config", "--get", "remote.origin.url"), branch)


def checked_out_commit(file: Path, env: Mapping[str, str]) -> tuple[str, bool]:
    """Return the commit of a file's checkout, if any, and whether that file or a tracked one differs from it."""
    commit = _ask(file.parent, env, "rev-parse", "--verify", "--quiet", "HEAD")
    if not commit:
        return "", False
    is_edited = _ask(file.parent, env, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
    return commit, bool(is_edited) or not _ask(file.parent, env, "--literal-pathspecs", "ls-files", "--", file.name)


def commit_time(folder: Path, env: Mapping[str, str]) -> int:
    """Return when the checked-out commit was made, or 0."""
    with contextlib.suppress(ReckonerError, OSError, ValueError):
        return int(_ask(folder, env, "rev-list", "-1", "--timestamp", "HEAD", "--").partition(" ")[0])
    return 0


def contains_commit(folder: Path, env: Mapping[str, str], commit: str) -> bool | None:
    """Tell whether the checkout descends from a commit. A shallow clone, or one that lacks it, cannot tell."""
    base = _COMMIT.fullmatch(commit) and _ask(folder, env, "merge-base", commit, "HEAD")
    return base.startswith(commit) if base else None


def is_ignored(path: Path, env: Mapping[str, str]) -> bool:
    return bool(_ask(path.parent, env, "check-ignore", "--", f"./{path.name}"))


class IgnoredFiles:
    """Tells of many files whether git ignores them, and asks git once for each checkout."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._by_folder: dict[Path, frozenset[Path]] = {}

    def __call__(self, path: Path) -> bool:
        places = (path.parent.resolve() / path.name, path.resolve())
        return any(not self._around(each.parent).isdisjoint((each, *each.parents)) for each in places)

    def _around(self, folder: Path) -> frozenset[Path]:
        if folder not in self._by_folder:
            if os.path.exists(folder / ".git"):
                names = _ask(folder, self._env, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
                self._by_folder[folder] = frozenset(folder / name for name in names.split("\0") if name)
            else:
                self._by_folder[folder] = self._around(folder.parent) if folder != folder.parent else frozenset()
        return self._by_folder[folder]


def _ask(folder: Path, env: Mapping[str, str], *args: str) -> str:
    """Return git's answer, which is empty outside a checkout, and without git."""
    program = shutil.which("git", path=env.get("PATH"))
    if program is None:
        return ""
    completed = process.run([program, "-C", str(folder), *args], env=env, timeout=_TIMEOUT)
    return completed.stdout.rstrip("\n") if completed.ok else ""
