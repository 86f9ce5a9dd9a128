"""The `v2xlab` command: its options and its exit statuses. The work is in `commands`, imported when needed."""

import sys

import typer

from v2xlab.bridge.errors import ConfigError, V2xlabError
from v2xlab.experiments.cli import runs, tools

app = typer.Typer(
    help="SUMO and ns-3 co-simulation for reinforcement learning in vehicular networks.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command()(runs.train)
app.command("eval")(runs.evaluate)
app.command()(runs.sweep)
app.command()(runs.report)
app.command()(runs.replay)
app.command()(tools.record)
app.command()(tools.export_bler)
app.command()(tools.serve)
app.command(hidden=True)(tools.launched)
app.command()(tools.host)
app.command()(tools.keys)
app.command("list")(tools.list_names)
app.command()(tools.doctor)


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
