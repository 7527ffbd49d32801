"""Webhooks, against a server on loopback."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reckoner_ng.external.webhooks import post_all


@pytest.fixture
def server(monkeypatch):
    """The server answers /NNN with that status, and anything else with 200."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            received.append((self.command, self.path, self.headers["Authorization"], body))
            self.send_response(int(self.path[1:]) if self.path[1:].isdigit() else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}", received
        running.shutdown()


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_not_a_delivery(server, status):
    host, received = server
    (warning,) = post_all([(f"http://{host}/{status}", {})])
    assert f"127.0.0.1 was not delivered: it answered with a redirect (status {status})" in warning
    assert received == [("POST", f"/{status}", None, b"{}")]


@pytest.mark.parametrize(
    ("typed", "sent"), [("me:pw", "me:pw"), ("me:p%40%2F:w", "me:p@/:w"), ("me:p@w", "me:p@w"), ("token", "token:")]
)
def test_a_login_in_the_url_is_sent_as_a_header(server, typed, sent):
    host, received = server
    assert post_all([(f"http://{typed}@{host}/hook?a=1", {})]) == []
    assert received == [("POST", "/hook?a=1", f"Basic {base64.b64encode(sent.encode()).decode()}", b"{}")]


def test_a_path_is_escaped_once(server):
    host, received = server
    assert post_all([(f"http://{host}/café/a%2Fb", {})]) == []
    assert received[0][1] == "/caf%C3%A9/a%2Fb"


def test_a_warning_shows_no_credential(server):
    host, _ = server
    warnings = post_all([(f"http://me:hunter2@{host}/401", {}), ("http://[hunter2/", {})])
    assert warnings == [
        "The notification to 127.0.0.1 was not delivered: it answered with status 401.",
        "The notification to a webhook was not delivered: its URL or its answer is not valid.",
    ]
