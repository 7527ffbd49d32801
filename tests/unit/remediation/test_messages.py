"""Errors in the wording of Helm 3.19, Helm 4.2 and the API server."""

from reckoner_ng.remediation.helm_calls import outlasting
from reckoner_ng.remediation.messages import codes_in, is_fault_of_chart, read_refusal
from reckoner_ng.remediation.observation import Conflict, Trial
from tests.unit.builders import table

IMPORT = (
    'Unable to continue with install: ConfigMap "c" in namespace "shop" exists and cannot be imported into the '
    "current release: invalid ownership metadata; annotation validation error: "
)
SELECTOR = (
    'Deployment.apps "web" is invalid: spec.selector: Invalid value: {"matchLabels":{"a":"b"}}: field is immutable'
)
UNSERVED = (
    'resource mapping not found for name: "c" namespace: "" from "": no matches for kind "CronJob" in version '
    '"batch/v1beta1"\nensure CRDs are installed first'
)
TOO_LONG = 'create: failed to create: Secret "sh.helm.release.v1.db.v1" is invalid: data: Too long: '
UNWATCHED = "failed pre-install: resource Pod/shop/migrate not ready. status: Unknown, message: "
WEBHOOK = 'Internal error occurred: failed calling webhook "w.example.com": no endpoints available for service "w"'


@table(
    "text, code",
    {
        "no deployed releases": ('UPGRADE FAILED: "db" has no deployed releases', "no-deployed-releases"),
        "pending": ("another operation (install/upgrade/rollback) is in progress", "operation-in-progress"),
        "a race for a revision": ("UPGRADE FAILED: release: already exists", "operation-in-progress"),
        "a name in use, 3": ("cannot re-use a name that is still in use", "operation-in-progress"),
        "a name in use, 4": (
            "release name check failed: cannot reuse a name that is still in use",
            "operation-in-progress",
        ),
        "unowned": (IMPORT + 'missing key "meta.helm.sh/release-name": must be set to "db"', "unowned-object"),
        "immutable, 3": (f'cannot patch "web" with kind Deployment: {SELECTOR}', "immutable-field"),
        "immutable, 4": (
            f"server-side apply failed for object shop/web apps/v1, Kind=Deployment: {SELECTOR}",
            "immutable-field",
        ),
        "claims": (
            "spec: Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden",
            "immutable-field",
        ),
        "a conflict, 4": (
            "conflict occurred while applying object shop/web apps/v1, Kind=Deployment: Apply failed with 1 conflict: "
            'conflict with "kubectl" with subresource "scale" using apps/v1: .spec.replicas',
            "field-conflict",
        ),
        "a removed kind in the stored manifest": (
            f"unable to build kubernetes objects from current release manifest: {UNSERVED}",
            "removed-api",
        ),
        "the same kind in the new one": (
            f"unable to build kubernetes objects from new release manifest: {UNSERVED}",
            "rejected",
        ),
        "too large": (TOO_LONG + "may not be more than 1048576 bytes", "record-too-large"),
        "too large, on an older server": (TOO_LONG + "must have at most 1048576 bytes", "record-too-large"),
        "too large for etcd": ("create: failed to create: etcdserver: request is too large", "record-too-large"),
        "a webhook is not up": (f"failed to create resource: {WEBHOOK}", "transient"),
        "a watch that did not start, 4": (UNWATCHED, "transient"),
        "a new leader": ("etcdserver: leader changed", "transient"),
        "429": ("the server has received too many requests and has asked us to try again later", "transient"),
        "503": ("the server is currently unable to handle the request", "transient"),
        "unreachable, 3": ("Kubernetes cluster unreachable", "transient"),
        "unreachable, 4": ("cluster reachability check failed: kubernetes cluster unreachable", "transient"),
        "admission": ('admission webhook "w.example.com" denied the request: no root', "rejected"),
        "RBAC": ('secrets is forbidden: User "ci" cannot list resource "secrets"', "rejected"),
    },
)
def test_the_most_telling_code(text, code):
    assert codes_in(f"Error: {text}")[0] == code


@table(
    "text, codes",
    {
        "another release's object": (
            IMPORT + 'key "meta.helm.sh/release-name" must equal "db": current value is "web"',
            {"owned-by-another-release"},
        ),
        "a hook, 3": (
            'warning: Hook pre-upgrade app/templates/job.yaml failed: jobs.batch "m" already exists',
            {"leftover-hook"},
        ),
        "two causes joined": (
            f'cannot patch "web" with kind Deployment: {SELECTOR} && {WEBHOOK}',
            {"immutable-field", "transient"},
        ),
    },
)
def test_codes_among_several(text, codes):
    assert codes <= set(codes_in(text))


@table(
    "text, codes",
    {
        "the chart's own words": ("execution error at (app/templates/a.yaml:1:4): the size is immutable", ["rejected"]),
        "the end of a template": ("parse error at (app/templates/a.yaml:9): unexpected EOF", ["rejected"]),
        "a failed hook matches no row": ("pre-upgrade hooks failed: job m failed: BackoffLimitExceeded", []),
    },
)
def test_errors_that_call_for_no_repair_or_retry(text, codes):
    assert codes_in(text) == codes


def conflict(manager):
    return [{"field": ".spec.replicas", "message": f'conflict with "{manager}" using apps/v1'}]


@table(
    "status, message, causes, trial",
    {
        "a conflict names the other manager": (
            409,
            "",
            conflict("kubectl"),
            Trial(conflicts=(Conflict(".spec.replicas", "kubectl"),)),
        ),
        "Helm's own past is no conflict": (409, "", conflict("helm"), Trial()),
        "an immutable value is not quoted": (
            422,
            SELECTOR,
            [{"field": "spec.selector", "message": 'Invalid value: {"a": "b"}: field is immutable'}],
            Trial(immutable="spec.selector: field is immutable"),
        ),
        "an invalid value": (422, "must be positive", [], Trial(rejected="must be positive")),
        "no right": (403, 'User "ci" cannot patch', [], Trial(rejected='User "ci" cannot patch')),
    },
)
def test_refused_dry_runs(status, message, causes, trial):
    assert read_refusal(status, message, causes) == trial


@table(
    "status, message",
    {
        "no namespace yet": (404, 'namespaces "shop" not found'),
        "no ServiceAccount yet": (403, 'pods "p" is forbidden: serviceaccount "app" not found'),
        "no webhook yet": (500, WEBHOOK),
    },
)
def test_dry_runs_that_can_only_be_answered_later(status, message):
    assert message in read_refusal(status, message, []).deferred


def test_a_template_error_of_helm_4_is_a_rejection():
    error = 'app/templates/a.yaml:3:14\n  executing "app/templates/a.yaml" at <.Values.a.b>:\n    nil pointer'
    assert codes_in(error) == ["rejected"]


def test_an_owner_is_more_telling_than_the_lack_of_one():
    error = 'exists and cannot be imported: key "meta.helm.sh/release-name" must equal "a": current value is "b"'
    assert codes_in(error)[0] == "owned-by-another-release"


@table(
    "status, message, fact",
    {
        "a missing namespace": (404, 'namespaces "shop" not found', "lacks_namespace"),
        "a webhook that is down": (500, WEBHOOK, "is_unanswered"),
        "a policy": (403, 'pods "p" is forbidden: violates PodSecurity', "is_by_admission"),
        "a quota": (403, 'pods "p" is forbidden: exceeded quota: all', "is_over_quota"),
    },
)
def test_a_trial_carries_its_cause(status, message, fact):
    assert getattr(read_refusal(status, message, []), fact)
    assert not getattr(read_refusal(403, 'pods is forbidden: User "ci" cannot create', []), fact)


@table(
    "text",
    {
        "a denial that quotes a network fault": 'admission webhook "w" denied the request: db: connection refused',
        "an invalid value": 'ConfigMap "c" is invalid: data: Invalid value: "<<EOF": not a key',
        "YAML that ends early": "YAML parse error on app/templates/a.yaml: unexpected EOF",
        "a record that is cut short": 'get: failed to decode data "sh.helm.release.v1.db.v1": unexpected EOF',
        "a wait that ran out": f"{UNWATCHED}\ncontext deadline exceeded",
        "a hook that failed": UNWATCHED.replace("Unknown", "Failed"),
        "etcd is full": "etcdserver: mvcc: database space exceeded",
        "an unknown authority": "Kubernetes cluster unreachable: tls: x509: certificate signed by unknown authority",
        "a login that has expired": "cluster unreachable: the server has asked for the client to provide credentials",
        "a webhook's bad patch": "Internal error occurred: add operation does not apply: doc is missing path",
    },
)
def test_a_lasting_fault_is_not_transient(text):
    assert "transient" not in codes_in(text)


@table(
    "text, code",
    {
        "a webhook that is still starting": (WEBHOOK, "transient"),
        "one whose Service is gone": (
            'failed calling webhook "w": Post "https://w": service "w" not found',
            "rejected",
        ),
        "one with a wrong certificate": ('failed calling webhook "w": tls: x509: certificate has expired', "rejected"),
    },
)
def test_what_a_fault_is_called_when_the_retries_are_used_up(text, code):
    assert outlasting(text, 4).code == code


@table(
    ("error", "expected"),
    {
        "required": ("execution error at (web/templates/a.yaml:4:9): choose a colour", True),
        "syntax": ('parse error at (web/templates/a.yaml:1): function "x" not defined', True),
        "bad YAML": ("YAML parse error on web/templates/a.yaml: error converting YAML to JSON", True),
        "nil": ('web/templates/a.yaml:4:9\n  executing "web/templates/a.yaml" at <.Values.a.b>: nil pointer', True),
        "schema": ("values don't meet the specifications of the schema(s) in the following chart(s)", True),
        "lookup": ('executing "web/templates/a.yaml" at <lookup>: error calling lookup: connection refused', False),
        "a kind that may come": (UNSERVED, False),
        "a webhook": (WEBHOOK, False),
    },
)
def test_a_fault_of_the_chart_is_told_from_one_of_the_cluster(error, expected):
    assert is_fault_of_chart(error) is expected
