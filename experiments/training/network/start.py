"""The weights that a run starts from: random ones, or those that `--init` names."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from cornered.agents.network.layout import MAX_WIDTH, Layout, latest_survey, layout_of, shapes_of
from cornered.agents.network.model import (
    EvalCache,
    Network,
    apply_first_layer,
    encode_as_trained,
    new_eval_cache,
    new_network,
)
from cornered.agents.network.transfer import OtherSight
from cornered.agents.network.weights import Weights, trained_weights
from cornered.agents.weights import digest_of
from cornered.engine.game import Game
from cornered.engine.internal import other_hands_in, rules_array, start_array
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import rng_cell
from cornered.engine.jit.simd_floats import LANES
from cornered.engine.kernels.interface import play_random
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import is_over
from cornered.engine.util.checks import multiple, squeeze
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.training.network.examples import random_seat_in

SHIPPED = "shipped"  # stands for the network that comes with Cornered

_GAINS = {"value": 0.1, "policy": 0.1}  # so that a new network has no strong opinions
_POSITIONS, _RIDGE = 10_000, 10


def first_weights(layout: Layout, width: int, seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(derive_seed(seed, "weights"))
    return {
        name: rng.normal(0, _GAINS.get(name, 1) / shape[0] ** 0.5, shape).astype(np.float32)
        for name, shape in shapes_of(layout, width).items()
    }


def fitted_weights(weights: Weights, game: Game) -> dict[str, Array]:
    """A network for other rules, as one that reads this game's own inputs."""
    network, layout = weights.network_for(game, True), layout_of(game, weights.header.survey)
    tensors, hands = network.matrices._asdict(), other_hands_in(game)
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


class StoredStart(Protocol):
    """The settings of a run that is to go on."""

    @property
    def width(self) -> int | None: ...

    @property
    def survey(self) -> int: ...

    @property
    def init(self) -> str | None: ...


@dataclass(frozen=True)
class Start:
    game: Game
    width: int
    survey: int
    digest: str | None = None  # of the network that was named
    tensors: dict[str, Array] | None = None

    @classmethod
    def of(
        cls,
        game: Game,
        init: PathLike | None,
        width: int | None,
        usual_width: int,
        stored: StoredStart | None = None,
        has_checkpoint: bool = False,
    ) -> Self:
        """A run that goes on keeps its network, whichever survey and weights Cornered has now."""
        width = None if width is None else multiple("width", width, LANES, MAX_WIDTH)
        if init is None:
            return cls(game, width or usual_width, stored.survey if stored else latest_survey(game))
        is_shipped = isinstance(init, str) and squeeze(init) == SHIPPED
        if is_shipped and has_checkpoint and stored and stored.init:
            width = multiple("width", width or stored.width, LANES, MAX_WIDTH)
            return cls(game, width, stored.survey, stored.init)
        try:
            weights = trained_weights(game, True) if is_shipped else Weights.read(as_path(init))
            tensors = fitted_weights(weights, game)
        except CorneredError as error:
            raise CorneredError(f"init: {error}") from None
        header = weights.header
        if width not in (None, header.width):
            raise CorneredError(f"init: {weights.path} has the width {header.width}, not {width}")
        return cls(game, header.width, header.survey, digest_of(weights.tensors), tensors)

    def weights(self, seed: int) -> dict[str, Array]:
        return self.tensors or first_weights(layout_of(self.game, self.survey), self.width, seed)
