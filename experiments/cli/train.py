"""`cornered train`."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from cornered.engine.util.checks import whole
from cornered.engine.util.errors import CorneredError, shown
from cornered.experiments.cli import running
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.selfplay.config import SelfplayConfig

_MOST_SEEDS = 1_000

train = typer.Typer(no_args_is_help=True, help="Train an agent.", rich_markup_mode=None)

GameSpec = Annotated[
    str, Option(metavar="SPEC", help="brainy, bright, trapmove:players=3, or a TOML rule file.")
]
Folder = Annotated[
    str, Option(metavar="FOLDER", help="Where to save the run. The same command again resumes.")
]
Seed = Annotated[int | None, Option(help="Fixes the first weights and the games.  [default: 1]")]
Seeds = Annotated[
    str | None,
    Option(
        metavar="1,2,3", help="Train each in turn, in FOLDER/seed-1 and so on, for the full time."
    ),
]


@train.command()
@running.with_options(PpoConfig)
def ppo(
    game: GameSpec, out: Folder, seed: Seed = None, seeds: Seeds = None, **options: Any
) -> None:
    """Train a policy with masked PPO, to play as ppo:path=FOLDER."""
    from cornered.experiments import train_ppo

    _train_seeds(train_ppo, out, seed, seeds, game=game, **options)


@train.command()
@running.with_options(SelfplayConfig)
def selfplay(
    game: GameSpec, out: Folder, seed: Seed = None, seeds: Seeds = None, **options: Any
) -> None:
    """Train a network by AlphaZero-style self-play, to play as net:path=FOLDER."""
    from cornered.experiments import train_selfplay

    _train_seeds(train_selfplay, out, seed, seeds, game=game, **options)


def _train_seeds(
    trainer: Callable[..., Any], out: str, seed: int | None, seeds: str | None, **options: Any
) -> None:
    if seeds is None:
        folders = {1 if seed is None else seed: out}
    elif seed is None:
        folders = {number: str(Path(out, f"seed-{number}")) for number in _listed_seeds(seeds)}
    else:
        raise CorneredError("give --seed or --seeds, not both")
    for number, folder in folders.items():
        with running.resumable(folder):
            results = trainer(out=folder, seed=number, **options)
        print(results)
        print(f"Saved in {folder}. It plays as --agent {shlex.quote(results.agent)}", flush=True)
    if seeds is not None:
        print(f"To compare the seeds: cornered report {shlex.quote(out)}")


def _listed_seeds(text: str) -> list[int]:
    try:
        seeds = [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise CorneredError(
            f"--seeds takes whole numbers, as in 1,2,3, not {shown(text)}"
        ) from None
    whole("the number of seeds", len(seeds), 1, _MOST_SEEDS)
    if len(set(seeds)) < len(seeds):
        raise CorneredError(f"--seeds names a seed twice: {shown(text)}")
    return [whole("seed", seed, 0, 2**63 - 1) for seed in seeds]
