"""A rule of thumb for TrapMove playouts: head for open ground, and keep the good chips."""

import numpy as np

from cornered.engine.games.trapmove.moves import CHIPS, Rules, destinations
from cornered.engine.games.trapmove.rules import (
    State,
    count_moves,
    is_starting,
    move_number,
    move_to,
    nth_move,
    play_random,
)
from cornered.engine.jit.bits import popcount, select
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.jit.wide import load
from cornered.engine.kernels import interface

# In free squares nearby, for each reading of chip 2. Only a jump gets out of a dead end.
_CHIP_WORTH = np.array([[2, -8, 10, 0, 2], [2, 10, 10, 0, 2], [2, 0, 10, 0, 2]])


@kernel
def merit(rules: Rules, state: State, chip: int, cell: int) -> int:
    square, free, hand = rules.squares[cell], load(state.free), state.hands[state.player]
    # The chips that stay in hand. An empty place passes for a queen.
    first = min(select(hand[0] < chip, hand[0], hand[1]), CHIPS - 1)
    second = min(select(hand[1] < chip, hand[1], hand[2]), CHIPS - 1)
    ways_on = popcount((load(square.first_steps[first]) | load(square.first_steps[second])) & free)
    room = popcount(load(square.around) & free) + 4 * bool(load(square.king) & free)
    return room + 8 * min(ways_on, 2) - int(_CHIP_WORTH[rules.chip2, chip])


@interface.play_informed.register(Rules)
def play_informed(rules: Rules, state: State, rng: Rng, samples: int) -> int:
    if is_starting(state):
        return play_random(rules, state, rng)
    reach = destinations(rules, state.pawns[state.player], load(state.free))
    moves = count_moves(state, reach)
    best_chip, best_cell, highest = 0, 0, -1000
    for _ in range(samples):
        chip, cell = nth_move(state, reach, random_below(rng, moves))
        value = merit(rules, state, chip, cell)
        best_chip = select(value > highest, chip, best_chip)
        best_cell = select(value > highest, cell, best_cell)
        highest = max(highest, value)
    move_to(rules, state, best_chip, best_cell)
    return move_number(rules, best_chip, best_cell)
