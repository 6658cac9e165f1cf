"""The weights that a run starts from: random ones, or those that `--init` names."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from cornered.agents.network.features import Encoding, new_encoding, write_numbers
from cornered.agents.network.layout import MAX_WIDTH, Layout, latest_survey, layout_of, shapes_of
from cornered.agents.network.model import encode_as_trained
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
_POSITIONS, _RIDGE = 20_000, 1e-3


def first_weights(layout: Layout, width: int, seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(derive_seed(seed, "weights"))
    return {
        name: rng.normal(0, _GAINS.get(name, 1) / shape[0] ** 0.5, shape).astype(np.float32)
        for name, shape in shapes_of(layout, width).items()
    }


def fitted_weights(weights: Weights, game: Game) -> dict[str, Array]:
    """A network for other rules, as one that reads this game's own inputs."""
    network, layout = weights.network_for(game, True), layout_of(game, weights.header.survey)
    tensors = network.matrices._asdict()
    if isinstance(network.encoding, OtherSight):
        # With other hands in sight, the numbers take values that it has never met. So their layer
        # is changed by ridge regression, to give the outputs that it gave with its own numbers.
        old, hands = tensors["numbers"], other_hands_in(game)
        kept = np.delete(old, other_hands_in(weights.source_for(game, True)), axis=0)
        new = np.insert(kept, [hands.start] * (hands.stop - hands.start), 0, axis=0)
        before = _numbers_in(game, network.layout, network.encoding, len(old))
        now = _numbers_in(game, layout, new_encoding(layout), len(new))
        gram = now.T @ now / _POSITIONS + _RIDGE * np.eye(len(new))
        change = np.linalg.solve(gram, now.T @ (before @ old - now @ new) / _POSITIONS)
        tensors["numbers"] = (new + change).astype(np.float32)
    return tensors


def _numbers_in(game: Game, layout: Layout, encoding: Encoding, count: int) -> Array:
    numbers = np.ones((_POSITIONS, count), np.float32)  # the last is the bias
    sample_numbers(rules_array(game), start_array(game), layout, encoding, rng_cell(0), numbers)
    return numbers.astype(np.float64)


@entry
def sample_numbers(
    rules_cell: Array, start: Array, layout: Layout, encoding: Encoding, rng: Array, numbers: Array
) -> None:
    """Fill each row from the next position of random games, as a random seat sees it."""
    rules, state = rules_cell[0], local_copy(start[0])
    for row in numbers:
        draw_all(rules, state, rng[0])
        if is_over(state):
            assign(state, start[0])
            draw_all(rules, state, rng[0])
        encode_as_trained(encoding, rules, state, random_seat_in(state, rng[0]), layout)
        write_numbers(layout, encoding, row)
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
