"""This is the table of secret backends.

To add one, write a module with a `fetch` that is a `Backend`, and give it a row here. In course.schema.json, add its
name, its keys and its required keys to `$defs/secret`. The keys then arrive in `Secret.settings`, checked and expanded.
"""

from collections.abc import Mapping

from reckoner_ng.external.secrets import parameter_store, shell_script
from reckoner_ng.external.secrets.context import Backend

BACKENDS: Mapping[str, Backend] = {
    "ShellExecutor": shell_script.fetch,
    "AWSParameterStore": parameter_store.fetch,
}
