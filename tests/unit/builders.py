"""Releases, records and observations for the tests of pure decisions."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from reckoner_ng.model.catalog import Catalog, Resource
from reckoner_ng.model.course import LocalSource, Release, ReleaseId, Remediation
from reckoner_ng.model.errors import Location
from reckoner_ng.model.objects import Document, ObjectRef, kind_of, ownership
from reckoner_ng.model.records import Content, History, Hook, Record, RecordHead, Rendering
from reckoner_ng.remediation.observation import Method, Observation
from tests.support.objects import changed

NOW = 1_800_000_000
_SERVED = {
    "v1": ["ConfigMap", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "Pod", "Secret", "Service"],
    "apps/v1": ["DaemonSet", "Deployment", "StatefulSet"],
    "batch/v1": ["CronJob", "Job"],
    "networking.k8s.io/v1": ["Ingress"],
    "apiextensions.k8s.io/v1": ["CustomResourceDefinition"],
    "example.com/v1": ["Widget"],
}
_CLUSTER_WIDE = ("Namespace", "PersistentVolume", "CustomResourceDefinition")
CATALOG = Catalog(
    [
        Resource(version, kind_of(version, kind), f"{kind.lower()}s", kind not in _CLUSTER_WIDE, True)
        for version, kinds in _SERVED.items()
        for kind in kinds
    ],
    unavailable=["metrics.example.com/v1"],
)


def ago(seconds):
    return datetime.fromtimestamp(NOW - seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def table(names, rows):
    """Parametrize a test with situations that are named in plain words."""
    return pytest.mark.parametrize(names, list(rows.values()), ids=list(rows))


def named(name, namespace="shop", context=""):
    return ReleaseId(context, namespace, name)


def release(name="db", after=(), namespace="shop", context="", **settings):
    return Release(
        named(name, namespace, context),
        LocalSource(Path("/charts/app")),
        Location("course.yaml", 3, 5),
        depends_on=tuple(map(named, after)),
        **settings,
    )


def ref(body):
    namespace = "" if body["kind"] in _CLUSTER_WIDE else "shop"
    return ObjectRef(kind_of(body["apiVersion"], body["kind"]), namespace, body["metadata"]["name"])


def document(body):
    return Document(ref(body), body["apiVersion"], json.dumps(body), body.copy)


def hook(body, event, *policies):
    return Hook(document(body), frozenset([event]), frozenset(policies))


def content(*bodies, revision=3, hooks=(), **more):
    return Content(revision, tuple(map(document, bodies)), tuple(hooks), **more)


def record(status, *bodies, revision=3, age=7200, labels=None, hooks=(), description=""):
    head = RecordHead(revision, status, labels or {})
    return Record(head, content(*bodies, revision=revision, hooks=hooks), description, NOW - age)


def history(*records, writable=True):
    last = records[-1] if records else None
    base = next((each for each in reversed(records) if each.head.status == "deployed"), last)
    return History(tuple(each.head for each in records), last, base, writable=writable)


def owned(body, by="db"):
    return changed(body, {"metadata": ownership(named(by))})


def observed(*records, flag="force", wanted=(), hooks=(), live=(), trials=(), sql=False, settings=None, **more):
    defaults = {
        "method": Method.UPGRADE if records else Method.INSTALL,
        "rendering": Rendering(content(*wanted, hooks=hooks)),
    }
    return Observation(
        release(remediation=Remediation(flag), **settings or {}),
        NOW,
        CATALOG,
        history(*records, writable=not sql),
        live={ref(body): body for body in live},
        trials={ref(body): trial for body, trial in trials},
        **defaults | more,
    )
