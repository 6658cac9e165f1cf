"""`cornered train`, `exploit` and `dataset`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cornered.engine.util.printing import for_shell
from cornered.experiments.cli import running
from cornered.experiments.training.ppo.config import NOT_IN_EXPLOIT, ExploitConfig, PpoConfig
from cornered.experiments.training.selfplay.config import SelfplayConfig

train = typer.Typer(no_args_is_help=True, help="Train an agent.", rich_markup_mode=None)

Folder = Annotated[
    str, Option(metavar="FOLDER", help="Where to save the run. The same command again resumes.")
]


@train.command()
@running.with_options(PpoConfig)
def ppo(game: running.GameSpec, out: Folder, **options: Any) -> None:
    """Train a policy with masked PPO, to play as ppo:path=FOLDER."""
    from cornered.experiments import train_ppo

    _train(train_ppo, game, out, options)


@train.command()
@running.with_options(SelfplayConfig)
def selfplay(game: running.GameSpec, out: Folder, **options: Any) -> None:
    """Train a network by AlphaZero-style self-play, to play as net:path=FOLDER."""
    from cornered.experiments import train_selfplay

    _train(train_selfplay, game, out, options)


def _train(trainer: Callable[..., Any], game: str, out: str, options: dict[str, Any]) -> None:
    with running.resumable(out):
        found = trainer(game, out=out, **options)
    for results in found if isinstance(found, list) else [found]:
        print(results)
        print(f"Saved in {results.folder}. It plays as --agent {for_shell(results.agent)}")
    if isinstance(found, list):
        print(f"To compare the seeds: cornered report {for_shell(out)}")


@running.with_options(ExploitConfig, *NOT_IN_EXPLOIT)
def exploit(
    game: running.GameSpec,
    agent: Annotated[
        str, Option(metavar="SPEC", help="The agent to exploit. It takes all the other seats.")
    ],
    out: Folder,
    **options: Any,
) -> None:
    """Learn a best response to an agent, for a lower bound on how exploitable it is."""
    from cornered.experiments import train_exploiter

    with running.resumable(out):
        found = train_exploiter(game, agent, out=out, **options)
    for results in found if isinstance(found, list) else [found]:
        print(results)
        spec = for_shell(results.exploiter)
        print(f"Saved in {results.folder}. The exploiter plays as --agent {spec}")


def dataset(
    run: Annotated[str, Argument(metavar="RUN", help="A tournament's folder, or its shards'.")],
    out: Annotated[str, Option(metavar="FOLDER", help="A new or empty folder for the shards.")],
    test: Annotated[
        float, Option(metavar="SHARE", help="Hold out this share of the games, by deal.")
    ] = 0,
    symmetries: Annotated[
        bool, Option("--symmetries", help="Write each example in every symmetry of the board.")
    ] = False,
    seed: Annotated[int, Option(help="Fixes which deals are held out.")] = 1,
    progress: running.ShowProgress = True,
) -> None:
    """Turn a tournament's games into training examples."""
    options = dict(locals())
    from cornered.engine.util.printing import counted
    from cornered.experiments import write_dataset

    with running.resumable(None):
        found = write_dataset(**options)
    for name in ("train", "test") if test else ("train",):
        sizes = found[name] | {"shards": len(found[name]["shards"])}
        parts = (counted(sizes[f"{word}s"], word) for word in ("game", "example", "shard"))
        print(f"{name}: {', '.join(parts)}")
    print(f"Examples with a search's policy: {found['searched_examples']:,}")
    if not found["searched_examples"]:
        print("For those, play searching agents with cornered tournament --record-search.")
    if found["repeated_games"]:
        print(f"Warning: {counted(found['repeated_games'], 'repeated game')}, which were kept")
    if found["forfeited_games"]:
        print(
            f"Warning: {counted(found['forfeited_games'], 'forfeited game')}, which were left out"
        )
    print(f"Saved in {out}")
