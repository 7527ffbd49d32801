"""Custom kinds that are only configuration. Nothing reports on them, although their CRDs may have a status."""

from fnmatch import fnmatchcase
from functools import cache

from reckoner_ng.model.objects import Kind

# Both the groups and the kinds are patterns. A kind whose CRD has no status subresource needs no entry.
_KINDS = {
    "monitoring.coreos.com": "*Monitor Probe PrometheusRule ScrapeConfig AlertmanagerConfig",
    "gateway.networking.k8s.io": "ReferenceGrant",
    "kafka.strimzi.io": "KafkaNodePool",  # Its Kafka reports for it.
    "postgresql.cnpg.io": "ScheduledBackup *ImageCatalog",
    "acid.zalan.do": "OperatorConfiguration PostgresTeam",
    "apiextensions.crossplane.io": "Composition CompositionRevision EnvironmentConfig",
    "pkg.crossplane.io": "*Config Lock",
    "*.crossplane.io": "ProviderConfig ClusterProviderConfig ProviderConfigUsage StoreConfig",
    "*.upbound.io": "ProviderConfig ClusterProviderConfig ProviderConfigUsage",
    "argoproj.io": "*Template AppProject",
    "keda.sh": "*TriggerAuthentication",
    "generators.external-secrets.io": "*",
    "*cluster.x-k8s.io": "*Template *Identity",
    "networking.istio.io": "*",
    "security.istio.io": "*",
    "telemetry.istio.io": "*",
    "extensions.istio.io": "*",
    "traefik.io": "*",
    "traefik.containo.us": "*",
    "cilium.io": "*NetworkPolicy",
    "*projectcalico.org": "*NetworkPolicy *NetworkSet",
    "linkerd.io": "ServiceProfile",
    "metallb.io": "*AddressPool *Advertisement BGPPeer BFDProfile Community",
    "configuration.konghq.com": "KongPlugin KongClusterPlugin KongIngress",
    "gateway.envoyproxy.io": "EnvoyProxy",
    "cloud.google.com": "BackendConfig",
    "networking.gke.io": "FrontendConfig",
    "elbv2.k8s.aws": "IngressClassParams TargetGroupBinding",
    "autoscaling.k8s.io": "VerticalPodAutoscaler",
    "secrets-store.csi.x-k8s.io": "SecretProviderClass",
    "snapshot.storage.k8s.io": "VolumeSnapshotClass",
    "constraints.gatekeeper.sh": "*",
    "opentelemetry.io": "Instrumentation",
}


@cache
def is_configuration(kind: Kind) -> bool:
    groups = [group for group in _KINDS if fnmatchcase(kind.group, group)]
    return any(fnmatchcase(kind.name, pattern) for group in groups for pattern in _KINDS[group].split())
