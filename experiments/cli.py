"""The `v2xlab` command: its options and its exit statuses. The work is in `commands`, imported when needed."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from v2xlab.bridge.errors import ConfigError, V2xlabError

app = typer.Typer(
    help="SUMO and ns-3 co-simulation for reinforcement learning in vehicular networks.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)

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

_TASK_HELP = "One from `v2xlab list`, file.py:Class, scenario.cc, ns3-ai:COMMAND or ns3-gym:COMMAND."
_SETTINGS = ("radio", "mobility", "transport", "map", "preset", "seed", "worlds", "episodes", "slots", "threads", "gui")


def _settings(context: typer.Context, config: Path | None, assignments: list[str] | None) -> dict[str, Any]:
    from v2xlab.experiments.inputs import given_settings

    return given_settings(config, assignments or [], {key: context.params.get(key) for key in _SETTINGS})


@app.command()
def train(
    context: typer.Context,
    task: Annotated[str | None, Argument(metavar="TASK", help=_TASK_HELP)] = None,
    agent: AgentName = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder; by default one under runs/.")] = None,
    slots: Annotated[int | None, Option(metavar="N", help="Of training, summed over worlds.")] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Pick --slots by timing the learner.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint in --out.")] = False,
    checkpoint_s: Annotated[float, Option(metavar="S", min=0, help="Seconds between checkpoints.")] = 30.0,
    threads: Annotated[int | None, Option(metavar="N", help="Torch's, in training; 1 by default.")] = None,
    episodes: Episodes = None,
    radio: Radio = None,
    mobility: Mobility = None,
    transport: Transport = None,
    map: Map = None,
    preset: Preset = None,
    seed: Seed = None,
    worlds: Worlds = None,
    gui: Gui = None,
    config: Config = None,
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Train a learner and report it beside the baselines."""
    from v2xlab.experiments.commands.train import train

    train(task, agent, _settings(context, config, assignments), out, minutes, resume, checkpoint_s, as_json)


@app.command("eval")
def evaluate(
    context: typer.Context,
    target: Annotated[str, Argument(metavar="TASK|DIR", help="A task, with --agent; or a trained run's folder.")],
    agent: AgentName = None,
    episodes: Episodes = None,
    radio: Radio = None,
    mobility: Mobility = None,
    transport: Transport = None,
    map: Map = None,
    preset: Preset = None,
    seed: Seed = None,
    worlds: Worlds = None,
    gui: Gui = None,
    config: Config = None,
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Score a scheduler or a trained run.

    A run keeps its own settings, unless options override them.
    """
    from v2xlab.experiments.commands.evaluate import evaluate

    evaluate(target, agent, _settings(context, config, assignments), as_json)


@app.command()
def sweep(
    study: Annotated[str, Argument(metavar="STUDY", help="A TOML file, or a name from `v2xlab list`.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="For the tables and the report.")] = None,
    runs: Annotated[Path | None, Option(metavar="DIR", help="For the runs, to share them; else OUT/runs.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", min=1, help="Runs at a time; by default one a core.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run only the Ith of N slices.")] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")] = None,
    quick: Annotated[bool, Option("--quick", help="Cut the study short, and mark the output so.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs and estimate their cost.")] = False,
    as_json: Json = False,
) -> None:
    """Run a study; when repeated, only what is missing."""
    from v2xlab.experiments.commands.sweep import sweep

    sweep(study, out, runs, jobs, shard, cluster, quick, dry_run, as_json)


@app.command()
def report(
    sources: Annotated[list[str], Argument(metavar="DIR...", help="Runs, studies, shards or a published study.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="By default the run's or study's own, or ./report.")] = None,
    against: Annotated[str | None, Option(metavar="DIR", help="Earlier or published results to compare with.")] = None,
    as_json: Json = False,
) -> None:
    """Draw figures, tables and report.html from results."""
    from v2xlab.experiments.commands.report import report

    report(sources, out, against, as_json)


@app.command()
def replay(
    context: typer.Context,
    target: Annotated[str, Argument(metavar="TASK|DIR", help="A task, with --agent; or a trained run's folder.")],
    agent: AgentName = None,
    beside: Annotated[str | None, Option(metavar="NAME|DIR", help="A second agent, on the same episode.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The page; by default replay.html.")] = None,
    gif: Annotated[Path | None, Option(metavar="FILE", help="Also write an animation.")] = None,
    layout: Annotated[int, Option(metavar="N", min=0, help="Which of the evaluation's layouts.")] = 0,
    radio: Radio = None,
    mobility: Mobility = None,
    transport: Transport = None,
    map: Map = None,
    preset: Preset = None,
    seed: Seed = None,
    gui: Gui = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write one episode as a page that plays and scrubs."""
    from v2xlab.experiments.commands.replay import replay

    replay(target, agent, _settings(context, config, assignments), beside, out, gif, layout)


@app.command()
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


@app.command("export-bler")
def export_bler(out: Annotated[Path, Argument(metavar="FILE", help="Where to write the table.")]) -> None:
    """Export ns-3's block-error table, of which the numpy radio has a copy."""
    from v2xlab.experiments.commands.bler import export_bler

    export_bler(out)


@app.command()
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

    serve(task, protocol, _settings(context, config, assignments), port, count, whole_layout, launcher)


@app.command(hidden=True)
def launched(stored: str, folder: Path, words: Annotated[list[str] | None, Argument()] = None) -> None:
    """What the launcher that `serve` writes runs."""
    from v2xlab.experiments.commands.serve import launched

    launched(stored, folder, words or [])


@app.command()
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


@app.command()
def keys(folder: Annotated[Path, Argument(metavar="DIR", help="Where to write them.")]) -> None:
    """Make the keys that `host` needs beyond loopback."""
    from v2xlab.experiments.commands.host import make_keys

    make_keys(folder)


@app.command("list")
def list_names(as_json: Json = False) -> None:
    """Show the tasks, agents, settings and studies."""
    from v2xlab.experiments.commands.listing import list_names

    list_names(as_json)


@app.command()
def doctor(
    prepare: Annotated[bool, Option("--prepare", help="Fetch and build now, so that runs need no network.")] = False,
    as_json: Json = False,
) -> None:
    """Show what is installed, and the command that mends what is not."""
    from v2xlab.experiments.commands.doctor import doctor

    doctor(prepare, as_json)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 2 for bad input, 1 for a simulator's or the system's failure, and (by typer) 130 for Ctrl-C."""
    try:
        given = sys.argv[1:] if arguments is None else arguments
        sys.exit(app(given or ["--help"], prog_name="v2xlab", standalone_mode=False) or 0)
    except typer.TyperException as error:  # typer's own form has four lines
        print(f"Error: {error.format_message()} See --help.", file=sys.stderr)
        sys.exit(2)
    except (V2xlabError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
