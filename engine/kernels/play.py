"""Playing, evaluating and observing any game, through its kernels."""

import math

import numpy as np

from cornered.engine.jit.bits import popcount, unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import assign, bytes_of, clear, local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels.interface import (
    draw,
    hide,
    observe,
    play_ahead,
    random_item,
    score,
    seat_features,
)
from cornered.engine.kernels.seats import (
    BaseRules,
    BaseState,
    is_in,
    is_over,
    return_of,
    seat_after,
    share_of,
)

# This much of the win is shared evenly in an estimate, which keeps it apart from a finished game.
SMOOTHING = 0.004

_CHUNK = 64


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


# A seat's features as one row of floats. docs/reference/engine.md has the layout.


@routine
def write_features(rules: BaseRules, state: BaseState, seat: int, out: Array) -> None:
    """Write the seat's `view.features()` into a contiguous float32 array of `game.feature_size`."""
    seen, plane_bytes, scalars = local_copy(state), rules.seat_plane_bytes, rules.seat_scalars
    hide(rules, seen, seat)
    clear(out)
    # The bytes are written into the last quarter of the memory that they will fill as floats.
    size = rules.observation_bytes + rules.players * plane_bytes
    values = bytes_of(out)[3 * size : 4 * size]
    observe(rules, seen, seat, values)
    for place in range(rules.players):
        other = seat_after(rules, seat, place)
        if is_in(seen, other):
            planes = values[rules.observation_bytes + place * plane_bytes :]
            seat_features(rules, seen, other, planes, out[size + place * scalars :][:scalars])
    _widen(values, out)


@kernel
def _widen(values: Array, out: Array) -> None:
    """The two overlap, so only a copy on the stack lets LLVM use vectors."""
    chunk, whole = local_array(_CHUNK, np.uint8), len(values) // _CHUNK * _CHUNK
    for first in range(0, whole, _CHUNK):
        for index in range(_CHUNK):
            chunk[index] = values[unsigned(first + index)]
        for index in range(_CHUNK):
            out[unsigned(first + index)] = chunk[index]
    for index in range(whole, len(values)):
        out[unsigned(index)] = values[unsigned(index)]
