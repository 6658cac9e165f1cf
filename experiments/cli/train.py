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
from cornered.experiments.training.ppo import defaults
from cornered.experiments.training.selfplay import defaults as usual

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
Init = Annotated[
    str | None,
    Option(
        metavar="FOLDER", help="Start from the network of a run of either trainer, or `shipped`."
    ),
]


def _in_words(default: object) -> str:
    return " and ".join(default) if isinstance(default, tuple) else str(default)


def _setting(name: str, text: str, **more: Any) -> Any:
    """An option whose default depends on the network."""
    values = {
        network: _in_words(own[name]) for network, own in defaults.BY_NETWORK.items() if name in own
    }
    if len(values) == 1:
        text += f" Only for {next(iter(values))}."
    for game, own in defaults.NET_BY_GAME.items():
        text += f" In {game}, net has {_in_words(own[name])}." if name in own else ""
    shown = "; conv: ".join(dict.fromkeys(values.values()))
    return Option(help=f"{text}  [default: {shown}]", **more)


@train.command()
def ppo(
    game: GameSpec,
    out: Folder,
    minutes: Annotated[
        float | None, Option(help="For the whole run.  [default: 10, without --steps]")
    ] = None,
    steps: Annotated[
        int | None, Option(help="The learner's actions. Alone, it makes a run repeatable.")
    ] = None,
    seed: Seed = None,
    seeds: Seeds = None,
    network: Annotated[
        str | None,
        Option(metavar="net|conv", help="--channels or --layers implies conv.  [default: net]"),
    ] = None,
    init: Init = None,
    width: Annotated[int | None, _setting("width", "Of the layers: a multiple of 64.")] = None,
    inputs: Annotated[
        str | None,
        _setting("inputs", "With or without hand-made features.", metavar="survey|observation"),
    ] = None,
    channels: Annotated[int | None, _setting("channels", "The width of the network.")] = None,
    layers: Annotated[int | None, _setting("layers", "Its 3x3 layers after the first.")] = None,
    opponent: Annotated[
        list[str] | None,
        _setting(
            "opponents",
            "Once for each. `current` is self-play, and `self` is a pool of past selves.",
            metavar="SPEC",
        ),
    ] = None,
    opening_turns: Annotated[
        int | None,
        Option(help="Random turns that begin a game.  [default: 2, or 0 in a game with chance]"),
    ] = None,
    evaluate: Annotated[
        list[str], Option(metavar="SPEC", help="Once for each opponent in the learning curve.")
    ] = list(defaults.EVALUATE),  # noqa: B006 (Typer only reads it)
    evaluation_games: Annotated[
        int, Option(help="Against each of those, for each point of the curve.")
    ] = defaults.EVALUATION_GAMES,
    evaluation_interval: Annotated[
        int | None, _setting("evaluation_interval", "The most updates between two points.")
    ] = None,
    envs: Annotated[int | None, _setting("envs", "Games played side by side.")] = None,
    rollout_steps: Annotated[
        int | None, _setting("rollout_steps", "Steps in each of them for one update.")
    ] = None,
    batch_size: Annotated[int | None, _setting("batch_size", "Steps in a minibatch.")] = None,
    epochs: Annotated[int | None, _setting("epochs", "Passes over each rollout.")] = None,
    learning_rate: Annotated[
        float | None, _setting("learning_rate", "At first. It falls as the budget runs out.")
    ] = None,
    weight_decay: Annotated[
        float | None, _setting("weight_decay", "Decoupled, as in AdamW.")
    ] = None,
    gamma: Annotated[float | None, _setting("gamma", "The discount for each step.")] = None,
    gae_lambda: Annotated[
        float | None, _setting("gae_lambda", "The lambda of generalised advantage estimation.")
    ] = None,
    clip: Annotated[float | None, _setting("clip", "The range of PPO's clipping.")] = None,
    entropy: Annotated[
        float | None, _setting("entropy", "The weight of the bonus for keeping choices open.")
    ] = None,
    kl: Annotated[float | None, _setting("kl", "The weight of the penalty KL(new, old).")] = None,
    advantage_filter: Annotated[
        float | None,
        _setting("advantage_filter", "The share of steps, of the smallest advantages, to skip."),
    ] = None,
    value_weight: Annotated[
        float | None, _setting("value_weight", "The weight of the value loss.")
    ] = None,
    device: Annotated[
        str, Option(help="cpu, cuda, mps; auto is cpu, or for conv cuda if there is one.")
    ] = "auto",
    threads: Annotated[int | None, Option(help="[default: one for each core]")] = None,
    progress: Annotated[bool, Option(help="Show a progress bar and each evaluation.")] = True,
) -> None:
    """Train a policy with masked PPO, to play as ppo:path=FOLDER."""
    options = dict(locals())
    from cornered.experiments import train_ppo

    options["opponents"] = options.pop("opponent")
    _train_seeds(train_ppo, **options)


@train.command()
def selfplay(
    game: GameSpec,
    out: Folder,
    minutes: Annotated[
        float | None, Option(help="For the whole run.  [default: 30, without --rounds]")
    ] = None,
    rounds: Annotated[
        int | None, Option(help="Of play and learning. Alone, it makes a CPU run repeatable.")
    ] = None,
    seed: Seed = None,
    seeds: Seeds = None,
    sims: Annotated[int, Option(help="Simulations a decision, at most.")] = usual.SIMS,
    init: Init = None,
    width: Annotated[
        int | None, Option(help=f"Of the network: a multiple of 64.  [default: {usual.WIDTH}]")
    ] = None,
    decisions: Annotated[int, Option(help="In a round: a multiple of 1024.")] = usual.DECISIONS,
    learning_rate: Annotated[
        float, Option(help="At first. It falls slowly, round by round.")
    ] = usual.LEARNING_RATE,
    mcts_games: Annotated[
        float | None,
        Option(help="The share of games with an mcts seat.  [default: 0; in Bright 0.5]"),
    ] = None,
    evaluation_games: Annotated[
        int, Option(help="Against each baseline, for each rating.")
    ] = usual.EVALUATION_GAMES,
    ladder: Annotated[
        bool, Option("--ladder", help="Rate it on the ladder too, and plot that rating.")
    ] = False,
    workers: Annotated[
        int | None, Option(help="Threads that play.  [default: one for each core]")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Play on this Dask scheduler's workers instead.")
    ] = None,
    device: Annotated[str, Option(help="cpu, cuda, mps; auto is cuda if there is one.")] = "auto",
    threads: Annotated[int, Option(help="PyTorch's, which learn while the workers play.")] = 1,
    progress: Annotated[bool, Option(help="Show a progress bar and each rating's matches.")] = True,
) -> None:
    """Train a network by AlphaZero-style self-play, to play as net:path=FOLDER."""
    options = dict(locals())
    from cornered.experiments import train_selfplay

    _train_seeds(train_selfplay, **options)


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
