"""Objects whose annotations name a release that is gone."""

from tests.support.objects import crd


def test_a_release_that_moves_to_another_namespace_adopts_its_crd(world):
    moved = {"name": "app", "namespace": f"{world.namespace}-moved"}
    world.chart("app", crd(world.group))
    world.course("app")
    world.plot()
    world.course(moved)
    assert world.plan("--remediation", "force", code=1).codes("app") == ["owned-by-another-release"]

    world.course("app")
    world.run("destroy", "-a", "--yes")
    world.course(moved)
    refused = world.update(code=1)
    assert refused.codes("app") == ["unowned-object"]
    assert f"{world.namespace}/app, which no longer exists" in refused.said("app")
    assert world.update_as_planned("--remediation", "force").repairs("app") == ["adopt"]
