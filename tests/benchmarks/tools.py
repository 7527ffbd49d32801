"""The programs' command lines, each with the check that a run did its work."""

import json
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from tests.benchmarks import inputs, timing
from tests.benchmarks.timing import Run, require
from tests.benchmarks.workloads import PublicChart, Release

RECKONER_NG = Path(sys.executable).with_name("reckoner-ng")


class Traffic(NamedTuple):
    requests: int
    helm_processes: int


class Program:
    def __init__(self, path: str | Path, env: Mapping[str, str], folder: Path) -> None:
        self._path, self.env, self._folder = path, env, folder

    def run(self, *args: str | Path, expect: str = "") -> Run:
        done = timing.run([self._path, *args], self.env, self._folder)
        printed = done.stdout + done.stderr
        require(expect in printed, f'{self._path} did not print "{expect}", but:\n{printed[:1000]}')
        return done

    def with_env(self, **variables: str) -> Self:
        return type(self)(self._path, {**self.env, **variables}, self._folder)

    def _file(self, name: str, text: str) -> Path:
        path = self._folder / name
        path.write_text(text)
        return path


class Kubectl(Program):
    def create(self, name: str, objects: Sequence[Mapping[str, Any]], *flags: str) -> None:
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.run("create", "--validate=false", *flags, "-f", self._file(f"{name}.json", listed))

    def require_ready(self, releases: Sequence[Release]) -> None:
        """The cluster's word, not the tool's."""
        fields = (".metadata.namespace", ".metadata.name", ".spec.template.metadata.annotations.greeting")
        fields += (".status.updatedReplicas", ".status.readyReplicas")
        columns = "custom-columns=" + ",".join(f"C:{each}" for each in fields)
        rows = self.run("get", "deployments", "--all-namespaces", "--no-headers", "-o", columns).stdout
        found = {tuple(row.split()) for row in rows.splitlines()}
        wanted = ((each.namespace, each.name, each.greeting, "1", "1") for each in releases)
        unready = [row[1] for row in wanted if row not in found]
        require(not unready, f"Reported as done, but not ready: {', '.join(unready)}")


class Reckoner(Program):
    def plot(self, releases: Sequence[Release], concurrency: int) -> Run:
        return self._deploy("plot", releases, concurrency, "ready")

    def update(self, releases: Sequence[Release], concurrency: int, *flags: str) -> Run:
        return self._deploy("update", releases, concurrency, "unchanged", *flags)

    def upgrade(self, releases: Sequence[Release], concurrency: int) -> Run:
        return self._deploy("update", releases, concurrency, "ready")

    def update_public(self, charts: Sequence[PublicChart], concurrency: int, outcome: str = "applied") -> Run:
        course = self._file("course.yml", inputs.public_course(charts))
        return self._to(outcome, len(charts), "update", course, f"--concurrency={concurrency}")

    def traffic(self, releases: Sequence[Release], concurrency: int) -> Traffic:
        log = self.update(releases, concurrency, "--debug").stderr
        requests = re.findall(r"^debug: (?:GET|POST|PUT|PATCH|DELETE) /", log, re.MULTILINE)
        require(requests, "--debug showed no API request, so its format must have changed.")
        return Traffic(len(requests), len(re.findall(r"^debug: helm ", log, re.MULTILINE)))

    def plan_prune(self, name: str, staying: Sequence[Release], orphans: int) -> Run:
        """The first release that stays is planned too. The others are disabled, so that no Helm is timed."""
        text = inputs.course(staying[1:]).replace("    values:", "    enabled: false\n    values:")
        text += inputs.course(staying[:1]).partition("releases:\n")[2]
        done = self.run("plan", self._file("course.yml", f"name: {name}\n{text}"), "--prune", "--json")
        found = sum(each["action"] == "uninstall" for each in json.loads(done.stdout)["releases"])
        require(found == orphans, f"plan --prune would uninstall {found} of {orphans} orphans.")
        return done

    def lint(self, releases: Sequence[Release]) -> Run:
        return self.run("lint", self._course(releases), expect="No schema validation errors")

    def lint_fleet(self, count: int, environments: int, *flags: str) -> Run:
        course = self._file("fleet.yml", inputs.fleet(count, environments))
        return self.run("lint", course, "--strict", *flags, expect="No schema validation errors")

    def graph(self, releases: Sequence[Release]) -> Run:
        done = self.run("graph", self._course(releases))
        shown = len(re.findall(r"^ *\d+\. ", done.stdout, re.MULTILINE))
        require(shown == len(releases), f"graph showed {shown} of {len(releases)} releases.")
        return done

    def _deploy(self, command: str, releases: Sequence[Release], concurrency: int, outcome: str, *flags: str) -> Run:
        return self._to(outcome, len(releases), command, self._course(releases), f"--concurrency={concurrency}", *flags)

    def _to(self, outcome: str, count: int, command: str, *args: str | Path) -> Run:
        done = self.run(command, *args, "-a", "--json")
        outcomes = dict(Counter(each["outcome"] for each in json.loads(done.stdout)["releases"]))
        require(outcomes == {outcome: count}, f"{command}: wanted {count} {outcome}, got {outcomes}.")
        return done

    def _course(self, releases: Sequence[Release]) -> Path:
        return self._file("course.yml", inputs.course(releases))


class Helmfile(Program):
    def sync(self, releases: Sequence[Release], concurrency: int) -> Run:
        return self._for_each("sync", inputs.helmfile(releases), len(releases), concurrency, "STATUS: deployed")

    def sync_public(self, charts: Sequence[PublicChart], concurrency: int, crds: Mapping[str, str]) -> Run:
        files = {name: self._file(f"{name}-crds.yaml", text) for name, text in crds.items() if text.strip()}
        text = inputs.public_helmfile(charts, files)
        return self._for_each("sync", text, len(charts), concurrency, "STATUS: deployed")

    def template(self, releases: Sequence[Release], concurrency: int) -> Run:
        return self._for_each("template", inputs.helmfile(releases), len(releases), concurrency, "kind: Deployment")

    def _for_each(self, command: str, text: str, releases: int, concurrency: int, proof: str) -> Run:
        file = self._file("helmfile.yaml", text)
        done = self.run(command, "-f", file, f"--concurrency={concurrency}", "--skip-deps", "--skip-refresh")
        count = (done.stdout + done.stderr).count(proof)
        require(count == releases, f'helmfile {command} printed "{proof}" for {count} of {releases}.')
        return done
