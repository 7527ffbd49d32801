"""This package reads YAML as Helm reads it, and writes text that Helm reads back unchanged."""

from reckoner_ng.helm_yaml.reader import load, to_json
from reckoner_ng.helm_yaml.writer import dump
from reckoner_ng.helm_yaml.yaml_events import YamlError

__all__ = ["YamlError", "dump", "load", "to_json"]
