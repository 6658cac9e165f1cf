"""The agent `uct`: UCT (Kocsis and Szepesvári, 2006), with one random playout a simulation.

It selects the child with the highest UCB1 bound (Auer et al., 2002), which is
`average + c * sqrt(ln(availability) / visits)`. It is a frozen baseline that published results can
cite, so its choices never change.
"""

import math
from typing import Any

import numpy as np

from cornered.agents.search.tree import Node, Search, available
from cornered.agents.search.treesearch import TreeSearcher
from cornered.engine.game import Game
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array
from cornered.engine.jit.rng import random_below
from cornered.engine.kernels.interface import MAX_ACTIONS
from cornered.engine.kernels.play import playout
from cornered.engine.kernels.seats import BaseState, share_of
from cornered.engine.util.checks import check_float

_ROUNDING = 1e-9


@kernel
def bound_if_above(highest: float, child: Node, log_availability: float, c: float) -> float:
    """The child's upper confidence bound, or -1 if it is plainly below the highest so far."""
    gap = highest - child.average - _ROUNDING
    if gap * abs(gap) * child.visits > c * c * log_availability:  # which needs no division or root
        return -1.0
    return child.average + c * math.sqrt(log_availability / child.visits)


@kernel
def select_by_ucb(node: Node, search: Search, state: BaseState, count: int) -> int:
    """An untried child at random, or else the one with the highest upper confidence bound."""
    untried, found = local_array(MAX_ACTIONS, np.uint32), 0
    are_all_tried = not search.rules.has_chance and available(search, 0).availability > count
    for place in range(0 if are_all_tried else count):
        untried[unsigned(found)] = place
        found += available(search, place).visits == 0
    if found:
        return int(untried[random_below(search.rng, found)])
    best, highest, availability, log_availability = 0, -1.0, 1, 0.0
    for place in range(count):
        child = available(search, place)
        if child.availability != availability:  # siblings mostly share it, and a logarithm is slow
            availability, log_availability = child.availability, math.log(child.availability)
        bound = bound_if_above(highest, child, log_availability, search.settings.c)
        if bound > highest:
            best, highest = place, bound
    return best


@kernel
def evaluate_by_playout(leaf: Node, search: Search, state: BaseState) -> None:
    playout(search.rules, state, search.rng)
    for seat in range(search.rules.players):
        search.shares[seat] = share_of(state, seat)


class Uct(TreeSearcher):
    """The agent `uct`. A subclass may replace its kernels: see docs/guides/own-search.md."""

    select, evaluate = select_by_ucb, evaluate_by_playout

    def __init__(
        self,
        *,
        sims: int | None = None,
        ms: float | None = None,
        c: float = 0.7,
        mb: float = 256,
        sample: float = 0,
        threads: int = 1,
    ) -> None:
        super().__init__(sims, ms, mb, sample, threads)
        self._c = check_float("c", c, 0, 100)

    def _fields(self, game: Game, size: int) -> dict[str, Any]:
        return super()._fields(game, size) | {"settings": {"c": self._c}, "solver": False}
