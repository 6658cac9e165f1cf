"""Playing and evaluating any game, through its kernels."""

import math

from cornered.engine.jit.bits import popcount
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels.interface import draw, play_ahead, random_item, score
from cornered.engine.kernels.seats import (
    BaseRules,
    BaseState,
    is_in,
    is_over,
    return_of,
    share_of,
)

# This much of the win is shared evenly in an estimate, which keeps it apart from a finished game.
SMOOTHING = 0.004


@kernel
def draw_all(rules: BaseRules, state: BaseState, rng: Rng) -> None:
    """Make every draw that is due, at random."""
    while state.draws_due:
        draw(rules, state, random_item(rules, state, rng))


@routine
def playout(rules: BaseRules, state: BaseState, rng: Rng) -> int:
    """Finish the game with uniformly random actions, and return how many it took."""
    # Copies on the stack can live in registers.
    game, dice = local_copy(state), local_copy(rng)
    steps = 0
    while not is_over(game):
        if rules.num_items and game.draws_due:
            draw(rules, game, random_item(rules, game, dice))
        else:
            steps += play_ahead(rules, game, dice)
    assign(state, game)
    assign(rng, dice)
    return steps


@kernel
def softmax(rules: BaseRules, state: BaseState, shares: Array) -> None:
    """Turn each seat's `score` into its share of the win."""
    total, base = 0.0, shares[state.player]
    for seat in range(rules.players):
        if not is_in(state, seat):
            shares[seat] = 0.0
        elif seat == state.player:
            shares[seat] = 1.0
        else:
            shares[seat] = math.exp(min(shares[seat] - base, 100.0))
        total += shares[seat]
    scale, floor = (1 - SMOOTHING) / total, SMOOTHING / popcount(state.seats_in)
    for seat in range(rules.players):
        shares[seat] = shares[seat] * scale + floor * is_in(state, seat)


@routine
def win_shares(rules: BaseRules, state: BaseState, shares: Array) -> None:
    """Write each seat's share of the win if the game is over, and otherwise an estimate."""
    if is_over(state):
        for seat in range(rules.players):
            shares[seat] = share_of(state, seat)
        return
    score(rules, state, shares)
    softmax(rules, state, shares)


@kernel
def evaluate(rules: BaseRules, state: BaseState, values: Array) -> None:
    """Write each seat's return if the game is over, and otherwise the game's estimate."""
    win_shares(rules, state, values)
    for seat in range(rules.players):
        values[seat] = return_of(rules, values[seat])
