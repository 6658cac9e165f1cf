"""The options of `train_ppo`, each declared once. None stands for the network's default."""

from typing import Annotated

from msgspec import Meta

from cornered.experiments.runs.config import about
from cornered.experiments.training.config import TrainingConfig
from cornered.experiments.training.ppo import defaults

MAX_OPPONENTS = 16
MAX_STEPS = 2**20  # of a rollout, in all environments together

_MAX_ENVS = 16_384


def _in_words(default: object) -> str:
    return " and ".join(default) if isinstance(default, tuple) else str(default)


def _by_network(name: str, text: str, *bounds: float, **more: str) -> Meta:
    """An option whose default depends on the network."""
    values = {
        network: _in_words(own[name]) for network, own in defaults.BY_NETWORK.items() if name in own
    }
    if len(values) == 1:
        text += f" Only for {next(iter(values))}."
    for game, own in defaults.NET_BY_GAME.items():
        text += f" In {game}, net has {_in_words(own[name])}." if name in own else ""
    return about(text, *bounds, usual="; conv: ".join(dict.fromkeys(values.values())), **more)


# fmt: off
class PpoConfig(TrainingConfig, frozen=True, kw_only=True):
    minutes: Annotated[float, about(
        "For the whole run.", usual=f"{defaults.MINUTES}, without --steps")] | None = None
    steps: Annotated[int, about(
        "The learner's actions. Alone, it makes a run repeatable.")] | None = None
    network: Annotated[str, about(
        "--channels or --layers implies conv.", metavar="net|conv", usual="net")] | None = None
    width: Annotated[int, _by_network("width", "Of the layers: a multiple of 64.")] | None = None
    inputs: Annotated[str, _by_network(
        "inputs", "With or without hand-made features.", metavar="features|observation",
        )] | None = None
    channels: Annotated[int, _by_network("channels", "The width of the network.")] | None = None
    layers: Annotated[int, _by_network("layers", "Its 3x3 layers after the first.")] | None = None
    opponents: Annotated[list[str], _by_network(
        "opponents", "Once for each. `current` is self-play, and `self` is a pool of past selves.",
        metavar="SPEC", flag="--opponent")] | None = None
    opening_turns: Annotated[int, about(
        "Random turns that begin a game.", usual="2, or 0 in a game with chance")] | None = None
    evaluate: Annotated[list[str], about(
        "Once for each opponent in the learning curve.",
        metavar="SPEC", usual=_in_words(defaults.EVALUATE))] | None = None
    evaluation_games: Annotated[int, about(
        "Against each of those, for each point of the curve.",
        1, _MAX_ENVS, usual=str(defaults.EVALUATION_GAMES))] | None = None
    evaluation_interval: Annotated[int, _by_network(
        "evaluation_interval", "The most updates between two points.", 1, 10**6)] | None = None
    envs: Annotated[int, _by_network(
        "envs", "Games played side by side.", MAX_OPPONENTS, _MAX_ENVS)] | None = None
    rollout_steps: Annotated[int, _by_network(
        "rollout_steps", "Steps in each of them for one update.", 1, 4096)] | None = None
    batch_size: Annotated[int, _by_network(
        "batch_size", "Steps in a minibatch.", 2, MAX_STEPS)] | None = None
    epochs: Annotated[int, _by_network("epochs", "Passes over each rollout.", 1, 100)] | None = None
    learning_rate: Annotated[float, _by_network(
        "learning_rate", "At first. It falls as the budget runs out.", 1e-7, 0.1)] | None = None
    weight_decay: Annotated[float, _by_network(
        "weight_decay", "Decoupled, as in AdamW.", 0, 1)] | None = None
    gamma: Annotated[float, _by_network("gamma", "The discount for each step.", 0, 1)] | None = None
    gae_lambda: Annotated[float, _by_network(
        "gae_lambda", "The lambda of generalised advantage estimation.", 0, 1)] | None = None
    clip: Annotated[float, _by_network(
        "clip", "The range of PPO's clipping.", 0.001, 10)] | None = None
    entropy: Annotated[float, _by_network(
        "entropy", "The weight of the bonus for keeping choices open.", 0, 1)] | None = None
    kl: Annotated[float, _by_network(
        "kl", "The weight of the penalty KL(new, old).", 0, 100)] | None = None
    advantage_filter: Annotated[float, _by_network(
        "advantage_filter", "The share of steps, of the smallest advantages, to skip.",
        0, 0.99)] | None = None
    value_weight: Annotated[float, _by_network(
        "value_weight", "The weight of the value loss.", 0, 100)] | None = None
    device: Annotated[str, about(
        "cpu, cuda, mps; auto is cpu, or for conv cuda if there is one.")] = "auto"
    threads: Annotated[int, about("They play and learn.", usual="one for each core")] | None = None
    progress: Annotated[bool, about("Show a progress bar and each evaluation.")] = True
# fmt: on
