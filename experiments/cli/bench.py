"""`cornered bench`."""

from typing import Annotated, Any

import typer
from typer import Option

from cornered import experiments
from cornered.experiments.bench.config import PARTS, AllConfig, BenchConfig
from cornered.experiments.cli import running

bench = typer.Typer(rich_markup_mode=None, subcommand_metavar="[COMMAND]")

Out = Annotated[str, Option(metavar="FOLDER", help="Gets a JSON file and a plot, under new names.")]

_FOLDER = "runs/bench"


@bench.callback(invoke_without_command=True)
@running.with_options(AllConfig)
def everything(context: typer.Context, out: Out = _FOLDER, **options: Any) -> None:
    """Measure speed beside the peers: all of the engine, or with a command one part."""
    sources = (context.get_parameter_source(name) for name in context.params)
    if context.invoked_subcommand is None:
        _run(AllConfig, out, options)
    elif any(source and source.name == "COMMANDLINE" for source in sources):
        raise typer.BadParameter(f"put the options of {context.invoked_subcommand} after it")


def _add_command(config: type[BenchConfig]) -> None:
    @bench.command(config.name, help=config.__doc__)
    @running.with_options(config)
    def command(out: Out = _FOLDER, **options: Any) -> None:
        _run(config, out, options)


def _run(config: type[BenchConfig], out: str, options: dict[str, Any]) -> None:
    results = getattr(experiments, f"bench_{config.name}")(out=out, **options)
    print(results)
    print("Saved", " and ".join(map(str, results.files)))


for part in PARTS:
    _add_command(part)
