"""`doctor` and `repair` on releases that bare Helm has made, and `status` with the rights of a reader."""

import contextlib
import random
import shlex
import signal
import subprocess
from pathlib import Path

from reckoner_ng.helm import payload
from tests.support.damage import UNREADABLE, damage, edited, record_name
from tests.support.objects import changed, claim, config_map, deployment, hook, pod, secret, service, stateful_set
from tests.support.proxy import interfering, status
from tests.support.rights import become
from tests.support.world import eventually

DEAD = ("--stale-after", "0s")
READS = ["get", "list"]
OLD_API = "---\napiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata: {name: old}\n"
ROOT = Path(__file__).parents[3]
PLAYBOOK = ROOT / "examples/ansible/deploy.yml"
HELM_SAYS = {
    "no-deployed-releases": "has no deployed releases",
    "damaged-record": "no revision for release",
    "stale-pending": "another operation (install/upgrade/rollback) is in progress",
    "removed-api": "unable to build kubernetes objects from current release manifest",
}


def run(world, command, *args, code=0):
    return world.run(command, "-n", world.namespace, "--json", *args, code=code)


@contextlib.contextmanager
def without_helm(world):
    path, world.env["PATH"] = world.env["PATH"], str(world.folder)
    yield
    world.env["PATH"] = path


def install(world, name, *objects, code=0):
    world.chart(name, *objects or [config_map(name)])
    world.helm_upgrade(name, code=code)


def leave_as(world, name, revision, state):
    def edit(text):
        return edited(info=payload.decode(text.encode())["info"] | {"status": state})(text)

    damage(world, revision, edit, release=name)
    world.patch("Secret", record_name(revision, name), {"metadata": {"labels": {"status": state}}})


def test_doctor_names_each_stuck_state_and_after_repair_bare_helm_upgrades_it(world):
    install(world, "sound")
    install(world, "uninstalling", stateful_set("db"), claim("data"), hook(pod("farewell", fail="exit"), "pre-delete"))
    world.helm("uninstall", "uninstalling", code=1)
    for state in ("pending-install", "pending-upgrade", "pending-rollback", "unknown"):
        revisions = 2 if state in ("pending-upgrade", "pending-rollback") else 1
        for _ in range(revisions):
            install(world, state)
        leave_as(world, state, revisions, state)
    leave_as(world, "pending-upgrade", 1, "deployed")
    install(world, "old-api")
    damage(world, 1, edited(manifest=world.helm("get", "manifest", "old-api").stdout + OLD_API), release="old-api")
    install(world, "damaged")
    damage(world, 1, UNREADABLE["cut short"], release="damaged")
    install(world, "failed", service("failed", type="NoSuchType"), code=1)
    world.chart("failed", service("failed"))
    install(world, "hooked", hook(pod("migrate", fail="exit"), "pre-install,pre-upgrade", "hook-succeeded"), code=1)
    world.chart("hooked", hook(pod("migrate"), "pre-install,pre-upgrade", "hook-succeeded"))
    world.await_rollout("db", "StatefulSet")
    stuck = {
        "damaged": ("damaged-record", "mend-record"),
        "hooked": ("leftover-hook", "delete-hook"),
        "old-api": ("removed-api", "rewrite-manifest"),
        "pending-install": ("stale-pending", "mark-failed"),
        "pending-rollback": ("stale-pending", "mark-failed"),
        "pending-upgrade": ("stale-pending", "mark-failed"),
        "uninstalling": ("no-deployed-releases", "mark-failed"),
        "unknown": ("no-deployed-releases", "mark-failed"),
    }
    for name in stuck.keys() - {"hooked"}:  # Helm 4 would only fail on that hook after it has made a revision.
        error = HELM_SAYS[stuck[name][0]]
        assert error in world.helm("upgrade", name, f"charts/{name}", code=1).stderr
        assert error in (ROOT / "docs/how-to/on-call.md").read_text()
    state, pods = world.state(), world.find("Pod", "app=db")

    with without_helm(world):
        found = run(world, "doctor", *DEAD, code=1)
        planned = run(world, "repair", "--all", "--dry-run", *DEAD)
        assert world.state() == state
        first = world.run(*shlex.split(found["unknown"]["diagnoses"][0]["command"])[1:], "--json")
        rest = run(world, "repair", "--all", *DEAD)

    assert found.report["releases"][-1]["name"] == "sound"
    assert (found.codes("failed"), first.outcomes) == (["not-ready"], {"unknown": "repaired"})
    assert [name for name, outcome in rest.outcomes.items() if outcome != "repaired"] == ["failed", "sound", "unknown"]
    for name, (code, action) in stuck.items():
        done = first if name == "unknown" else rest
        assert (found.codes(name), planned.repairs(name), done.repairs(name)) == ([code], [action], [action])
    assert "has lost its values" in rest["damaged"]["warnings"][0]
    backed_up = {each["metadata"]["labels"]["reckoner-ng/backup-of"] for each in world.find("Secret", "!owner")}
    assert backed_up == stuck.keys() - {"hooked"}
    assert (world.find("Pod", "app=db"), world.find("Lease")) == (pods, [])
    for name in (*stuck, "failed"):
        world.helm("upgrade", name, f"charts/{name}")
    assert {each["health"] for each in run(world, "doctor").report["releases"]} == {"ready"}


def test_rollback_returns_a_killed_upgrade_to_the_revision_that_worked(world):
    install(world, "web", deployment("web"))
    world.await_rollout("web")
    world.chart("web", deployment("web", "app:2", fail="image-pull"))
    world.kill_helm_midway("web")
    eventually(lambda: len(world.find("Pod")) == 2)
    assert "revision 1" in run(world, "repair", "web", "--rollback", "--dry-run", *DEAD)["web"]["reason"]

    result = run(world, "repair", "web", "--rollback", *DEAD)

    assert (result.outcomes, result.repairs("web")) == ({"web": "rolled-back"}, ["mark-failed"])
    assert (result["web"]["revision"], result["web"]["health"]) == (3, "ready")
    assert world.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"] == "app:1"
    with world.requests() as requests:
        assert run(world, "repair", "web", "--rollback").outcomes == {"web": "unchanged"}
    assert {each["verb"] for each in requests if "reckoner-ng" in each["userAgent"]} == set(READS)


def kill_at(world, command, fatal_method, fragment):
    def answer(method, path, _):
        if method != fatal_method or fragment not in path:
            return None
        child.kill()
        return 500, status(500, "the request is lost")

    with interfering(world, answer):
        child = world.start(*command)
        assert world.finish(child).code == -signal.SIGKILL


def test_a_repair_that_was_killed_is_finished_by_running_it_again(one_world):
    world = one_world
    install(world, "web", deployment("web"), hook(pod("farewell", fail="exit"), "pre-delete"))
    world.await_rollout("web")
    world.helm("uninstall", "web", code=1)
    command = ("repair", "web", "-n", world.namespace, "--rollback", *DEAD)
    # It dies with the backup made and the record unchanged, and then with the record changed and no rollback begun.
    kill_at(world, command, "PUT", record_name(1, "web"))
    assert world.history("web") == ["uninstalling"]
    kill_at(world, command, "POST", "/events")
    assert world.history("web") == ["failed"]

    assert world.run(*command, "--json").outcomes == {"web": "rolled-back"}
    assert (world.history("web")[-1], world.find("Lease")) == ("deployed", [])


def test_repair_waits_for_a_live_operation_and_can_stand_before_a_first_install(one_world):
    world = one_world
    absent = run(world, "repair", "web")
    assert (absent.outcomes, world.get("Namespace", world.namespace)) == ({"web": "unchanged"}, None)
    world.chart("web", hook(pod("slow", ready_after=600), "pre-install"))
    helm = world.spawn("helm", "install", "web", "charts/web", "--create-namespace", "-n", world.namespace)
    eventually(lambda: world.get("Pod", "slow"))
    assert 'Did you mean "web"?' in run(world, "doctor", "wep", code=1).report["errors"][0]
    assert world.run("doctor", f"{world.namespace}/web", "--json", code=1).codes("web") == ["operation-in-progress"]

    assert run(world, "repair", "web", "--timeout", "1s", *DEAD, code=1).codes("web") == ["operation-in-progress"]

    waiting = world.start("repair", f"{world.namespace}/web", "--json")
    assert any("waiting for another operation" in line for line in waiting.stderr)
    world.patch("Pod", "slow", {"metadata": {"annotations": {"sandbox.reckoner-ng/ready-after": "0"}}})
    assert (world.finish(helm).code, world.finish(waiting).outcomes) == (0, {"web": "unchanged"})
    assert world.history("web") == ["deployed"]


def test_doctor_tells_a_reader_the_truth_and_no_secret(one_world):
    world = one_world
    password = "Xq7-very-private-9z"
    crashing = deployment("crashing", fail="exit", log=f"login with {password} refused")
    install(world, "crashing", crashing, secret("crashing", password=password))
    install(world, "by-hand", deployment("paused"), deployment("scaled"), config_map("taken"), service("hidden"))
    install(world, "gone")
    world.helm("uninstall", "gone", "--keep-history")
    flux = {"helm.toolkit.fluxcd.io/name": "app", "helm.toolkit.fluxcd.io/namespace": "flux-system"}
    folder = world.chart("large", changed(config_map("large"), {"metadata": {"labels": flux}}))
    (folder / "noise").write_bytes(random.Random(0).randbytes(730_000))
    world.helm_upgrade("large")
    world.await_rollout("paused")
    world.kubectl("rollout", "pause", "deployment/paused")
    world.kubectl("scale", "deployment/scaled", "--replicas=0")
    for name in ("paused", "scaled"):
        world.await_rollout(name)
    world.patch("ConfigMap", "taken", {"metadata": {"annotations": {"meta.helm.sh/release-name": "large"}}})
    eventually(lambda: "restarted" in run(world, "doctor", "crashing", code=1).said("crashing"))
    kinds = ["secrets", "configmaps", "pods", "pods/log", "deployments", "replicasets"]
    become(world, [{"apiGroups": ["", "apps"], "resources": kinds, "verbs": READS}])

    with without_helm(world), world.requests() as requests:
        found = run(world, "doctor", "-n", "kube-system", code=1)

    assert {each["verb"] for each in requests if "reckoner-ng" in each["userAgent"]} == set(READS)
    assert [(each["name"], each["ok"], each["health"]) for each in found.report["releases"]] == [
        ("by-hand", False, "not-ready"),
        ("crashing", False, "not-ready"),
        ("large", True, "ready"),
        ("gone", True, "absent"),
    ]
    assert "kube-system are left out" in found.report["warnings"][0]
    assert "login with [redacted] refused" in found.said("crashing")
    assert password not in found.stdout + found.stderr
    owned, scaled = found["by-hand"]["diagnoses"]
    assert owned["code"] == "owned-by-another-release"
    assert scaled["command"] == f"kubectl scale deployment/scaled --replicas=1 -n {world.namespace} --context ci"
    paused, hidden = found["by-hand"]["warnings"]
    assert ("Deployment paused is paused outside Helm" in paused, "Service hidden" in hidden) == (True, True)
    assert found.codes("large") == ["record-too-large"]
    assert found["large"]["managed_by"] == "Flux (HelmRelease flux-system/app)"
    assert "only its history is kept" in found["gone"]["warnings"][0]


def test_doctor_reads_one_record_of_a_sound_release_whoever_wrote_it(one_world):
    world = one_world
    for _ in range(3):
        install(world, "web", config_map("web"), service("web"))
    for revision in (1, 2, 3):  # A restore from a backup leaves another manager than Helm, too.
        damage(world, revision, edited(config={"restored": True}), release="web")
    with world.requests() as requests:
        assert run(world, "doctor")["web"]["health"] == "ready"
    got = [
        each["objectRef"]["name"] for each in requests if each["verb"] == "get" and "reckoner-ng" in each["userAgent"]
    ]
    assert got == [record_name(3, "web")]


def test_status_works_with_the_rights_of_a_reader_and_says_what_it_could_not_check(world):
    world.chart("web", deployment("web"))
    world.chart("db", config_map("db"))
    world.course("web", "db")
    world.plot()
    world.chart("web", deployment("web", "app:2"), secret("new"), version="1.1.0")
    become(world, [{"apiGroups": ["", "apps"], "resources": ["secrets", "deployments"], "verbs": READS}])

    result = world.run("status", "--json")

    assert [(each["health"], each["action"]) for each in result.report["releases"]] == [
        ("ready", "upgrade"),
        ("ready", "none"),
    ]
    assert "may not make dry runs" in result["web"]["warnings"][0]
    assert "may not get them: ConfigMap db" in result["db"]["warnings"][-1]


def test_the_ansible_playbook_reports_changed_and_failed_truly(one_world):
    world = one_world
    install(world, "db", config_map("db"), hook(pod("farewell", fail="exit"), "pre-delete"))
    world.helm("uninstall", "db", code=1)
    world.course("db")
    env = world.env | {"ANSIBLE_HOME": str(world.folder / "ansible"), "LC_ALL": "C.UTF-8", "ANSIBLE_NOCOLOR": "1"}
    env |= {"ANSIBLE_REMOTE_TEMP": str(world.folder / "remote"), "ANSIBLE_PIPELINING": "1"}

    def play(*flags):
        """Return the exit code, and the numbers of tasks that changed something and that failed."""
        variables = f"course={world.folder}/course.yml stale_after=0s"
        command = ["ansible-playbook", PLAYBOOK, "-e", variables, *flags]
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        print(done.stdout, done.stderr)
        recap = dict(word.split("=") for word in done.stdout.partition("PLAY RECAP")[2].split() if "=" in word)
        failed_after_a_change = done.stdout.count('FAILED! => {"changed": true')  # The recap leaves those out.
        return done.returncode, int(recap["changed"]) + failed_after_a_change, int(recap["failed"])

    assert (play("--check"), world.history("db")) == ((0, 2, 0), ["uninstalling"])
    assert (play(), world.history("db")[-1]) == ((0, 2, 0), "deployed")
    assert play() == (0, 0, 0)
    world.chart("db", service("db", type="NoSuchType"))
    assert play() == (2, 0, 1)


def test_doctor_suggests_no_repair_while_a_run_waits_for_the_release(one_world):
    world = one_world
    world.chart("web", deployment("web"))
    world.course("web")
    world.update()
    world.chart("web", deployment("web", image="app:2", ready_after=600), version="2.0.0")
    update = world.start("update", "-a")
    eventually(lambda: world.history("web") == ["superseded", "deployed"])

    held = run(world, "doctor", code=1)
    world.kill(update)

    assert held.codes("web") == ["operation-in-progress", "not-ready"]
    assert f"/{update.pid}/" in held["web"]["diagnoses"][0]["message"]
    assert not any(each["command"] or each["force"] for each in held["web"]["diagnoses"])
    assert "return to revision 1 (with --rollback)" in run(world, "doctor", code=1).said("web")


def test_a_lost_object_is_brought_back_by_the_same_revision(one_world):
    world = one_world
    world.chart("web", config_map("web"))
    world.helm_upgrade("web")
    world.delete("ConfigMap", "web")

    assert "apply revision 1 again (with --rollback)" in run(world, "doctor", code=1).said("web")
    run(world, "repair", "web", "--rollback")
    assert world.get("ConfigMap", "web")
