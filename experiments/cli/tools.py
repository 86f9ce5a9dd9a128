"""The options of the commands that set up, record and serve the simulators."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from v2xlab.experiments.cli.options import (
    Assignments,
    Config,
    Json,
    Map,
    Mobility,
    Preset,
    Radio,
    Transport,
    settings,
)


def record(
    map: Annotated[str, Argument(metavar="FILE", help="A .sumocfg, .net.xml or .osm file.")],
    out: Annotated[Path, Option(metavar="FILE", help="The trace, such as trace.xml.gz.")],
    seconds: Annotated[float, Option(metavar="S", min=0.1, help="Of traffic, from the scenario's beginning.")] = 300.0,
    seed: Annotated[int, Option(metavar="N", min=0, help="Decides the traffic.")] = 0,
    density_per_km: Annotated[float | None, Option(metavar="D", min=0, help="For a map without traffic.")] = None,
) -> None:
    """Record SUMO's traffic, for --mobility trace."""
    from v2xlab.experiments.commands.record import record

    record(map, out, seconds, seed, density_per_km)


def export_bler(out: Annotated[Path, Argument(metavar="FILE", help="Where to write the table.")]) -> None:
    """Export ns-3's block-error table, of which the numpy radio has a copy."""
    from v2xlab.experiments.commands.bler import export_bler

    export_bler(out)


def serve(
    context: typer.Context,
    task: Annotated[str, Argument(metavar="TASK", help="One from `v2xlab list`, or file.py:Class.")],
    protocol: Annotated[str, Option(metavar="NAME", help="The agent's: ns3-ai or ns3-gym.")],
    port: Annotated[int, Option("--port", "--openGymPort", metavar="N", min=1, max=65535, help="ns3-gym's.")] = 5555,
    count: Annotated[int, Option("--episodes", metavar="N", min=0, help="To serve; 0 for no end.")] = 1,
    whole_layout: Annotated[bool, Option("--whole-layout", help="Serve a layout's episodes as one.")] = False,
    launcher: Annotated[Path | None, Option(metavar="DIR", help="Only write DIR/ns3, for agents that launch.")] = None,
    radio: Radio = None,
    mobility: Mobility = None,
    transport: Transport = None,
    map: Map = None,
    preset: Preset = None,
    seed: Annotated[int | None, Option("--seed", "--simSeed", metavar="N", help="0 by default.")] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Play a task towards an unchanged agent of ns3-ai or ns3-gym."""
    from v2xlab.experiments.commands.serve import serve

    serve(task, protocol, settings(context, config, assignments), port, count, whole_layout, launcher)


def launched(stored: str, folder: Path, words: Annotated[list[str] | None, Argument()] = None) -> None:
    """What the launcher that `serve` writes runs."""
    from v2xlab.experiments.commands.serve import launched

    launched(stored, folder, words or [])


def host(
    bind: Annotated[str, Option(metavar="HOST:PORT", help="Beyond loopback it needs --keys.")] = "127.0.0.1:5600",
    keys: Annotated[Path | None, Option(metavar="DIR", help="The folder from `v2xlab keys`.")] = None,
    max_clients: Annotated[int, Option(metavar="N", min=1, help="At a time; each gets its own ns-3.")] = 16,
    max_message_mb: Annotated[int, Option(metavar="N", min=1, max=2000, help="From a client.")] = 256,
    timeout_s: Annotated[float, Option(metavar="S", min=0.1, help="How long ns-3 may take to answer.")] = 600.0,
) -> None:
    """Run the ns-3 radio for other machines, which give --set remote=HOST:PORT."""
    from v2xlab.experiments.commands.host import host

    host(bind, keys, max_clients, max_message_mb, timeout_s)


def keys(folder: Annotated[Path, Argument(metavar="DIR", help="Where to write them.")]) -> None:
    """Make the keys that `host` needs beyond loopback."""
    from v2xlab.experiments.commands.host import make_keys

    make_keys(folder)


def list_names(as_json: Json = False) -> None:
    """Show the tasks, agents, settings and studies."""
    from v2xlab.experiments.commands.listing import list_names

    list_names(as_json)


def doctor(
    prepare: Annotated[bool, Option("--prepare", help="Fetch and build now, so that runs need no network.")] = False,
    as_json: Json = False,
) -> None:
    """Show what is installed, and the command that mends what is not."""
    from v2xlab.experiments.commands.doctor import doctor

    doctor(prepare, as_json)
