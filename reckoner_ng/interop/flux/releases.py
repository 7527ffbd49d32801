"""Write the settings of a release as a HelmRelease, and notes those that have no equivalent."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields

from reckoner_ng import helm_yaml
from reckoner_ng.charts.options import PullOptions
from reckoner_ng.helm import arguments
from reckoner_ng.interop.flux.objects import INTERVAL, NEVER_PRUNED, Remarks, filled, new_object
from reckoner_ng.interop.flux.stand_ins import has_secret
from reckoner_ng.interop.flux.values import FluxValues
from reckoner_ng.model.course import CrdPolicy, Hooks, Release, ReleaseId, Remediation
from reckoner_ng.model.objects import DATA_HOLDERS, RESOURCE_POLICY, Json
from reckoner_ng.model.patches import TargetedPatch
from reckoner_ng.model.secret_names import holds_credential
from reckoner_ng.model.wording import listing, parse_duration

_HANDLED = {
    *(f"--{field.replace('_', '-')}" for field in PullOptions._fields),
    *("--history-max", "--timeout", "--atomic", "--rollback-on-failure", "--no-hooks", "--force", "--force-replace"),
    *("--cleanup-on-fail", "--disable-openapi-validation", "--skip-schema-validation", "--take-ownership"),
    *("--reuse-values", "--reset-values", "--skip-crds", "--wait", "--wait-for-jobs", "--install"),
    *("--create-namespace", "--dependency-update", "--debug"),
}
# Without these, other objects would be deployed.
_FIXES = {
    **dict.fromkeys(("--set", "--set-json"), "Move it to set-values."),
    **dict.fromkeys(("--set-string", "--set-literal", "--set-file"), "Move it to values-strings."),
    **dict.fromkeys(("--values", "-f"), "Move it to files."),
    "--post-renderer": "Write its changes as patches.",
    "--reset-then-reuse-values": "Write all the values into the course.",
}


class _HelmFlags:
    def __init__(self, words: Sequence[str], remarks: Remarks) -> None:
        self._words = list(_joined(words))
        for flag in dict.fromkeys(word.partition("=")[0] for word in self._words):
            if flag in _FIXES:
                remarks.gaps.append(f"helm_args: Flux has no {flag}. {_FIXES[flag]}")
            elif flag not in _HANDLED:
                remarks.notes.append(f"helm_args: {flag} is dropped.")

    def is_on(self, *names: str) -> bool:
        return arguments.is_on(self._words, *names)

    def values_of(self, name: str) -> list[str]:
        return arguments.values_of(self._words, name)

    @property
    def history_limit(self) -> int:
        return arguments.history_limit(self._words, {})


def _joined(words: Sequence[str]) -> Iterator[str]:
    """Yield each flag with its value as one word."""
    for word, following in zip(words, (*words[1:], "-"), strict=False):
        if word.startswith("-"):
            yield word if "=" in word or following.startswith("-") else f"{word}={following}"


def _on(target: Json, **fields: Json) -> Json:
    body = {"kind": "Any", **fields, "metadata": {"name": "any", **fields.get("metadata", {})}}
    return {"target": target, "patch": helm_yaml.dump(body)}


_KEEP = {"annotations": {RESOURCE_POLICY: "keep"}}  # Helm leaves such an object when the chart drops it.
_KEPT_KINDS = sorted([*(kind.name for kind in DATA_HOLDERS), "Secret", "VolumeSnapshot", "VolumeSnapshotContent"])
# No chart is rendered, so a custom resource counts as data unless its group or kind shows that it is configuration.
_GROUPS_WITHOUT_DATA = r".*\.k8s\.io|(.*\.)?(cert-manager\.io|external-secrets\.io|istio\.io|keda\.sh|traefik\..*)"
_KINDS_WITHOUT_DATA = ".*(Class|Config|Dashboard|Gateway|Ingress|Monitor|Policy|Probe|Proxy|Route|Rule|Template)"
_NO_DATA = "reckoner-ng/no-data"  # A target cannot leave anything out, so those wear this mark for a moment.
_KEEPING_DATA = [
    _on({"kind": f"({'|'.join(_KEPT_KINDS)})"}, metadata=_KEEP),
    _on({"group": f"({_GROUPS_WITHOUT_DATA})"}, metadata={"annotations": {_NO_DATA: "true"}}),
    _on({"kind": _KINDS_WITHOUT_DATA}, metadata={"annotations": {_NO_DATA: "true"}}),
    _on({"group": r".+\..+", "annotationSelector": f"!{_NO_DATA}"}, metadata=_KEEP),
    {
        "target": {"annotationSelector": _NO_DATA},
        "patch": helm_yaml.dump([{"op": "remove", "path": f"/metadata/annotations/{_NO_DATA.replace('/', '~1')}"}]),
    },
    _on(
        {"group": "apps", "kind": "StatefulSet"},  # It deletes claims by its own policy.
        spec={"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}},
    ),
]
_CRDS = {CrdPolicy.CREATE: "Create", CrdPolicy.UPGRADE: "CreateReplace", CrdPolicy.SKIP: "Skip"}


def helm_release(
    release: Release,
    chart: Json,
    values: FluxValues,
    patches: Sequence[TargetedPatch],
    depends_on: Sequence[ReleaseId],
    remarks: Remarks,
) -> Json:
    """Make the HelmRelease. It has the release's name and namespace, so Flux upgrades one that is already there."""
    args = _HelmFlags(release.helm_args, remarks)
    remarks.notes += _without_equivalent(release)
    if release.plugin:
        remarks.gaps.append("plugin: Flux runs no Helm plugin. List encrypted files under secret_files.")
    patched = [entry for patch in patches if (entry := _patch(patch, remarks))]
    patched += [] if release.allow_data_loss else _KEEPING_DATA
    seconds = max([release.timeout, *(parse_duration(each) or 0 for each in args.values_of("--timeout"))])
    spec = {
        **filled(suspend=bool(remarks.gaps)),
        "interval": INTERVAL,
        "timeout": _duration(math.ceil(seconds)),
        "releaseName": release.id.name,
        **chart,
        **filled(dependsOn=[{"name": each.name, "namespace": each.namespace} for each in depends_on]),
        "maxHistory": args.history_limit,
        **_actions(release, args),
        **filled(test=filled(enable=release.test), valuesFrom=values.references, values=values.inline),
    }
    if patched:
        spec |= {"postRenderStrategy": "nohooks", "postRenderers": [{"kustomize": {"patches": patched}}]}
    api, (_, namespace, name) = "helm.toolkit.fluxcd.io/v2", release.id
    return {**new_object(api, "HelmRelease", name, namespace, annotations=NEVER_PRUNED), "spec": spec}


def _actions(release: Release, args: _HelmFlags) -> Json:
    """Return `install` and `upgrade`. Flux uninstalls between the retries of `install.remediation`, so it is unset."""
    repairs = release.remediation is not Remediation.NOTIFY
    replaces = args.is_on("--force", "--force-replace")
    shared = filled(
        crds=_CRDS[CrdPolicy.SKIP if args.is_on("--skip-crds") else release.crds],
        strategy=repairs and {"name": "RetryOnFailure"},
        disableTakeOwnership=not (repairs or args.is_on("--take-ownership")),
        disableWait=not (release.wait or args.is_on("--wait", "--atomic", "--rollback-on-failure")),
        disableHooks=args.is_on("--no-hooks"),
        disableOpenAPIValidation=args.is_on("--disable-openapi-validation"),
        disableSchemaValidation=args.is_on("--skip-schema-validation"),
    )
    upgrade = shared | filled(
        chartNameChangeStrategy="InPlaceUpdate",  # The default uninstalls.
        force=replaces,
        serverSideApply=replaces and "disabled",  # Flux ignores `force` under server-side apply.
        cleanupOnFail=args.is_on("--cleanup-on-fail"),
        preserveValues=args.is_on("--reuse-values"),
    )
    if release.rollback or args.is_on("--atomic", "--rollback-on-failure"):
        upgrade["strategy"] = {"name": "RemediateOnFailure"}
        upgrade["remediation"] = {"strategy": "rollback", "remediateLastFailure": True}
    return {"install": shared, "upgrade": upgrade}


def _patch(patch: TargetedPatch, remarks: Remarks) -> Json | None:
    text = helm_yaml.dump(patch.body)
    fills_a_secret = patch.target.get("kind") == "Secret" and re.search(r"\b(?:data|stringData)\b", text)
    if has_secret(patch) or holds_credential("", patch.body) or fills_a_secret:
        remarks.gaps.append(f"The patch at {patch.place} holds a secret, so it is not written. Pass that as a value.")
        return None
    return {"target": dict(patch.target), "patch": text}


def _without_equivalent(release: Release) -> Iterator[str]:
    if release.remediation is Remediation.PURGE:
        yield "remediation: Flux retries in place, and never purges, since its uninstall would delete data."
    if hooks := names_of(release.hooks):
        yield f"hooks: Flux runs no commands, so {hooks} will not run. Make them hooks of the chart."
    if release.ready_when:
        yield "ready_when: Flux waits only for the chart's own objects, so dependents may start sooner."
    if release.skip_wait_for:
        yield "skip_wait_for: Flux waits for all objects or for none. If one never gets ready, set `wait: false`."
    if release.crds is CrdPolicy.UPGRADE:
        yield "crds: Flux replaces CRDs without checking that this is safe for the objects that are stored."


def names_of(hooks: Hooks) -> str:
    return listing(each.name for each in fields(hooks) if getattr(hooks, each.name))


def _duration(seconds: int) -> str:
    return f"{seconds}s" if seconds % 60 else f"{seconds // 60}m"
