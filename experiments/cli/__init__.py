"""The `cornered` command. Each subcommand is a function in a module here, and one line below.

Those modules import the engine inside their functions, so that `--help` does not load Numba.
"""

import io
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated

import typer

from cornered.experiments.cli.analyse import analyse, perft
from cornered.experiments.cli.bench import bench
from cornered.experiments.cli.play import play, replay
from cornered.experiments.cli.programs import check, serve
from cornered.experiments.cli.report import report
from cornered.experiments.cli.tournament import openings, rate, sprt, tournament, tune
from cornered.experiments.cli.train import dataset, exploit, train
from cornered.experiments.common.terminal import compile_notice, plain_errors

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(tournament)
app.command()(report)
app.command()(sprt)
app.command()(rate)
app.command()(tune)
app.command()(openings)
app.command()(analyse)
app.command()(perft)
app.command()(play)
app.command()(replay)
app.command()(serve)
app.command(context_settings={"allow_interspersed_args": False})(check)
app.command()(dataset)
app.command()(exploit)
app.add_typer(train, name="train")
app.add_typer(bench, name="bench")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"cornered {metadata.version('cornered')}")
        raise typer.Exit


@app.callback()
def _cornered(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Engines, agents and tournaments for three trap games."""


def main(args: Sequence[str] | None = None) -> None:
    """Run a command, by default that of `sys.argv`, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for labels that its encoding lacks
    with plain_errors(), compile_notice():
        app(args, prog_name="cornered")
