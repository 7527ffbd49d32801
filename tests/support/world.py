"""One test's corner of a sandbox: a folder with charts and a course, a namespace, and a real Helm."""

import contextlib
import io
import itertools
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from unittest import mock

import jsonschema

from reckoner_ng import helm_yaml
from reckoner_ng.cli import main
from reckoner_ng.kube import kubeconfig
from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.model.objects import ObjectRef, dig, kind_of
from tests.support.kubeconfigs import client_for
from tests.support.objects import behaviour, changed, pod
from tests.support.programs import helm_folder

DENIED = "a policy denies it"
_REPORT = jsonschema.Draft202012Validator(
    json.loads(resources.files("reckoner_ng.schemas").joinpath("report.schema.json").read_text())
)


def eventually(condition, seconds=120, pause=0.05):
    """The limit only ends a test that would otherwise hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return result


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    def __repr__(self):
        return f"exit {self.code}\n{self.stderr}\n{self.stdout[:300]}"

    @property
    def report(self):
        document = json.loads(self.stdout)
        _REPORT.validate(document)
        assert "Internal error" not in self.stdout
        return document

    def __getitem__(self, name):
        return next(each for each in self.report["releases"] if each["name"] == name)

    @property
    def outcomes(self):
        return {each["name"]: each["outcome"] for each in self.report["releases"]}

    def codes(self, name):
        return [each["code"] for each in self[name]["diagnoses"]]

    def repairs(self, name):
        return [each["action"] for each in self[name]["repairs"]]

    def said(self, name):
        """All the words of the release's diagnoses."""
        return json.dumps(self[name]["diagnoses"], ensure_ascii=False).replace('\\"', '"')


class World:
    program = (sys.executable, "-m", "reckoner_ng")
    timeout = "2m"  # The garbage collector can take a minute to learn of a new kind.

    def __init__(self, sandbox, helm_major, folder):
        self.sandbox, self.helm_major, self.folder = sandbox, helm_major, Path(folder)
        self.namespace = f"t-{secrets.token_hex(4)}"
        self.group = f"{self.namespace}.example.com"  # for CRDs, which all tests share
        self.env = sandbox.environment(os.environ)
        self.env["PATH"] = os.pathsep.join([str(helm_folder(helm_major)), self.env["PATH"]])
        self.env["GOGC"] = "400"  # Helm then takes less CPU time, which is what bounds the suite.
        # In a shared cache, another worker's Helm could replace a list of APIs with one that lacks this test's CRD.
        self.env["KUBECACHEDIR"] += os.environ.get("PYTEST_XDIST_WORKER", "")
        self.env["RECKONER_NG_CACHE"] = str(self.folder / "cache")
        self.env |= {f"HELM_{each}_HOME": str(self.folder / "helm") for each in ("CACHE", "CONFIG", "DATA")}
        client = client_for(self.env)
        client._session.silence = 60  # Otherwise a slow write would be sent again, and collide with itself.
        self.cluster = Cluster(kubeconfig.read(self.env).current, client)
        self._children = []

    def close(self):
        for child in self._children:
            child.kill()
            child.communicate()
        self.cluster.rediscover()
        self.delete("CustomResourceDefinition", f"widgets.{self.group}")  # each one slows every Helm that follows
        self.cluster.client.close()

    # Files

    def chart(self, name, *objects, version="1.0.0", files=None):
        """An object may be a dict, or the text of a template."""
        folder = self.folder / "charts" / name
        shutil.rmtree(folder, ignore_errors=True)
        texts = {
            f"templates/{index}.yaml": each if isinstance(each, str) else helm_yaml.dump(each)
            for index, each in enumerate(objects)
        }
        texts["Chart.yaml"] = f"apiVersion: v2\nname: {name}\nversion: {version}\n"
        for path, text in (texts | (files or {})).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        return folder

    def course(self, *releases, **top):
        """A release may be just its name."""
        entries = [{"name": each} if isinstance(each, str) else each for each in releases]
        course = {"schema": "v2", "namespace": self.namespace, "repository": "./charts", "timeout": self.timeout, **top}
        (self.folder / "course.yml").write_text(helm_yaml.dump({**course, "releases": entries}))

    def use_kubeconfig(self, contexts):
        """From each context's name to its cluster and user. The first is the current one."""
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": next(iter(contexts)),
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
            "clusters": [{"name": name, "cluster": cluster} for name, (cluster, _) in contexts.items()],
            "users": [{"name": name, "user": user} for name, (_, user) in contexts.items()],
        }
        path = self.folder / "kubeconfig"
        path.write_text(json.dumps(config))
        path.chmod(0o600)
        self.env["KUBECONFIG"] = str(path)

    @property
    def access(self):
        """The sandbox's cluster and its administrator."""
        config = helm_yaml.load(self.sandbox.kubeconfig.read_text())
        return config["clusters"][0]["cluster"], config["users"][0]["user"]

    # Programs

    def run(self, *args, code=0):
        """In this process, which saves the start of Python. `code` is the exit code expected; None for any."""
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            mock.patch.dict(os.environ, self.env, clear=True),
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            result = Result(main.run(args), out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        assert code in (None, result.code), result
        return result

    def plot(self, *args, code=0):
        return self.run("plot", "--json", *_selecting(args), code=code)

    def update(self, *args, code=0):
        return self.run("update", "--json", *_selecting(args), code=code)

    def plan(self, *args, code=0):
        return self.run("plan", "--json", *args, code=code)

    def update_as_planned(self, *args, code=0):
        """Runs `plan`, then `update`, and checks that the one foretold the other."""
        plan, run = self.plan(*args, code=code), self.update(*args, code=code)
        assert _gist(plan) == _gist(run), (plan, run)
        return run

    def spawn(self, *argv):
        pipe = subprocess.PIPE
        # In a session of its own, a child that a test has stopped is spared the hang-ups of job control.
        options = {"stdout": pipe, "stderr": pipe, "text": True, "start_new_session": True}
        self._children.append(subprocess.Popen(argv, env=self.env, cwd=self.folder, **options))
        return self._children[-1]

    def start(self, *args):
        return self.spawn(*self.program, *args)

    @staticmethod
    def finish(child):
        stdout, stderr = child.communicate(timeout=240)
        return Result(child.returncode, stdout, stderr)

    def helm(self, *args, code=0):
        result = self.finish(self.spawn("helm", *args, "--namespace", self.namespace))
        assert code in (None, result.code), result
        return result

    def helm_upgrade(self, name, *args, code=0):
        return self.helm("upgrade", "--install", "--create-namespace", name, f"charts/{name}", *args, code=code)

    def helm_processes(self):
        listing = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True).stdout
        return [line for line in listing.splitlines() if f"--namespace={self.namespace}" in line]

    def kill(self, run, number=signal.SIGKILL):
        """The run's Helm dies a moment after it, and until then would still act on what the test does next."""
        run.send_signal(number)
        self.finish(run)
        eventually(lambda: not self.helm_processes())

    def kubectl(self, *args):
        result = self.finish(self.spawn("kubectl", *args, "--namespace", self.namespace))
        assert result.code == 0, result
        return result

    def kill_helm_midway(self, name):
        """Leaves a pending record, and the chart's Deployment applied. That must be new or changed, and never ready."""

        def generation():
            found = self.get("Deployment", name)
            return found["metadata"]["generation"] if found else 0

        before = generation()
        where = ("--create-namespace", "--namespace", self.namespace)
        helm = self.spawn("helm", "upgrade", "--install", "--wait", name, f"charts/{name}", *where)
        # Helm writes its record before the objects, so the record does not show that it has got this far.
        eventually(lambda: generation() > before)
        helm.send_signal(signal.SIGKILL)
        helm.wait()
        assert self.history(name)[-1].startswith("pending-")

    # The cluster

    def ref(self, kind, name):
        found = self.cluster.catalog.named(kind)
        kind = kind_of(f"{self.group}/v1", kind) if kind == "Widget" else found[0].kind
        if self.cluster.catalog.find(kind) is None:
            self.cluster.rediscover()
        return ObjectRef(kind, self.namespace, name)

    def get(self, kind, name):
        return self.cluster.get(self.ref(kind, name))

    def find(self, kind, labels=""):
        return self.cluster.find(self.ref(kind, "").kind, self.namespace, labels=labels)

    def uid(self, kind, name):
        return self.get(kind, name)["metadata"]["uid"]

    def create(self, body):
        if not self.get("Namespace", self.namespace):
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}
            self.cluster.create(self.ref("Namespace", self.namespace), namespace)
        return self.cluster.create(self.ref(body["kind"], body["metadata"]["name"]), body)

    def install_crd(self, body):
        self.create(body)
        eventually(lambda: body["metadata"]["name"] in self.cluster.rediscover().crd_names)

    @contextlib.contextmanager
    def denying(self, rule, expression, trial):
        """Admission refuses what the expression is false of, from when it has refused the kubectl command `trial`."""
        validation = {"expression": f"request.namespace != '{self.namespace}' || {expression}", "message": DENIED}
        policy = {"matchConstraints": {"resourceRules": [rule | {"apiVersions": ["*"]}]}, "validations": [validation]}
        binding = {"policyName": self.namespace, "validationActions": ["Deny"]}
        specs = {"ValidatingAdmissionPolicy": policy, "ValidatingAdmissionPolicyBinding": binding}
        common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": self.namespace}}
        trial = ("kubectl", *trial, "--dry-run=server", "--namespace", self.namespace)
        try:
            for kind, spec in specs.items():
                self.create(common | {"kind": kind, "spec": spec})
            eventually(lambda: DENIED in self.finish(self.spawn(*trial)).stderr)
            yield
        finally:
            for kind in specs:
                self.delete(kind, self.namespace)

    def await_rollout(self, name, kind="Deployment"):
        """Bare Helm and kubectl return before the status is final. Even `helm --wait` may, as it reads ReplicaSets."""

        def is_over():
            body = self.get(kind, name)
            counts = {dig(body, "status", each, default=0) for each in ("replicas", "updatedReplicas", "readyReplicas")}
            is_observed = dig(body, "status", "observedGeneration") == body["metadata"]["generation"]
            return is_observed and counts == {body["spec"]["replicas"]}

        eventually(is_over)

    def let_pod_go_on(self, name):
        """Ends the `ready_after` of a pod."""
        self.patch("Pod", name, {"metadata": {"annotations": behaviour(ready_after=0)}})

    def pod_events(self, since):
        """Every change to a pod after that resourceVersion. A pod of our own marks the end of them."""
        self.create(changed(pod("marker"), {"spec": {"schedulingGates": [{"name": "never"}]}}))
        self.delete("Pod", "marker")
        path = f"/api/v1/namespaces/{self.namespace}/pods"
        with contextlib.closing(self.cluster.client.watch(path, {"resourceVersion": since}, 120)) as events:
            return list(itertools.takewhile(lambda event: event["object"]["metadata"]["name"] != "marker", events))

    def patch(self, kind, name, patch):
        self.cluster.patch(self.ref(kind, name), patch, manager="someone")

    def set_status(self, kind, name, status):
        path = self.cluster.path(*self.ref(kind, name)) + "/status"
        self.cluster.client.request("PATCH", path, body={"status": status}, content_type="application/merge-patch+json")

    def delete(self, kind, name):
        self.cluster.delete(self.ref(kind, name))

    def history(self, name, kind="Secret"):
        records = [each["metadata"]["labels"] for each in self.find(kind, f"owner=helm,name={name}")]
        return [labels["status"] for labels in sorted(records, key=lambda labels: int(labels["version"]))]

    def state(self):
        """Equal before and after a command that changes nothing. The node changes a claim until it is bound."""
        eventually(lambda: all(each["status"]["phase"] == "Bound" for each in self.find("PersistentVolumeClaim")))
        kinds = ("Secret", "ConfigMap", "Service", "PersistentVolumeClaim", "Deployment", "StatefulSet", "Job")
        return {
            (kind, each["metadata"]["name"]): (
                each["metadata"]["uid"],
                each.get("spec"),
                each.get("data"),
                each["metadata"].get("labels"),
            )
            for kind in kinds
            for each in self.find(kind)
            if each["metadata"]["name"] != "kube-root-ca.crt"
        }

    @contextlib.contextmanager
    def requests(self):
        """The API server's own record of the requests about this namespace that are made in the block."""
        offset, seen = self.sandbox.audit_log.stat().st_size, []
        first = self._log_up_to_now(offset)
        yield seen
        events = (json.loads(line) for line in self._log_up_to_now(offset)[len(first) + 1 :] if self.namespace in line)
        seen += [each for each in events if each["verb"] != "watch"]  # an earlier run's is logged when it ends

    def _log_up_to_now(self, offset):
        """A request is logged only after its answer, so we make one more and wait for that."""
        marker = f"marker-{secrets.token_hex(4)}"
        self.get("ConfigMap", marker)

        def text_with_marker():
            with self.sandbox.audit_log.open("rb") as log:
                log.seek(offset)
                text = log.read().decode(errors="replace")
            return marker in text and text

        return eventually(text_with_marker).partition(marker)[0].split("\n")[:-1]


def _selecting(args):
    return args if {"-o", "-l"} & set(args) else ("-a", *args)


def _gist(result):
    return [
        (
            each["name"],
            each["action"],
            sorted((fault["code"], fault["object"], fault["resolved"]) for fault in each["diagnoses"]),
            sorted((repair["action"], repair["object"]) for repair in each["repairs"]),
        )
        for each in result.report["releases"]
    ]
