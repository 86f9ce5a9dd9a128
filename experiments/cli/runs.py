"""The options of the commands that run agents and show their results."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from v2xlab.experiments.cli.options import (
    TASK_HELP,
    AgentName,
    Assignments,
    Config,
    Episodes,
    Gui,
    Json,
    Map,
    Mobility,
    Preset,
    Radio,
    Seed,
    Transport,
    Worlds,
    settings,
)


def train(
    context: typer.Context,
    task: Annotated[str | None, Argument(metavar="TASK", help=TASK_HELP)] = None,
    agent: AgentName = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder; by default one under runs/.")] = None,
    slots: Annotated[int | None, Option(metavar="N", help="Of training, summed over worlds.")] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Pick --slots by timing the learner.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint in --out.")] = False,
    checkpoint_s: Annotated[float, Option(metavar="S", min=0, help="Seconds between checkpoints.")] = 30.0,
    threads: Annotated[int | None, Option(metavar="N", help="Torch's, in training; 1 by default.")] = None,
    device: Annotated[str | None, Option(metavar="NAME", help="Torch's, in training: cpu (default) or cuda.")] = None,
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

    train(task, agent, settings(context, config, assignments), out, minutes, resume, checkpoint_s, as_json)


def evaluate(
    context: typer.Context,
    target: Annotated[str, Argument(metavar="TASK|DIR", help="A task, with --agent; or a trained run's folder.")],
    agent: AgentName = None,
    episodes: Episodes = None,
    links: Annotated[Path | None, Option(metavar="FILE", help="Save every slot's links: a .csv or .csv.gz.")] = None,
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

    evaluate(target, agent, settings(context, config, assignments), as_json, links)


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


def report(
    sources: Annotated[list[str], Argument(metavar="DIR...", help="Runs, studies, shards or a published study.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="By default the run's or study's own, or ./report.")] = None,
    against: Annotated[str | None, Option(metavar="DIR", help="Earlier or published results to compare with.")] = None,
    as_json: Json = False,
) -> None:
    """Draw figures, tables and report.html from results."""
    from v2xlab.experiments.commands.report import report

    report(sources, out, against, as_json)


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

    replay(target, agent, settings(context, config, assignments), beside, out, gif, layout)
