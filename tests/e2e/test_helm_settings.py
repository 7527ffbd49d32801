"""Flags and variables of Helm's that we must pass on with care."""

from tests.support.objects import config_map


def test_server_side_auto_serves_every_command(one_world):
    world = one_world
    world.chart("web", config_map("web"))
    world.course("web", helm_args=["--server-side=auto"])
    world.run("template")
    world.plot()
    world.helm("uninstall", "web", "--keep-history")
    assert world.plot().outcomes == {"web": "ready"}
