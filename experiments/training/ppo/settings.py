"""`training.json`: all that decides what a run learns, apart from how long it trains."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec

from cornered.agents.network.weights import has_trained_weights, trained_weights
from cornered.agents.ppo.layout import MAX_CHANNELS, MAX_LAYERS
from cornered.engine.envs.deals import MOST_OPENING_TURNS
from cornered.engine.game import Game
from cornered.engine.players.spec import AgentSpec
from cornered.engine.util.checks import choice, sequence, whole
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.specs import format_spec, parse_spec
from cornered.experiments.tournament.entrants.labels import enrol
from cornered.experiments.tournament.schedule.openings import usual_opening_turns
from cornered.experiments.training.network.start import Start
from cornered.experiments.training.ppo.config import MAX_OPPONENTS, MAX_STEPS, PpoConfig
from cornered.experiments.training.ppo.defaults import (
    BY_NETWORK,
    EVALUATE,
    EVALUATION_GAMES,
    NET_BY_GAME,
)

FORMAT = 4
SETTINGS = "training.json"
SELF = "self"  # the opponent that stands for a pool of past selves
CURRENT = "current"  # no opponent: the policy plays every seat, and learns from them all
MOST_PAST_SELVES = 16

# Those whose limits belong to code that `--help` does not import.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "opening_turns": partial(whole, low=0, high=MOST_OPENING_TURNS),
    "channels": partial(whole, low=1, high=MAX_CHANNELS),
    "layers": partial(whole, low=0, high=MAX_LAYERS),
    "inputs": partial(choice, choices=("features", "observation")),
}


class PpoSettings(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    game: str
    seed: int
    network: str
    opponents: tuple[str, ...]  # which share the environments equally
    evaluate: tuple[str, ...]
    digests: dict[str, str]  # of the code or weights of those that have files
    evaluation_games: int
    evaluation_interval: int  # in updates, at most
    envs: int
    opening_turns: int
    learning_rate: float  # at first; it falls to nearly nothing as the budget runs out
    entropy: float  # the weight of the bonus for keeping choices open
    rollout_steps: int  # in each environment, between updates
    batch_size: int
    epochs: int
    gamma: float
    gae_lambda: float
    clip: float
    value_weight: float
    # Only for `conv`.
    channels: int | None = None
    layers: int | None = None
    # Only for `net`.
    width: int | None = None
    survey: int = 1  # the version that the network reads
    init: str | None = None  # the digest of the network that it started from
    inputs: str | None = None
    advantage_filter: float = 0.0
    kl: float = 0.0
    weight_decay: float = 0.0
    # Where the run began. They are kept for the record, and never compared.
    versions: dict[str, str] = {}
    machine: dict[str, str] = {}


def network_of(network: object, given: Mapping[str, object]) -> str:
    """The one that is named or implied."""
    if network is not None:
        return choice("network", network, BY_NETWORK)
    return "conv" if "channels" in given or "layers" in given else "net"


def checked_settings(
    game: Game,
    seed: int,
    network: str,
    given: Mapping[str, Any],
    stored: PpoSettings | None = None,
    has_checkpoint: bool = False,
) -> tuple[PpoSettings, Start | None]:
    """`given` has the options that the user has set. Only `net` has a start."""
    usual = BY_NETWORK[network] | (NET_BY_GAME.get(game.name, {}) if network == "net" else {})
    values: dict[str, Any] = usual | {"evaluate": EVALUATE, "evaluation_games": EVALUATION_GAMES}
    values["opening_turns"] = usual_opening_turns(game)
    for name in given:
        if name not in values and (network == "conv" or name != "init"):
            raise CorneredError(f"{name} is not a setting of the network {network!r}")
    config = PpoConfig.checked(seed=seed, **given)
    values |= {name: getattr(config, name) for name in given}
    values |= {name: _CHECKS[name](name, values[name]) for name in _CHECKS if name in values}
    values |= {name: agent_specs(name, values[name]) for name in ("opponents", "evaluate")}
    if network == "conv" and CURRENT in values["opponents"]:
        raise CorneredError(f"the opponent {CURRENT!r} needs the network 'net'; try {SELF!r}")
    steps = values["envs"] * values["rollout_steps"]
    if steps > MAX_STEPS:
        raise CorneredError(f"envs × rollout_steps must be at most {MAX_STEPS:,}, not {steps:,}")
    if given.get("batch_size", 0) > steps:
        raise CorneredError(f"batch_size must be at most envs × rollout_steps, which is {steps:,}")
    start = None
    if network == "net":
        start = Start.of(
            game, given.get("init"), given.get("width"), usual["width"], stored, has_checkpoint
        )
        values |= {"width": start.width, "survey": start.survey, "init": start.digest}
    digests = digests_of(game, [*values["opponents"], *values["evaluate"]])
    values |= {"game": game.spec, "seed": config.seed, "network": network, "digests": digests}
    return PpoSettings(**values), start


def digests_of(game: Game, specs: Sequence[str]) -> dict[str, str]:
    """Of the files that the agents name or load, and of the included network if it plays."""
    digests: dict[str, str] = {}
    for spec in (spec for spec in specs if spec not in (SELF, CURRENT)):
        for entrant in enrol([spec]).values():
            entrant.observe_loading(game)
            found, options = entrant.settings(), entrant.spec.options
            digests |= {spec: found.digest} if found.digest else {}
            digests |= {f"{spec} ({name})": digest for name, digest in found.inputs}
            is_included = entrant.spec.head == "net" and not options.keys() & {"path", "evaluate"}
            if is_included and has_trained_weights(game, True):
                network = trained_weights(game, True).header
                digests[f"{spec} (the included network)"] = str(network.sha256)
    return digests


def agent_specs(name: str, given: str | Sequence[str]) -> tuple[str, ...]:
    """The specs, each spelt in one way."""
    specs = [given] if isinstance(given, str) else sequence(name, given)
    if not 1 <= len(specs) <= MAX_OPPONENTS:
        raise CorneredError(f"{name} must name 1 to {MAX_OPPONENTS} agents, not {len(specs)}")
    for spec in specs:
        if not isinstance(spec, str):
            raise CorneredError(
                f"{name} takes specs, such as 'mcts:sims=100' or 'my_file.py::MyAgent', "
                f"not {shown(spec)}"
            )
    return tuple(format_spec(AgentSpec.parse(spec).head, parse_spec(spec)[1]) for spec in specs)
