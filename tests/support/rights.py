"""Users of the sandbox who are not its administrator."""

from tests.support.world import eventually


def await_right(world, user, verb, resource, group=""):
    """The API server learns of a new role and of its binding by watching them, so a right comes a moment later."""
    attributes = {"namespace": world.namespace, "verb": verb, "group": group, "resource": resource}
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: world.cluster.client.json("POST", path, body=review)["status"]["allowed"])


def become(world, rules):
    """A user whose rights end at the namespace."""
    world.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "ci"}})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "ci"}}
    world.create({**rbac, "kind": "Role", "rules": rules})
    subjects = [{"kind": "ServiceAccount", "name": "ci", "namespace": world.namespace}]
    world.create({**rbac, "kind": "RoleBinding", "subjects": subjects, "roleRef": {"kind": "Role", "name": "ci"}})
    verb, resource, group = (rules[0][key][0] for key in ("verbs", "resources", "apiGroups"))
    await_right(world, f"system:serviceaccount:{world.namespace}:ci", verb, resource, group)
    world.use_kubeconfig({"ci": (world.access[0], {"token": world.kubectl("create", "token", "ci").stdout})})
