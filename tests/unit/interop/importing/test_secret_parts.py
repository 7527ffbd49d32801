import base64
import json

import pytest

from reckoner_ng.interop.importing.integers import ValueFiles
from reckoner_ng.model.redactor import Redactor
from reckoner_ng.planner.release_secrets import Secrets
from tests.support.objects import secret
from tests.unit.builders import document

KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\n-----END KEY-----\n"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def secrets_of(entries, values):
    return Secrets([document(secret("db", **entries))], values)


@pytest.mark.parametrize(
    ("entries", "values"),
    [
        ({"a": "hunter2"}, {"x": "hunter2"}),
        ({"user": "admin"}, {"x": "admin"}),
        ({"pin": "4711"}, {"x": 4711}),
        ({"a": "hunter2"}, {"x": encoded("hunter2")}),
        ({"a": "hunter2\n"}, {"x": "hunter2"}),
        ({"url": "db://app:a%2Fb%20c@db"}, {"x": "a/b c"}),
        ({"config": json.dumps({"k": 'qu"ote\\d'})}, {"x": 'qu"ote\\d'}),
        ({"config": "key: |\n  " + KEY.replace("\n", "\n  ")}, {"x": KEY}),
        ({".dockerconfigjson": json.dumps({"auth": encoded("me:hunter2")})}, {"x": "hunter2"}),
        ({"a": "hunter2"}, {"x": "--login=hunter2x"}),
        ({"a": "hunter2"}, {"x": [{"deep": ["hunter2"]}, "plain"]}),
        ({"token": "k3y-of-ours"}, {"users": {"k3y-of-ours": True}}),
        ({"htpasswd": "me:$2a$10$hashed"}, {"adminPassword": "abc"}),
        ({}, {"env": [{"name": "API_TOKEN", "value": "abc"}]}),
        ({}, {"x": "https://hooks.example.com/services/T01/xK9fQ2mZpL7vRtY4bNw"}),
        ({}, {"x": "amqp://me:abc@queue"}),
    ],
)
def test_a_secret_value_is_parted_from_the_rest(entries, values):
    assert secrets_of(entries, values).split(values) == ({}, values)


@pytest.mark.parametrize(
    ("entries", "values"),
    [
        ({}, {"tag": "sha256:0962d99a6fc369b57a56ccdc70a28288", "gate": "ValidatingAdmissionPolicyV1beta1Status"}),
        ({"on": "true", "n": "1"}, {"enabled": True, "replicas": 1, "text": "true"}),
        ({"port": "5432"}, {"port": 5432}),
        ({"a": "xxsmallxx"}, {"size": "small"}),
        ({"password": "postgres"}, {"image": "postgresql"}),
        ({"a": ""}, {"password": "", "none": None, "map": {}, "list": []}),
        ({}, {"existingSecret": "db-login", "tolerations": [{"key": "gpu"}], "bypass": "all", "maxTokens": 4096}),
    ],
)
def test_an_ordinary_value_stays_plain(entries, values):
    assert secrets_of(entries, values).split(values) == (values, {})


def test_the_two_parts_make_the_whole():
    values = {"auth": {"user": "me", "password": "hunter2", "none": None}, "dsn": "password=hunter2 host=db"}
    plain, private = secrets_of({}, values).split(values)
    assert plain == {"auth": {"user": "me", "none": None}}
    assert ValueFiles(plain, private, {}).merged() == values


def test_the_redactor_learns_a_value_that_is_only_a_part_of_a_secret():
    values = {"login": "hunter2", "password": "abc", "image": "app:1"}
    redactor = Redactor()
    redactor.learn(secrets_of({"dsn": "host=db login=hunter2"}, values).as_secret(values))
    assert redactor.text("hunter2, abc, app:1") == "[redacted], [redacted], app:1"


def test_the_password_of_another_release_is_secret_too():
    others = secrets_of({"password": "hunter2", "token": "postgres"}, {}).strong_passwords
    values = {"login": "app:hunter2", "engine": "postgres"}
    assert secrets_of({}, values).split(values, others) == ({"engine": "postgres"}, {"login": "app:hunter2"})


@pytest.mark.parametrize(
    ("content", "is_secret"),
    [
        (KEY, True),
        ("pw: hunter2", True),
        (f"pw: {encoded('hunter2')}", True),
        ("db:\n  password: postgres\n", True),
        ("password: unused", False),
        ("image: postgres", False),
        ("", False),
    ],
)
def test_a_file_that_holds_a_secret(content, is_secret):
    secrets = secrets_of({"tls": KEY, "password": "hunter2", "token": "postgres", "empty": ""}, {})
    assert secrets.are_in_file(content.encode()) is is_secret
