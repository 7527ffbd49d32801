"""Which kubeconfig files and which context are in force, by the rules of kubectl and Helm."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reckoner_ng import helm_yaml
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import dig
from reckoner_ng.model.wording import listing

# Helm would follow these to another cluster or user than the one that we observe.
_REDIRECTING = ("HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "HELM_KUBEASUSER", "HELM_KUBEASGROUPS")


@dataclass(frozen=True, slots=True)
class Kubeconfig:
    files: tuple[Path, ...]
    current: str
    contexts: tuple[str, ...]
    in_cluster: bool

    def resolve(self, context: str) -> str:
        """The name of the context to use. It is empty for the service account of the pod that we run in."""
        name = context or self.current
        if name in self.contexts or (not name and self.in_cluster):
            return name
        if not self.contexts:
            raise ReckonerError(
                f"No cluster is configured: found no context in {listing(self.files)}. "
                "Set KUBECONFIG, or try the course with --sandbox."
            )
        cause = f'has no context "{name}"' if name else "has no current context"
        raise ReckonerError(
            f"The kubeconfig {listing(self.files)} {cause}. It has {listing(self.contexts, 12)}. "
            "Choose one with `context` in the course, or with --context."
        )


def files(env: Mapping[str, str]) -> tuple[Path, ...]:
    named = filter(None, env.get("KUBECONFIG", "").split(os.pathsep))
    return tuple(Path(name).absolute() for name in named) or (Path(env.get("HOME") or Path.home(), ".kube/config"),)


def read(env: Mapping[str, str]) -> Kubeconfig:
    if name := next(filter(env.get, _REDIRECTING), None):
        raise ReckonerError(f"{name} is set, which only Helm would follow. Unset it, and use a kubeconfig context.")
    current, contexts = env.get("HELM_KUBECONTEXT", ""), []
    for path in filter(Path.exists, files(env)):
        try:
            config = helm_yaml.load(path.read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError, ReckonerError) as error:
            # The parser's own words could quote a credential.
            cause = error.strerror if isinstance(error, OSError) else "it is not valid YAML"
            raise ReckonerError(f"Cannot read the kubeconfig {path}: {cause}. Repair it, or set KUBECONFIG.") from None
        current = current or str(dig(config, "current-context", default=""))
        entries = dig(config, "contexts")
        contexts += [str(dig(each, "name")) for each in entries] if isinstance(entries, list) else []
    return Kubeconfig(files(env), current, tuple(dict.fromkeys(contexts)), "KUBERNETES_SERVICE_HOST" in env)
