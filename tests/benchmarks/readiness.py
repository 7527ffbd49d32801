"""Holds the verdicts on custom resources against the labels of Argo CD's health tests.

Run `python -m tests.benchmarks.readiness ARGO_CD_CHECKOUT`. The data is not part of this repository.
"""

import hashlib
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from reckoner_ng.model.objects import Json, ObjectRef, kind_of
from reckoner_ng.readiness.rules import judge
from reckoner_ng.readiness.verdict import State, Surroundings, Tracked, Verdict

# Suspended, Missing and Unknown say neither that an object works nor that it does not.
_IS_HEALTHY = {"Healthy": True, "Degraded": False, "Progressing": False}
_OUTCOMES = {State.READY: "ready", State.UNREPORTED: "unverified", State.WAITING: "held", State.FAILED: "failed"}


class Case(NamedTuple):
    path: Path
    body: Json
    is_healthy: bool
    is_held_out: bool

    @property
    def verdict(self) -> Verdict:
        kind = kind_of(self.body["apiVersion"], self.body["kind"])
        return judge(Tracked(ObjectRef(kind, "", "")), self.body, Surroundings(has_status=True))


def cases(checkout: Path) -> Iterator[Case]:
    yaml = YAML(typ="safe")
    yaml.allow_duplicate_keys = True
    for listing in sorted(checkout.glob("resource_customizations/*/*/health_test.yaml")):
        # Kinds of one API group report alike, so a whole group goes to one side.
        group = listing.parent.parent.name
        is_held_out = hashlib.sha256(group.encode()).digest()[0] % 3 == 0
        for test in (each for each in yaml.load(listing)["tests"] if "inputPath" in each):
            path, label = listing.parent / test["inputPath"], test["healthStatus"]["status"]
            body = next(filter(None, list(yaml.load_all(path))))
            if label in _IS_HEALTHY and kind_of(body["apiVersion"], body["kind"]).is_custom:
                yield Case(path, body, _IS_HEALTHY[label], is_held_out)


def main(checkout: Path) -> None:
    counts = Counter((case.is_held_out, case.is_healthy, case.verdict.state) for case in cases(checkout))
    if not counts:
        sys.exit(f"{checkout} has no resource_customizations/*/*/health_test.yaml. Name a checkout of Argo CD.")
    for is_held_out, part in ((False, "tuned on"), (True, "held out")):
        for is_healthy, label in ((False, "unhealthy"), (True, "healthy")):
            row = {outcome: counts[is_held_out, is_healthy, state] for state, outcome in _OUTCOMES.items()}
            cells = ", ".join(f"{count} {outcome}" for outcome, count in row.items())
            print(f"{part}, {sum(row.values())} {label}: {cells}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
