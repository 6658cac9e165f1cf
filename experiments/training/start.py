"""The weights that a run starts from: random ones, or those that `--init` names."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cornered.agents.network.conv import ConvWeights
from cornered.agents.network.layout import latest_feature_set, layout_of
from cornered.agents.network.model import (
    EvalCache,
    Network,
    apply_first_layer,
    encode_as_trained,
    new_eval_cache,
    new_network,
)
from cornered.agents.network.module import read_any_weights
from cornered.agents.network.weights import OtherSight, Weights, trained_weights
from cornered.agents.weights import check_rules, digest_of
from cornered.engine.game import Game
from cornered.engine.internal import other_hands_in, rules_array, start_array
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import rng_cell
from cornered.engine.kernels.interface import play_random
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import is_over
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError
from cornered.experiments.training.config import TrainingConfig
from cornered.experiments.training.examples import random_seat_in

SHIPPED = "shipped"  # stands for the network that comes with Cornered

_GAINS = {"value": 0.1, "policy": 0.1}  # so that a new network has no strong opinions
_POSITIONS, _RIDGE = 10_000, 10


def first_weights(shapes: Mapping[str, tuple[int, int]], seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(seed)
    return {
        name: rng.normal(0, _GAINS.get(name, 1) / shape[0] ** 0.5, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def fitted_weights(weights: Weights, game: Game) -> dict[str, Array]:
    """A network for other rules, as one that reads this game's own inputs."""
    network, layout = weights.network_for(game, True), layout_of(game, weights.header.feature_set)
    tensors, hands = network.matrices.tensors(), other_hands_in(game)
    if isinstance(network.encoding, OtherSight):
        kept = np.delete(tensors["numbers"], other_hands_in(weights.source_for(game, True)), axis=0)
        tensors["numbers"] = np.insert(kept, [hands.start] * (hands.stop - hands.start), 0, axis=0)
        # With other hands in sight, inputs take values that the network has never met. Ridge
        # regression finds the weights of the numbers that best restore the first layer's outputs.
        numbers, outputs = _first_layer(game, new_network(layout, tensors))
        errors = _first_layer(game, network)[1] - outputs
        gram = numbers.T @ numbers + _RIDGE * np.eye(numbers.shape[1])
        tensors["numbers"] += np.linalg.solve(gram, numbers.T @ errors)
    return tensors


def _first_layer(game: Game, network: Network) -> tuple[Array, Array]:
    """The numbers with the 1 of their bias, and the outputs, in the same positions every time."""
    numbers, outputs = (np.ones((_POSITIONS, size)) for size in network.matrices.numbers.shape)
    cache, rng = new_eval_cache(network, 1), rng_cell(0)
    sample_first_layer(rules_array(game), start_array(game), network, cache, rng, numbers, outputs)
    return numbers, outputs


@entry
def sample_first_layer(
    rules_cell: Array,
    start: Array,
    network: Network,
    cache: EvalCache,
    rng: Array,
    numbers: Array,
    outputs: Array,
) -> None:
    """Fill each row from the next position of random games, as a random seat sees it."""
    rules, state = rules_cell[0], local_copy(start[0])
    for row in range(len(numbers)):
        draw_all(rules, state, rng[0])
        if is_over(state):
            assign(state, start[0])
            draw_all(rules, state, rng[0])
        encode_as_trained(
            network.encoding, rules, state, random_seat_in(state, rng[0]), network.layout
        )
        apply_first_layer(network, cache.pawns[0], cache.codes[0])
        for index in range(numbers.shape[1] - 1):
            numbers[row, index] = network.numbers[index]
        for index in range(outputs.shape[1]):
            outputs[row, index] = network.outputs[index]
        play_random(rules, state, rng[0])


class Start(NamedTuple):
    feature_set: int  # the version that the network reads
    digest: str | None = None  # of the network that `init` named
    tensors: Mapping[str, Array] | None = None
    shape: Mapping[str, int] = {}  # the options that it settles


def start_of(game: Game, config: TrainingConfig, stored: Any, has_checkpoint: bool) -> Start:
    """A run that goes on keeps its network, whichever features and weights Cornered has now."""
    is_net = config.model is None and config.network == "net"
    feature_set = (
        stored.feature_set if stored and config.model is None else latest_feature_set(game)
    )
    if config.init is None:
        return Start(feature_set)
    is_shipped = isinstance(config.init, str) and normalise(config.init) == SHIPPED
    if is_shipped and has_checkpoint and stored and stored.init:
        return Start(feature_set, stored.init)
    try:
        weights = (
            trained_weights(game, True)
            if is_shipped
            else read_any_weights(config.init, config.model, may_ignore_model=True)
        )
        tensors, header, digest = weights.tensors, weights.header, digest_of(weights.tensors)
        kind = "net" if isinstance(weights, Weights) else "conv"
        if config.model is None and kind != config.network:
            raise CorneredError(
                f"it has the network {kind!r}; to go on with that, give network={kind}"
            )
        if isinstance(weights, Weights):
            tensors, feature_set = (
                fitted_weights(weights, game),
                weights.header.feature_set if is_net else feature_set,
            )
        elif isinstance(weights, ConvWeights):
            tensors = weights.tensors_for(game)
        else:
            check_rules(weights.path, header, game)
        sizes = () if config.model else ("width", "blocks") if is_net else ("channels", "layers")
        return Start(feature_set, digest, tensors, {name: getattr(header, name) for name in sizes})
    except CorneredError as error:
        raise CorneredError(f"init: {error}") from None
