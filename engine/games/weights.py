"""An evaluation is a weighted sum of features, with a set of weights for each role in a turn."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cornered.engine.jit.bits import popcount
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array, write_tuple
from cornered.engine.jit.record import Array
from cornered.engine.kernels.seats import BaseRules, BaseState, is_in

# Counts enter as square roots: one more square matters most when there are few.
ROOTS = np.sqrt(np.arange(257))
ROOTS_32 = ROOTS.astype(np.float32)  # for scalar features
_MOST_FEATURES = 64


def read_weights(module_file: str, features: tuple[str, ...]) -> Array:
    """The `weights.toml` beside a module, as an array of (2 × roles, features)."""
    table = tomllib.loads(Path(module_file).with_name("weights.toml").read_text("utf-8"))
    return np.ascontiguousarray(np.array([table[name] for name in features], float).T)


@kernel
def indicator(condition: bool) -> float:
    return 1.0 if condition else 0.0


@kernel
def weights_row(state: BaseState, role: int, roles: int) -> int:
    """A duel has one set of rows, and a crowd another."""
    return role + roles * (popcount(state.seats_in) > 2)


@kernel
def add_weighted(total: float, weights: Array, first: int, values: tuple[float, ...]) -> float:
    """The total with these features added, which begin at place `first` in a row of weights."""
    row = local_array(_MOST_FEATURES, np.float64)
    write_tuple(row, values)  # a loop over a tuple may become a jump for each member
    for place in range(len(values)):
        total += weights[first + place] * row[place]
    return total


def weighted_score(
    features: Callable[[Any, Any, int], tuple[int, tuple[float, ...]]], weights: Array
) -> Callable[[BaseRules, BaseState, Array], None]:
    """A game's `score` kernel. `features` gives a seat's row of weights, and its values."""

    def score(rules: BaseRules, state: BaseState, scores: Array) -> None:
        for seat in range(rules.players):
            if is_in(state, seat):
                row, values = features(rules, state, seat)
                scores[seat] = add_weighted(0.0, weights[row], 0, values)

    return score
