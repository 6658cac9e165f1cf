"""`cornered bench`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

if TYPE_CHECKING:
    from cornered.experiments import BenchResults

bench = typer.Typer(rich_markup_mode=None, subcommand_metavar="[COMMAND]")

Rounds = Annotated[int, Option(help="Timings of each side, of which the median counts.")]
Seconds = Annotated[float, Option(help="About how long one timing takes.")]
Games = Annotated[int, Option(help="The games of one timing.")]
Seed = Annotated[int, Option(help="Fixes the positions and the games.")]
Yardstick = Annotated[
    bool, Option("--yardstick", help="Build and time the hand-written C programs too.")
]
Out = Annotated[str, Option(metavar="FOLDER", help="Gets a JSON file and a plot, under new names.")]

_FOLDER = "runs/bench"


@bench.callback(invoke_without_command=True)
def everything(
    context: typer.Context,
    games: Annotated[
        list[str] | None, Option("--game", metavar="NAME", help="Only this game; repeat for more.")
    ] = None,
    peers: Annotated[
        bool, Option("--peers", help="Time OpenSpiel and Pgx too, where they are installed.")
    ] = False,
    yardstick: Yardstick = False,
    compare: Annotated[
        str | None, Option(metavar="FILE", help="Show what changed since this earlier JSON file.")
    ] = None,
    rounds: Rounds = 5,
    seconds: Seconds = 0.2,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Measure speed beside the peers: all of the engine, or with a command one part."""
    if context.invoked_subcommand is not None:
        sources = (context.get_parameter_source(name) for name in context.params)
        if any(source and source.name == "COMMANDLINE" for source in sources):
            raise typer.BadParameter(f"put the options of {context.invoked_subcommand} after it")
        return
    from cornered.experiments import bench_all

    results = bench_all(
        games=games or (),
        peers=peers,
        yardstick=yardstick,
        compare=compare,
        rounds=rounds,
        seconds=seconds,
        seed=seed,
        out=out,
    )
    _show(results)


@bench.command()
def movegen(
    games: Annotated[
        list[str] | None,
        Option(
            "--game",
            metavar="SPEC",
            help="Only this game; repeat for more. With --mine, any rules.",
        ),
    ] = None,
    mine: Annotated[
        str | None,
        Option(metavar="FILE::NAME", help="Check and time your own generator. This runs the file."),
    ] = None,
    positions: Annotated[int, Option(help="Mid-game positions in each game.")] = 2000,
    rounds: Rounds = 5,
    seconds: Seconds = 0.2,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Time move generation and trap detection, beside plain Python or your own generator."""
    from cornered.experiments import bench_movegen

    results = bench_movegen(
        games=games or (),
        mine=mine,
        positions=positions,
        rounds=rounds,
        seconds=seconds,
        seed=seed,
        out=out,
    )
    _show(results)


@bench.command()
def playouts(
    yardstick: Yardstick = False,
    rounds: Rounds = 5,
    seconds: Seconds = 0.5,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Time one thread of random games."""
    from cornered.experiments import bench_playouts

    _show(bench_playouts(yardstick=yardstick, rounds=rounds, seconds=seconds, seed=seed, out=out))


@bench.command()
def envs(
    envs: Annotated[int, Option(help="Environments in the batch.")] = 1024,
    rounds: Rounds = 5,
    seconds: Seconds = 0.5,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Time the vector environment on one thread, beside Gymnasium's SyncVectorEnv."""
    from cornered.experiments import bench_envs

    _show(bench_envs(envs=envs, rounds=rounds, seconds=seconds, seed=seed, out=out))


@bench.command()
def net(
    sims: Annotated[int, Option(help="Simulations in each search.")] = 1000,
    rounds: Rounds = 5,
    seconds: Seconds = 1.0,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Time the search of the agent net on one thread, beside that of mcts."""
    from cornered.experiments import bench_net

    _show(bench_net(sims=sims, rounds=rounds, seconds=seconds, seed=seed, out=out))


@bench.command()
def search(
    positions: Annotated[int, Option(help="Positions that are searched at once.")] = 1024,
    sims: Annotated[int, Option(help="Simulations in each position.")] = 32,
    rounds: Rounds = 5,
    seconds: Seconds = 1.0,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Time BatchSearch on one core, beside mctx where it is installed."""
    options = dict(locals())
    from cornered.experiments import bench_search

    _show(bench_search(**options))


@bench.command()
def train(
    threads: Annotated[int | None, Option(help="[default: one for each core]")] = None,
    device: Annotated[str, Option(help="cpu, cuda or mps.")] = "cpu",
    rounds: Rounds = 5,
    seconds: Seconds = 2.0,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Time PPO, beside the MaskablePPO of sb3-contrib."""
    options = dict(locals())
    from cornered.experiments import bench_train

    _show(bench_train(**options))


@bench.command()
def tournament(
    games: Games = 20_000, rounds: Rounds = 3, seed: Seed = 1, out: Out = _FOLDER
) -> None:
    """Time tournaments of random against random, saved to disk."""
    from cornered.experiments import bench_tournament

    _show(bench_tournament(games=games, rounds=rounds, seed=seed, out=out))


@bench.command()
def workers(
    workers: Annotated[int, Option(help="How many to set beside one.")] = 2,
    games: Games = 200,
    rounds: Rounds = 3,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Time a match of search agents on several workers, beside one."""
    from cornered.experiments import bench_workers

    _show(bench_workers(workers=workers, games=games, rounds=rounds, seed=seed, out=out))


@bench.command("class")
def a_class(
    agents: Annotated[int, Option(help="The number of agent files.")] = 60,
    games: Annotated[int, Option(help="The games at each table.")] = 40,
    workers: Annotated[int, Option(help="How many games are played at once.")] = 2,
    seed: Seed = 1,
    out: Out = _FOLDER,
) -> None:
    """Time a class of agent files in a gauntlet and a round robin, and take the peak of memory."""
    from cornered.experiments import bench_class

    _show(bench_class(agents=agents, games=games, workers=workers, seed=seed, out=out))


@bench.command()
def scale(games: Games = 1_000_000, seed: Seed = 1, out: Out = _FOLDER) -> None:
    """Run, resume and report a long tournament, beside one with a tenth of the games."""
    from cornered.experiments import bench_scale

    _show(bench_scale(games=games, seed=seed, out=out))


def _show(results: "BenchResults") -> None:
    print(results)
    print("Saved", " and ".join(map(str, results.files)))
