"""The Helm commands that we run for one release."""

import contextlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any, Self

from reckoner_ng.external.process import Completed, anonymous_file
from reckoner_ng.helm import arguments
from reckoner_ng.helm.patches.post_renderer import post_renderer
from reckoner_ng.helm.program import Helm, error_text, notices_in
from reckoner_ng.helm.values import as_checked, handed_over
from reckoner_ng.helm_yaml import to_json
from reckoner_ng.model.chart import Chart, PackedChart
from reckoner_ng.model.course import Release, Target
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.events import Notice
from reckoner_ng.model.objects import Json
from reckoner_ng.model.pins import Pins
from reckoner_ng.model.records import Record

ATOMIC_FLAGS = ("--atomic", "--rollback-on-failure")
_GRACE = 10  # These seconds let Helm report its own timeout before we stop it.


class HelmError(ReckonerError):
    """Helm failed, and the message is what it said."""

    evidence: tuple[str, ...] = ()  # These are the events and logs of the hooks that did not succeed.


class PostRendererError(HelmError):
    """The chart rendered, but a patch or the user's post-renderer failed."""


class Verb(Enum):
    INSTALL = ("upgrade", "--install")
    UPGRADE = ("upgrade",)  # With --install, Helm would download the whole history once more.
    REPLACE = ("install", "--replace")  # This installs over a history that has no live revision.


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float
    stop: Callable[[], int | None] | None = None
    seconds_alone: Callable[[], float] | None = None
    pass_on: Callable[[Iterable[Notice]], None] = lambda notices: None  # It is given what Helm has warned of.


@dataclass(frozen=True, slots=True)
class Commands:
    """The commands that need no chart."""

    helm: Helm
    release: Target
    context: str
    folder: Path

    @property
    def user_args(self) -> list[str]:
        return self.helm.arguments_for("upgrade", self.release.helm_args)

    @property
    def reuses_values(self) -> bool:
        return arguments.is_on(self.user_args, "--reuse-values", "--reset-then-reuse-values")

    @property
    def history_limit(self) -> int:
        return arguments.history_limit(self.user_args, {**self.helm.env, **self.release.variables})

    def keeping_history(self, revisions: int) -> Self:
        """Return commands whose upgrade keeps at least so many revisions. A higher limit of the user's stands."""
        if not 0 < self.history_limit < revisions:
            return self
        return self.with_args([*self.release.helm_args, f"--history-max={revisions}"])

    def with_args(self, helm_args: Iterable[str]) -> Self:
        """Return commands with these words in the place of the release's `helm_args`."""
        return replace(self, release=replace(self.release, helm_args=tuple(helm_args)))

    def test(self, limits: Limits) -> None:
        self._plain("test", [], limits)

    def roll_back(self, revision: int, limits: Limits, extra: Sequence[str]) -> None:
        self._plain("rollback", [str(revision), *extra], limits)

    def uninstall(self, limits: Limits, extra: Sequence[str]) -> None:
        self._plain("uninstall", extra, limits)

    def _plain(self, command: str, extra: Sequence[str], limits: Limits) -> None:
        self.helm.check_version()
        user_args = self.helm.arguments_for(command, self.release.helm_args)
        self._run([command, self.release.id.name, _timeout(limits), *user_args, *extra], limits)

    @property
    def _own_folder(self) -> Path:
        return self.release.included.folder if self.release.included else self.folder

    def _run(
        self,
        words: Sequence[str],
        limits: Limits,
        env: Mapping[str, str] | None = None,
        stdin: str = "",
        descriptors: Sequence[int] = (),
    ) -> Completed:
        context = [f"--kube-context={self.context}"] if self.context else []
        completed = self.helm.run(
            [*words, f"--namespace={self.release.id.namespace}", *context],
            env={**self.release.variables, **(env or {})},
            cwd=self._own_folder,
            stdin=stdin,
            pass_fds=descriptors,
            timeout=limits.seconds + _GRACE,
            stop=limits.stop,
            seconds_alone=limits.seconds_alone,
        )
        limits.pass_on(notices_in(completed))
        if not completed.ok:
            self.helm.check_version()  # `template` changes nothing, so it asks only when its flags may be the cause.
            raise HelmError(error_text(completed))
        return completed


@dataclass(frozen=True, slots=True)
class ChartCommands(Commands):
    """The commands that take a chart and the release's values."""

    release: Release
    pins: Pins = field(default_factory=Pins)
    checked_values: Mapping[str, Any] | None = field(default=None, repr=False)  # Helm gets these, and reads no file.

    def template(self, chart: Chart, extra: Sequence[str] = ()) -> str:
        args = [*self.helm.arguments_for("template", self.release.helm_args), *extra]
        return self._with_chart(["template"], chart, args, Limits(self.release.timeout)).stdout

    def render(self, chart: Chart, limits: Limits, after: Record | None, chart_defaults: Json) -> Json:
        """Render as the upgrade that follows `after` will, or as an install, whatever state the release is in.

        A plain dry run stops at a stuck record, an object that exists, or a kind not yet served. With records
        from memory Helm checks none of these, but .Capabilities and `lookup` still come from the cluster.
        """
        previous = [self._stand_in(after, chart_defaults)] if after else []
        args = [*self._upgrade_args(), "--dry-run=server", "--output=json"]
        # A dry run has nothing to tidy up, and would not heed a milder signal while the cluster hangs.
        kill, stop = self.helm.cancellation.kill_for_children, limits.stop or (lambda: None)
        limits = replace(limits, stop=lambda: kill() or stop())
        with anonymous_file(to_json(previous)) as descriptor:
            env = {"HELM_DRIVER": "memory", "HELM_MEMORY_DRIVER_DATA": f"/dev/fd/{descriptor}"}
            completed = self._with_chart(["upgrade", "--install"], chart, args, limits, env, [descriptor])
        self.helm.check_version()  # Nothing was changed, so another thread may have asked meanwhile.
        return _release_in(completed)

    def apply(self, chart: Chart, limits: Limits, verb: Verb, extra: Sequence[str], *, guard_data: bool) -> Json:
        """Install or upgrade, and return the new release."""
        self.helm.check_version()
        replaces = verb is Verb.REPLACE
        args = self.helm.arguments_for("install", self.release.helm_args) if replaces else self._upgrade_args()
        if guard_data and arguments.is_on(args, *ATOMIC_FLAGS):  # After a failure, that deletes what it adopted.
            args = [*(word for word in args if word.partition("=")[0] not in ATOMIC_FLAGS), "--wait"]
        args = [_timeout(limits), *extra, *args, "--output=json"]
        return _release_in(self._with_chart(verb.value, chart, args, limits))

    def _upgrade_args(self) -> list[str]:
        # With no values at all, Helm would silently keep those of the last revision.
        return self.user_args if self.reuses_values else ["--reset-values", *self.user_args]

    def _stand_in(self, after: Record, chart_defaults: Json) -> Json:
        return {
            "name": self.release.id.name,
            "namespace": self.release.id.namespace,
            "version": after.head.revision,
            "info": {"status": "deployed"},
            "chart": {"metadata": {"name": "previous"}, "values": chart_defaults},
            "config": after.content.values if self.reuses_values else {},
            "apply_method": "ssa" if after.content.server_side else "csa",
        }

    def _with_chart(
        self,
        command: Sequence[str],
        chart: Chart,
        args: Sequence[str],
        limits: Limits,
        env: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> Completed:
        args = [word for word in args if word.partition("=")[0] not in arguments.FETCH_FLAGS]
        release, given = self.release, self.release.values
        if self.checked_values is not None:
            given, args = as_checked(given, args, self.checked_values)
        with (
            handed_over(given, through_plugin=bool(release.plugin)) as values,
            post_renderer(
                self.helm.with_variables(release.variables), release, args, self._own_folder, self.pins
            ) as renderer,
            _location_of(chart) as (location, chart_descriptors),
        ):
            words = [*release.plugin, *command, release.id.name, location, *values.args, *renderer.args]
            words += values.last_args
            descriptors = [*values.descriptors, *renderer.descriptors, *chart_descriptors, *descriptors]
            try:
                return self._run(words, limits, {**renderer.env, **(env or {})}, values.stdin, descriptors)
            except HelmError:
                if cause := renderer.failure():
                    raise PostRendererError(cause) from None
                raise


@contextlib.contextmanager
def _location_of(chart: Chart) -> Iterator[tuple[str, list[int]]]:
    """Give the path at which Helm finds the chart, and the descriptors that it needs for that."""
    if isinstance(chart, PackedChart):
        with anonymous_file(chart.archive) as descriptor:
            yield f"/dev/fd/{descriptor}", [descriptor]
    else:
        yield str(chart.path), []


def _timeout(limits: Limits) -> str:
    return f"--timeout={max(math.ceil(limits.seconds), 1)}s"


def _release_in(completed: Completed) -> Json:
    """Find the release in Helm's output. A plugin may print lines of its own around the JSON."""
    for line in completed.stdout.split("\n"):
        if line.startswith('{"name":'):
            release: Json = json.loads(line)
            return release
    raise HelmError("Helm succeeded but did not print the release. If a plugin wraps it, it must pass on its output.")
