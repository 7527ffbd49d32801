"""AWS Systems Manager Parameter Store. boto3 is optional and slow to import, so it is imported at first use."""

from collections.abc import Mapping
from typing import Any

from reckoner_ng.model.errors import ReckonerError

# boto3 reads only the process's environment. These are also taken from the run's, where a course can set them.
_SESSION_SETTINGS = {
    "aws_access_key_id": ("AWS_ACCESS_KEY_ID",),
    "aws_secret_access_key": ("AWS_SECRET_ACCESS_KEY",),
    "aws_session_token": ("AWS_SESSION_TOKEN",),
    "profile_name": ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"),
    "region_name": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "endpoint_url": ("AWS_ENDPOINT_URL_SSM", "AWS_ENDPOINT_URL"),
}
_LOG_IN = "Log in to AWS: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
_FIXES = {
    "AccessDeniedException": "Allow ssm:GetParameter on it, and kms:Decrypt on its key.",
    "ValidationException": "Correct `parameter_name`.",
    "InvalidRegionError": "Correct `region`.",
    "EndpointConnectionError": "Check `region` and the network.",
    "ConnectTimeoutError": "Check `region` and the network.",
    "ReadTimeoutError": "Check the network.",
    "ThrottlingException": "Run the command again.",
}
_LONGEST_ATTEMPT = 15


class ParameterStore:
    def __init__(self, timeout: float) -> None:
        self._timeout = min(timeout, _LONGEST_ATTEMPT)
        self._clients: dict[tuple[str | None, ...], Any] = {}

    def read(self, name: str, region: str, env: Mapping[str, str]) -> str:
        try:
            import boto3  # noqa: F401
            from botocore import exceptions
        except ImportError as error:
            raise ReckonerError("AWSParameterStore needs boto3. Run: pip install 'reckoner-ng[aws]'") from error
        try:
            client = self._client(region, env)
            return str(client.get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"])
        except exceptions.NoRegionError as error:
            raise ReckonerError("No AWS region is set. Give the secret a `region`, or set AWS_REGION.") from error
        except exceptions.NoCredentialsError as error:
            raise ReckonerError(f"No AWS credentials were found. {_LOG_IN}") from error
        except exceptions.ClientError as error:
            raise _refusal(name, client.meta.region_name, error.response.get("Error", {})) from error
        except exceptions.BotoCoreError as error:
            fix = _FIXES.get(type(error).__name__, _LOG_IN)
            raise ReckonerError(f"Cannot read {name}: {str(error).rstrip('.')}. {fix}") from error
        except ValueError as error:
            raise ReckonerError(f"Cannot read {name}: {error}. Check the AWS_ variables.") from error

    def _client(self, region: str, env: Mapping[str, str]) -> Any:
        import boto3
        from botocore.config import Config

        settings = {key: next(filter(None, map(env.get, names)), None) for key, names in _SESSION_SETTINGS.items()}
        settings["region_name"] = region or settings["region_name"]
        key = tuple(settings.values())
        if key not in self._clients:
            endpoint = settings.pop("endpoint_url")
            limits = Config(connect_timeout=self._timeout, read_timeout=self._timeout, retries={"mode": "standard"})
            self._clients[key] = boto3.Session(**settings).client("ssm", endpoint_url=endpoint, config=limits)
        return self._clients[key]


def _refusal(name: str, region: str, error: Mapping[str, str]) -> ReckonerError:
    code = error.get("Code", "")
    if code in ("ParameterNotFound", "ParameterVersionNotFound"):
        return ReckonerError(f"There is no parameter {name} in {region}. Correct `parameter_name` or `region`.")
    reason = error.get("Message", "").rstrip(".") or code
    return ReckonerError(f"AWS refused to give {name}: {reason}. {_FIXES.get(code, _LOG_IN)}")
