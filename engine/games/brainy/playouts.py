"""Whole random turns up to the next trap, on a board that can stay in registers."""

from typing import NamedTuple

from cornered.engine.games.brainy.rules import Rules, State, play_random, stride
from cornered.engine.games.gotem.board import closed_squares, count_grooves, nth_groove, walk
from cornered.engine.jit.bits import Bitboard, nth_bit, popcount
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.kernels import interface
from cornered.engine.kernels.seats import next_seat


class Board(NamedTuple):
    open_north: Bitboard
    open_east: Bitboard
    occupied: Bitboard


@interface.play_ahead.register(Rules)
def play_ahead(rules: Rules, state: State, rng: Rng) -> int:
    up, across, occupied = state.open_north, state.open_east, state.occupied
    seat, turns, dice = int(state.player), 0, local_copy(rng)
    most_turns = 0 if state.has_walled else rules.max_turns - 1 - state.turn
    while turns < most_turns:
        wall = nth_groove((up, across), random_below(dice, count_grooves((up, across))))
        board = Board(up ^ wall[0], across ^ wall[1], occupied)
        if occupied & closed_squares(board):
            break
        pawn = state.pawns[seat]
        reach = walk(board, pawn, min(stride(rules, board, pawn), 4))
        state.pawns[seat] = nth_bit(reach, random_below(dice, popcount(reach)))
        up, across, occupied = (
            board.open_north,
            board.open_east,
            occupied ^ pawn ^ state.pawns[seat],
        )
        seat, turns = next_seat(state, seat), turns + 1
        assign(rng, dice)
    state.open_north, state.open_east, state.occupied = up, across, occupied
    state.player, state.turn = seat, state.turn + turns
    play_random(rules, state, rng)  # the trap, or whatever else ended the quiet turns
    return 2 * turns + 1
