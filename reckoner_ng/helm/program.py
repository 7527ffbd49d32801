"""Find and run the `helm` program."""

import copy
import json
import logging
import os
import re
import shlex
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import semver

from reckoner_ng.external import process
from reckoner_ng.helm import arguments
from reckoner_ng.kube import kubeconfig
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Notice

_OLDEST = semver.Version(3, 13, 2)  # 3.13.0 brought --labels and --dry-run=server, but its rollback drops the labels.
_INSTALL = f"Install Helm {_OLDEST} or later"
_MISSING = f"Helm was not found on PATH. {_INSTALL}"
_TUNING = {
    "GOGC": "200",  # Helm is short-lived, and spends much of its CPU time on collecting garbage.
    # By default, client-go takes 45 s to notice that a connection has gone silent.
    "HTTP2_READ_IDLE_TIMEOUT_SECONDS": "2",
    "HTTP2_PING_TIMEOUT_SECONDS": "4",
}
# After these words, Helm quotes a plugin's output, an identity provider's answer or a part of the kubeconfig.
_QUOTING = re.compile(
    r"(getting credentials: decoding stdout|failed to refresh token|error loading config file).*", re.S
)
# Helm calls the cluster unreachable when a login fails, but trying again does not cure that.
_FAILED_LOGIN = re.compile(
    r'": (?:getting credentials: |failed to refresh token|No valid id-token)'
    r"|cluster unreachable: .*(?:to provide credentials|Unauthorized|invalid configuration|error loading config file"
    r"|tls: failed to verify certificate|remote error: tls: |Proxy Authentication Required)"
)
# client-go logs the server's warnings: as they are in Helm 3, and quoted in Helm 4.
_SERVERS_WARNING = re.compile(r'[IW]\d{4} [\d:.]+ +\d+ warnings\.go:\d+\] (?:"Warning: (?P<quoted>.+)"|(?P<plain>.+))')
_LOG_PREFIX = re.compile(r"^(?:\d{4}/\d\d/\d\d [\d:.]+ )?(?:\w+\.go:\d+: )?(?:time=\S+ )?")
_LOG_RECORD = re.compile(r'level=(?P<level>WARN|INFO) msg=(?:"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<plain>\S+))(?P<rest>.*)')
_HELMS_WARNING = re.compile(r"(?:warning: |(?:info: )?(?=skipping unknown hook))(.+)", re.IGNORECASE)
# One is about the kubeconfig's mode, and the other about our own dry run.
_NOT_OF_THE_RELEASE = ("Kubernetes configuration file is", "contains CRDs. Rendering may fail")
_QUOTED_VALUE = re.compile(r"(with non table for \S+|non-table value) \(.*", re.S)  # It may be a password.
_log = logging.getLogger(__name__)


class Helm:
    """The program, which is not run until it is needed: an `update` that changes nothing starts no process."""

    def __init__(
        self, env: Mapping[str, str], cancellation: Cancellation, *, may_be_missing: bool = False, at_once: int = 1
    ) -> None:
        """Find the program. With `may_be_missing`, its lack is an error only when it is run.

        `at_once` is how many of its processes will run side by side.
        """
        path = shutil.which("helm", path=env.get("PATH"))
        self.path = str(Path(path).absolute()) if path else ""
        if not may_be_missing:
            self.require()
        self.env = kubeconfig.with_absolute_paths(env)
        self.cancellation = cancellation
        # Where each core has a Helm of its own, more threads only compete with each other.
        self._tuning = _TUNING | ({"GOMAXPROCS": "1"} if at_once >= (os.cpu_count() or 1) else {})
        self._answers: dict[tuple[str, ...], str] = {}
        self._asking = threading.Lock()

    def require(self) -> None:
        """Raise unless the program is there."""
        if not self.path:
            raise ReckonerError(f"{_MISSING}, or try the course with --sandbox.")

    def with_variables(self, variables: Mapping[str, str]) -> "Helm":
        """Return the same program with the `vars` and secrets of an included file."""
        if not variables:
            return self
        other = copy.copy(self)
        other.env = {**self.env, **variables}
        if any(name.startswith(("HELM_", "XDG_")) for name in variables):  # It may then have other plugins.
            other._answers = {}
        return other

    def run(
        self,
        args: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        stdin: str = "",
        pass_fds: Sequence[int] = (),
        timeout: float | None = None,
        stop: Callable[[], int | None] | None = None,
        seconds_alone: Callable[[], float] | None = None,
    ) -> process.Completed:
        """Run Helm, with `env` added to the run's environment."""
        self.cancellation.check()
        if not self.path:
            raise ReckonerError(f"{_MISSING}.")
        _log.debug("helm %s", shlex.join(arguments.without_passwords(args)))
        completed = process.run(
            [self.path, *args],
            env={**self._tuning, **self.env, **(env or {})},
            cwd=cwd,
            stdin=stdin,
            pass_fds=pass_fds,
            timeout=timeout,
            stop=stop or self.cancellation.signal_for_children,
            seconds_alone=seconds_alone,
        )
        if not completed.ok:
            self.cancellation.check()
            if _FAILED_LOGIN.search(cause := error_text(completed)):
                raise ReckonerError(f"Helm cannot log in: {cause.rstrip('.')}. Log in again, or repair the kubeconfig.")
        return completed

    def check_version(self) -> semver.Version:
        """Return Helm's version, or raise an error if it is too old."""
        answer = self._ask("version", "--short")
        if version := supported_version(answer):
            return version
        raise ReckonerError(f'{self.path} reports version "{answer.strip()}". {_INSTALL}.')

    def arguments_for(self, command: str, helm_args: Sequence[str]) -> list[str]:
        """Return those of the user's arguments that `command` knows, spelt for this Helm."""
        if not helm_args:
            return []
        flags = arguments.parse(helm_args, self._flags("upgrade"), self._all_flags)
        return arguments.select(flags, self._flags(command))

    def has_plugin(self, name: str, kind: str = "") -> bool:
        """Tell whether a plugin is installed. Only Helm 4 lists its kind."""
        row = rf"^{re.escape(name)}\s.*{re.escape(kind)}"
        return re.search(row, self._ask("plugin", "list"), re.MULTILINE) is not None

    def setting(self, name: str) -> str:
        """Return one of Helm's variables, or its default."""
        return self.env.get(name) or self._ask("env", name).rstrip("\n")

    def _all_flags(self) -> arguments.FlagTable:
        commands = ("template", "install", "rollback", "uninstall", "test", "pull")
        return {name: flag for command in commands for name, flag in self._flags(command).items()}

    def _flags(self, command: str) -> arguments.FlagTable:
        return arguments.read_help(self._ask(*command.split(), "--help"))

    def _ask(self, *args: str) -> str:
        with self._asking:
            if args not in self._answers:
                completed = self.run(args, timeout=60)
                if not completed.ok:
                    raise ReckonerError(f"`{self.path} {' '.join(args)}` failed: {error_text(completed)}")
                self._answers[args] = completed.stdout
            return self._answers[args]


def supported_version(answer: str) -> semver.Version | None:
    """Return the version in the answer of `helm version --short`, or None if it is too old or names none."""
    # Builds of Helm put their own text around the number, and a release candidate counts as its release.
    number = re.search(r"[1-9][0-9]*(\.(0|[1-9][0-9]*)){1,2}", answer)
    version = semver.Version.parse(number[0], optional_minor_and_patch=True) if number else None
    return version if version and version >= _OLDEST else None


def error_text(completed: process.Completed) -> str:
    """Return Helm's error, without the warnings and debug lines that come before it."""
    start = re.search(r"^Error: ", completed.stderr, re.MULTILINE)
    text = completed.stderr[start.end() :] if start else completed.stderr
    text = re.split(r"^(?:helm\.go:\d+: |Use --debug flag)", text, flags=re.MULTILINE)[0].strip()
    text = _without_credentials(text)
    if completed.timed_out:
        return f"Helm was stopped at the timeout. {text}".strip()
    return text or f"Helm ended with status {completed.code} and no message."


def notices_in(completed: process.Completed) -> Iterator[Notice]:
    """Yield the warnings that Helm has printed. Those of its own only repeat its error, if there is one."""
    for line in re.split(r"^Error: ", completed.stderr, maxsplit=1, flags=re.MULTILINE)[0].split("\n"):
        if found := _SERVERS_WARNING.fullmatch(line):
            yield Notice(_message_of(found))
        elif completed.ok and (text := _own_warning(_LOG_PREFIX.sub("", line))):
            yield Notice(_QUOTED_VALUE.sub(r"\1", text), is_helms_own=True)


def _own_warning(line: str) -> str:
    record = _LOG_RECORD.fullmatch(line)
    text = _message_of(record) + record["rest"] if record else line
    if any(each in text for each in _NOT_OF_THE_RELEASE):
        return ""
    if found := _HELMS_WARNING.match(text):
        return found[1]
    return text if record and record["level"] == "WARN" else ""


def _message_of(found: re.Match[str]) -> str:
    if found["quoted"] is None:
        return found["plain"]
    try:
        return str(json.loads(f'"{found["quoted"]}"'))
    except ValueError:  # Go has more escapes than JSON.
        return found["quoted"]


def _without_credentials(text: str) -> str:
    text = _QUOTING.sub(r"\1", text)
    # A plugin that fails writes to Helm's stderr, before Helm does.
    own = re.search(r"^(?:Error: )?(.*getting credentials: .*)", text, re.MULTILINE)
    return own[1] if own else text
