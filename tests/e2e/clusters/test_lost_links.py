"""Connections to the cluster that go silent. tests/unit/kube/test_client.py has the cases of one request."""

import contextlib
import signal

import pytest

from reckoner_ng.kube.cluster import Cluster
from reckoner_ng.kube.errors import ApiError
from reckoner_ng.kube.lease import Lease
from reckoner_ng.model.course import ReleaseId
from tests.support.kubeconfigs import client_for
from tests.support.links import linked
from tests.support.objects import config_map, deployment, hook, pod
from tests.support.proxy import interfering, status
from tests.support.world import eventually

NOW_READY = {"metadata": {"annotations": {"sandbox.reckoner-ng/ready-after": "0"}}}
SLOW_HOOK = hook(pod("slow", ready_after=600), "pre-install")


def test_we_and_helm_go_on_with_new_connections(one_world):
    world = one_world
    world.chart("db", SLOW_HOOK, config_map("db"))
    world.chart("web", deployment("web", ready_after=600))
    world.course("db", "web", concurrency=2, timeout="40s")  # Helm's default would notice after 45 s.
    with linked(world) as link:
        run = world.start("plot", "-a", "--json")
        eventually(lambda: len(world.find("Pod")) == 2 and world.history("web") == ["deployed"])
        link.freeze_open()

        def let_the_pods_finish():  # If a request of Helm's was caught, the next attempt makes the hook again.
            for each in world.find("Pod"):
                with contextlib.suppress(ApiError):
                    world.patch("Pod", each["metadata"]["name"], NOW_READY)
            return run.poll() is not None

        eventually(let_the_pods_finish, pause=0.5)
        result = world.finish(run)
    assert (result.code, result.outcomes) == (0, {"db": "ready", "web": "ready"}), result
    assert link.held
    assert world.find("Lease") == []


@contextlib.contextmanager
def holding_a_lease(world):
    """Take the Lease of `db` as a run would, with a client of its own, and give it up after the block."""
    world.create(config_map("makes-the-namespace"))
    with contextlib.closing(client_for(world.env)) as client:
        lease = Lease(Cluster("", client), ReleaseId("", world.namespace, "db"))
        assert lease.try_acquire(1) == ""
        try:
            yield
        finally:
            lease.release()


def test_a_lease_is_given_up_over_a_new_connection(one_world):
    with linked(one_world) as link:
        with holding_a_lease(one_world):
            link.freeze_open()
        assert (link.held > 0, one_world.find("Lease")) == (True, [])


@pytest.mark.parametrize(("change", "left"), [({"leaseTransitions": 1}, 0), ({"holderIdentity": "another"}, 1)])
def test_a_lease_that_changed_unseen_is_deleted_only_if_it_is_still_ours(one_world, change, left):
    with holding_a_lease(one_world):
        one_world.patch("Lease", "reckoner-ng.db", {"spec": change})  # So does a renewal whose answer is lost.
    assert len(one_world.find("Lease")) == left


def test_helm_4_is_tried_again_if_it_could_not_begin_to_watch_a_hook(one_world):
    world = one_world
    world.chart("db", hook(pod("migrate"), "pre-install"), config_map("db"))
    world.course("db")
    awaited = [("PATCH", f"/api/v1/namespaces/{world.namespace}/pods/migrate"), ("GET", "/api")]

    def fail_the_discovery_after_the_hook(method, path, agent):
        if agent.startswith("reckoner-ng") or [(method, path.partition("?")[0])] != awaited[:1]:
            return None
        awaited.pop(0)
        return None if awaited else (500, status(500, "lost"))

    with interfering(world, fail_the_discovery_after_the_hook):
        result = world.plot()
    assert (result.outcomes, awaited, world.history("db")) == ({"db": "ready"}, [], ["failed", "deployed"])


def test_a_run_whose_cluster_hangs_ends_at_its_timeout(one_world):
    world = one_world
    world.chart("web", deployment("web", ready_after=600))
    world.course("web", {"name": "patient", "chart": "web", "timeout": "1h", "depends_on": ["web"]}, timeout="12s")
    with linked(world) as link:
        run = world.start("plot", "-a", "--json")
        assert any("waiting for Deployment web" in line for line in run.stderr)  # Helm has ended by then.
        link.freeze_all()
        run.wait(50)  # A release with time left waits for a minute.
        result = world.finish(run)
    assert (result.code, result.outcomes) == (1, {"web": "failed", "patient": "blocked"}), result
    assert "it does not answer" in result.said("web")


def test_one_signal_ends_a_run_whose_cluster_hangs(one_world):
    world = one_world
    world.chart("db", SLOW_HOOK)
    world.course("db", timeout="1h")
    with linked(world) as link:
        run = world.start("plot", "-a", "--json")
        eventually(lambda: world.get("Pod", "slow"))
        link.freeze_all()
        run.send_signal(signal.SIGTERM)
        run.wait(50)
        result = world.finish(run)
    assert (result.code, result.codes("db")) == (128 + signal.SIGTERM, ["interrupted"]), result


def test_a_revision_that_helm_could_not_supersede_is_not_left_deployed(one_world):
    world = one_world
    world.chart("db", config_map("db"))
    world.course("db")
    world.helm_upgrade("db")

    def lose_that_write(method, path, agent):
        is_that_write = method == "PUT" and ".db.v1" in path and not agent.startswith("reckoner-ng")
        return (500, status(500, "lost")) if is_that_write else None

    with interfering(world, lose_that_write):
        helms, warning = world.plot()["db"]["warnings"]
    assert (world.history("db"), "revision 1 deployed too" in warning) == (["superseded", "deployed"], True)
    assert "lost" in helms
