import pytest

from reckoner_ng.charts.advice import download_error, is_transient


@pytest.mark.parametrize(
    ("cause", "fix", "passes"),
    [
        ('Get "https://host/v2/web": http: server gave HTTP response to HTTPS client', "--plain-http", False),
        ("tls: failed to verify certificate: x509: unknown authority", "--ca-file", False),
        ("failed to fetch https://host/index.yaml : 403 Forbidden", "Log in", False),
        ("failed to fetch https://host:401/index.yaml : 404 Not Found", "the repository's URL", False),
        ("failed to fetch https://host/index.yaml : 503 Service Unavailable", "again later", True),
        ('chart "authentication" matching 1.0.0 not found', "`chart` and `version`", False),
        ('chart "web" matching 1.503.401 not found', "`chart` and `version`", False),
        ("host/certificate:1.0.503: not found", "`chart` and `version`", False),
    ],
)
def test_the_advice_follows_the_cause_and_not_the_names(cause, fix, passes):
    assert fix in str(download_error(cause, "repository"))
    assert is_transient(cause) == passes


@pytest.mark.parametrize("kind", ["repository", "registry", "git"])
def test_a_refused_password_is_not_answered_with_how_to_give_one(kind):
    assert "Check the user name, the password" in str(download_error("401 Unauthorized", kind, "hunter2"))
