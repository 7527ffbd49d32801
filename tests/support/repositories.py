"""Real places to get charts from, all on loopback: a chart repository, an OCI registry and git repositories."""

import base64
import contextlib
import functools
import http.server
import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

Login = tuple[str, str]

_START_TIMEOUT = 60


def write_files(folder: Path, files: Mapping[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def write_chart(
    folder: Path, version: str = "1.0.0", *, says: str = "", files: Mapping[str, str] | None = None, **metadata: object
) -> Path:
    """A chart named after its folder. Its one ConfigMap holds `says`, or else the name and version."""
    chart = {"apiVersion": "v2", "name": folder.name, "version": version, **metadata}
    template = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-{{ .Chart.Name }}\n"
        f"data:\n  says: {says or '{{ .Chart.Name }} {{ .Chart.Version }}'}\n"
    )
    return write_files(folder, {"Chart.yaml": json.dumps(chart), "templates/says.yaml": template, **(files or {})})


def run(*argv: object, env: Mapping[str, str] | None = None, stdin: str = "") -> str:
    completed = subprocess.run(list(map(str, argv)), env=env, input=stdin, capture_output=True, text=True)
    assert completed.returncode == 0, completed.stderr
    return completed.stdout


def package(helm: Path, chart: Path, destination: Path, *flags: str) -> Path:
    return Path(run(helm, "package", chart, "--destination", destination, *flags).rpartition(": ")[2].strip())


@dataclass
class Site:
    """A folder that is served over HTTP."""

    folder: Path
    url: str
    requests: list[str] = field(default_factory=list)
    outages: int = 0  # how many of the next requests are answered with 503

    def publish(self, helm: Path, *charts: Path) -> None:
        run(helm, "package", *charts, "--destination", self.folder)
        run(helm, "repo", "index", self.folder)


@contextlib.contextmanager
def http_repository(folder: Path, login: Login | None = None) -> Iterator[Site]:
    """Serves charts after `publish`, and git repositories after `git update-server-info`."""
    folder.mkdir(parents=True, exist_ok=True)
    expected = login and f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self) -> None:
            site.requests.append(self.path)
            if site.outages:
                site.outages -= 1
                self.send_error(503)
                return
            if not expected or self.headers["Authorization"] == expected:
                super().do_GET()
                return
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="charts"')
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """Requests are kept in `site.requests` instead."""

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        site = Site(folder, f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()


@contextlib.contextmanager
def server_process(argv: list[str], log: Path, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Runs a server that picks its own port, and gives the host and port that it logs."""
    with log.open("w") as output, subprocess.Popen(argv, env=env, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + _START_TIMEOUT
            while not (address := re.search(r"(127\.0\.0\.1:[1-9]\d*)\D", log.read_text())):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
            yield address[1]
        finally:
            server.kill()


@dataclass
class Registry:
    """It has no TLS, so Helm needs --plain-http."""

    host: str
    login: Login | None

    @property
    def url(self) -> str:
        return f"oci://{self.host}/charts"

    def publish(self, helm: Path, *charts: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "config.json")
            auth = base64.b64encode(":".join(self.login or ("anyone", "anything")).encode()).decode()
            config.write_text(json.dumps({"auths": {self.host: {"auth": auth}}}))
            for chart in charts:
                archive = package(helm, chart, Path(folder))
                run(helm, "push", archive, self.url, "--plain-http", "--registry-config", config)


@contextlib.contextmanager
def oci_registry(folder: Path, login: Login | None = None) -> Iterator[Registry]:
    """Needs Debian's docker-registry, and for a login htpasswd from apache2-utils."""
    config: dict[str, object] = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "http": {"addr": "127.0.0.1:0"},
    }
    if login:
        write_files(folder, {"htpasswd": run("htpasswd", "-niBC4", login[0], stdin=login[1])})
        config["auth"] = {"htpasswd": {"realm": "charts", "path": str(folder / "htpasswd")}}
    write_files(folder, {"config.yml": json.dumps(config)})
    with server_process(["docker-registry", "serve", str(folder / "config.yml")], folder / "log") as host:
        yield Registry(host, login)


class GitRepository:
    def __init__(self, folder: Path, default_branch: str = "trunk") -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", f"--initial-branch={default_branch}")

    @property
    def url(self) -> str:
        return self.folder.as_uri()

    def git(self, *args: str) -> str:
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        return run("git", "-C", self.folder, *author, *args, env=env).strip()

    def commit(self) -> str:
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change the charts")
        return self.git("rev-parse", "HEAD")
