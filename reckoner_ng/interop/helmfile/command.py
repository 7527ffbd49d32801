"""Convert a helmfile from start to end, and write the course only if it is valid."""

import contextlib
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reckoner_ng.charts.git import IgnoredFiles
from reckoner_ng.course.file import CourseFile
from reckoner_ng.external.files import NewFile, refuse_existing, write_new_files
from reckoner_ng.helm_yaml import YamlError
from reckoner_ng.helm_yaml.values import load_values
from reckoner_ng.interop.helmfile import placeholders, stand_ins, templates
from reckoner_ng.interop.helmfile.building import build
from reckoner_ng.interop.helmfile.course_text import COURSE, course_texts
from reckoner_ng.interop.helmfile.draft import PRIVATE, CourseDraft
from reckoner_ng.interop.helmfile.joining import join
from reckoner_ng.interop.helmfile.mapping import all_notes, map_states, whole_course
from reckoner_ng.interop.helmfile.program import Helmfile, HelmfileError
from reckoner_ng.interop.helmfile.secrets import SecretVariables
from reckoner_ng.interop.helmfile.side_effects import fetches_secrets, runs_programs
from reckoner_ng.interop.helmfile.state import LoadedFile, ResolvedFile
from reckoner_ng.interop.helmfile.withholding import withhold
from reckoner_ng.interop.helmfile.working_copy import Rewriting, WorkingCopy, find_helmfile
from reckoner_ng.kube import kubeconfig
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import CancelledError, CourseError, Problem, ReckonerError
from reckoner_ng.model.report import ReleaseReport, Report
from reckoner_ng.model.wording import listing

_IS_RANDOM = re.compile(
    r"\{\{[^{}]*(?<![.$\w\"])(?:rand[A-Z]\w+|uuidv4|now|gen[A-Z]\w+|htpasswd|bcrypt|encryptAES|shuffle)\b"
)


@dataclass(frozen=True, slots=True)
class Conversion:
    helmfile: str | None
    output: Path
    environments: tuple[str, ...] = ()
    namespace: str = ""  # This and the context are for the releases that name none.
    context: str = ""


def convert(wanted: Conversion, env: Mapping[str, str], cancellation: Cancellation) -> Report:
    path = find_helmfile(wanted.helmfile)
    names = tuple(dict.fromkeys(wanted.environments)) or (env.get("HELMFILE_ENVIRONMENT") or "default",)
    wanted, environment = replace(wanted, environments=names), ", ".join(names)
    refuse_existing(wanted.output, [COURSE, "course.yaml"])  # Commands would prefer the second to ours.
    with tempfile.TemporaryDirectory(prefix="reckoner-ng-") as folder:
        scratch = Path(folder).resolve()
        helmfile, rewriting = Helmfile(scratch, env, cancellation), Rewriting(time.time(), IgnoredFiles(env))
        drafts = {
            name: _Converter(wanted, path, name, env, helmfile, scratch / "copy").draft(rewriting) for name in names
        }
    if len(names) > 1:
        course, data, notes = join(drafts)
    else:
        course = drafts[environment]
        data, notes = whole_course(course), all_notes(course)
    course_files = course_texts(course, data, path, environment, notes)
    _check(course.files | course_files, path)
    cancellation.check()
    texts = course.files | course_files
    files = [NewFile(name, _encoded(text), is_private=name.startswith(PRIVATE)) for name, text in texts.items()]
    if rules := [f"/{file.path.removeprefix(PRIVATE)}\n" for file in files if file.is_private]:
        files.insert(0, NewFile(f"{PRIVATE}.gitignore", "".join(["# These hold secrets.\n", *rules]).encode()))
    write_new_files(wanted.output, files)
    releases = tuple(
        ReleaseReport(**release.id._asdict(), ok=True, warnings=tuple(release.notes))
        for release in course.releases
        if not release.is_left_out
    )
    written = str(wanted.output / COURSE)
    return Report(command="convert", course=written, environment=environment, releases=releases, warnings=tuple(notes))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@dataclass(frozen=True, slots=True)
class _Converter:
    wanted: Conversion
    path: Path
    environment: str
    env: Mapping[str, str]
    helmfile: Helmfile
    root: Path  # Each copy lies here in turn, so that no two renderings differ by a path.

    def draft(self, rewriting: Rewriting) -> CourseDraft:
        """Convert the helmfile. Then convert it with other secrets, and withhold whatever differs."""
        shutil.rmtree(self.root, ignore_errors=True)
        copy = WorkingCopy(self.root, self.path, rewriting)
        texts = list(copy.texts.values())
        fetches = any(map(fetches_secrets, texts))
        course = self._empty(stand_ins.secret_variables(texts, self.env), fetches)
        try:
            states = self._resolved(self.helmfile, copy)
            course = self._empty(stand_ins.secret_variables(texts, self.env, _all_values(states)), fetches)
            _note_templates(course, copy)
            self._fill(course, states)
        except ReckonerError as error:
            message = copy.with_original_paths(_explained(error, self.path, self.environment))
            raise ReckonerError(course.secrets.masked(message)) from None
        real = course.secrets.variables
        if plain := sorted(name for name in stand_ins.variables_read(texts) if self.env.get(name) and name not in real):
            course.note(f"What comes from {listing(plain, 20)} is now fixed text: check that it holds no secret.")
        if fetches or any(state.environment_spec.get("secrets") for state in states):
            swapping = replace(rewriting, swaps_references=fetches)
            if twin := self._twin(swapping, real, {placeholders.OTHER_FORM: "1"}, fetches):
                withhold(course, twin, copy.public_words, is_real=False)
        others = stand_ins.for_variables(texts, real)
        if others or copy.has_ignored or any(map(_IS_RANDOM.search, texts)):
            twin = self._twin(replace(rewriting, hides_ignored=True), {**real, **others}, others, fetches)
            if twin is None:
                course.note("The templates fail with other secrets than yours, so all that they give counts as secret.")
            withhold(course, twin, copy.public_words, is_real=True)
        return course

    def _twin(
        self, rewriting: Rewriting, secrets: Mapping[str, str], variables: Mapping[str, str], fetches: bool
    ) -> CourseDraft | None:
        shutil.rmtree(self.root)
        copy = WorkingCopy(self.root, self.path, rewriting)
        words = set(re.findall(r"\w+", "\n".join(copy.texts.values())))
        paths = copy.redirected_variables({name: text for name, text in self.env.items() if name in words})
        twin = self._empty(secrets, fetches)
        try:
            self._fill(twin, self._resolved(self.helmfile.with_variables({**paths, **variables}), copy))
        except CancelledError:
            raise
        except ReckonerError:
            return None
        return twin

    def _empty(self, secrets: Mapping[str, str], fetches: bool) -> CourseDraft:
        output = self.wanted.output.resolve()
        variables = SecretVariables(output, secrets, templates_fetch=fetches)
        names = self.wanted.environments
        set_variables = frozenset(filter(self.env.get, self.env))
        subfolder = _subfolder(self.environment, names) if len(names) > 1 else ""
        return CourseDraft(output, variables, self.helmfile.downloads, set_variables, names, subfolder)

    def _resolved(self, helmfile: Helmfile, copy: WorkingCopy) -> list[ResolvedFile]:
        states = _states(self.wanted, helmfile, copy, self.path, self.environment)
        templates.resolve(states, helmfile, copy)
        return states

    def _fill(self, course: CourseDraft, states: list[ResolvedFile]) -> None:
        map_states(course, states, self.wanted.context, lambda name: _namespace(self.wanted, course, name, self.env))


def _subfolder(environment: str, names: tuple[str, ...]) -> str:
    """Name the folder after the environment, unless a file system could refuse that name or take it for another."""
    is_distinct = [name.lower() for name in names].count(environment.lower()) == 1
    return (
        environment
        if is_distinct and re.fullmatch(r"[A-Za-z][\w.-]{0,99}", environment)
        else str(names.index(environment) + 1)
    )


def _all_values(states: list[ResolvedFile]) -> Iterator[Any]:
    """Yield what the templates made of each release's values."""
    for release in (release for state in states for release in state.releases):
        for entry in (*release.get("values", ()), *release.get("set", ()), *release.get("setString", ())):
            if isinstance(entry, dict):
                yield entry
            elif isinstance(entry, LoadedFile) and entry.is_rendered:
                with contextlib.suppress(YamlError):
                    yield load_values(entry.text)


def _states(
    wanted: Conversion, helmfile: Helmfile, copy: WorkingCopy, path: Path, environment: str
) -> list[ResolvedFile]:
    """Build the files. helmfile's flags replace what a release names, so it gets each only if that changes none."""
    given = {"namespace": wanted.namespace, "kubeContext": wanted.context}
    flags = {"namespace": f"--namespace={wanted.namespace}", "kubeContext": f"--kube-context={wanted.context}"}
    keys = [key for key, value in given.items() if value]
    try:
        states = build(helmfile, copy, path, environment, [])
    except HelmfileError:
        if not keys:
            raise
        states = []  # Its templates may need .Namespace.
    for state in states:
        named: dict[str, set[str]] = {
            "namespace": {release.get("namespace", "") for release in state.releases},
            "kubeContext": {state.context_of(release) for release in state.releases},
        }
        keys = [key for key in keys if key not in state.spec and named[key] <= {"", given[key]}]
    if keys:
        return build(helmfile, copy, path, environment, [flags[key] for key in keys])
    for release in (release for state in states for release in state.releases if wanted.namespace):
        release.setdefault("namespace", wanted.namespace)  # The templates of its values and hooks read it.
    return states


def _namespace(wanted: Conversion, course: CourseDraft, context: str, env: Mapping[str, str]) -> str:
    """Return the namespace that Helm would take from the kubeconfig."""
    if wanted.namespace:
        return wanted.namespace
    config = kubeconfig.read(env)
    entry = config.contexts.get(context or config.current)
    namespace = env.get("HELM_NAMESPACE") or (entry.text("namespace") if entry else "") or "default"
    course.note(f'Releases that name no namespace go to "{namespace}", as Helm would choose here. -n sets another.')
    return namespace


def _note_templates(course: CourseDraft, copy: WorkingCopy) -> None:
    kinds: dict[str, Callable[[str], object]] = {
        "runs a program. Its output is now fixed text: check that it holds no secret.": runs_programs,
        "uses a random value or the time, which is now fixed text.": _IS_RANDOM.search,
        "fetches a secret. That became a variable: check what the template compares it with.": fetches_secrets,
    }
    for what, applies in kinds.items():
        for path, text in sorted(copy.texts.items()):
            if path.suffix != ".tpl" and applies(text):
                course.note(f"{course.relative(path)} {what}")


def _explained(error: ReckonerError, path: Path, environment: str) -> str:
    if not isinstance(error, HelmfileError):
        return str(error)
    return f"helmfile cannot read {path} in the environment {environment}. Nothing was written.\n{error}"


def _check(texts: Mapping[str, str], helmfile: Path) -> None:
    """Load the course from a temporary folder, so that nothing invalid reaches the user's."""
    with tempfile.TemporaryDirectory(prefix="reckoner-ng-") as folder:
        write_new_files(Path(folder), [NewFile(name, _encoded(text)) for name, text in texts.items()])
        try:
            CourseFile.read(Path(folder, COURSE)).build_each({})
        except CourseError as error:
            problems = "".join(f"\n  {problem.message} At: {_line_of(problem, texts)}" for problem in error.problems)
            message = f"{helmfile} gives no valid course. Nothing was written. Correct this:{problems}"
            raise ReckonerError(message.replace(f"{folder}/", "")) from None


def _line_of(problem: Problem, texts: Mapping[str, str]) -> str:
    lines = texts.get(Path(problem.location.file).name, "").splitlines()
    return "".join(lines[problem.location.line - 1 : problem.location.line]).strip()[:80]
