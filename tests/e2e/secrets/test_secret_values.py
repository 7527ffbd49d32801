"""Values from encrypted files and from the cluster reach the chart, and are shown nowhere."""

import base64
import json
import re

from tests.support.objects import config_map, deployment, secret
from tests.support.rights import become
from tests.support.sops import Sops
from tests.support.world import eventually

ECHO = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data:
{{- range $key, $value := .Values }}
  {{ $key }}: {{ toJson $value | quote }}
{{- end }}
"""
AWKWARD = ' {a,b}\\, "c"=d # ${HOME}\r\nsecond-line\n'


def seen_by(world, name):
    return {key: json.loads(text) for key, text in world.get("ConfigMap", name)["data"].items()}


def entry(name, key, kind="Secret", **more):
    return {"kind": kind, "name": name, "key": key, **more}


def layer(name, keys):
    return dict.fromkeys(keys, f"from-{name}")


def test_each_layer_wins_over_the_one_before_and_texts_arrive_as_stored(world):
    sops = Sops(world.folder)
    world.env = sops.environment(world.env)
    (world.folder / "plain.yaml").write_text(json.dumps(layer("files", "abcdef")))
    sops.encrypt("s.json", json.dumps(layer("sops", "cdef")))
    world.create(config_map("shared", doc=json.dumps(layer("document", "def")), text="from-target", zero="007"))
    world.create(secret("app", awkward=AWKWARD, switch="true", empty=""))
    targets = {"awkward": r"g.a\.b[0]", "switch": "g.switch", "empty": "g.empty"}
    sources = [
        *(entry("shared", "text", "ConfigMap", target=key) for key in "ef"),
        entry("shared", "doc", "ConfigMap"),
        entry("shared", "zero", "ConfigMap", target="g.zero"),
        *(entry("app", key, target=target) for key, target in targets.items()),
        entry("absent", "key", optional=True),
    ]
    world.chart("web", ECHO)
    web = {"name": "web", "files": "plain.yaml", "values": layer("values", "bcdef"), "set-values": {"f": 1}}
    web |= {"secret_files": "s.json", "values_from": sources}
    prod = {"releases": {"web": {"values": layer("prod", "acdef")}}}
    world.course(web, values_precedence="values", environments={"prod": prod})
    world.update()
    assert seen_by(world, "web") == {
        "a": "from-files",
        "b": "from-values",
        "c": "from-sops",
        "d": "from-document",
        "e": "from-target",
        "f": 1,
        "g": {"a.b": [AWKWARD], "switch": "true", "empty": "", "zero": "007"},
    }
    assert world.update().outcomes == {"web": "unchanged"}
    world.update("-e", "prod")
    assert (layer("prod", "acdef") | layer("values", "b")).items() <= seen_by(world, "web").items()
    world.course(web | {"helm_args": "-f plain.yaml"}, values_precedence="values", environments={"prod": prod})
    world.update("-e", "prod")
    assert (layer("prod", "acdef") | layer("files", "b")).items() <= seen_by(world, "web").items()


def test_an_encrypted_file_is_needed_only_where_it_is_used_and_is_never_shown(one_world):
    world, sops = one_world, Sops(one_world.folder)
    without_sops, world.env = world.env, sops.environment(world.env)
    sops.encrypt("s.yaml", "password: first-hunter2\npin: 48151623\nhost_unencrypted: one.example\n")
    world.chart("web", ECHO)
    world.course({"name": "plain", "chart": "web"}, {"name": "web", "secret_files": ["s.yaml"]})

    world.env["SOPS_AGE_KEY_FILE"] = str(world.folder / "absent")
    assert "sops has no key" in world.update(code=1).report["errors"][0]
    assert world.get("Namespace", world.namespace) is None
    key = {"name": "SOPS_AGE_KEY", "backend": "ShellExecutor", "script": "grep ^AGE age.key"}
    world.course({"name": "plain", "chart": "web"}, {"name": "web", "secret_files": ["s.yaml"]}, secrets=[key])
    first = world.update("-o", "web")
    assert seen_by(world, "web")["password"] == "first-hunter2"

    sops.encrypt("s.yaml", "password: other-hunter2\npin: 42424242\nhost_unencrypted: two.example\n")
    diff = world.run("diff", "-o", "web", "--log-level", "debug")
    assert ("one.example" in diff.stdout, "two.example" in diff.stdout) == (True, True)
    records = json.dumps([each["metadata"] for each in world.find("Secret")])
    shown = first.stdout + first.stderr + diff.stdout + diff.stderr + records
    assert [each for each in ("hunter2", "48151623", "42424242") if each in shown] == []
    assert "must not reach a disk" in world.run("template", "--output-dir", "out", code=1).stderr
    world.run("template", "--output-dir", "out", "-o", "plain")
    assert [path for path in world.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []
    assert "other-hunter2" in world.run("template", "-o", "web").stdout

    world.env = without_sops
    world.run("lint")
    world.run("template", "-o", "plain")
    world.run("destroy", "-o", "web", "--yes")


def test_a_dependency_makes_and_changes_the_value_in_the_same_run(one_world):
    world = one_world
    world.chart("db", secret("db-app", password="first-hunter2"))
    world.chart("web", ECHO)
    web = {"name": "web", "depends_on": "db", "values_from": entry("db-app", "password", target="password")}
    world.course("db", web, concurrency=2)
    assert "known-at-deploy-time" in world.run("template", "-o", "web").stdout
    assert "--output-dir cannot write" in world.run("template", "--output-dir", "out", code=1).stderr
    assert "known at deploy time" in world.run("plan").stdout
    world.update()
    assert seen_by(world, "web") == {"password": "first-hunter2"}

    world.chart("db", secret("db-app", password="other-hunter2"))
    diff = world.run("diff").stdout
    assert ("ConfigMap web" in diff, "known at deploy time" in diff, "hunter2" in diff) == (True, True, False)
    assert world.update_as_planned().outcomes == {"db": "ready", "web": "ready"}
    assert seen_by(world, "web") == {"password": "other-hunter2"}

    world.patch("Secret", "db-app", {"data": {"password": base64.b64encode(b"third-hunter2").decode()}})
    assert "hunter2" not in world.run("diff").stdout
    assert world.update().outcomes == {"db": "unchanged", "web": "ready"}
    assert seen_by(world, "web") == {"password": "third-hunter2"}


def test_a_plan_waits_for_what_a_dependency_may_make_and_foresees_what_nothing_can(one_world):
    world = one_world
    world.chart("db", config_map("db"))
    world.chart("web", ECHO + '{{ $_ := required "no port" .Values.port }}')
    make = "kubectl create configmap made -n $RECKONER_RELEASE_NAMESPACE --from-literal='values=port: 1'"
    web = {"name": "web", "depends_on": "db", "values_from": entry("made", "values", "ConfigMap")}
    world.course({"name": "db", "hooks": {"post_ready": make}}, web)
    assert "known at deploy time" in world.plan()["web"]["warnings"][0]
    world.run("diff")
    assert world.update().outcomes == {"db": "ready", "web": "ready"}

    world.delete("ConfigMap", "made")
    assert f"there is no ConfigMap {world.namespace}/made" in world.plan(code=1).said("web")
    world.course({"name": "other", "chart": "db"}, {"name": "db", "hooks": {"post_ready": make}}, web)
    assert world.update(code=1).outcomes == {"other": "skipped", "db": "skipped", "web": "failed"}
    status = world.run("status", "--json", "-o", "web")["web"]
    assert (status["health"], "there is no ConfigMap" in status["warnings"][0]) == ("ready", True)
    assert world.history("web") == ["deployed"]


def test_a_missing_right_is_an_error_before_any_write_even_for_an_optional_entry(one_world):
    world = one_world
    world.chart("web", ECHO)
    foreign = entry("app", "key", namespace=f"{world.namespace}-other", optional=True)
    world.course({"name": "plain", "chart": "web"}, {"name": "web", "values_from": foreign}, concurrency=2)
    become(world, [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
    refused = world.update(code=1)
    assert (refused.codes("web"), "Missing rights" in refused.said("web")) == (["rejected"], True)
    assert world.history("plain") == []


def test_a_saved_plan_holds_the_values_that_it_knew_and_takes_the_others_at_deploy_time(one_world):
    world, sops = one_world, Sops(one_world.folder)
    world.env = sops.environment(world.env)
    sops.encrypt("s.yaml", "token: first-hunter2\n")
    world.create(config_map("shared", size="small"))
    world.chart("db", secret("db-app", password="{{ randAlphaNum 12 }}"))
    world.chart("web", ECHO)
    sources = [entry("db-app", "password", target="password"), entry("shared", "size", "ConfigMap", target="size")]
    world.course("db", {"name": "web", "depends_on": "db", "secret_files": "s.yaml", "values_from": sources})
    world.plan("--out", "plan.json")
    assert "hunter2" not in (world.folder / "plan.json").read_text()

    reviewed = (world.folder / "s.yaml").read_text()
    sops.encrypt("s.yaml", "token: other-hunter2\n")
    assert "secret_files" in world.run("update", "--plan", "plan.json", code=1).stderr
    (world.folder / "s.yaml").write_text(reviewed)
    world.patch("ConfigMap", "shared", {"data": {"size": "large"}})
    assert 'key "size" of ConfigMap' in world.run("update", "--plan", "plan.json", code=1).stderr
    assert world.history("db") == []

    world.patch("ConfigMap", "shared", {"data": {"size": "small"}})
    world.run("update", "--plan", "plan.json")
    password = base64.b64decode(world.get("Secret", "db-app")["data"]["password"]).decode()
    assert seen_by(world, "web") == {"token": "first-hunter2", "password": password, "size": "small"}


COMPUTES = """
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME}
data:
  dsn: "db://app:{{ urlquery .Values.login }}@{{ .Values.host }}/shop"
  auth: {{ printf "app:%s" .Values.login | b64enc }}
  digest: {{ sha256sum .Values.login }}
  salted: {{ htpasswd "app" .Values.login | quote }}
  loud: {{ upper .Values.login | quote }}
  initials: {{ trunc 2 .Values.login | quote }}
  note: {{ quote .Values.note }}
"""


def changed_lines(diff):
    return {line[0] + line[1:].strip() for line in diff.stdout.splitlines() if line[:2] in ("+ ", "- ")}


def test_a_diff_masks_what_a_chart_computes_from_a_secret_of_today_or_of_the_past(world):
    sops = Sops(world.folder)
    world.env = sops.environment(world.env)
    sops.encrypt("s.yaml", "login: my first&best\nnote: once private\n")
    world.chart("web", COMPUTES.replace("NAME", "old"))
    world.course({"name": "web", "secret_files": "s.yaml", "values": {"host": "one"}})
    world.update()

    # The old object is no longer in the chart, the file is gone, and one of its values is plain now.
    world.chart("web", COMPUTES.replace("NAME", "new").replace("urlquery", "b32enc"))
    login = {"name": "LOGIN", "backend": "ShellExecutor", "script": "echo 'the second one'"}
    world.course({"name": "web", "values": {"host": "two", "login": "${LOGIN}", "note": "public"}}, secrets=[login])
    lines = changed_lines(world.run("diff"))
    masked = [f"{key}: [redacted]" for key in ("auth", "digest", "loud", "initials")]
    assert {sign + each for sign in "+-" for each in masked} <= lines
    assert {"-dsn: db://app:[redacted]@one/shop", "+dsn: db://app:[redacted]@two/shop"} <= lines
    assert {"-note: [redacted]", "+note: public"} <= lines
    assert [each for each in lines if "salted" in each and len(each) > len("+salted: app:$2a$10$...[redacted]")] == []

    world.update()
    world.course({"name": "web", "values": {"host": "two", "login": "plain", "note": "open"}})
    lines = changed_lines(world.run("diff"))
    assert {"-loud: [redacted]", "+loud: PLAIN", "-note: public", "+note: open"} <= lines


def test_errors_show_nothing_that_comes_from_a_secret(one_world):
    world = one_world
    login = {"name": "LOGIN", "backend": "ShellExecutor", "script": "echo 'my s3cr3t'"}
    world.chart("list", "apiVersion: v1\nkind: Secret\nmetadata: {name: list}\nstringData: [chart-t0ken]")
    world.chart(
        "label", config_map("label") | {"metadata": {"name": "label", "labels": {"a": "{{ upper .Values.a }}"}}}
    )
    world.chart("fails", '{{ fail (printf "bad login %s here" (upper .Values.a | replace " " "_")) }}')
    world.course("list", *({"name": name, "values": {"a": "${LOGIN}"}} for name in ("label", "fails")), secrets=[login])
    for result in (world.update("--continue-on-error", code=1), world.plan(code=1)):
        said = result.stdout + result.stderr
        assert ("t0ken" in said, "s3cr3t" in said.lower()) == (False, False)
        assert "bad login [redacted] here" in result.said("fails")
        assert "[redacted]" in result.said("label")


def test_template_writes_nothing_that_comes_from_a_secret_unless_it_is_allowed_to(one_world):
    world, out = one_world, one_world.folder / "out"
    world.chart("web", config_map("web", digest="{{ sha256sum .Values.used }}"))
    patch = {"target": {"kind": "ConfigMap"}, "patch": [{"op": "add", "path": "/data/a", "value": "${LOGIN}"}]}
    leaking = {
        "hashed": {"values": {"used": "${LOGIN}"}},
        "indirect": {"set-values": {"used": "${DSN}"}},
        "defaulted": {"values": {"used": "${LOGIN:-none}"}},
        "patched": {"patches": [patch]},
        "application": {"gitops": {"argocd": {"spec": {"source": {"repoURL": "https://a:${LOGIN}@git"}}}}},
    }
    harmless = {"unused": {"values": {"used": "administrator", "other": "${LOGIN}"}}, "plain": {}}
    world.course(
        *({"name": name, "chart": "web", "values": {"used": ""}} | own for name, own in (leaking | harmless).items()),
        secrets=[{"name": "LOGIN", "backend": "ShellExecutor", "script": "echo admin"}],
        vars={"DSN": "db://app:${LOGIN}@db"},
    )
    said = world.run("template", "--output-dir", "out", code=1).stderr
    assert re.findall(r"/(\w+) would give away the course's secrets \(LOGIN\)", said) == list(leaking)
    assert not out.exists()
    world.run("template", "--output-dir", "out", "-o", "unused", "-o", "plain")
    world.run("template", "--output-dir", "out", "--allow-secrets")
    assert "a: admin" in (out / "patched/configmap_web.yaml").read_text()


def test_a_credential_from_the_shell_is_masked_without_being_declared(one_world):
    world = one_world
    world.chart("web", ECHO)
    world.env |= {"API_TOKEN": "from-the-shell", "REGION": "far-away", "CLOUD_CREDENTIALS": str(world.folder)}
    world.course({"name": "web", "values": {"a": "${API_TOKEN}", "b": "${REGION}", "c": "${CLOUD_CREDENTIALS}"}})
    diff = world.run("diff").stdout
    assert [each in diff for each in ("from-the-shell", "far-away", str(world.folder))] == [False, True, True]


def test_the_former_secret_of_a_patch_stays_masked(one_world):
    world = one_world
    world.chart("web", config_map("web", mode="plain"))
    secrets = [{"name": "TOKEN", "backend": "ShellExecutor", "script": ["printenv", "STORED"]}]
    patch = {"patch": config_map("web", link="https://example.com/?key=${TOKEN}")}
    world.env["STORED"] = "first-Zq81xv"
    world.course({"name": "web", "patches": [patch]}, secrets=secrets)
    world.update()
    world.course("web")
    dropped = world.run("diff").stdout

    record = world.get("Secret", "sh.helm.release.v1.web.v1")["metadata"]
    unlabelled = {name: None for name in record["labels"] if name.startswith("secret.")}
    world.patch("Secret", record["name"], {"metadata": {"labels": unlabelled}})
    world.env["STORED"] = "second-Kp27wd"
    world.course({"name": "web", "patches": [patch]}, secrets=secrets)
    rotated = world.run("diff").stdout

    for shown in (dropped, rotated):
        assert ("link: " in shown, "mode: plain" in shown) == (True, True), shown
        assert not any(part in shown for part in ("Zq81xv", "Kp27wd")), shown


def test_commands_without_a_chart_mask_what_it_made_of_a_secret(one_world):
    world = one_world
    login = {"name": "LOGIN", "backend": "ShellExecutor", "script": "echo my-swordfish"}
    log = (
        "said {{ upper .Values.a }}, {{ print `app:` .Values.a | b64enc }}, {{ sha1sum .Values.a }} to {{ .Values.b }}"
    )
    world.chart("web", deployment("web", fail="crash", log=log))
    world.course({"name": "web", "wait": False, "values": {"a": "${LOGIN}", "b": "host1234ab"}}, secrets=[login])
    world.update()
    world.chart("other", config_map("other"))

    def shown(*command):
        result = world.run(*command, "--json", code=None)
        return re.findall(r"said ([^\n]*?to \w+)", result.stdout)

    expected = "MY-[redacted] to host1234ab"
    eventually(lambda: shown("doctor", "-n", world.namespace))
    assert set(shown("doctor", "-n", world.namespace)) == {expected}
    world.course("web", {"name": "other", "depends_on": "web"})
    assert set(shown("update", "-o", "other")) == {expected}
