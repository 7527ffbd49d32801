"""A proxy in front of the sandbox's API server, through which a test can make chosen requests fail."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

from reckoner_ng.kube import credentials, kubeconfig

_PASSED_ON = ("Accept", "Content-Type", "User-Agent")


def status(code, message, reason="InternalError"):
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    }


@contextlib.contextmanager
def interfering(world, answer):
    """`answer(method, path, user_agent)` returns a status and a document to send instead, or None."""
    config = kubeconfig.read(world.env)
    real = credentials.load(config, config.current)
    pool = urllib3.PoolManager(ssl_context=real.tls, maxsize=20)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if instead := answer(self.command, self.path, self.headers.get("User-Agent", "")):
                self.reply(instead[0], "application/json", [json.dumps(instead[1]).encode() + b"\n"])
                return
            headers = {name: self.headers[name] for name in _PASSED_ON if name in self.headers} | dict(real.headers)
            response = pool.urlopen(
                self.command, real.server + self.path, body=body, headers=headers, preload_content=False
            )
            with contextlib.suppress(OSError, urllib3.exceptions.HTTPError):
                self.reply(response.status, response.headers.get("Content-Type", ""), response.stream(1 << 16))

        def reply(self, code, content_type, chunks):
            self.send_response(code)
            self.send_header("Content-Type", content_type)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

        def log_message(self, *_):
            pass

    for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        setattr(Handler, f"do_{method}", Handler.handle_any)
    Handler.disable_nagle_algorithm = True
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # a client that is killed hangs up
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    original = world.env["KUBECONFIG"]
    world.use_kubeconfig({"proxied": ({"server": f"http://127.0.0.1:{server.server_port}"}, {})})
    try:
        yield
    finally:
        world.env["KUBECONFIG"] = original
        server.shutdown()
        server.server_close()
