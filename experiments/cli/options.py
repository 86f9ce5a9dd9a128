"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

AgentName = Annotated[str | None, Option(metavar="NAME", help="One from `v2xlab list`, or file.py:Class.")]
Radio = Annotated[str | None, Option(metavar="NAME", help="ns3 (default), ns3-lte, or numpy, which needs no ns-3.")]
Mobility = Annotated[str | None, Option(metavar="NAME", help="sumo (default), trace, or kinematic: without SUMO.")]
Transport = Annotated[str | None, Option(metavar="NAME", help="How slots reach ns-3: shm (default) or zmq.")]
Map = Annotated[str | None, Option(metavar="NAME|FILE", help="From `v2xlab list`, or a .sumocfg, .net.xml or .osm.")]
Gui = Annotated[bool | None, Option("--gui", help="Show the traffic in sumo-gui.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="From `v2xlab list`; standard by default.")]
Seed = Annotated[int | None, Option(metavar="N", help="Decides traffic, channel and learner; 0 by default.")]
Worlds = Annotated[int | None, Option(metavar="N", help="Stepped together; the task has a default.")]
Episodes = Annotated[int | None, Option(metavar="N", help="Of evaluation; the task has a default.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]

TASK_HELP = "One from `v2xlab list`, file.py:Class, scenario.cc, ns3-ai:COMMAND or ns3-gym:COMMAND."
_SETTINGS = ("radio", "mobility", "transport", "map", "preset", "seed", "worlds", "gui")
_BUDGET = ("episodes", "slots", "threads", "device")


def settings(context: typer.Context, config: Path | None, assignments: list[str] | None) -> dict[str, Any]:
    """The flat settings that a command's file, assignments and options give."""
    from v2xlab.experiments.inputs import given_settings

    return given_settings(config, assignments or [], {key: context.params.get(key) for key in _SETTINGS + _BUDGET})
