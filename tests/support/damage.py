"""Ways to damage a record. Each takes the text of its payload, and gives the text to store."""

import base64
import gzip

from reckoner_ng.helm import payload


def _encoded(raw):
    return base64.b64encode(raw).decode()


def edited(**parts):
    """A part that is None is taken out."""

    def edit(text):
        stored = payload.decode(text.encode()) | parts
        return payload.encode({name: part for name, part in stored.items() if part is not None}).decode()

    return edit


UNREADABLE = {
    "not base64": lambda _: "broken!",
    "not gzip": lambda _: _encoded(b"broken"),
    "cut short": lambda text: text[: len(text) // 8 * 4],
    "not JSON": lambda _: _encoded(gzip.compress(b"{broken")),
    "a JSON list": lambda _: _encoded(b"[]"),
    "empty JSON": lambda _: _encoded(b"{}"),
    "no release key": lambda _: None,
    "another release's JSON": edited(name="other"),
    "a manifest that does not parse": edited(manifest="---\nkind: [ConfigMap\n"),
    "a manifest that is plain text": edited(manifest="broken"),
    "an object without a kind": edited(manifest="---\nmetadata: {name: kind}\n"),
}
INCOMPLETE = {
    "no info": edited(info=None),
    "no chart": edited(chart=None),
    "a time that is none": edited(info={"status": "deployed", "last_deployed": "yesterday"}),
    "values that are a list": edited(config=[1]),
    "a hook that does not parse": edited(hooks=[{"name": "h", "manifest": "kind: [Job"}]),
    "another revision": edited(version=99),
    "another namespace": edited(namespace="elsewhere"),
}


def record_name(revision, release="db"):
    return f"sh.helm.release.v1.{release}.v{revision}"


def damage(world, revision, how, kind="Secret", release="db"):
    text = world.get(kind, record_name(revision, release))["data"]["release"]
    if kind == "Secret":
        text = base64.b64encode(how(base64.b64decode(text).decode()).encode()).decode()
    world.patch(kind, record_name(revision, release), {"data": {"release": text if kind == "Secret" else how(text)}})
