"""Reckoner's ways with flags."""

import click

from reckoner_ng.cli.spellings import normalised
from tests.unit.builders import table

OPTIONS = [click.Option(["-o", "--only"]), click.Option(["--debug"], is_flag=True), click.Option(["--make/--no-make"])]
GROUP = click.Group(commands=[click.Command("plot", params=OPTIONS), click.Group("sandbox")])


@table(
    "typed, meant",
    {
        "flags before the command": ("--debug -o db plot c.yml", "plot --debug -o db c.yml"),
        "a value that names a command": ("-o plot plot", "plot -o plot"),
        "a switch set to true": ("plot --debug=True", "plot --debug"),
        "a switch set to false": ("plot --debug=false --make=0", "plot --no-make"),
        "a double negative": ("plot --no-make=false", "plot --make"),
        "a value that looks like a switch": ("plot -o --debug=false", "plot -o --debug=false"),
        "after two dashes": ("plot -- --debug=false", "plot -- --debug=false"),
        "an unknown command": ("--debug plop", "--debug plop"),
    },
)
def test_spellings(typed, meant):
    assert normalised(typed.split(), GROUP) == meant.split()
