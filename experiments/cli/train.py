"""`cornered train`."""

import shlex
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer import Option

from cornered.experiments.cli import running
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.selfplay.config import SelfplayConfig

train = typer.Typer(no_args_is_help=True, help="Train an agent.", rich_markup_mode=None)

GameSpec = Annotated[
    str, Option(metavar="SPEC", help="brainy, bright, trapmove:players=3, or a TOML rule file.")
]
Folder = Annotated[
    str, Option(metavar="FOLDER", help="Where to save the run. The same command again resumes.")
]


@train.command()
@running.with_options(PpoConfig)
def ppo(game: GameSpec, out: Folder, **options: Any) -> None:
    """Train a policy with masked PPO, to play as ppo:path=FOLDER."""
    from cornered.experiments import train_ppo

    _train(train_ppo, game, out, options)


@train.command()
@running.with_options(SelfplayConfig)
def selfplay(game: GameSpec, out: Folder, **options: Any) -> None:
    """Train a network by AlphaZero-style self-play, to play as net:path=FOLDER."""
    from cornered.experiments import train_selfplay

    _train(train_selfplay, game, out, options)


def _train(trainer: Callable[..., Any], game: str, out: str, options: dict[str, Any]) -> None:
    with running.resumable(out):
        found = trainer(game, out=out, **options)
    for results in found if isinstance(found, list) else [found]:
        print(results)
        print(f"Saved in {results.folder}. It plays as --agent {shlex.quote(results.agent)}")
    if isinstance(found, list):
        print(f"To compare the seeds: cornered report {shlex.quote(out)}")
