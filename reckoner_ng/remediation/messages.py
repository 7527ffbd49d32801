"""Read the errors of Helm and of the API server. Their wording varies, so observation comes first."""

import re
from collections.abc import Iterable

from reckoner_ng.model.objects import Json
from reckoner_ng.model.report import Code
from reckoner_ng.remediation.merging.managers import HELM
from reckoner_ng.remediation.observation import Conflict, Trial

_IMMUTABLE = (
    r"is immutable|updates to [\w ]+ (?:for fields other than|are forbidden)|may not (?:be )?(?:change|update)"
    r"|cannot change roleRef|can not be less than|only dynamically provisioned pvc can be resized"
)
_RENDERING = r"execution error at|parse error|template: \S+:\d+|executing \S+ at <|values don't meet the specifications"
_TRANSIENT = (
    r"failed calling webhook|no endpoints available|connection re(?:fused|set)|etcdserver: (?!request is too large)"
    r"|too many requests|unable to handle the request|unable to return a response|an error on the server"
    r"|cluster unreachable|\bEOF\b|i/o timeout|handshake timeout|http2: |broken pipe|apiserver is shutting down"
    r"|the object has been modified|could not find the requested resource|Internal error occurred"
    # Helm 4 loses the error that kept it from starting a watch, and so ends its wait early, knowing nothing.
    r"|not ready\. status: Unknown(?![\s\S]*context (?:deadline exceeded|canceled))"
)
# These last, although their words may include those of a fault that passes. The first two quote others' text.
_LASTING = (
    r"denied (?:the )?request:[^\n]*?(?= && |\n|$)|Invalid value: \"[^\"]*\""
    r"|(?:error converting YAML|YAML parse error|error parsing|error unmarshaling|failed to decode|gzip: )[^\n]*"
    r"|etcdserver: mvcc: database space exceeded"
    r"|cluster unreachable[^\n]*(?:x509: |provide credentials|getting credentials|Unauthorized)"
    r"|Internal error occurred: (?=jsonpatch|\w+ operation does not apply|admission webhook|error resolving resource)"
)
# These are tried again, since an operator may still be starting. If they stay, the cluster is set up wrongly.
_MISCONFIGURED = r'failed calling webhook.*(?:service "[^"]+" not found|x509: )|could not find the requested resource'
_PATTERNS = {
    Code.NO_DEPLOYED_RELEASES: r"has no deployed releases",
    Code.OPERATION_IN_PROGRESS: r"another operation .* is in progress|release: already exists|name .* still in use",
    Code.OWNED_BY_ANOTHER_RELEASE: r'key "meta\.helm\.sh/release-name(?:space)?" must equal',
    Code.UNOWNED_OBJECT: r"exists and cannot be imported|(?<!release: )already exists",
    Code.LEFTOVER_HOOK: r"(?<!release: )already exists",
    Code.IMMUTABLE_FIELD: _IMMUTABLE,
    Code.FIELD_CONFLICT: r"Apply failed with \d+ conflict",
    Code.REMOVED_API: r"current release manifest.*no matches for kind",
    Code.RECORD_TOO_LARGE: r"Too long: [a-z ]+ 1048576|entity too large|request is too large",
    Code.STUCK_ROLLOUT: r"context deadline exceeded|timed out waiting for the condition",
    Code.TRANSIENT: _TRANSIENT,
    Code.REJECTED: (
        r"is invalid|is forbidden|denied (?:the )?request|error validating|cannot be handled as|not declared in schema"
        r'|failed to create typed patch|namespaces "[^"]+" not found|no matches for kind|requires kubeVersion'
    ),
}


def codes_in(helm_error: str) -> list[Code]:
    """Return the causes that an error joins, the most telling first."""
    if re.search(_RENDERING, helm_error) and "error calling lookup" not in helm_error:
        return [Code.REJECTED]  # The rest is the chart's own text.
    codes = [code for code, pattern in _PATTERNS.items() if re.search(pattern, helm_error, re.IGNORECASE | re.DOTALL)]
    return [code for code in codes if code is not Code.TRANSIENT or _may_pass(helm_error)]


def is_misconfiguration(error: str) -> bool:
    return bool(re.search(_MISCONFIGURED, error))


def is_refusal_by_chart(helm_error: str) -> bool:
    """Tell whether a template has called `fail` or `required`."""
    return "execution error at" in helm_error


def is_fault_of_chart(helm_error: str) -> bool:
    """Tell whether the templates or the chart's schema fail with these values, and not the cluster."""
    is_rendering = re.search(r"parse error|executing \"|values don't meet the specifications", helm_error)
    return bool(is_rendering or is_refusal_by_chart(helm_error)) and "error calling lookup" not in helm_error


def quota_of_records(refusal: str) -> str:
    """Return the kind of Helm's records, if a quota of that kind is full."""
    if re.search(r"exceeded quota.*requested: \S*secrets=", refusal):
        return "Secret"
    return "ConfigMap" if re.search(r'configmaps "sh\.helm\.release\S+ is forbidden: exceeded quota', refusal) else ""


def is_unknown_kind(helm_error: str) -> bool:
    return "no matches for kind" in helm_error


def is_denial(message: str) -> bool:
    """Tell whether an admission webhook or policy has said no."""
    return bool(re.search("denied (?:the )?request", message))


def _may_pass(error: str) -> bool:
    return bool(re.search(_TRANSIENT, re.sub(_LASTING, "", error), re.IGNORECASE))


def is_failed_update(helm_error: str) -> bool:
    """Tell whether Helm failed as it updated an object, and not before that or in a hook."""
    return bool(re.search(r"cannot patch|failed to create patch|server-side apply failed for object", helm_error))


def read_refusal(status: int, message: str, causes: Iterable[Json]) -> Trial:
    """Say what it means that the API server refused a dry run."""
    causes = list(causes)
    is_by_rbac = " cannot " in message
    if status == 409:
        return Trial(conflicts=_conflicts(causes))
    if status == 404 or (status == 403 and "not found" in message and not is_by_rbac):
        lacks_namespace = bool(re.search(r'namespaces "[^"]+" not found', message))
        return Trial(
            deferred=f"it needs something that does not exist yet ({message})", lacks_namespace=lacks_namespace
        )
    if "invalid group/version" in message:
        return Trial(deferred="its managed fields still name a removed API version")
    if status >= 500 and _may_pass(message):
        return unanswered(message)
    if re.search(_IMMUTABLE, message):
        # The server quotes the whole value, which for a pod template fills a screen.
        brief = [f"{each.get('field')}: {_without_value(each.get('message', ''))}" for each in causes]
        return Trial(immutable="; ".join(brief) or message)
    is_by_admission = bool(re.search("is forbidden|denied (?:the )?request", message)) and not is_by_rbac
    return Trial(rejected=message, is_by_admission=is_by_admission, is_over_quota="exceeded quota" in message)


def unanswered(cause: str) -> Trial:
    return Trial(deferred=f"the API server could not check it ({cause})", is_unanswered=True)


def _conflicts(causes: list[Json]) -> tuple[Conflict, ...]:
    """Return the conflicts with others. Helm settles those with its own client-side past by itself."""
    managers = [(each.get("field", ""), re.search('"(.*?)"', each.get("message", ""))) for each in causes]
    return tuple(Conflict(field, manager[1]) for field, manager in managers if manager and manager[1] != HELM)


def _without_value(message: str) -> str:
    return message.rpartition(": ")[2] if message.startswith("Invalid value") else message.removeprefix("Forbidden: ")


def unknown_fields(warnings: Iterable[str]) -> list[str]:
    """Return the paths of the fields that the API server says it has dropped."""
    return [path for each in warnings for path in re.findall(r'unknown field "(.*)"', each)]
