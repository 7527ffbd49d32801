from reckoner_ng.pruning.references import Reliance
from reckoner_ng.remediation.data.teardown import Teardown
from tests.support.objects import changed, config_map, crd, deployment, service, widget
from tests.unit.builders import CATALOG, document, named, ref, release, table

ACCOUNT = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "old"}}
ROLE = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "old"}}
BINDING = {**ROLE, "kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "old"}}
INGRESS = {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "web"}}
WIDGETS = ref(crd("example.com"))
OLD = [config_map("old"), service("old"), ACCOUNT, ROLE, deployment("old")]


def web(**spec):
    return changed(deployment("web"), {"spec": {"template": {"spec": spec}}})


def needs(body, deleted=OLD, kept=(WIDGETS,), bundled=(), **settings):
    teardown = Teardown(tuple(map(document, deleted)), kept=kept)
    index = Reliance(CATALOG)
    index.add(release("web", **settings), body and [document(body)])
    found = index.users_of(teardown, lambda: bundled).get(named("web", settings.get("namespace", "shop")))
    return found and [each.removeprefix("its ") for each in found]


@table(
    ("body", "needed"),
    {
        "nothing in common": (web(volumes=[{"configMap": {"name": "own"}}]), None),
        "a volume": (web(volumes=[{"configMap": {"name": "old"}}]), ["ConfigMap old"]),
        "an optional volume": (web(volumes=[{"configMap": {"name": "old", "optional": True}}]), None),
        "variables": (web(initContainers=[{"envFrom": [{"configMapRef": {"name": "old"}}]}]), ["ConfigMap old"]),
        "an account": (web(serviceAccountName="old"), ["ServiceAccount old"]),
        "a role": (BINDING, ["Role old"]),
        "a backend": ({**INGRESS, "spec": {"defaultBackend": {"service": {"name": "old"}}}}, ["Service old"]),
        "the same object": (config_map("old"), ["ConfigMap old"]),
        "a custom resource": (widget("example.com", "w"), ["operator for Widget"]),
    },
)
def test_what_a_release_needs_of_an_orphan(body, needed):
    assert needs(body) == needed


@table(
    ("bundled", "needed"),
    {"its own": ([WIDGETS.name], ["operator for Widget"]), "only another": (["widgets.example.org"], None)},
)
def test_an_operator_may_have_its_crd_in_the_crds_folder(bundled, needed):
    assert needs(widget("example.com", "w"), kept=(), bundled=bundled) == needed


def test_a_release_of_crds_alone_is_not_missed_since_they_are_kept():
    assert needs(widget("example.com", "w"), deleted=[]) is None


def test_a_release_that_may_not_be_read_counts_as_a_user_of_its_namespace():
    assert needs(None) == ["it, for all that this user may read"]
    assert needs(None, namespace="other") is None
