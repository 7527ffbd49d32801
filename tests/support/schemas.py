"""CRDs of the kind Widget whose schemas prune and validate."""

from tests.support.objects import crd

TEXT = {"type": "string"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def strict_crd(group, versions=("v1",), **spec):
    """The keyword arguments are the schemas of the fields of `spec`."""
    body = crd(group, versions)
    for version in body["spec"]["versions"]:
        version["schema"] = {"openAPIV3Schema": fields(spec=fields(**spec))}
    return body
