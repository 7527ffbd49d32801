"""Secrets from real shells, and from Parameter Store as moto serves it on loopback."""

import os
import shutil
import signal
import sys

import boto3
import pytest

from reckoner_ng.external.secrets import fetch_secrets
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.course import Course, ParameterStoreSecret, ShellSecret
from reckoner_ng.model.errors import CancelledError, Location, ReckonerError
from tests.support.repositories import server_process

PLACE = Location("course.yml", 4, 5)
DUMMY_LOGIN = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}


@pytest.fixture
def fetch(tmp_path):
    def fetch(*secrets, env=None, seen=None, cancellation=None, **settings):
        course = Course(tmp_path / "course.yml", tmp_path, (), secrets=secrets, **settings)
        env = {"PATH": os.environ["PATH"], **(env or {})}
        return fetch_secrets(course, env, cancellation or Cancellation(), ([] if seen is None else seen).append)

    return fetch


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    argv = [sys.executable, "-m", "moto.server", "--host=127.0.0.1", "--port=0"]
    env = {**DUMMY_LOGIN, "AWS_EC2_METADATA_DISABLED": "true"}
    with server_process(argv, tmp_path_factory.mktemp("moto") / "log", env) as host:
        yield f"http://{host}"


@pytest.fixture
def aws(monkeypatch, moto):
    """With no credentials, and no way to reach AWS or a metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def shell(script, name="TOKEN"):
    return ShellSecret(name, script, PLACE)


def parameter(name="/shop/token", region="eu-west-1"):
    return ParameterStoreSecret("TOKEN", name, region, PLACE)


def test_scripts_run_in_the_courses_folder_and_see_what_came_before(fetch, tmp_path):
    (tmp_path / "token").write_text("  p$ss: #1\n\n")
    values = fetch(
        shell(("cat", "token"), "FIRST"),
        shell('[[ -n $FIRST ]] && echo "$FIRST $STAGE $WHO"', "SECOND"),
        shell(("echo", "$FIRST"), "THIRD"),
        env={"STAGE": "outer", "WHO": "ada"},
        variables={"STAGE": "production"},
    )
    assert values == {"FIRST": "p$ss: #1", "SECOND": "p$ss: #1 production ada", "THIRD": "$FIRST"}


def test_sh_serves_where_there_is_no_bash(fetch, tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    assert fetch(shell("echo $0"), env={"PATH": str(tmp_path)}) == {"TOKEN": str(tmp_path / "sh")}


def test_a_failure_shows_stderr_but_not_stdout_and_earlier_values_are_already_known(fetch):
    seen = []
    with pytest.raises(ReckonerError, match=r'^course.yml:4:5: secret "TOKEN": .* status 3') as failure:
        fetch(shell("echo first", "FIRST"), shell("set -x; echo hunter2; echo sealed >&2; exit 3"), seen=seen)
    assert "sealed" in str(failure.value)
    assert "hunter2" not in str(failure.value)
    assert seen == ["first"]


@pytest.mark.parametrize(
    ("script", "timeout", "message"),
    [
        (("no-such-program",), 60, "Cannot run no-such-program"),
        (("sleep", "60"), 0.1, "did not end within 0.1s"),
        ("false | cat", 60, 'secret "TOKEN" is empty.*pipeline hides'),
        ("echo ' '", 60, "is empty"),
        (r"printf 'a\0b'", 60, "NUL byte"),
    ],
)
def test_a_script_that_gives_no_value(fetch, script, timeout, message):
    with pytest.raises(ReckonerError, match=message):
        fetch(shell(script), timeout=timeout)


def test_nothing_runs_after_cancellation(fetch, tmp_path):
    cancellation = Cancellation()
    cancellation.request(signal.SIGTERM)
    with pytest.raises(CancelledError):
        fetch(shell("touch ran"), cancellation=cancellation)
    assert not (tmp_path / "ran").exists()


@pytest.mark.usefixtures("aws")
class TestParameterStore:
    def test_a_parameter_is_decrypted(self, fetch):
        store = boto3.Session("dummy", "dummy", region_name="eu-west-1").client("ssm")
        store.put_parameter(Name="/shop/token", Value="hunter2", Type="SecureString")
        seen = []
        assert fetch(parameter(), env=DUMMY_LOGIN, seen=seen) == {"TOKEN": "hunter2"}
        assert seen == ["hunter2"]
        assert fetch(parameter(region=""), env=DUMMY_LOGIN, variables={"AWS_REGION": "eu-west-1"})["TOKEN"] == "hunter2"

    @pytest.mark.parametrize(
        ("secret", "env", "message"),
        [
            (parameter("/absent"), DUMMY_LOGIN, "no parameter /absent in eu-west-1"),
            (parameter(region=""), DUMMY_LOGIN, "No AWS region"),
            (parameter(region="not a region"), DUMMY_LOGIN, "Correct `region`"),
            (parameter(), {}, "No AWS credentials"),
            (parameter(), {"AWS_PROFILE": "absent"}, r"\(absent\) could not be found"),
        ],
    )
    def test_what_is_missing_is_named(self, fetch, secret, env, message):
        with pytest.raises(ReckonerError, match=f'^course.yml:4:5: secret "TOKEN": .*{message}'):
            fetch(secret, env=env)

    def test_without_boto3_the_extra_is_named(self, fetch, monkeypatch):
        monkeypatch.setitem(sys.modules, "boto3", None)
        with pytest.raises(ReckonerError, match=r"reckoner-ng\[aws\]"):
            fetch(parameter())
