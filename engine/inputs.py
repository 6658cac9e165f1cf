"""What `inputs=` chooses: whether a learner or a network is shown observations or features."""

from typing import TYPE_CHECKING

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.compiler import routine
from cornered.engine.jit.memory import clear
from cornered.engine.jit.record import Array
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import observe
from cornered.engine.kernels.play import write_features
from cornered.engine.kernels.seats import BaseRules, BaseState
from cornered.engine.util.checks import check_choice
from cornered.engine.view import View

if TYPE_CHECKING:
    from gymnasium.spaces import Box


class Inputs(Struct):
    """Observations. Its class picks the version of `write_inputs`."""

    def empty(self, game: Game, rows: int) -> Array:
        return np.empty((rows, game.observation_size), np.uint8)

    def of(self, view: View) -> Array:
        return view.observation()

    def space(self, game: Game) -> "Box":
        from gymnasium.spaces import Box  # which a search does not need

        high = np.full_like(self.empty(game, 1)[0], 255)
        high[: np.prod(game._planes)] = 1
        return Box(np.zeros_like(high), high, dtype=high.dtype.type)


class Features(Inputs):
    def empty(self, game: Game, rows: int) -> Array:
        return np.empty((rows, game.feature_size), np.float32)

    def of(self, view: View) -> Array:
        return view.features()


OBSERVATIONS, FEATURES = Inputs(), Features()


def checked_inputs(name: object) -> Inputs:
    named = {"observation": OBSERVATIONS, "features": FEATURES}
    return named[check_choice("inputs= setting", name, named)]


@routine
def write_inputs(inputs: Inputs, rules: BaseRules, state: BaseState, seat: int, row: Array) -> None:
    clear(row)
    observe(rules, state, seat, row)


@write_inputs.register(Features)
def _features(inputs: Features, rules: BaseRules, state: BaseState, seat: int, row: Array) -> None:
    write_features(rules, state, seat, row)
