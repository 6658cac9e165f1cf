"""`cornered train`."""

import shlex
import sys
from typing import Annotated

import typer
from typer import Option

from cornered.experiments.training import defaults

train = typer.Typer(no_args_is_help=True, help="Train an agent.", rich_markup_mode=None)


@train.command()
def ppo(
    game: Annotated[
        str, Option(metavar="SPEC", help="brainy, bright, trapmove:players=3, or a TOML rule file.")
    ],
    out: Annotated[
        str, Option(metavar="FOLDER", help="Where to save the run. The same command again resumes.")
    ],
    minutes: Annotated[
        float | None, Option(help="For the whole run.  [default: 10, without --steps]")
    ] = None,
    steps: Annotated[
        int | None, Option(help="The learner's actions. Alone, it makes a run repeatable.")
    ] = None,
    seed: Annotated[int, Option(help="Fixes the first weights and the games.")] = 1,
    opponent: Annotated[
        list[str],
        Option(metavar="SPEC", help="Once for each. `self` is a pool of the policy's past selves."),
    ] = list(defaults.OPPONENTS),  # noqa: B006 (Typer only reads it)
    evaluate: Annotated[
        list[str], Option(metavar="SPEC", help="Once for each opponent in the learning curve.")
    ] = list(defaults.EVALUATE),  # noqa: B006
    evaluation_games: Annotated[
        int, Option(help="Against each of those, for each point of the curve.")
    ] = defaults.EVALUATION_GAMES,
    envs: Annotated[int, Option(help="Games played side by side.")] = defaults.ENVS,
    channels: Annotated[int, Option(help="The width of the network.")] = defaults.CHANNELS,
    layers: Annotated[int, Option(help="Its 3x3 layers after the first.")] = defaults.LAYERS,
    learning_rate: Annotated[
        float, Option(help="At first. It falls as the budget runs out.")
    ] = defaults.LEARNING_RATE,
    entropy: Annotated[
        float, Option(help="The weight of the bonus for keeping choices open.")
    ] = defaults.ENTROPY,
    device: Annotated[str, Option(help="cpu, cuda, mps; auto is cuda if there is one.")] = "auto",
    threads: Annotated[int | None, Option(help="PyTorch's.  [default: one for each core]")] = None,
    progress: Annotated[bool, Option(help="Show a progress bar and each evaluation.")] = True,
) -> None:
    """Train a policy with MaskablePPO, to play as ppo:path=FOLDER."""
    from cornered.experiments import train_ppo

    try:
        results = train_ppo(
            game,
            out=out,
            minutes=minutes,
            steps=steps,
            seed=seed,
            opponents=opponent,
            evaluate=evaluate,
            evaluation_games=evaluation_games,
            envs=envs,
            channels=channels,
            layers=layers,
            learning_rate=learning_rate,
            entropy=entropy,
            device=device,
            threads=threads,
            progress=progress,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise
    print(results)
    print(f"Saved in {out}. It plays as --agent {shlex.quote(results.agent)}")
