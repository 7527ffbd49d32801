"""Asking a registry, as the large public ones answer, which archive a tag stands for."""

import gzip
import http.server
import threading

import pytest

from reckoner_ng.charts.cache import Cache
from reckoner_ng.charts.listings import Listings, index_url, manifest_url

DIGEST = "ab" * 32


@pytest.fixture
def registry():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/token?service=charts&scope=pull":
                self.answer(200, b'{"token": "anyone"}')
            elif self.headers["Authorization"] != "Bearer anyone":
                challenge = f'Bearer realm="http://{server.host}/token",service="charts",scope="pull"'
                self.answer(401, headers={"WWW-Authenticate": challenge})
            elif self.path != "/v2/charts/web/manifests/1.0.0_b1":
                self.answer(403)
            elif self.headers["If-None-Match"] == '"1"':
                self.answer(304)
            else:
                manifest = f'{{"layers": [{{"digest": "sha256:{DIGEST}"}}]}}'.encode()
                self.answer(200, gzip.compress(manifest), {"ETag": '"1"', "Content-Encoding": "gzip"})

        def answer(self, status, body=b"", headers=None):
            server.statuses.append(status)
            self.send_response_only(status)
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.host, server.statuses = f"127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_public_chart_is_looked_up_with_a_token_and_downloaded_once(registry, tmp_path):
    cache = Cache({"RECKONER_NG_CACHE": str(tmp_path)})

    def digests(name):
        return Listings(cache).digests_at(manifest_url(f"oci://{registry.host}/{name}", "1.0.0+b1", plain_http=True))

    assert digests("charts/web") == digests("charts/web") == {DIGEST}
    assert registry.statuses == [401, 200, 200, 401, 200, 304]
    assert digests("charts/private") == set()
    assert Listings(cache).digests_at(index_url("s3://bucket/charts")) == set()
    cache.close()


def test_a_signed_address_keeps_its_query():
    assert index_url("https://example.com/charts?sig=1") == "https://example.com/charts/index.yaml?sig=1"
