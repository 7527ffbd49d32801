"""Gather what a course wants of one release: its chart and its values, from disk and from the cluster."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reckoner_ng.charts.contents import with_text
from reckoner_ng.charts.fetch import snapshot_of
from reckoner_ng.executor.context.failures import ReleaseError
from reckoner_ng.executor.observe.crds import summary_of_crds
from reckoner_ng.helm.patches.post_renderer import patch_digests, snapshot_of_patches
from reckoner_ng.helm.program import Helm
from reckoner_ng.helm.secret_files import with_secret_files
from reckoner_ng.helm.values import read_files, with_contents
from reckoner_ng.helm.values_files import check_values_files
from reckoner_ng.helm_yaml.values import leaves
from reckoner_ng.kube.cluster import ClusterReader
from reckoner_ng.kube.errors import ForbiddenError
from reckoner_ng.model.catalog import Catalog
from reckoner_ng.model.chart import Chart, Pinned
from reckoner_ng.model.course import Release, Values, ValuesSource
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.objects import Json, ObjectRef
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.model.report import Code
from reckoner_ng.planner import values_from as rules
from reckoner_ng.planner.fingerprint import Inputs, inputs_of, sees_all_inputs
from reckoner_ng.planner.tracing import secrets_in
from reckoner_ng.planner.values_from import EarlierRelease, Found
from reckoner_ng.remediation.findings import Finding


@dataclass(frozen=True)
class Desired:
    """A release with its chart."""

    release: Release
    fetched: Chart | ReckonerError
    pinned: Pinned | None = None

    @cached_property
    def chart(self) -> Chart:
        """Return the chart, with what its values add to its traits. Raise if it could not be fetched."""
        if isinstance(self.fetched, ReckonerError):
            raise self.fetched
        values = self.release.values
        inline = repr((values.inline, values.assignments, self.release.helm_args)).encode()
        return with_text(self.fetched, b"\n".join([inline, *read_files(values)]))

    def inputs(self, catalog: Catalog) -> Inputs:
        """Return the fingerprint by which a mark tells whether a revision was made from this."""
        release, chart = self.release, self.chart
        digests = [hashlib.sha256(content).hexdigest() for content in read_files(release.values)]
        digests += patch_digests(release)
        inputs = inputs_of(release, chart, digests)
        if chart.uses_capabilities:
            inputs = replace(inputs, cluster_digest=catalog.digest_of(self.visible_domains))
        return replace(inputs, crds=summary_of_crds(release, chart, catalog))

    @property
    def visible_domains(self) -> tuple[str, ...] | None:
        """Return the domains whose APIs can change what it renders. Values from outside may name any."""
        return self.chart.visible_domains if sees_all_inputs(self.release) else None

    def is_plain(self, catalog: Catalog) -> bool:
        """Tell whether its text shows all that a first install needs to know, so that only Helm need render it.

        It must have no hook, no `List`, no object of an API that was added to the cluster, and no secret to mask.
        """
        release, chart = self.release, self.chart
        if chart.has_hooks or chart.has_lists or release.patches or catalog.custom_groups(chart.domains):
            return False
        return sees_all_inputs(release) and not secrets_in(release.values)


def snapshot(desired: Desired, helm: Helm) -> Desired:
    """Read its files into memory, so that one state of them is checked, fingerprinted and deployed."""
    release = desired.release
    chart = snapshot_of(release, desired.chart, helm, desired.pinned)
    values = release.values if release.plugin else with_contents(release.values)  # A plugin goes by their names.
    return Desired(replace(release, values=values, patches=snapshot_of_patches(release)), chart, desired.pinned)


def with_files_checked_again(desired: Desired, helm: Helm, redactor: Redactor) -> Desired:
    """Check its values files and decrypt its secret ones once more, after a hook that may have rewritten them."""
    check_values_files([desired.release], helm.cancellation)
    decrypted = with_secret_files([desired.release], helm.env, redactor, helm.cancellation)
    return replace(desired, release=next(iter(decrypted), desired.release))


def with_cluster_values(desired: Desired, cluster: ClusterReader, redactor: Redactor) -> Desired:
    """Read what `values_from` names, as it is now."""
    values = desired.release.values
    if not values.sources:
        return desired
    entries = [(source, rules.required_entry(source, body)) for source, body in _read_objects(cluster, values)]
    return _with(desired, replace(_values_with(values, entries, redactor), entries=dict(entries)))


def with_foreseen_values(
    desired: Desired,
    cluster: ClusterReader,
    redactor: Redactor,
    earlier: Sequence[EarlierRelease],
    *,
    hook_runs_first: bool,
) -> Desired:
    """Take what `values_from` names as it will be when the release starts."""
    values = desired.release.values
    foreseen = [
        (source, rules.foresee(source, body, earlier, hook_runs_first=hook_runs_first))
        for source, body in _read_objects(cluster, values)
    ]
    values = replace(
        _values_with(values, [(source, each.content) for source, each in foreseen], redactor),
        entries={source: each.content for source, each in foreseen if not each.doubt},
        doubts=tuple(each.doubt for _, each in foreseen if each.doubt),
        has_stand_ins=any(each.is_stand_in for _, each in foreseen),
    )
    return _with(desired, values)


def _with(desired: Desired, values: Values) -> Desired:
    return replace(desired, release=replace(desired.release, values=values))


def _read_objects(cluster: ClusterReader, values: Values) -> list[tuple[ValuesSource, Json | None]]:
    """Read each object once, so that two of its keys belong together."""
    bodies: dict[ObjectRef, Json | None] = {}
    for source in values.sources:
        ref = rules.ref_of(source)
        try:
            if ref not in bodies:
                bodies[ref] = cluster.get(ref)
        except ForbiddenError as error:
            message = f"{source.location}: values_from: cannot read {source}. {error}"
            raise ReleaseError(Finding(Code.REJECTED, message)) from None
    return [(source, bodies[rules.ref_of(source)]) for source in values.sources]


def _values_with(values: Values, contents: Iterable[tuple[ValuesSource, bytes | None]], redactor: Redactor) -> Values:
    """Add the entries to the values. What comes from a Secret is masked from now on."""
    entries = [Found(source, content) for source, content in contents if content is not None]
    for found in entries:
        if found.source.kind == "Secret" and found.content != rules.STAND_IN.encode():
            redactor.add_values(leaves(rules.values_in(found)))
    return rules.with_entries(values, entries)
