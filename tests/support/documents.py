"""Checks a JSON document against one of the schemas that we ship."""

import json
from importlib import resources

import jsonschema


def validator(name):
    schema = json.loads(resources.files("reckoner_ng.schemas").joinpath(f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def validated(document, name):
    validator(name).validate(document)
    return document
