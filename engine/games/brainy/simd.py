"""Random games side by side in SIMD lanes, each as far as its first trap.

Until then a turn is just a wall and a move, and the same seat is to act in every lane.
"""

import numpy as np

from cornered.engine.games.brainy.rules import Rules
from cornered.engine.games.gotem.board import closed_squares, open_grooves, step
from cornered.engine.games.gotem.simd import (
    Boards,
    either_board,
    load_boards,
    random_square,
    store_board,
    toggle_nth_groove,
)
from cornered.engine.jit.bits import NOTHING, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import STRIDE
from cornered.engine.jit.simd_ints import (
    INT_LANES,
    SimdInt,
    broadcast,
    load_ints,
    popcounts,
    store_ints,
)
from cornered.engine.kernels import interface
from cornered.engine.kernels.seats import seat_after
from cornered.engine.kernels.simd import SEAT_WORDS, load_dice, randoms_below


@kernel
def with_random_wall(boards: Boards, dice: SimdInt) -> Boards:
    pick = randoms_below(dice, popcounts(boards.open_north) + popcounts(boards.open_east))
    return toggle_nth_groove(boards, open_grooves(boards), pick, broadcast(~NOTHING))


@kernel
def destinations(rules: Rules, boards: Boards, pawn: SimdInt, taken: SimdInt) -> SimdInt:
    """A pawn may go one step, and one more for each wall around it."""
    beside = step(pawn, open_grooves(boards))
    if rules.edge_counts:
        walls = 4 - popcounts(beside)
    else:
        walls = popcounts(step(pawn, (rules.north_grooves, rules.east_grooves)) & ~beside)
    reach = pawn | beside & ~taken
    for wall in range(3):
        reach |= step(reach, open_grooves(boards)) & ~taken & (wall < walls)
    return reach


@interface.play_in_lanes.register(Rules)
def play_in_lanes(rules: Rules, states: Array, rngs: Array, steps: Array) -> None:
    pawns = local_array(SEAT_WORDS, np.uint64)
    boards, occupied = load_boards(rules, states[0], pawns), broadcast(states[0].occupied)
    is_playing, turns, seat, dice = broadcast(~NOTHING), broadcast(NOTHING), 0, load_dice(rngs)
    for _ in range(rules.max_turns - 1):
        walled = with_random_wall(boards, dice + STRIDE)
        is_playing &= occupied & closed_squares(walled) == 0
        if not bool(is_playing):
            break
        boards, dice = either_board(is_playing, walled, boards), dice + STRIDE + STRIDE
        pawn = load_ints(pawns, seat)
        square = random_square(destinations(rules, walled, pawn, occupied), dice)
        move = (pawn ^ square) & is_playing
        store_ints(pawns, seat, pawn ^ move)
        occupied ^= move
        turns -= is_playing  # all ones is -1
        seat = seat_after(rules, seat, 1)
    for lane in range(INT_LANES):
        store_board(rules, boards, pawns, turns, lane, states[lane])
        steps[lane] = 2 * states[lane].turn
        rngs[lane].counter += unsigned(steps[lane]) * STRIDE
