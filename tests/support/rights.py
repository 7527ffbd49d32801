"""Users of the sandbox who are not its administrator."""


def become(world, rules):
    """A user whose rights end at the namespace."""
    world.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "ci"}})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "ci"}}
    world.create({**rbac, "kind": "Role", "rules": rules})
    subjects = [{"kind": "ServiceAccount", "name": "ci", "namespace": world.namespace}]
    world.create({**rbac, "kind": "RoleBinding", "subjects": subjects, "roleRef": {"kind": "Role", "name": "ci"}})
    world.use_kubeconfig({"ci": (world.access[0], {"token": world.kubectl("create", "token", "ci").stdout})})
