"""The client against a server on loopback. The limits that it waits for are cut to fractions of a second."""

import contextlib
import json
import signal
import threading
import time

import pytest

from reckoner_ng.kube import client as client_module
from reckoner_ng.kube import deadline, session
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.kube.errors import BusyError, LoginError, SilenceError
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import CancelledError, ReckonerError
from reckoner_ng.model.objects import POD, ObjectRef
from tests.support.kubeconfigs import client_for, config_with, encoded, plugin, printing
from tests.support.links import Link
from tests.support.recording_server import SERVER, VERSION, RecordingServer

COUNTING = "echo >> runs; RUNS=$(($(wc -l < runs))); "


@pytest.fixture
def server(tmp_path):
    with contextlib.closing(RecordingServer(tmp_path)) as server:
        yield server


@pytest.fixture
def link(server):
    with contextlib.closing(Link(server.server_port)) as link:
        yield link


@pytest.fixture
def connect(link, tmp_path):
    def connect(user=None, cancellation=None):
        cluster = {
            "server": f"https://127.0.0.1:{link.port}",
            "certificate-authority-data": encoded(SERVER.certificate),
        }
        (tmp_path / "config").write_text(json.dumps(config_with(cluster, user)))
        client = client_for({"KUBECONFIG": str(tmp_path / "config")}, tmp_path, cancellation)
        client.json("GET", "/version")
        return client

    return connect


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine a slow request would be sent again, and the tests count requests."""
    monkeypatch.setattr(session, "SHORTEST_SILENCE", 60)


@pytest.fixture
def hasty(patient, monkeypatch):
    monkeypatch.setattr(session, "SHORTEST_SILENCE", 0.2)
    monkeypatch.setattr(client_module, "_WINDING_UP", 0.3)
    monkeypatch.setattr(client_module, "_LAST_CHANCE", 0.1)


def in_turn(*answers):
    remaining = iter(answers)
    return lambda request: next(remaining, None)


def tokens(server):
    return [each["authorization"].removeprefix("Bearer ") for each in server.seen]


@pytest.mark.parametrize(("expiry", "seen"), [("2001-01-01T00:00:00Z", "23"), ("2101-01-01T00:00:00+01:00", "11")])
def test_a_plugin_is_run_again_at_expiry(connect, server, expiry, seen):
    connect(plugin(COUNTING + printing(token="$RUNS", expirationTimestamp=expiry))).json("GET", "/version")
    assert tokens(server) == list(seen)


def test_a_refused_token_is_renewed_once(connect, server):
    client = connect(plugin(COUNTING + printing(token="$RUNS")))
    server.answer = lambda request: (401, {}, {})
    with pytest.raises(LoginError):
        client.json("GET", "/version")
    assert tokens(server) == ["1", "1", "2"]


def test_a_renewal_does_not_follow_the_context_to_another_server(connect, server, tmp_path):
    client = connect()
    (tmp_path / "config").write_text(json.dumps(config_with({"server": server.url}, {})))
    server.answer = in_turn((401, {}, {}))
    with pytest.raises(ReckonerError, match="kubeconfig was changed during the run"):
        client.json("GET", "/version")


def test_credentials_do_not_follow_a_redirect(connect, server):
    client = connect({"token": "t"})
    server.answer = in_turn((307, {"Location": f"{server.url}/elsewhere"}, {}))
    with pytest.raises(ReckonerError, match="answers with a redirect"):
        client.json("GET", "/version")
    assert {each["path"] for each in server.seen} == {"/version"}


def test_retry_after_is_obeyed_even_without_patience(connect, server, monkeypatch):
    cancellation, pauses = Cancellation(), []
    monkeypatch.setattr(cancellation, "sleep", pauses.append)
    client = connect(cancellation=cancellation)
    server.answer = in_turn((429, {"Retry-After": 7}, {}), (500, {"Retry-After": 2}, {}))
    assert (client.json("GET", "/version", patience=0), pauses) == (VERSION, [7, 2])
    server.answer = in_turn((429, {"Retry-After": 3600}, {}))
    with pytest.raises(BusyError):
        client.json("GET", "/version")


def test_a_write_is_checked_before_each_attempt(connect, server):
    pods = {"name": "pods", "kind": "Pod", "namespaced": True}
    discovery = {"/api": (200, {}, {"versions": ["v1"]}), "/api/v1": (200, {}, {"resources": [pods]})}
    server.answer = lambda request: discovery.get(request["path"])
    cluster, checks = Cluster("main", connect()), []

    def check():
        checks.append(len(server.seen))
        if len(checks) == 3:
            raise ReckonerError("lost")

    server.seen.clear()
    server.answer = in_turn((503, {}, {}), (401, {}, {}))
    with pytest.raises(ReckonerError, match="lost"):
        cluster.guarded_by(check).create(ObjectRef(POD, "shop", "web"), {"apiVersion": "v1"})
    assert (checks, len(server.seen)) == ([0, 1, 2], 2)


def test_requests_side_by_side_keep_the_deadline(connect):
    with contextlib.closing(Cluster("main", connect())) as cluster, deadline.limited_by(lambda: 7):
        assert cluster.each(lambda _: deadline.seconds_left(), range(9)) == [7] * 9


@pytest.mark.usefixtures("hasty")
def test_silence_on_one_connection_replaces_them_all_and_ends_the_watches(connect, server, link):
    client = connect()
    server.answer = lambda request: (200, {"Content-Length": 1000}, {}) if request["path"] == "/watch" else None
    watch = client.request("GET", "/watch", stream=True)
    client.json("GET", "/version")
    link.freeze_open()
    assert client.json("POST", "/write", body={}, patience=0) == VERSION
    with pytest.raises(Exception, match="IncompleteRead"):
        watch.read()


@pytest.mark.usefixtures("hasty")
def test_a_slow_server_is_not_taken_for_a_dead_one(connect, server):
    client = connect()
    server.answer = lambda request: time.sleep(0.3)
    assert client.json("GET", "/version") == VERSION


@pytest.mark.usefixtures("hasty")
def test_a_deadline_ends_the_wait_and_a_server_that_is_back_is_used(connect, link):
    client = connect()
    link.freeze_all()
    with deadline.limited_by(lambda: 0):
        with pytest.raises(SilenceError, match="it does not answer"):
            client.json("GET", "/version", timeout=3600)
        assert client.has_given_up
    link.thaw()
    client.json("GET", "/version")
    with deadline.limited_by(lambda: 0):
        assert not client.has_given_up


def test_a_second_signal_ends_a_request_that_is_under_way(connect, server):
    cancellation, ended = Cancellation(), threading.Event()
    client = connect(cancellation=cancellation)

    def hang(request):
        cancellation.request(signal.SIGTERM)
        cancellation.request(signal.SIGTERM)
        ended.wait()

    server.answer = hang
    with pytest.raises(CancelledError):
        client.json("GET", "/version")
    ended.set()
    assert len(server.seen) == 2
