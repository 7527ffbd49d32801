"""This module holds what every way of logging in gives, and what those that run a program need."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import ReckonerError


@dataclass(frozen=True, slots=True)
class Login:
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires_at: float = math.inf  # This is by our own clock, as in client-go.


@dataclass(frozen=True, slots=True)
class LoginRequest:
    """A program that logs in gets the same environment and folder as it does under Helm."""

    context: str
    env: Mapping[str, str] = field(repr=False)
    folder: Path | None
    cancellation: Cancellation
    timeout: float

    def failure(self, cause: str, fix: str = "Log in again, or repair the kubeconfig.") -> ReckonerError:
        return ReckonerError(f'Cannot load the credentials of context "{self.context}": {cause.rstrip(".")}. {fix}')
