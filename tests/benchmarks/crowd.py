"""What a busy cluster holds besides small releases: other people's objects, and large CRDs."""

import random
from pathlib import Path
from typing import Any

# Over 3 MB, but repetitive enough for Helm's compressed record to fit in a Secret.
_CRDS, _GROUPS, _FIELDS = 8, 40, 35
_WORDS = [
    "the",
    "a",
    "of",
    "pod",
    "volume",
    "selector",
    "must",
    "be",
    "set",
    "when",
    "optional",
    "name",
    "key",
    "refers",
    "to",
    "list",
    "default",
    "is",
    "empty",
    "label",
]
_CRD_HEAD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: thing{index}s.{group}
spec:
  group: {group}
  scope: Namespaced
  names:
    kind: Thing{index}
    plural: thing{index}s
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:"""


def unrelated(namespace: str, count: int) -> list[dict[str, Any]]:
    """Of the kinds that an update reads. Half carry Helm's label, so that a label selector does not hide them."""
    objects = []
    for index in range(count):
        name = f"unrelated-{index}"
        bodies = _bodies(name)
        turn, kind = divmod(index, len(bodies))
        labels = {"app.kubernetes.io/managed-by": "Helm"} if turn % 2 == 0 else {}
        objects.append(bodies[kind] | {"metadata": {"name": name, "namespace": namespace, "labels": labels}})
    return objects


def write_crd_chart(folder: Path) -> int:
    """Returns the CRDs' size in bytes. They are templates, since only those end up in Helm's stored manifest."""
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text(f"apiVersion: v2\nname: {folder.name}\nversion: 1.0.0\n")
    return write_crds(folder / "templates", "bench.example.com")


def write_crds(folder: Path, api_group: str) -> int:
    chance = random.Random(0)
    descriptions = [" ".join(chance.choices(_WORDS, k=40)) for _ in range(20)]
    size = 0
    for index in range(_CRDS):
        lines = []
        for group in range(_GROUPS):
            lines += [f"group{group}:", "  type: object", "  properties:"]
            for field in range(_FIELDS):
                lines += [f"    field{field}:", "      type: string"]
                lines.append(f"      description: {chance.choice(descriptions)}")
        text = "\n".join([_CRD_HEAD.format(index=index, group=api_group), *(" " * 12 + line for line in lines), ""])
        size += (folder / f"thing{index}.yaml").write_text(text)
    return size


def _bodies(name: str) -> list[dict[str, Any]]:
    labels, data = {"app": name}, {"settings": "x" * 1000}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "example.invalid/a:1"}]}}
    deployment = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "data": data},
        {"apiVersion": "v1", "kind": "Secret", "stringData": data},
        {"apiVersion": "v1", "kind": "Service", "spec": {"clusterIP": "None", "ports": [{"port": 80}]}},
        {"apiVersion": "apps/v1", "kind": "Deployment", "spec": deployment},
    ]
